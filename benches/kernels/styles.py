"""Kernels in the styles that classic.py lacks: narrow and wide types, structs, tables, searches, odd ranges."""

import numpy as np
from workload import Image, Local, Workload, close_to, equal_to, f32, f64, i32, rng, u8, u32, uniform

i16, u64 = np.int16, np.uint64


def rgb_to_grey() -> Workload:
    n = 1 << 22
    rgb = rng.integers(0, 256, (n, 3), dtype=u8)
    source = """
    kernel void k(global uchar *grey, global const uchar *rgb, int n) {
        int i = get_global_id(0);
        if (i >= n) return;
        grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
    }"""
    expected = (rgb.astype(i32) @ np.array([77, 150, 29])) >> 8
    return Workload(source, (n,), None, [np.zeros(n, u8), rgb, i32(n)], equal_to(expected))


def alpha_blend() -> Workload:
    n = 1 << 21
    top, bottom = (rng.integers(0, 256, (n, 4), dtype=u8) for _ in range(2))
    source = """
    kernel void k(global uchar4 *out, global const uchar4 *top, global const uchar4 *bottom) {
        size_t i = get_global_id(0);
        int4 a = convert_int4(top[i]), b = convert_int4(bottom[i]);
        out[i] = convert_uchar4_sat((a * a.w + b * (255 - a.w)) / 255);
    }"""
    alpha = top[:, 3:].astype(i32)
    expected = (top * alpha + bottom * (255 - alpha)) // 255
    return Workload(source, (n,), (128,), [np.zeros((n, 4), u8), top, bottom], equal_to(expected))


def sobel_bytes() -> Workload:
    width, height = 1920, 1080
    x = rng.integers(0, 256, (height, width), dtype=u8)
    source = """
    kernel void k(global uchar *out, global const uchar *in, int w, int h) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < 1 || y < 1 || x >= w - 1 || y >= h - 1) return;
        global const uchar *p = in + y * w + x;
        int gx = p[-w + 1] + 2 * p[1] + p[w + 1] - p[-w - 1] - 2 * p[-1] - p[w - 1];
        int gy = p[w - 1] + 2 * p[w] + p[w + 1] - p[-w - 1] - 2 * p[-w] - p[-w + 1];
        out[y * w + x] = min(abs(gx) + abs(gy), 255u);
    }"""
    v = x.astype(i32)
    down, across = v[:-2] + 2 * v[1:-1] + v[2:], v[:, :-2] + 2 * v[:, 1:-1] + v[:, 2:]
    edges = np.minimum(abs(down[:, 2:] - down[:, :-2]) + abs(across[2:] - across[:-2]), 255)
    args = [np.zeros_like(x), x, i32(width), i32(height)]
    return Workload(source, (width, height), None, args, equal_to(np.pad(edges, 1)))


def fir_shorts() -> Workload:
    n, taps = 1 << 19, 63
    x, h = rng.integers(-999, 999, n + taps, dtype=i16), rng.integers(-99, 99, taps, dtype=i16)
    source = """
    kernel void k(global short *out, global const short *x, constant short *h, uint taps) {
        uint i = get_global_id(0);
        int sum = 0;
        for (uint t = 0; t < taps; t++) sum += x[i + t] * h[t];
        out[i] = convert_short_sat(sum >> 6);
    }"""
    expected = np.clip(np.correlate(x.astype(i32), h.astype(i32))[:n] >> 6, -32768, 32767)
    return Workload(source, (n,), (64,), [np.zeros(n, i16), x, h, u32(taps)], equal_to(expected))


def heat_3d() -> Workload:
    n = 128
    x = uniform(n, n, n, dtype=f64)
    source = """
    kernel void k(global double *out, global const double *u, int n) {
        int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), i = (z * n + y) * n + x;
        if (x > 0 && y > 0 && z > 0 && x < n - 1 && y < n - 1 && z < n - 1)
            out[i] = 0.4 * u[i] + 0.1 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + u[i - n * n] + u[i + n * n]);
    }"""
    around = sum(np.roll(x, step, axis) for step in (-1, 1) for axis in range(3))
    expected = np.pad((0.4 * x + 0.1 * around)[1:-1, 1:-1, 1:-1], 1)
    return Workload(source, (n, n, n), (8, 8, 4), [np.zeros_like(x), x, i32(n)], close_to(expected, 1e-12))


