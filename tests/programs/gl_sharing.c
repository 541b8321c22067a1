/* Passes each kind of OpenGL object through OpenCL and back, over EGL or GLX as the argument says. */
#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <assert.h>
#include <stdio.h>
#include <string.h>

/* An odd width, so that rows are not aligned. */
enum { W = 3, H = 3, D = 2, MOST = W * H * D * 16 };

static cl_context context;
static cl_command_queue queue;
static unsigned char before[MOST], after[MOST], seen[MOST];

/* OpenCL must see `before`, and leaves `after`. There is no clFinish or glFinish: cl_khr_gl_event needs none. */
static void exchange(cl_mem memory, size_t width, size_t height, size_t depth, size_t bytes) {
    size_t origin[3] = {0}, region[] = {width, height, depth};
    assert(memory && !clEnqueueAcquireGLObjects(queue, 1, &memory, 0, NULL, NULL));
    if (height) {
        assert(!clEnqueueReadImage(queue, memory, CL_TRUE, origin, region, 0, 0, seen, 0, NULL, NULL));
        assert(!clEnqueueWriteImage(queue, memory, CL_FALSE, origin, region, 0, 0, after, 0, NULL, NULL));
    } else {
        assert(!clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, bytes, seen, 0, NULL, NULL));
        assert(!clEnqueueWriteBuffer(queue, memory, CL_FALSE, 0, bytes, after, 0, NULL, NULL));
    }
    assert(!memcmp(seen, before, bytes));
    assert(!clEnqueueReleaseGLObjects(queue, 1, &memory, 0, NULL, NULL) && !clReleaseMemObject(memory));
}

static GLuint new_texture(GLenum target) {
    GLuint name;
    glGenTextures(1, &name);
    glBindTexture(target, name);
    return name;
}

static void textures(GLenum internal, GLenum format, GLenum type, size_t pixel) {
    struct { GLenum point, target; int rank, level; } kinds[] = {
        {GL_TEXTURE_1D, GL_TEXTURE_1D, 1, 0},
        {GL_TEXTURE_1D_ARRAY, GL_TEXTURE_1D_ARRAY, 2, 0},
        {GL_TEXTURE_2D, GL_TEXTURE_2D, 2, 1},
        {GL_TEXTURE_RECTANGLE, GL_TEXTURE_RECTANGLE, 2, 0},
        {GL_TEXTURE_CUBE_MAP, GL_TEXTURE_CUBE_MAP_NEGATIVE_Y, 2, 0},
        {GL_TEXTURE_2D_ARRAY, GL_TEXTURE_2D_ARRAY, 3, 0},
        {GL_TEXTURE_3D, GL_TEXTURE_3D, 3, 0},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        GLenum target = kinds[i].target;
        int rank = kinds[i].rank, level = kinds[i].level, height = rank > 1 ? H : 1, depth = rank > 2 ? D : 1;
        GLuint name = new_texture(kinds[i].point);
        if (rank == 1) glTexImage1D(target, level, internal, W, 0, format, type, before);
        if (rank == 2) glTexImage2D(target, level, internal, W, H, 0, format, type, before);
        if (rank == 3) glTexImage3D(target, level, internal, W, H, D, 0, format, type, before);
        size_t bytes = W * height * depth * pixel;
        exchange(clCreateFromGLTexture(context, CL_MEM_READ_WRITE, target, level, name, NULL), W, height, depth, bytes);
        glGetTexImage(target, level, format, type, seen);
        assert(!memcmp(seen, after, bytes));
    }
}

static void buffers(void) {
    GLuint names[3];
    glGenBuffers(3, names);
    for (int i = 0; i < 3; i++) {
        glBindBuffer(GL_TEXTURE_BUFFER, names[i]);
        if (i == 1) glBufferStorage(GL_TEXTURE_BUFFER, MOST, before, 0);
        else glBufferData(GL_TEXTURE_BUFFER, MOST, before, GL_DYNAMIC_DRAW);
        if (i == 2) {
            GLuint texture = new_texture(GL_TEXTURE_BUFFER);
            glTexBuffer(GL_TEXTURE_BUFFER, GL_RGBA8, names[i]);
            cl_mem image = clCreateFromGLTexture(context, CL_MEM_READ_WRITE, GL_TEXTURE_BUFFER, 0, texture, NULL);
            exchange(image, MOST / 4, 1, 1, MOST);
        } else {
            exchange(clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, names[i], NULL), 0, 0, 0, MOST);
        }
        glGetBufferSubData(GL_TEXTURE_BUFFER, 0, MOST, seen);
        assert(!memcmp(seen, after, MOST));
    }
}

static void renderbuffer(void) {
    GLuint name, frame;
    glGenRenderbuffers(1, &name);
    glBindRenderbuffer(GL_RENDERBUFFER, name);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, W, H);
    glGenFramebuffers(1, &frame);
    glBindFramebuffer(GL_FRAMEBUFFER, frame);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, name);
    cl_mem image = clCreateFromGLRenderbuffer(context, CL_MEM_READ_WRITE, name, NULL);
    glViewport(0, 0, W, H);
    glWindowPos2i(0, 0);
    glDrawPixels(W, H, GL_RGBA, GL_UNSIGNED_BYTE, before);
    exchange(image, W, H, 1, W * H * 4);
    glReadPixels(0, 0, W, H, GL_RGBA, GL_UNSIGNED_BYTE, seen);
    assert(!memcmp(seen, after, W * H * 4));
}

