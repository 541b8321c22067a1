// A failed check leaves its line number. `id` runs over two groups of 40, so each ends in a partial sub-group.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define GROUP 40
#define TEST(name) kernel void name(global int *failed, global int *zeros)
#define CHECK(...) if (!(__VA_ARGS__)) *failed = __LINE__
#define NEAR(value, expected) CHECK(fabs((value) - (expected)) <= 1e-6f * fabs(expected))
#define id ((int)get_global_id(0))
#define lid ((int)get_local_id(0))

// A value that the compiler cannot fold.
#define OPAQUE(type, value) ((type)(zeros[id] ? (type)0 : (type)(value)))
