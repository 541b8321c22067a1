/* A kernel draws a Julia set into an OpenGL texture, OpenGL draws the texture, and the frame is saved as julia.ppm.
 * It needs no window: EGL gives it a context without a surface.
 *
 *     cc julia.c -lOpenCL -lEGL -lGL -o julia && brolga run -- ./julia
 */
#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 512 };

static const char *SOURCE =
    "kernel void julia(write_only image2d_t picture) {\n"
    "    int2 pixel = (int2)(get_global_id(0), get_global_id(1));\n"
    "    float2 z = (convert_float2(pixel) + 0.5f) / get_global_size(0) * 3.2f - 1.6f;\n"
    "    int n = 0;\n"
    "    for (; n < 255 && dot(z, z) < 4; n++) z = (float2)(z.x * z.x - z.y * z.y - 0.8f, 2 * z.x * z.y + 0.156f);\n"
    "    float t = n / 255.0f;\n"
    "    write_imagef(picture, pixel, (float4)(sqrt(t), t, t * t, 1));\n"
    "}\n";

static void check(cl_int status, const char *step) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with %d\n", step, status);
        exit(1);
    }
}

int main(void) {
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
    check(!eglInitialize(display, NULL, NULL) || !eglBindAPI(EGL_OPENGL_API), "starting EGL");
    EGLContext gl = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
    check(!eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl), "making an OpenGL context");

    GLuint texture, screen, frame;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, SIZE, SIZE, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    glGenRenderbuffers(1, &screen);
    glBindRenderbuffer(GL_RENDERBUFFER, screen);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, SIZE, SIZE);
    glGenFramebuffers(1, &frame);
    glBindFramebuffer(GL_FRAMEBUFFER, frame);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, screen);

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL), "finding the CPU");
    cl_context_properties properties[] = {
        CL_GL_CONTEXT_KHR, (cl_context_properties)gl, CL_EGL_DISPLAY_KHR, (cl_context_properties)display, 0};
    cl_context context = clCreateContext(properties, 1, &device, NULL, NULL, &status);
    check(status, "sharing with OpenGL");
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL), "building");
    cl_kernel kernel = clCreateKernel(program, "julia", NULL);
    cl_mem picture = clCreateFromGLTexture(context, CL_MEM_WRITE_ONLY, GL_TEXTURE_2D, 0, texture, &status);
    check(status, "sharing the texture");

    size_t size[] = {SIZE, SIZE};
    check(clSetKernelArg(kernel, 0, sizeof picture, &picture), "setting the argument");
    check(clEnqueueAcquireGLObjects(queue, 1, &picture, 0, NULL, NULL), "acquiring");
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size, NULL, 0, NULL, NULL), "launching");
    /* With cl_khr_gl_event, OpenGL's next commands follow the release without a clFinish. */
    check(clEnqueueReleaseGLObjects(queue, 1, &picture, 0, NULL, NULL), "releasing");

    glViewport(0, 0, SIZE, SIZE);
    glBindTexture(GL_TEXTURE_2D, texture);
    glEnable(GL_TEXTURE_2D);
    glBegin(GL_TRIANGLE_STRIP);
    for (int corner = 0; corner < 4; corner++) {
        glTexCoord2i(corner % 2, corner / 2);
        glVertex2i(corner % 2 * 2 - 1, corner / 2 * 2 - 1);
    }
    glEnd();

    static unsigned char pixels[SIZE * SIZE * 3];
    glReadPixels(0, 0, SIZE, SIZE, GL_RGB, GL_UNSIGNED_BYTE, pixels);
    FILE *file = fopen("julia.ppm", "wb");
    check(!file, "opening julia.ppm");
    fprintf(file, "P6 %d %d 255\n", SIZE, SIZE);
    check(fwrite(pixels, sizeof pixels, 1, file) != 1 || fclose(file), "writing julia.ppm");
    puts("OpenGL drew the kernel's picture: julia.ppm");

    clReleaseMemObject(picture);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    eglTerminate(display);
}
