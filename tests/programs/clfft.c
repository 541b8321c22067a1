// clFFT's interface, as a program that was built against clFFT itself sees it.
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <clFFT.h>

#include "check.h"

static cl_context context;
static cl_command_queue queue;

static cl_mem upload(void *data, size_t bytes) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, data, NULL); }

static void download(cl_mem buffer, void *data, size_t bytes) {
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL));
}

static clfftPlanHandle plan_of(clfftDim rank, size_t *lengths) {
    clfftPlanHandle plan = 0;
    OK(clfftCreateDefaultPlan(&plan, context, rank, lengths));
    return plan;
}

static int transform(clfftPlanHandle plan, clfftDirection direction, cl_mem *input, cl_mem *output) {
    return clfftEnqueueTransform(plan, direction, 1, &queue, 0, NULL, NULL, input, output, NULL);
}

static void defaults_and_accessors(void) {
    clfftPlanHandle plan = plan_of(CLFFT_2D, (size_t[]){8, 4}), copy;
    size_t list[3], input, output;
    clfftLayout from, to;
    clfftPrecision precision;
    clfftResultLocation location;
    clfftResultTransposed transposed;
    clfftDim dimension;
    cl_uint rank;
    cl_context owner;
    float scale;
    OK(clfftGetPlanContext(plan, &owner) || owner != context);
    OK(clfftGetPlanPrecision(plan, &precision) || precision != CLFFT_SINGLE);
    OK(clfftGetResultLocation(plan, &location) || location != CLFFT_INPLACE);
    OK(clfftGetPlanTransposeResult(plan, &transposed) || transposed != CLFFT_NOTRANSPOSE);
    OK(clfftGetLayout(plan, &from, &to) || from != CLFFT_COMPLEX_INTERLEAVED || to != from);
    OK(clfftGetPlanDim(plan, &dimension, &rank) || dimension != CLFFT_2D || rank != 2);
    OK(clfftGetPlanBatchSize(plan, &input) || input != 1);
    OK(clfftGetPlanScale(plan, CLFFT_FORWARD, &scale) || scale != 1);
    OK(clfftGetPlanInStride(plan, CLFFT_2D, list) || list[0] != 1 || list[1] != 8);

    // A new length recomputes nothing, and a copy has the settings.
    OK(clfftSetPlanLength(plan, CLFFT_2D, (size_t[]){2, 3}));
    OK(clfftCopyPlan(&copy, context, plan));
    OK(clfftGetPlanLength(copy, CLFFT_2D, list) || list[0] != 2 || list[1] != 3);
    OK(clfftGetPlanOutStride(copy, CLFFT_2D, list) || list[1] != 8);
    OK(clfftGetPlanDistance(copy, &input, &output) || input != 32 || output != 32);
    OK(clfftGetPlanScale(copy, CLFFT_BACKWARD, &scale) || scale != 1.0f / 32);
    EXPECT(CLFFT_INVALID_ARG_INDEX, clfftGetPlanLength(plan, CLFFT_3D, list));

    EXPECT(CLFFT_INVALID_OPERATION, clfftGetTmpBufSize(plan, &input));
    OK(clfftBakePlan(plan, 1, &queue, NULL, NULL));
    OK(clfftGetTmpBufSize(plan, &input));
    OK(clfftSetPlanScale(plan, CLFFT_FORWARD, 2));
    EXPECT(CLFFT_INVALID_OPERATION, clfftGetTmpBufSize(plan, &input));

    clfftPlanHandle stale = plan;
    OK(clfftDestroyPlan(&plan) || plan != 0);
    EXPECT(CLFFT_INVALID_PLAN, clfftGetPlanBatchSize(stale, &input));
    EXPECT(CLFFT_INVALID_PLAN, clfftDestroyPlan(&stale));
}

static void refusals(void) {
    clfftPlanHandle plan = plan_of(CLFFT_1D, (size_t[]){16}), other;
    EXPECT(CLFFT_INVALID_ARG_VALUE, clfftCreateDefaultPlan(&other, context, CLFFT_1D, (size_t[]){0}));
    EXPECT(CLFFT_INVALID_ARG_VALUE, clfftCreateDefaultPlan(&other, context, CLFFT_2D, (size_t[]){1ul << 40, 1ul << 40}));
    EXPECT(CLFFT_INVALID_HOST_PTR, clfftCreateDefaultPlan(&other, context, CLFFT_1D, NULL));
    EXPECT(CLFFT_INVALID_HOST_PTR, clfftGetPlanBatchSize(plan, NULL));
    EXPECT(CLFFT_INVALID_CONTEXT, clfftCreateDefaultPlan(&other, NULL, CLFFT_1D, (size_t[]){4}));
    EXPECT(CLFFT_NOTIMPLEMENTED, clfftSetPlanPrecision(plan, CLFFT_SINGLE_FAST));
    EXPECT(CLFFT_NOTIMPLEMENTED, clfftSetLayout(plan, CLFFT_REAL, CLFFT_COMPLEX_INTERLEAVED));
    EXPECT(CLFFT_NOTIMPLEMENTED, clfftBakePlan(plan, 2, &queue, NULL, NULL));

    float complex data[15] = {7};
    cl_mem small = upload(data, sizeof data), none = NULL;
    EXPECT(CLFFT_INVALID_BUFFER_SIZE, transform(plan, CLFFT_FORWARD, &small, NULL));
    EXPECT(CLFFT_INVALID_MEM_OBJECT, transform(plan, CLFFT_FORWARD, &none, NULL));
    EXPECT(CLFFT_INVALID_MEM_OBJECT, transform(plan, CLFFT_FORWARD, NULL, NULL));
    download(small, data, sizeof data);
    OK(data[0] != 7 || data[1] != 0);

    OK(clfftSetPlanOutStride(plan, CLFFT_1D, (size_t[]){2}));
    EXPECT(CLFFT_INVALID_PLAN, clfftBakePlan(plan, 1, &queue, NULL, NULL));
    OK(clfftSetResultLocation(plan, CLFFT_OUTOFPLACE));
    OK(clfftSetPlanCallback(plan, "load", "float2 load(oops", 0, PRECALLBACK, NULL, 0));
    EXPECT(CLFFT_BUILD_PROGRAM_FAILURE, clfftBakePlan(plan, 1, &queue, NULL, NULL));
}

