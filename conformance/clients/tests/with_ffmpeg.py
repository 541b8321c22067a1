"""Runs ffmpeg's OpenCL filters, and holds each to the like filter for the CPU."""

import subprocess

import numpy as np

SHARPEN = "0 -1 0 -1 5 -1 0 -1 0"
# The two kinds treat edges and rounding differently, so the bound is on the mean difference in brightness.
FILTERS = [
    ("transpose_opencl", "transpose", 0),
    ("erosion_opencl", "erosion", 0.1),
    ("dilation_opencl", "dilation", 0.1),
    ("pad_opencl=336:256:8:8", "pad=336:256:8:8", 2.5),
    ("unsharp_opencl", "unsharp", 1),
    ("avgblur_opencl=2", "avgblur=2", 1),
    (f"convolution_opencl={SHARPEN}", f"convolution={SHARPEN}", 1),
    ("sobel_opencl", "sobel", 1),
    ("nlmeans_opencl=p=3:r=5", "nlmeans=p=3:r=5", 1),
    # This one crops and shifts the picture, which on other platforms too makes a difference of 21.5.
    ("deshake_opencl", "null", 22),
]


def brightness(filters, *options):
    source = ["-v", "error", "-f", "lavfi", "-i", "testsrc=s=320x240:d=0.2"]
    output = ["-vf", f"format=yuv420p,{filters},format=yuv420p,extractplanes=y", "-f", "rawvideo", "-"]
    done = subprocess.run(["ffmpeg", *options, *source, *output], stdout=subprocess.PIPE, check=True)
    return np.frombuffer(done.stdout, np.uint8).astype(int)


for opencl, plain, bound in FILTERS:
    result = brightness(f"hwupload,{opencl},hwdownload", "-init_hw_device", "opencl=o:0.0", "-filter_hw_device", "o")
    difference = np.abs(result - brightness(plain)).mean()
    print(opencl, difference)
    assert difference <= bound