static void fence(cl_platform_id platform) {
    cl_event (*create)(cl_context, cl_GLsync, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateEventFromGLsyncKHR");
    cl_int status;
    cl_event event = create(context, (cl_GLsync)glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0), &status);
    assert(!status && clSetUserEventStatus(event, CL_COMPLETE) == CL_INVALID_EVENT);
    assert(!clWaitForEvents(1, &event) && !clReleaseEvent(event));
    assert(!create(context, NULL, &status) && status == CL_INVALID_GL_OBJECT);
}

static void misuse(void) {
    cl_int status;
    GLuint name = new_texture(GL_TEXTURE_2D);
    assert(!clCreateFromGLBuffer(context, CL_MEM_READ_WRITE, 9999, &status) && status == CL_INVALID_GL_OBJECT);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGB8, W, H, 0, GL_RGB, GL_UNSIGNED_BYTE, before);
    struct { GLenum target; int level; cl_int code; } cases[] = {
        {GL_TEXTURE_2D, 0, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR}, {GL_TEXTURE_2D, 1, CL_INVALID_GL_OBJECT},
        {GL_TEXTURE_2D, -1, CL_INVALID_MIP_LEVEL}, {GL_TEXTURE_3D, 0, CL_INVALID_GL_OBJECT}, {7, 0, CL_INVALID_VALUE},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert(!clCreateFromGLTexture(context, CL_MEM_READ_ONLY, cases[i].target, cases[i].level, name, &status));
        assert(status == cases[i].code);
    }

    /* Neither a release without an acquire, nor a texture that has grown since it was shared, loses OpenGL's pixels. */
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, W, 1, 0, GL_RGBA, GL_UNSIGNED_BYTE, before);
    cl_mem image = clCreateFromGLTexture(context, CL_MEM_READ_WRITE, GL_TEXTURE_2D, 0, name, NULL);
    assert(!clEnqueueReleaseGLObjects(queue, 1, &image, 0, NULL, NULL));
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, seen);
    assert(!memcmp(seen, before, W * 4));
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, W, H, 0, GL_RGBA, GL_UNSIGNED_BYTE, after);
    assert(!clEnqueueAcquireGLObjects(queue, 1, &image, 0, NULL, NULL));
    assert(!clEnqueueReleaseGLObjects(queue, 1, &image, 0, NULL, NULL) && !clReleaseMemObject(image));
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, seen);
    assert(!memcmp(seen, after, W * H * 4));
}

int main(int count, char **arguments) {
    cl_context_properties properties[7] = {CL_GL_CONTEXT_KHR};
    Display *screen = NULL;
    if (count > 1 && !strcmp(arguments[1], "glx")) {
        int found, wanted[] = {GLX_DRAWABLE_TYPE, GLX_PBUFFER_BIT, 0};
        int size[] = {GLX_PBUFFER_WIDTH, 1, GLX_PBUFFER_HEIGHT, 1, 0};
        assert((screen = XOpenDisplay(NULL)));
        GLXFBConfig config = *glXChooseFBConfig(screen, 0, wanted, &found);
        GLXContext gl = glXCreateNewContext(screen, config, GLX_RGBA_TYPE, NULL, True);
        assert(glXMakeCurrent(screen, glXCreatePbuffer(screen, config, size), gl));
        properties[1] = (intptr_t)gl, properties[2] = CL_GLX_DISPLAY_KHR, properties[3] = (intptr_t)screen;
    } else {
        EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
        assert(eglInitialize(display, NULL, NULL) && eglBindAPI(EGL_OPENGL_API));
        EGLContext gl = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, NULL);
        assert(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, gl));
        properties[1] = (intptr_t)gl, properties[2] = CL_EGL_DISPLAY_KHR, properties[3] = (intptr_t)display;
    }
    glPixelStorei(GL_PACK_ALIGNMENT, 1);
    glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
    /* As floats of either size, these are ordinary numbers. */
    for (int i = 0; i < MOST; i++) before[i] = 16 + i % 47, after[i] = 100 - i % 53;

    cl_int status;
    cl_platform_id platform;
    cl_device_id device;
    assert(!clGetPlatformIDs(1, &platform, NULL));
    properties[4] = CL_CONTEXT_PLATFORM, properties[5] = (intptr_t)platform;
    clGetGLContextInfoKHR_fn ask = clGetExtensionFunctionAddressForPlatform(platform, "clGetGLContextInfoKHR");
    assert(!ask(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof device, &device, NULL));
    cl_context_properties no_display[] = {CL_GL_CONTEXT_KHR, properties[1], 0};
    assert(!clCreateContext(no_display, 1, &device, NULL, NULL, &status));
    assert(status == CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR);
    assert((context = clCreateContext(properties, 1, &device, NULL, NULL, NULL)));
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);

    buffers();
    textures(GL_R8, GL_RED, GL_UNSIGNED_BYTE, 1);
    textures(GL_RG16I, GL_RG_INTEGER, GL_SHORT, 4);
    textures(GL_RGBA16F, GL_RGBA, GL_HALF_FLOAT, 8);
    textures(GL_RGBA32F, GL_RGBA, GL_FLOAT, 16);
    textures(GL_SRGB8_ALPHA8, GL_RGBA, GL_UNSIGNED_BYTE, 4);
    renderbuffer();
    fence(platform);
    misuse();
    assert(glGetError() == GL_NO_ERROR);

    /* Programs often close their window before their OpenCL objects go. */
    if (screen) {
        glXMakeCurrent(screen, None, NULL);
        XCloseDisplay(screen);
    }
    assert(!clReleaseCommandQueue(queue) && !clReleaseContext(context));
    puts("shared");
}
