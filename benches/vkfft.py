"""Times VkFFT on the first OpenCL device, for the complex single-precision shapes of fft.c: vkfft.py 1024:512 ..."""

import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array
from pyvkfft.opencl import VkFFTApp

RUNS = 42


def best_milliseconds(queue: cl.CommandQueue, shape: str) -> float:
    lengths, batch = shape.split(":")
    slowest_first = [int(length) for length in reversed(lengths.split("x"))]
    signal = cl.array.to_device(queue, np.ones((int(batch), *slowest_first), np.complex64))
    spectrum = cl.array.empty_like(signal)
    plan = VkFFTApp(signal.shape, signal.dtype, queue, ndim=len(slowest_first), inplace=False)
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        plan.fft(signal, spectrum)
        queue.finish()
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


if __name__ == "__main__":
    first_device = cl.CommandQueue(cl.create_some_context(interactive=False))
    for argument in sys.argv[1:]:
        print(f"{argument:14} {best_milliseconds(first_device, argument):8.4f}", flush=True)
