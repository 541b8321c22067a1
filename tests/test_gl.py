"""Sharing with OpenGL, on Mesa's software renderer."""

from pathlib import Path

import numpy as np
import pytest
from conftest import BROLGA, EXAMPLES, PROGRAMS, build, run

LIBRARIES = ("-lOpenCL", "-lEGL", "-lGL", "-lX11")


@pytest.mark.parametrize(("system", "wrapper"), [("egl", []), ("glx", ["xvfb-run", "--auto-servernum"])])
def test_every_kind_of_object_goes_there_and_back(system, wrapper):
    program = build(PROGRAMS / "gl_sharing.c", *LIBRARIES)
    assert run(*wrapper, BROLGA, "run", program, system, LIBGL_ALWAYS_SOFTWARE=1).endswith("shared\n")


@pytest.mark.parametrize("flags", [[], ["--check"]])
def test_the_example_renders_a_julia_set(flags):
    run(BROLGA, "run", *flags, build(EXAMPLES / "gl/julia.c", *LIBRARIES), LIBGL_ALWAYS_SOFTWARE=1)
    steps = np.frombuffer(Path("julia.ppm").read_bytes().partition(b"\n")[2], np.uint8).reshape(512, 512, 3)[..., 1]
    axis = (np.arange(512) + 0.5) / 512 * 3.2 - 1.6
    z, expected = axis + 1j * axis[:, None], np.zeros((512, 512))
    for _ in range(255):
        inside = abs(z) < 2
        z[inside] = z[inside] ** 2 + (-0.8 + 0.156j)
        expected += inside
    # Orbits near the set's edge are chaotic.
    assert (steps == expected).mean() > 0.95