def haversine() -> Workload:
    n = 1 << 19
    lat, lon = uniform(n, dtype=f64) * 3 - 1.5, uniform(n, dtype=f64) * 6 - 3
    source = """
    kernel void k(global double *out, global const double *lat, global const double *lon) {
        size_t i = get_global_id(0);
        double a = sin((lat[i] - 0.9) / 2), b = sin((lon[i] - 0.1) / 2);
        double h = a * a + cos(lat[i]) * cos(0.9) * b * b;
        out[i] = 12742 * atan2(sqrt(h), sqrt(1 - h));
    }"""
    h = np.sin((lat - 0.9) / 2) ** 2 + np.cos(lat) * np.cos(0.9) * np.sin((lon - 0.1) / 2) ** 2
    return Workload(source, (n,), None, [np.zeros(n), lat, lon], close_to(12742 * np.arcsin(np.sqrt(h)), 1e-9))


def monte_carlo_64() -> Workload:
    n, draws = 1 << 15, 256
    source = """
    ulong mix64(ulong *state) {
        ulong z = (*state += 0x9e3779b97f4a7c15UL);
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9UL;
        z = (z ^ (z >> 27)) * 0x94d049bb133111ebUL;
        return z ^ (z >> 31);
    }
    kernel void k(global int *hits, int draws) {
        ulong state = get_global_id(0);
        int inside = 0;
        for (int i = 0; i < draws; i++) {
            ulong bits = mix64(&state), x = bits >> 40, y = bits & 0xffffff;
            inside += x * x + y * y < 1UL << 48;
        }
        hits[get_global_id(0)] = inside;
    }"""
    z = np.arange(256, dtype=u64)[:, None] + np.arange(1, draws + 1, dtype=u64) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    z ^= z >> u64(31)
    expected = ((z >> u64(40)) ** 2 + (z & u64(0xFFFFFF)) ** 2 < 1 << 48).sum(1)
    return Workload(source, (n,), None, [np.zeros(n, i32), i32(draws)], equal_to(expected))


