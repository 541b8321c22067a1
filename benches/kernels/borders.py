"""Filters and stencils that test their ids: guards, clamps, mirrors and wrapping, with sizes that fit no vector."""

import numpy as np
from scipy import ndimage
from workload import Workload, close_to, equal_to, i32, rng, u8, uniform

WIDTH, HEIGHT = 1300, 700


def on_image(body: str, image: np.ndarray, radius: int, expected: np.ndarray, element: str = "float") -> Workload:
    """The range is rounded up to groups of 16 by 16, as it would be for a GPU."""
    source = f"""
    kernel void k(global {element} *out, global const {element} *in, int w, int h, int r) {{
        int x = get_global_id(0), y = get_global_id(1);
        if (x >= w || y >= h) return;
        {body}
    }}"""
    args = [np.zeros_like(image), image, i32(WIDTH), i32(HEIGHT), i32(radius)]
    is_right = equal_to(expected) if image.dtype == u8 else close_to(expected)
    return Workload(source, (WIDTH + -WIDTH % 16, HEIGHT + -HEIGHT % 16), (16, 16), args, is_right)


def insulated_heat() -> Workload:
    image = uniform(HEIGHT, WIDTH)
    body = """int left = x == 0 ? x : x - 1, right = x == w - 1 ? x : x + 1;
        int up = max(y - 1, 0), down = min(y + 1, h - 1);
        float here = in[y * w + x], around = in[y * w + left] + in[y * w + right] + in[up * w + x] + in[down * w + x];
        out[y * w + x] = here + 0.1f * (around - 4 * here);"""
    return on_image(body, image, 1, image + 0.1 * ndimage.laplace(image, mode="nearest"))


def periodic_laplacian() -> Workload:
    image = uniform(HEIGHT, WIDTH)
    body = """float across = in[y * w + (x + 1) % w] + in[y * w + (x + w - 1) % w];
        out[y * w + x] = across + in[(y + 1) % h * w + x] + in[(y + h - 1) % h * w + x] - 4 * in[y * w + x];"""
    return on_image(body, image, 1, ndimage.laplace(image, mode="wrap"))


def clamped_rows() -> Workload:
    image = uniform(HEIGHT, WIDTH, 4)
    body = """float4 sum = 0;
        for (int i = -r; i <= r; i++) sum += in[y * w + clamp(x + i, 0, w - 1)];
        out[y * w + x] = sum / (2 * r + 1);"""
    return on_image(body, image, 7, ndimage.uniform_filter1d(image, 15, 1, mode="nearest"), "float4")


def mirrored_rows() -> Workload:
    image = uniform(HEIGHT, WIDTH)
    body = """float sum = 0;
        for (int i = x - r; i <= x + r; i++) sum += in[y * w + (i < 0 ? -i : i >= w ? 2 * w - 2 - i : i)];
        out[y * w + x] = sum / (2 * r + 1);"""
    return on_image(body, image, 12, ndimage.uniform_filter1d(image, 25, 1, mode="mirror"))


def cropped_window() -> Workload:
    image = uniform(HEIGHT, WIDTH)
    body = """float sum = 0;
        for (int v = max(y - r, 0); v <= min(y + r, h - 1); v++)
            for (int u = max(x - r, 0); u <= min(x + r, w - 1); u++) sum += in[v * w + u];
        out[y * w + x] = sum;"""
    return on_image(body, image, 4, 81 * ndimage.uniform_filter(image, 9, mode="constant"))


def dilate() -> Workload:
    image = rng.integers(0, 256, (HEIGHT, WIDTH), dtype=u8)
    body = """uchar most = 0;
        for (int j = -r; j <= r; j++)
            for (int i = -r; i <= r; i++)
                if (x + i >= 0 && x + i < w && y + j >= 0 && y + j < h) most = max(most, in[(y + j) * w + x + i]);
        out[y * w + x] = most;"""
    return on_image(body, image, 4, ndimage.maximum_filter(image, 9, mode="constant"), "uchar")


def causal_filter() -> Workload:
    n, taps = 500_000, 100
    signal, weights = uniform(n), uniform(taps)
    source = """
    kernel void k(global float *out, global const float *signal, constant float *weights, int n, int taps) {
        int i = get_global_id(0);
        if (i >= n) return;
        float sum = 0;
        for (int t = 0; t < taps; t++)
            if (i - t >= 0) sum += weights[t] * signal[i - t];
        out[i] = sum;
    }"""
    args = [np.zeros_like(signal), signal, weights, i32(n), i32(taps)]
    return Workload(source, (n + -n % 256,), (256,), args, close_to(np.convolve(signal, weights)[:n]))


WORKLOADS = [insulated_heat, periodic_laplacian, clamped_rows, mirrored_rows, cropped_window, dilate, causal_filter]
