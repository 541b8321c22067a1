"""Holds random C programs from Csmith to gcc's answers. The arguments are the first seed and the count."""

import re
import subprocess
import sys
from pathlib import Path

import pyopencl as cl

OPTIONS = ["--no-bitfields", "--no-argc", "--no-longlong", "--max-funcs", "4", "--concise"]
# Csmith's own header needs the C library; its checked arithmetic needs only these.
PRELUDE = """
typedef signed char int8_t; typedef unsigned char uint8_t; typedef short int16_t; typedef unsigned short uint16_t;
typedef int int32_t; typedef unsigned uint32_t; typedef long int64_t; typedef unsigned long uint64_t;
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807L
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295u
#define UINT64_MAX 18446744073709551615ul
#define STATIC static
#define FUNC_NAME(name) (safe_##name)
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#include "safe_math.h"
static uint64_t digest = 0;
#define transparent_crc(value, name, flag) (digest = digest * 1000003 + (uint64_t)(value))
#define platform_main_begin()
#define platform_main_end(checksum, flag)
#define crc32_gentab()
#define printf(...)
"""
HOST = '#undef printf\nint printf(const char *, ...); int main(void) { run(); printf("%lu", digest); }'
KERNEL = "kernel void start(global ulong *out) { run(); *out = digest; }"

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
out = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, 8)
first, count = map(int, sys.argv[1:] or [0, 50])
wrong, compared = [], 0
for seed in range(first, first + count):
    program = subprocess.check_output(["csmith", "--seed", str(seed), *OPTIONS], text=True)
    program = PRELUDE + re.sub(r'#include "csmith.h"|#pragma pack.*', "", program).replace("int main ", "int run ")
    Path("host.c").write_text("#include <float.h>\n#include <limits.h>\n" + program + HOST)
    subprocess.run(["gcc", "-w", "-I", "/usr/include/csmith", "host.c", "-o", "host"], check=True)
    try:
        expected = int(subprocess.check_output("./host", timeout=0.5))
    except subprocess.TimeoutExpired:
        continue
    source = "#define fabsf fabs\n" + program + KERNEL
    cl.Program(context, source).build("-w -cl-std=CL3.0  -I /usr/include/csmith").start(queue, (1,), None, out)
    result = bytearray(8)
    cl.enqueue_copy(queue, result, out)
    compared += 1
    if int.from_bytes(result, "little") != expected:
        wrong.append(seed)
print(f"{compared} programs compared; wrong: {wrong}")
assert compared and not wrong