def collatz() -> Workload:
    n = 1 << 17
    source = """
    kernel void k(global int *steps) {
        ulong v = get_global_id(0) + 1;
        int count = 0;
        for (; v != 1; count++) {
            if (v % 2) v = 3 * v + 1;
            else v /= 2;
        }
        steps[get_global_id(0)] = count;
    }"""
    v, count = np.arange(1, 2049), np.zeros(2048, i32)
    while (v != 1).any():
        count += v != 1
        v = np.where(v == 1, 1, np.where(v % 2, 3 * v + 1, v // 2))
    return Workload(source, (n,), None, [np.zeros(n, i32)], equal_to(count))


def particles() -> Workload:
    n = 1 << 18
    state = uniform(n, 12)
    source = """
    typedef struct { float3 position, velocity; float mass, age; int kind, spare; } Particle;
    kernel void k(global float4 *out, global const Particle *all, float dt) {
        Particle p = all[get_global_id(0)];
        float3 pull = -normalize(p.position) / (p.mass + 1);
        p.velocity += (pull + cross(p.velocity, (float3)(0, 0, 1))) * dt;
        out[get_global_id(0)] = (float4)(p.position + p.velocity * dt, p.age + dt);
    }"""
    position, velocity = state[:, :3], state[:, 4:7]
    pull = -position / np.linalg.norm(position, axis=1)[:, None] / (state[:, 8:9] + 1)
    moved = position + (velocity + (pull + np.cross(velocity, [0, 0, 1])) * 0.1) * 0.1
    args = [np.zeros((n, 4), f32), state, f32(0.1)]
    return Workload(source, (n,), (64,), args, close_to(np.hstack([moved, state[:, 9:10] + 0.1])))


def ray_spheres() -> Workload:
    n, count = 512, 48
    spheres = (uniform(count, 4) * [4, 4, 3, 0.3] + [-2, -2, 4, 0.1]).astype(f32)
    source = """
    typedef struct { float3 origin, direction; } Ray;
    bool hit(Ray ray, float4 sphere, float *t) {
        float3 to = sphere.xyz - ray.origin;
        float b = dot(to, ray.direction), d = b * b - dot(to, to) + sphere.w * sphere.w;
        if (d < 0) return false;
        *t = b - sqrt(d);
        return *t > 0;
    }
    kernel void k(global float *depth, constant float4 *spheres, int count) {
        int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
        Ray ray = {(float3)0, normalize((float3)(x - n / 2, y - n / 2, n))};
        float nearest = 10, t;
        for (int i = 0; i < count; i++)
            if (hit(ray, spheres[i], &t) && t < nearest) nearest = t;
        depth[y * n + x] = nearest;
    }"""
    ys, xs = np.mgrid[:n, :n] - n // 2
    rays = np.stack([xs, ys, np.full_like(xs, n)], -1).astype(f64)
    b = rays / np.linalg.norm(rays, axis=-1)[..., None] @ spheres[:, :3].T
    d = b * b - (spheres[:, :3] ** 2).sum(1) + spheres[:, 3] ** 2
    depth = np.where(d < 0, 10, b - np.sqrt(abs(d))).min(-1)
    args = [np.zeros((n, n), f32), spheres, i32(count)]
    return Workload(source, (n, n), (8, 8), args, lambda out: bool((abs(out - depth) < 1e-2).mean() > 0.999))


def crc_table() -> Workload:
    n, length = 1 << 15, 128
    data = rng.integers(0, 256, (n, length), dtype=u8)
    table = np.arange(256, dtype=u32)
    for _ in range(8):
        table = np.where(table & 1, (table >> 1) ^ u32(0xEDB88320), table >> 1)
    source = """
    kernel void k(global uint *out, global const uchar *data, constant uint *table, int length) {
        size_t id = get_global_id(0);
        uint crc = ~0u;
        for (int i = 0; i < length; i++) crc = table[(crc ^ data[id * length + i]) & 255] ^ (crc >> 8);
        out[id] = ~crc;
    }"""
    crc = np.full(n, 0xFFFFFFFF, u32)
    for column in data.T:
        crc = table[(crc ^ column) & 255] ^ (crc >> 8)
    return Workload(source, (n,), None, [np.zeros(n, u32), data, table, i32(length)], equal_to(~crc))


def broadcast_bias() -> Workload:
    batch, channels, height, width = 8, 48, 75, 75
    x, bias = uniform(batch, channels, height, width) - 0.5, uniform(channels) - 0.5
    source = """
    kernel void k(global float *out, global const float *x, global const float *bias, int channels, int plane) {
        int i = get_global_id(0), c = i / plane % channels;
        out[i] = fmax(x[i] + bias[c], 0.0f);
    }"""
    args = [np.zeros_like(x), x, bias, i32(channels), i32(height * width)]
    return Workload(source, (x.size,), None, args, close_to(np.maximum(x + bias[:, None, None], 0)))


def game_of_life() -> Workload:
    n = 1000
    cells = rng.integers(0, 2, (n, n), dtype=i32)
    source = """
    kernel void k(global int *next, global const int *cells, int n) {
        int i = get_global_id(0), x = i % n, y = i / n, around = -cells[i];
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++) around += cells[(y + dy + n) % n * n + (x + dx + n) % n];
        next[i] = around == 3 || (around == 2 && cells[i]);
    }"""
    around = sum(np.roll(cells, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1)) - cells
    expected = (around == 3) | ((around == 2) & (cells == 1))
    return Workload(source, (n * n,), None, [np.zeros_like(cells), cells, i32(n)], equal_to(expected))


def median_3x3() -> Workload:
    n = 1024
    x = uniform(n + 2, n + 2)
    source = """
    kernel void k(global float *out, global const float *in, int n) {
        int x = get_global_id(0), y = get_global_id(1);
        float v[9];
        for (int i = 0; i < 9; i++) v[i] = in[(y + i / 3) * (n + 2) + x + i % 3];
        for (int i = 0; i < 5; i++)
            for (int j = i + 1; j < 9; j++)
                if (v[j] < v[i]) { float t = v[i]; v[i] = v[j]; v[j] = t; }
        out[y * n + x] = v[4];
    }"""
    expected = np.median(np.lib.stride_tricks.sliding_window_view(x, (3, 3)), (2, 3))
    return Workload(source, (n, n), (16, 16), [np.zeros((n, n), f32), x, i32(n)], equal_to(expected))


def edit_distance() -> Workload:
    n, length = 1 << 13, 32
    words, query = rng.integers(97, 101, (n, length), dtype=u8), rng.integers(97, 101, length, dtype=u8)
    source = """
    kernel void k(global int *out, global const uchar *words, global const uchar *query, int length) {
        global const uchar *word = words + get_global_id(0) * length;
        int row[65];
        for (int j = 0; j <= length; j++) row[j] = j;
        for (int i = 1; i <= length; i++) {
            int diagonal = row[0];
            uchar c = word[i - 1];
            row[0] = i;
            for (int j = 1; j <= length; j++) {
                int best = min(min(row[j], row[j - 1]) + 1, diagonal + (c != query[j - 1]));
                diagonal = row[j];
                row[j] = best;
            }
        }
        out[get_global_id(0)] = row[length];
    }"""
    row = np.tile(np.arange(length + 1), (n, 1))
    for i in range(length):
        above, row[:, 0] = row.copy(), i + 1
        for j in range(length):
            step = np.minimum(above[:, j + 1], row[:, j]) + 1
            row[:, j + 1] = np.minimum(step, above[:, j] + (words[:, i] != query[j]))
    return Workload(source, (n,), None, [np.zeros(n, i32), words, query, i32(length)], equal_to(row[:, -1]))


def binary_search() -> Workload:
    n, size = 1 << 18, 1 << 16
    keys, table = uniform(n), np.sort(uniform(size))
    source = """
    kernel void k(global int *out, global const float *keys, global const float *table, int size) {
        float key = keys[get_global_id(0)];
        int low = 0, high = size;
        while (low < high) {
            int middle = (low + high) / 2;
            if (table[middle] < key) low = middle + 1;
            else high = middle;
        }
        out[get_global_id(0)] = low;
    }"""
    return Workload(source, (n,), None, [np.zeros(n, i32), keys, table, i32(size)], equal_to(table.searchsorted(keys)))


def bitonic_local() -> Workload:
    n = 1 << 18
    x = rng.integers(0, 1 << 30, n, dtype=u32)
    source = """
    kernel void k(global uint *out, global const uint *in, local uint *keys) {
        uint l = get_local_id(0), size = get_local_size(0);
        keys[l] = in[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint run = 2; run <= size; run <<= 1)
            for (uint gap = run >> 1; gap > 0; gap >>= 1) {
                uint other = l ^ gap;
                if (other > l) {
                    uint a = keys[l], b = keys[other];
                    if ((a > b) == ((l & run) == 0)) { keys[l] = b; keys[other] = a; }
                }
                barrier(CLK_LOCAL_MEM_FENCE);
            }
        out[get_global_id(0)] = keys[l];
    }"""
    return Workload(source, (n,), (256,), [np.zeros(n, u32), x, Local(1024)], equal_to(np.sort(x.reshape(-1, 256))))


def transform_float4() -> Workload:
    n = 1 << 19
    points, matrix = uniform(n, 4), uniform(4, 4)
    source = """
    kernel void k(global float4 *out, global const float4 *in, constant float4 *m) {
        float4 p = in[get_global_id(0)];
        float4 q = (float4)(dot(m[0], p), dot(m[1], p), dot(m[2], p), dot(m[3], p));
        out[get_global_id(0)] = q / q.w;
    }"""
    moved = points @ matrix.T
    return Workload(source, (n,), None, [np.zeros_like(points), points, matrix], close_to(moved / moved[:, 3:]))


def xorshift_uint16() -> Workload:
    n = 1 << 14
    seeds = rng.integers(1, 1 << 32, (n, 16), dtype=u32)
    source = """
    kernel void k(global uint16 *out, global const uint16 *seeds, int rounds) {
        uint16 x = seeds[get_global_id(0)];
        for (int i = 0; i < rounds; i++) { x ^= x << 13; x ^= x >> 17; x ^= x << 5; }
        out[get_global_id(0)] = x;
    }"""
    x = seeds[:64].copy()
    for _ in range(200):
        x ^= x << 13
        x ^= x >> 17
        x ^= x << 5
    return Workload(source, (n,), (1,), [np.zeros_like(seeds), seeds, i32(200)], equal_to(x))


def matvec_rows() -> Workload:
    rows, columns = 4096, 600
    a, x = uniform(rows, columns), uniform(columns)
    source = """
    kernel void k(global float *y, global const float *a, global const float *x, int columns) {
        int row = get_global_id(0);
        float sum = 0;
        for (int j = 0; j < columns; j++) sum += a[row * columns + j] * x[j];
        y[row] = sum;
    }"""
    return Workload(source, (rows,), (32,), [np.zeros(rows, f32), a, x, i32(columns)], close_to(a @ x))


def kmeans_assign() -> Workload:
    n, centres, features = 1 << 16, 24, 8
    points, means = uniform(n, features), uniform(centres, features)
    source = """
    kernel void k(global int *label, global const float *points, global const float *means, int centres, int d) {
        int id = get_global_id(0), best = 0;
        float least = INFINITY;
        for (int c = 0; c < centres; c++) {
            float sum = 0;
            for (int f = 0; f < d; f++) {
                float step = points[id * d + f] - means[c * d + f];
                sum += step * step;
            }
            if (sum < least) { least = sum; best = c; }
        }
        label[id] = best;
    }"""
    nearest = ((points[:, None] - means) ** 2).sum(-1).argmin(1)
    args = [np.zeros(n, i32), points, means, i32(centres), i32(features)]
    return Workload(source, (n,), (256,), args, lambda out: bool((out == nearest).mean() > 0.9999))


def softmax_rows() -> Workload:
    rows, columns = 2048, 1000
    x = uniform(rows, columns) * 8
    source = """
    float across(float v, local float *part, bool greatest) {
        int l = get_local_id(0);
        part[l] = v;
        for (int s = get_local_size(0) / 2; s > 0; s /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (l < s) part[l] = greatest ? fmax(part[l], part[l + s]) : part[l] + part[l + s];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        v = part[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        return v;
    }
    kernel void k(global float *out, global const float *x, int n) {
        local float part[64];
        int l = get_local_id(0), row = get_group_id(0) * n;
        float top = -INFINITY, sum = 0;
        for (int i = l; i < n; i += 64) top = fmax(top, x[row + i]);
        top = across(top, part, true);
        for (int i = l; i < n; i += 64) sum += exp(x[row + i] - top);
        sum = across(sum, part, false);
        for (int i = l; i < n; i += 64) out[row + i] = exp(x[row + i] - top) / sum;
    }"""
    expected = np.exp(x) / np.exp(x).sum(1, keepdims=True)
    return Workload(source, (rows * 64,), (64,), [np.zeros_like(x), x, i32(columns)], close_to(expected))


def gemm_registers() -> Workload:
    n = 512
    a, b = uniform(n, n), uniform(n, n)
    source = """
    #define TS 32
    #define WPT 8
    kernel void k(global float *c, global const float *a, global const float *b, int n) {
        local float ta[TS][TS], tb[TS][TS];
        int x = get_local_id(0), y = get_local_id(1);
        int col = TS * get_group_id(0) + x, row = TS * get_group_id(1) + y;
        float sum[WPT] = {0};
        for (int t = 0; t < n; t += TS) {
            for (int w = 0; w < WPT; w++) {
                ta[y + w * 4][x] = a[(row + w * 4) * n + t + x];
                tb[y + w * 4][x] = b[(t + y + w * 4) * n + col];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int i = 0; i < TS; i++)
                for (int w = 0; w < WPT; w++) sum[w] += ta[y + w * 4][i] * tb[i][x];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        for (int w = 0; w < WPT; w++) c[(row + w * 4) * n + col] = sum[w];
    }"""
    return Workload(source, (n, n // 8), (32, 4), [np.zeros((n, n), f32), a, b, i32(n)], close_to(a @ b))


def count_matches() -> Workload:
    n = 1 << 21
    x = uniform(n)
    source = """
    kernel void k(global int *count, global const float *x) {
        if (x[get_global_id(0)] > 0.75f) atomic_inc(count);
    }"""
    return Workload(source, (n,), None, [np.zeros(1, i32), x], equal_to(np.array([(x > 0.75).sum()])))


def resize_linear() -> Workload:
    n = 512
    pixels = uniform(n, n, 4)
    source = """
    constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
    kernel void k(global float4 *out, read_only image2d_t in) {
        int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
        out[y * n + x] = read_imagef(in, smooth, ((float2)(x, y) + 0.5f) / n);
    }"""
    place = np.clip((np.arange(2 * n) + 0.5) / 2 - 0.5, 0, n - 1)
    low = place.astype(int)
    high, share = np.minimum(low + 1, n - 1), (place - low)[:, None]
    wide = pixels[:, low] * (1 - share) + pixels[:, high] * share
    expected = wide[low] * (1 - share[..., None]) + wide[high] * share[..., None]
    args = [np.zeros((2 * n, 2 * n, 4), f32), Image(pixels)]
    return Workload(source, (2 * n, 2 * n), None, args, close_to(expected, 1e-2))


def column_major_add() -> Workload:
    n = 1024
    a, b = uniform(n, n), uniform(n, n)
    source = """
    kernel void k(global float *c, global const float *a, global const float *b, int n) {
        int i = get_global_id(0), j = get_global_id(1);
        c[i * n + j] = a[i * n + j] + b[i * n + j];
    }"""
    return Workload(source, (n, n), None, [np.zeros_like(a), a, b, i32(n)], close_to(a + b))


WORKLOADS = [
    rgb_to_grey,
    alpha_blend,
    sobel_bytes,
    fir_shorts,
    heat_3d,
    haversine,
    monte_carlo_64,
    collatz,
    particles,
    ray_spheres,
    crc_table,
    broadcast_bias,
    game_of_life,
    median_3x3,
    edit_distance,
    binary_search,
    bitonic_local,
    transform_float4,
    xorshift_uint16,
    matvec_rows,
    kmeans_assign,
    softmax_rows,
    gemm_registers,
    count_matches,
    resize_linear,
    column_major_add,
]
