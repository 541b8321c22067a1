//! FFT planner and OpenCL C kernel generator.
