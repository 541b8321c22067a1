"""Light arithmetic on bytes and shorts, as in image, video, audio and text code. The data fits the last cache."""

import numpy as np
from workload import Workload, equal_to, i32, rng, u8

i8, i16, u16 = np.int8, np.int16, np.uint16
WIDTH, HEIGHT = 1920, 1080
PIXELS = WIDTH * HEIGHT


def noise(*shape: int, dtype: type = u8) -> np.ndarray:
    limits: np.iinfo = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype=dtype, endpoint=True)


def neighbours(image: np.ndarray) -> np.ndarray:
    """The nine 3x3 neighbours of each inner pixel."""
    rows, columns = image.shape
    return np.stack([image[y : rows - 2 + y, x : columns - 2 + x] for y in range(3) for x in range(3)]).astype(i32)


def filter_3x3(body: str, image: np.ndarray, inner: np.ndarray) -> Workload:
    source = f"""
    kernel void k(global uchar *out, global const uchar *in, int w, int h) {{
        int x = get_global_id(0), y = get_global_id(1);
        if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
        global const uchar *p = in + y * w + x;
        {body}
        out[y * w + x] = result;
    }}"""
    args = [np.zeros_like(image), image, i32(WIDTH), i32(HEIGHT)]
    return Workload(source, (WIDTH, HEIGHT), None, args, equal_to(np.pad(inner, 1)))


def saturating_sum() -> Workload:
    a, b = noise(PIXELS), noise(PIXELS)
    source = """
    kernel void k(global uchar *out, global const uchar *a, global const uchar *b) {
        size_t i = get_global_id(0);
        out[i] = add_sat(a[i], b[i]);
    }"""
    return Workload(source, (PIXELS,), None, [np.zeros_like(a), a, b], equal_to(np.minimum(a.astype(i32) + b, 255)))


def threshold() -> Workload:
    image = noise(HEIGHT, WIDTH)
    source = """
    kernel void k(global uchar *out, global const uchar *in, int step, int rows, int cols, uchar level) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < cols && y < rows) out[mad24(y, step, x)] = in[mad24(y, step, x)] > level ? 255 : 0;
    }"""
    args = [np.zeros_like(image), image, i32(WIDTH), i32(HEIGHT), i32(WIDTH), u8(100)]
    return Workload(source, (WIDTH, HEIGHT), None, args, equal_to((image > 100) * 255))


