"""Holds kernels that loopy has split, tiled and reduced in parallel to numpy."""

import loopy as lp
import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
a, b = np.random.default_rng(0).random((2, 64, 64), dtype=np.float32)


def check(kernel, expected, **arguments):
    _, (result,) = kernel.executor(context)(queue, **arguments)
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def make(domain, code):
    return lp.make_kernel(domain, code, lang_version=(2018, 2))


kernel = make("{[i]: 0 <= i < 50}", "out[i] = 2 * sin(a[i]) + i")
check(lp.split_iname(kernel, "i", 16, outer_tag="g.0", inner_tag="l.0"), 2 * np.sin(a[0, :50]) + range(50), a=a[0, :50])

kernel = make("{[i, j, k]: 0 <= i, j, k < 64}", "c[i, j] = sum(k, a[i, k] * b[k, j])")
kernel = lp.split_iname(kernel, "i", 8, outer_tag="g.1", inner_tag="l.1")
kernel = lp.split_iname(kernel, "j", 8, outer_tag="g.0", inner_tag="l.0")
check(lp.split_iname(kernel, "k", 4, inner_tag="unr"), a @ b, a=a, b=b)

kernel = make("{[i, j]: 0 <= i, j < 64}", "out[i] = sum(j, a[i, j])")
check(lp.tag_inames(kernel, {"i": "g.0", "j": "l.0"}), a.sum(1), a=a)