// A prime length, which clFFT refuses, there and back after a user event.
static void round_trip_waits_for_events(void) {
    enum { N = 101 };
    float complex data[N];
    for (int j = 0; j < N; j++) data[j] = wave(3.0 * j / N);
    cl_mem buffer = upload(data, sizeof data);
    clfftPlanHandle plan = plan_of(CLFFT_1D, (size_t[]){N});
    cl_event gate = clCreateUserEvent(context, NULL), done = NULL;
    cl_int status;
    OK(clfftEnqueueTransform(plan, CLFFT_FORWARD, 1, &queue, 1, &gate, &done, &buffer, NULL, NULL));
    OK(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL) || status <= CL_COMPLETE);
    OK(clSetUserEventStatus(gate, CL_COMPLETE) || clWaitForEvents(1, &done) || clReleaseEvent(done));
    download(buffer, data, sizeof data);
    for (int k = 0; k < N; k++) NEAR(k == 3 ? N : 0, data[k]);
    OK(transform(plan, CLFFT_BACKWARD, &buffer, NULL));
    download(buffer, data, sizeof data);
    for (int j = 0; j < N; j++) NEAR(wave(3.0 * j / N), data[j]);
}

static void transposed_with_the_callers_scratch(void) {
    enum { X = 64, Y = 32 };
    static float complex data[X * Y];
    for (int j = 0; j < X * Y; j++) data[j] = wave(5.0 * (j % X) / X + 2.0 * (j / X) / Y);
    cl_mem buffer = upload(data, sizeof data);
    clfftPlanHandle plan = plan_of(CLFFT_2D, (size_t[]){X, Y});
    size_t bytes;
    OK(clfftSetPlanTransposeResult(plan, CLFFT_TRANSPOSED) || clfftBakePlan(plan, 1, &queue, NULL, NULL));
    OK(clfftGetTmpBufSize(plan, &bytes) || bytes == 0 || bytes > sizeof data);
    cl_mem scratch = clCreateBuffer(context, 0, bytes, NULL, NULL), small = clCreateBuffer(context, 0, 8, NULL, NULL);
    EXPECT(CLFFT_INVALID_BUFFER_SIZE, clfftEnqueueTransform(plan, -1, 1, &queue, 0, NULL, NULL, &buffer, NULL, small));
    OK(clfftEnqueueTransform(plan, CLFFT_FORWARD, 1, &queue, 0, NULL, NULL, &buffer, NULL, scratch));
    download(buffer, data, sizeof data);
    for (int k = 0; k < X * Y; k++) NEAR(k == 5 * Y + 2 ? X * Y : 0, data[k]);
}

// The input is 16-bit integers, and only magnitudes are stored. Each callback counts its calls.
static void callbacks_see_each_element_once(void) {
    enum { N = 48, BINS = N / 2 + 1 };
    short samples[N];
    float magnitudes[BINS] = {0};
    int loads[N] = {0}, stores[BINS] = {0};
    for (int j = 0; j < N; j++) samples[j] = j % 2 ? -10 : 10;
    cl_mem input = upload(samples, sizeof samples), output = upload(magnitudes, sizeof magnitudes);
    cl_mem load_counts = upload(loads, sizeof loads), store_counts = upload(stores, sizeof stores);
    clfftPlanHandle plan = plan_of(CLFFT_1D, (size_t[]){N});
    OK(clfftSetLayout(plan, CLFFT_REAL, CLFFT_HERMITIAN_INTERLEAVED) || clfftSetResultLocation(plan, CLFFT_OUTOFPLACE));
    OK(clfftSetPlanCallback(plan, "load",
                            "float load(global void *in, uint at, global void *counts) {"
                            "  ((global int *)counts)[at]++; return ((global short *)in)[at]; }",
                            0, PRECALLBACK, &load_counts, 1));
    OK(clfftSetPlanCallback(plan, "store",
                            "void store(global void *out, uint at, global void *counts, float2 bin) {"
                            "  ((global int *)counts)[at]++; ((global float *)out)[at] = length(bin); }",
                            0, POSTCALLBACK, &store_counts, 1));
    OK(transform(plan, CLFFT_BACKWARD, &input, &output));
    download(output, magnitudes, sizeof magnitudes);
    download(load_counts, loads, sizeof loads);
    download(store_counts, stores, sizeof stores);
    for (int j = 0; j < N; j++) EXPECT(1, loads[j]);
    for (int k = 0; k < BINS; k++) EXPECT(1, stores[k]);
    for (int k = 0; k < BINS; k++) NEAR(k == N / 2 ? 10 * N : 0, magnitudes[k]);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 2;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    clfftSetupData setup;
    OK(clfftInitSetupData(&setup) || clfftSetup(&setup));
    defaults_and_accessors();
    refusals();
    round_trip_waits_for_events();
    transposed_with_the_callers_scratch();
    callbacks_see_each_element_once();
    OK(clfftTeardown());
    return failures != 0;
}
