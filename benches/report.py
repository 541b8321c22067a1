#!/usr/bin/env python3
"""Measures every speed target on several drivers, and prints the first driver's ratios to the best of the rest.

    report.py brolga=target/dist/lib/libbrolga.so pocl=PATH intel=PATH [--only SECTION...] [--chart FILE]

install-peers installs the other drivers and all that this needs.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from html import escape
from math import inf
from pathlib import Path

from compare import HERE, Figures, best_of_rounds, kernel_times, mean, run_on, table

BUILD = tempfile.TemporaryDirectory()
FFTW = "-lfftw3f_threads -lfftw3_threads -lfftw3f -lfftw3 -lfftw3l"
FFT_SHAPES = ["64:8192", "1024:512", "1000:512", "1048576:1", "512x512:2"]
LARGEST_ERROR = 1e-4
ALL_AT_AVX2 = {
    "BROLGA_TARGET": "avx2",
    "CL_CONFIG_CPU_TARGET_ARCH": "core-avx2",
    "POCL_KERNELLIB_NAME": "avx2",
    "POCL_LLVM_CPU_NAME": "haswell",
}


@cache
def program(name: str, libraries: str = "") -> str:
    built = f"{BUILD.name}/{name}"
    subprocess.run(["cc", "-O2", HERE / f"{name}.c", *libraries.split(), "-lOpenCL", "-lm", "-o", built], check=True)
    return built


def checked_times(rows: list[tuple[str, str, str, str]]) -> Figures:
    """From rows of name, first time, best time and error."""
    return {
        (metric, name): float(time) if float(error) < LARGEST_ERROR else inf
        for name, first, run, error in rows
        for metric, time in [("run, ms", run), ("first result, ms", first)]
    }


def labelled_times(library: str, command: list[str]) -> Figures:
    return checked_times(re.findall(r"^(\S+) +first +(\S+) +run +(\S+) +error (\S+)", run_on(library, command), re.M))


def kernels(name: str, settings: dict[str, str] | None, library: str) -> Figures:
    times = kernel_times(library, HERE / "kernels" / f"{name}.py", [], settings)
    return {(f"{metric}, ms", kernel): time for (metric, kernel), time in times.items()}


def named_costs(name: str, unit: str, library: str) -> Figures:
    return {(unit, case): float(cost) for case, cost in map(str.split, run_on(library, [program(name)]).splitlines())}


def clfft(library: str) -> Figures:
    """One process a shape, since a driver that cannot build one ends the program."""
    output = "".join(run_on(library, [program("fft", f"-lclFFT {FFTW}"), shape]) for shape in FFT_SHAPES)
    return checked_times(re.findall(r"^(\S+:\d+) +(\S+) +(\S+) +\S+ +\S+ +\S+ +(\S+)", output, re.M))


def clpeak(library: str) -> Figures:
    output = run_on(library, ["clpeak", "--compute-sp", "--compute-dp", "--compute-integer"])
    rates = re.findall(r"^ +((?:float|double|int)\d*) +: ([\d.]+)", output, re.M)
    return {("ps an operation", kind): 1e3 / float(rate) for kind, rate in rates}


def hashcat(library: str) -> Figures:
    figures = {}
    for name, mode in [("md5", "0"), ("sha256", "1400")]:
        for rate in re.findall(
            r":(\d+)$", run_on(library, ["hashcat", "-b", "--machine-readable", "-D1", "-m", mode]), re.M
        ):
            figures["ns a hash", name] = 1e9 / float(rate)
    return figures


# Each section, and how many rounds it takes.
SECTIONS: dict[str, tuple[Callable[[str], Figures], int]] = {
    **{
        name: (partial(kernels, name, None), 2)
        for name in ["classic", "styles", "awkward", "narrow", "borders", "untuned", "features"]
    },
    "first_code": (partial(kernels, "classic", {"BROLGA_TUNE": "off"}), 1),
    "avx2": (partial(kernels, "classic", ALL_AT_AVX2), 1),
    "latency": (partial(named_costs, "latency", "us or KiB"), 3),
    "transfers": (partial(named_costs, "transfers", "us"), 1),
    "replay": (partial(named_costs, "replay", "us"), 2),
    "clpeak": (clpeak, 1),
    "vkfft": (lambda library: labelled_times(library, [sys.executable, str(HERE / "vkfft.py"), *FFT_SHAPES]), 1),
    "clfft": (clfft, 1),
    "clblast": (lambda library: labelled_times(library, [program("gemm", "-lclblast")]), 1),
    "hashcat": (hashcat, 1),
}


def chart(ratios: dict[str, float]) -> str:
    """A bar for each ratio, with a line at 1."""
    left, scale, height = 130, 560 / max(ratios.values()), 20 * len(ratios) + 56
    shapes = [f'<rect width="760" height="{height}" fill="#fff"/>']
    shapes.append('<text x="10" y="20" font-weight="bold">Kernel speed, as a multiple of the faster peer</text>')
    for row, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y = 34 + 20 * row
        shapes.append(f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{escape(name)}</text>')
        shapes.append(f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="15" fill="#2b7a9b"/>')
        shapes.append(f'<text x="{left + max(ratio, 1) * scale + 6:.0f}" y="{y + 12}">{ratio:.1f}x</text>')
    shapes.append(f'<path d="M{left + scale:.0f} 30V{height - 20}" stroke="#c33" stroke-dasharray="3"/>')
    shapes.append(f'<text x="{left + scale:.0f}" y="{height - 6}" text-anchor="middle" fill="#c33">peer</text>')
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" font-size="12"'
    return "\n".join([f'{opening} font-family="sans-serif">', *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--chart", type=Path, help="draws the classic kernels' run times to this SVG file")
    options = parser.parse_args()

    drivers = dict(driver.split("=", 1) for driver in options.drivers)
    summary = {}
    for section in options.only:
        measure, rounds = SECTIONS[section]
        results = best_of_rounds(drivers, rounds, measure)
        for metric in dict.fromkeys(metric for figures in results.values() for metric, _ in figures):
            summary[f"{section} {metric}"] = table(metric, f"{section} {metric}", results)
    print(f"\n{'ratio to the best peer':30}   geomean     worst")
    for title, ratios in summary.items():
        print(f"{title:30}{mean(ratios):10.2f}{min(ratios.values(), default=0):10.2f}")
    if options.chart:
        options.chart.write_text(chart(summary["classic run, ms"]))


if __name__ == "__main__":
    main()