def difference_by_16() -> Workload:
    a, b = noise(PIXELS), noise(PIXELS)
    source = """
    kernel void k(global uchar16 *out, global const uchar16 *a, global const uchar16 *b) {
        size_t i = get_global_id(0);
        out[i] = abs_diff(a[i], b[i]);
    }"""
    return Workload(source, (PIXELS // 16,), None, [np.zeros_like(a), a, b], equal_to(abs(a.astype(i32) - b)))


def cross_fade() -> Workload:
    a, b = noise(PIXELS), noise(PIXELS)
    source = """
    kernel void k(global uchar4 *out, global const uchar4 *a, global const uchar4 *b, uchar weight) {
        size_t i = get_global_id(0);
        ushort4 mixed = convert_ushort4(a[i]) * (ushort)weight + convert_ushort4(b[i]) * (ushort)(256 - weight);
        out[i] = convert_uchar4(mixed >> (ushort)8);
    }"""
    expected = (a.astype(i32) * 77 + b.astype(i32) * 179) >> 8
    return Workload(source, (PIXELS // 4,), (64,), [np.zeros_like(a), a, b, u8(77)], equal_to(expected))


def brighten_rgb() -> Workload:
    n = PIXELS // 2
    rgb = noise(n, 3)
    source = """
    kernel void k(global uchar *out, global const uchar *rgb, int n, int gain) {
        int i = get_global_id(0);
        if (i >= n) return;
        for (int c = 0; c < 3; c++) out[3 * i + c] = clamp(rgb[3 * i + c] + gain, 0, 255);
    }"""
    args = [np.zeros_like(rgb), rgb, i32(n), i32(40)]
    return Workload(source, (n,), None, args, equal_to(np.minimum(rgb.astype(i32) + 40, 255)))


def rgb_to_bgra() -> Workload:
    n = PIXELS // 2
    rgb = noise(n, 3)
    source = """
    kernel void k(global uchar4 *out, global const uchar *rgb) {
        size_t i = get_global_id(0);
        out[i] = (uchar4)(vload3(i, rgb).zyx, 255);
    }"""
    expected = np.pad(rgb[:, ::-1], ((0, 0), (0, 1)), constant_values=255)
    return Workload(source, (n,), None, [np.zeros((n, 4), u8), rgb], equal_to(expected))


def luma() -> Workload:
    rgb = noise(PIXELS, 3)
    source = """
    kernel void k(global uchar *out, global const uchar *rgb) {
        int i = get_global_id(0);
        out[i] = ((66 * rgb[3 * i] + 129 * rgb[3 * i + 1] + 25 * rgb[3 * i + 2] + 128) >> 8) + 16;
    }"""
    expected = ((rgb.astype(i32) @ np.array([66, 129, 25]) + 128) >> 8) + 16
    return Workload(source, (PIXELS,), (256,), [np.zeros(PIXELS, u8), rgb], equal_to(expected))


def box_blur() -> Workload:
    image = noise(HEIGHT, WIDTH)
    body = """int result = 0;
        for (int j = -1; j <= 1; j++) for (int i = -1; i <= 1; i++) result += p[j * w + i];
        result /= 9;"""
    return filter_3x3(body, image, neighbours(image).sum(0) // 9)


def erode() -> Workload:
    image = noise(HEIGHT, WIDTH)
    body = """uchar result = 255;
        for (int j = -1; j <= 1; j++) for (int i = -1; i <= 1; i++) result = min(result, p[j * w + i]);"""
    return filter_3x3(body, image, neighbours(image).min(0))


def median() -> Workload:
    image = noise(HEIGHT, WIDTH)
    body = """uchar low[3], mid[3], high[3];
        for (int j = 0; j < 3; j++) {
            uchar a = p[(j - 1) * w - 1], b = p[(j - 1) * w], c = p[(j - 1) * w + 1];
            low[j] = min(min(a, b), c), high[j] = max(max(a, b), c), mid[j] = max(min(a, b), min(max(a, b), c));
        }
        uchar a = max(max(low[0], low[1]), low[2]), c = min(min(high[0], high[1]), high[2]);
        uchar b = max(min(mid[0], mid[1]), min(max(mid[0], mid[1]), mid[2]));
        uchar result = max(min(a, b), min(max(a, b), c));"""
    return filter_3x3(body, image, np.sort(neighbours(image), 0)[4])


def sharpen() -> Workload:
    image = noise(HEIGHT, WIDTH)
    near = neighbours(image)
    body = "uchar result = convert_uchar_sat(5 * p[0] - p[-1] - p[1] - p[-w] - p[w]);"
    return filter_3x3(body, image, np.clip(5 * near[4] - near[1::2].sum(0), 0, 255))


def game_of_life() -> Workload:
    cells = noise(HEIGHT, WIDTH) & 1
    around = neighbours(cells).sum(0) - cells[1:-1, 1:-1]
    body = """int n = p[-w - 1] + p[-w] + p[-w + 1] + p[-1] + p[1] + p[w - 1] + p[w] + p[w + 1];
        uchar result = n == 3 || (n == 2 && p[0]);"""
    return filter_3x3(body, cells, (around == 3) | ((around == 2) & (cells[1:-1, 1:-1] == 1)))


def halve_image() -> Workload:
    image = noise(2 * HEIGHT, 2 * WIDTH)
    source = """
    kernel void k(global uchar *out, global const uchar *in, int w) {
        int x = get_global_id(0), y = get_global_id(1);
        global const uchar *p = in + 4 * y * w + 2 * x;
        out[y * w + x] = (p[0] + p[1] + p[2 * w] + p[2 * w + 1] + 2) >> 2;
    }"""
    expected = (image.reshape(HEIGHT, 2, WIDTH, 2).sum((1, 3)) + 2) >> 2
    return Workload(source, (WIDTH, HEIGHT), None, [np.zeros(PIXELS, u8), image, i32(WIDTH)], equal_to(expected))


def upper_case() -> Workload:
    text = noise(PIXELS, dtype=i8)
    source = """
    kernel void k(global char *out, global const char *text, uint n) {
        uint i = get_global_id(0);
        if (i >= n) return;
        char c = text[i];
        out[i] = c >= 'a' && c <= 'z' ? c - 32 : c;
    }"""
    expected = np.where((text >= 97) & (text <= 122), text - 32, text)
    return Workload(source, (PIXELS,), (256,), [np.zeros_like(text), text, np.uint32(PIXELS)], equal_to(expected))


def mix_audio() -> Workload:
    n = 1 << 20
    a, b = noise(n, dtype=i16), noise(n, dtype=i16)
    source = """
    kernel void k(global short8 *out, global const short8 *a, global const short8 *b) {
        size_t i = get_global_id(0);
        out[i] = add_sat(a[i], b[i] >> (short)1);
    }"""
    expected = np.clip(a.astype(i32) + (b >> 1), -32768, 32767)
    return Workload(source, (n // 8,), None, [np.zeros_like(a), a, b], equal_to(expected))


def subtract_dark_frame() -> Workload:
    raw, dark = noise(PIXELS, dtype=u16), noise(PIXELS, dtype=u16) >> 4
    source = """
    kernel void k(global uchar *out, global const ushort *raw, global const ushort *dark) {
        size_t i = get_global_id(0);
        out[i] = sub_sat(raw[i], dark[i]) >> 8;
    }"""
    expected = np.maximum(raw.astype(i32) - dark, 0) >> 8
    return Workload(source, (PIXELS,), None, [np.zeros(PIXELS, u8), raw, dark], equal_to(expected))


def contrast() -> Workload:
    image = noise(PIXELS)
    source = """
    kernel void k(global uchar *out, global const uchar *in, float gain, float bias) {
        size_t i = get_global_id(0);
        out[i] = convert_uchar_sat_rte(in[i] * gain + bias);
    }"""
    args = [np.zeros_like(image), image, np.float32(1.5), np.float32(-20)]
    return Workload(source, (PIXELS,), None, args, equal_to(np.clip(np.rint(image * 1.5 - 20), 0, 255)))


def frame_maximum() -> Workload:
    n, frames = 1 << 17, 24
    video = noise(frames, n + 64)
    source = """
    kernel void k(global uchar *out, global const uchar *video, int pitch, int frames) {
        int i = get_global_id(0);
        uchar most = 0;
        for (int f = 0; f < frames; f++) most = max(most, video[f * pitch + i]);
        out[i] = most;
    }"""
    return Workload(source, (n,), None, [np.zeros(n, u8), video, i32(n + 64), i32(frames)], equal_to(video.max(0)[:n]))


def quantised_product() -> Workload:
    rows, depth = 2048, 1024
    matrix, vector = noise(rows, depth, dtype=i8), noise(depth, dtype=i8)
    source = """
    kernel void k(global int *out, global const char *matrix, global const char *vector, int depth) {
        int row = get_global_id(0), sum = 0;
        for (int i = 0; i < depth; i++) sum += matrix[row * depth + i] * vector[i];
        out[row] = sum;
    }"""
    args = [np.zeros(rows, i32), matrix, vector, i32(depth)]
    return Workload(source, (rows,), None, args, equal_to(matrix.astype(i32) @ vector.astype(i32)))


WORKLOADS = [
    saturating_sum,
    threshold,
    difference_by_16,
    cross_fade,
    brighten_rgb,
    rgb_to_bgra,
    luma,
    box_blur,
    erode,
    median,
    sharpen,
    game_of_life,
    halve_image,
    upper_case,
    mix_audio,
    subtract_dark_frame,
    contrast,
    frame_maximum,
    quantised_product,
]
