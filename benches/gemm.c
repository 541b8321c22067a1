// Times CLBlast's matrix product on the first OpenCL device, and checks it. Times are in milliseconds.
//   cc -O2 gemm.c -lclblast -lOpenCL -lm -o gemm && OCL_ICD_VENDORS=DIR ./gemm
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const size_t SIZES[] = {256, 1024};
enum { RUNS = 5 };

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

// Returns 1 if the result is wrong.
static int measure(cl_context context, cl_command_queue queue, size_t n) {
    size_t bytes = n * n * sizeof(float);
    float *a = malloc(bytes), *c = calloc(bytes, 1);
    for (size_t i = 0; i < n * n; i++) a[i] = drand48();
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, a, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, c, NULL);
    double first = 0, best = 1e30, error = 0;
    for (int run = 0; run < RUNS; run++) {
        double start = milliseconds();
        if (CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1, in, 0, n, in, 0, n, 0,
                         out, 0, n, &queue, NULL) || clFinish(queue))
            return 1;
        best = fmin(best, milliseconds() - start);
        if (run == 0) first = best;
    }
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, bytes, c, 0, NULL, NULL);
    for (size_t at = 0; at < n * n; at += 997) {
        double want = 0;
        for (size_t k = 0; k < n; k++) want += (double)a[at / n * n + k] * a[k * n + at % n];
        error = fmax(error, fabs(c[at] / want - 1));
    }
    printf("sgemm_%-8zu first %8.2f  run %8.3f  error %.1e\n", n, first, best, error);
    clReleaseMemObject(in), clReleaseMemObject(out);
    free(a), free(c);
    return !(error < 1e-4);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    int wrong = 0;
    for (size_t i = 0; i < sizeof SIZES / sizeof *SIZES; i++) wrong |= measure(context, queue, SIZES[i]);
    return wrong;
}
