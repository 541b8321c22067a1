"""gpyfft against NumPy. Debian's own Python runs this."""

import numpy as np
import pyopencl as cl
import pyopencl.array
from gpyfft import FFT

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
random = np.random.default_rng(1)


def check(signal, wanted, **options):
    result = cl.array.to_device(queue, np.zeros_like(wanted))
    plan = FFT(context, queue, cl.array.to_device(queue, signal), result, **options)
    plan.enqueue()[0].wait()
    assert np.linalg.norm(result.get() - wanted) < 1e-5 * np.linalg.norm(wanted), options


real = random.standard_normal((4, 34, 20)).astype(np.float32)
both = (real + 1j * real[::-1]).astype(np.complex64)
check(both, np.fft.fft2(both).astype(np.complex64, order="C"), axes=(2, 1))
rows = both[0].astype(np.complex128)
check(rows, np.fft.fft(rows), axes=(1,))
check(real, np.fft.rfft2(real).astype(np.complex64, order="C"), axes=(2, 1))
