// Microseconds for one buffer or image transfer on the first OpenCL device, waited for, at each size.
//   cc -O2 transfers.c -lOpenCL -o transfers && OCL_ICD_VENDORS=DIR ./transfers [LARGEST_MIB]
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { READ, WRITE, COPY, FILL, READ_IMAGE, WRITE_IMAGE, COPY_IMAGE, FILL_IMAGE, KINDS };
enum { ROUNDS = 7, PIXEL = 16, BYTES_PER_ROUND = 1 << 26, MOST_CALLS = 500 };

static const char *const names[KINDS] = {
    "read", "write", "copy", "fill", "read_image", "write_image", "copy_image", "fill_image",
};
static const size_t origin[3];
static cl_command_queue queue;
static cl_mem from, to;
static size_t size, region[3];
static void *host;

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        printf("OpenCL error %d\n", status);
        exit(1);
    }
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec * 1e-3;
}

static cl_int transfer(int kind) {
    static const float colour[4] = {1, 2, 3, 4};
    switch (kind) {
    case READ: return clEnqueueReadBuffer(queue, from, CL_TRUE, 0, size, host, 0, NULL, NULL);
    case WRITE: return clEnqueueWriteBuffer(queue, to, CL_TRUE, 0, size, host, 0, NULL, NULL);
    case COPY: return clEnqueueCopyBuffer(queue, from, to, 0, 0, size, 0, NULL, NULL);
    case FILL: return clEnqueueFillBuffer(queue, to, colour, sizeof *colour, 0, size, 0, NULL, NULL);
    case READ_IMAGE: return clEnqueueReadImage(queue, from, CL_TRUE, origin, region, 0, 0, host, 0, NULL, NULL);
    case WRITE_IMAGE: return clEnqueueWriteImage(queue, to, CL_TRUE, origin, region, 0, 0, host, 0, NULL, NULL);
    case COPY_IMAGE: return clEnqueueCopyImage(queue, from, to, origin, origin, region, 0, NULL, NULL);
    default: return clEnqueueFillImage(queue, to, colour, origin, region, 0, NULL, NULL);
    }
}

static cl_mem create(cl_context context, int is_image) {
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = region[0], .image_height = region[1]};
    cl_int status;
    cl_mem made = is_image ? clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, host, &status)
                           : clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, host, &status);
    check(status);
    return made;
}

static void report(int kind) {
    size_t calls = BYTES_PER_ROUND / size;
    calls = calls < 1 ? 1 : calls > MOST_CALLS ? MOST_CALLS : calls;
    double best = 1e30;
    for (int round = 0; round < ROUNDS; round++) {
        double start = microseconds();
        for (size_t i = 0; i < calls; i++) {
            check(transfer(kind));
            check(clFinish(queue));
        }
        double each = (microseconds() - start) / calls;
        if (each < best) best = each;
    }
    printf("%s_%zu_kib %.3f\n", names[kind], size >> 10, best);
}

int main(int argc, char **argv) {
    size_t largest = (argc > 1 ? strtoul(argv[1], NULL, 10) : 1024) << 20;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    for (size_t side = 8; (size = side * side * PIXEL) <= largest; side *= 2) {
        region[0] = region[1] = side;
        region[2] = 1;
        if (!(host = malloc(size))) check(CL_OUT_OF_HOST_MEMORY);
        memset(host, 1, size);
        for (int first = READ; first < KINDS; first += READ_IMAGE) {
            from = create(context, first == READ_IMAGE);
            to = create(context, first == READ_IMAGE);
            for (int kind = first; kind < first + READ_IMAGE; kind++) report(kind);
            check(clReleaseMemObject(from));
            check(clReleaseMemObject(to));
        }
        free(host);
    }
    return 0;
}
