"""Times VkFFT on the first OpenCL device, for the complex single-precision shapes of fft.c: vkfft.py 1024:512 ..."""

import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array
from pyvkfft.opencl import VkFFTApp

RUNS = 42


def measure(queue: cl.CommandQueue, shape: str) -> str:
    """Milliseconds to the first result and for the best run, and the error against numpy."""
    lengths, batch = shape.split(":")
    slowest_first = [int(length) for length in reversed(lengths.split("x"))]
    parts = np.random.default_rng(7).random((2, int(batch), *slowest_first)) - 0.5
    data = (parts[0] + 1j * parts[1]).astype(np.complex64)
    signal = cl.array.to_device(queue, data)
    spectrum = cl.array.empty_like(signal)
    start, times = time.perf_counter(), []
    plan = VkFFTApp(signal.shape, signal.dtype, queue, ndim=len(slowest_first), inplace=False)
    for _ in range(RUNS):
        plan.fft(signal, spectrum)
        queue.finish()
        times.append(1e3 * (time.perf_counter() - start))
        start = time.perf_counter()
    expected = np.fft.fftn(data, axes=range(1, data.ndim))
    error = np.linalg.norm(spectrum.get() - expected) / np.linalg.norm(expected)
    return f"{shape:14} first {times[0]:8.2f}  run {min(times):8.4f}  error {error:.1e}"


if __name__ == "__main__":
    context = cl.create_some_context(interactive=False)
    for argument in sys.argv[1:]:
        print(measure(cl.CommandQueue(context), argument), flush=True)
