"""Draws the spectrogram of a rising tone and a warbling one: python3 spectrogram.py [spectrogram.png]"""

import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array

WINDOW, HOP, COLUMNS = 512, 64, 640

# One work-group transforms one window, in local memory, and colours one column of the picture.
SOURCE = """
kernel void spectrogram(global const float *signal, global uchar *picture) {
    local float2 data[2][WINDOW];
    int column = get_group_id(0), k = get_local_id(0), side = 0;
    for (int j = k; j < WINDOW; j += WINDOW / 2) {
        float hann = 0.5f - 0.5f * cospi(2.0f * j / WINDOW);
        data[0][j] = (float2)(hann * signal[column * HOP + j], 0);
    }
    for (int size = 1; size < WINDOW; size *= 2, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int bin = k % size;
        float c = cospi((float)bin / size), s = -sinpi((float)bin / size);
        float2 even = data[side][k], odd = data[side][k + WINDOW / 2];
        odd = (float2)(c * odd.x - s * odd.y, s * odd.x + c * odd.y);
        data[side ^ 1][2 * k - bin] = even + odd;
        data[side ^ 1][2 * k - bin + size] = even - odd;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    float level = 1 + log10(length(data[side][k]) / (WINDOW / 4)) / 3;
    uchar3 heat = convert_uchar3_sat(255 * (3 * level - (float3)(0, 1, 2)));
    vstore3(heat, (WINDOW / 2 - 1 - k) * get_num_groups(0) + column, picture);
}
"""


def png(picture: np.ndarray) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", picture.shape[1], picture.shape[0], 8, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.tobytes() for row in picture)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def main() -> None:
    time = np.arange(COLUMNS * HOP + WINDOW)
    rising, warbling = 0.45 * time / len(time), 0.3 + 0.05 * np.sin(time / 1500)
    signal = np.sin(2 * np.pi * np.cumsum(rising)) + 0.2 * np.sin(2 * np.pi * np.cumsum(warbling))

    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    program = cl.Program(queue.context, SOURCE).build([f"-DWINDOW={WINDOW}", f"-DHOP={HOP}"])
    samples = cl.array.to_device(queue, signal.astype(np.float32))
    picture = cl.array.empty(queue, (WINDOW // 2, COLUMNS, 3), np.uint8)
    program.spectrogram(queue, (COLUMNS * WINDOW // 2,), (WINDOW // 2,), samples.data, picture.data)

    path = Path(sys.argv[1] if len(sys.argv) > 1 else "spectrogram.png")
    path.write_bytes(png(picture.get()))
    print(f"{queue.device.platform.name} drew {path}")


if __name__ == "__main__":
    main()
