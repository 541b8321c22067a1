#!/usr/bin/env python3
"""Runs the same kernels on several OpenCL drivers and compares the first with the best of the rest.

    compare.py brolga=target/dist/lib/libbrolga.so pocl=PATH intel=PATH [--workloads FILE] [--only NAME...]

Needs pyopencl, numpy and scipy. Kernel caches are off, every output is checked, and the
drivers take turns, so that a noisy machine treats them alike.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from math import inf
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
NO_CACHE = {"POCL_KERNEL_CACHE": "0", "BROLGA_CACHE": "0", "PYOPENCL_NO_CACHE": "1"}
METRICS = ("run", "cold")

# Costs, by metric and case. Lower is better.
Figures = dict[tuple[str, str], float]


def run_on(library: str, command: list[str], settings: dict[str, str] | None = None) -> str:
    """The output of a command that sees only this driver."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "driver.icd").write_text(f"{Path(library).resolve()}\n")
        caches = {"XDG_CACHE_HOME": folder, **NO_CACHE}
        env = {**os.environ, **caches, "OCL_ICD_VENDORS": folder, "OPENBLAS_NUM_THREADS": "1", **(settings or {})}
        # Intel's runtime needs the C++ library that was installed with it.
        for cxx in Path(library).resolve().parent.parent.glob("libstdc++.so.6"):
            env["LD_PRELOAD"] = str(cxx)
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=False).stdout


def kernel_times(library: str, workloads: Path, only: list[str], settings: dict[str, str] | None = None) -> Figures:
    """In milliseconds. A kernel whose result is wrong gets an infinite time."""
    output = run_on(library, [sys.executable, str(HERE / "measure.py"), str(workloads), *only], settings)
    rows = [json.loads(line) for line in output.splitlines()]
    return {(metric, row["name"]): 1e3 * row[metric] if row["right"] else inf for metric in METRICS for row in rows}


def best_of_rounds(drivers: dict[str, str], rounds: int, measure: Callable[[str], Figures]) -> dict[str, Figures]:
    results: dict[str, Figures] = {name: {} for name in drivers}
    for _ in range(rounds):
        for name, library in drivers.items():
            for key, cost in measure(library).items():
                known = results[name].get(key, cost)
                results[name][key] = inf if inf in (known, cost) else min(known, cost)
    return results


def table(metric: str, title: str, results: dict[str, Figures]) -> dict[str, float]:
    """Prints one metric and returns its ratios: the best peer's cost over the first driver's, where a peer has one."""
    print(f"\n{title:26}" + "".join(f"{driver:>10}" for driver in results) + "     ratio")
    ratios = {}
    for name in dict.fromkeys(name for figures in results.values() for kind, name in figures if kind == metric):
        mine, *peers = costs = [figures.get((metric, name), inf) for figures in results.values()]
        if min(peers, default=inf) < inf:
            ratios[name] = min(peers) / mine
        cells = "".join(f"{cost:10.4g}" if cost < inf else f"{'FAILED':>10}" for cost in costs)
        print(f"{name:26}{cells}" + (f"{ratios[name]:10.2f}" if name in ratios else ""), flush=True)
    return ratios


def mean(ratios: dict[str, float]) -> float:
    return geometric_mean(ratios.values()) if ratios and all(ratios.values()) else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("drivers", nargs="+", metavar="NAME=LIBRARY")
    parser.add_argument("--workloads", type=Path, default=HERE / "kernels" / "classic.py")
    parser.add_argument("--only", nargs="+", default=[])
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()

    drivers = dict(driver.split("=", 1) for driver in options.drivers)
    results = best_of_rounds(
        drivers, options.rounds, lambda library: kernel_times(library, options.workloads, options.only)
    )
    ratios = {metric: table(metric, f"{metric}, ms", results) for metric in METRICS}
    print(
        "\n"
        + " ".join(f"{m}_geomean={mean(r):.2f} {m}_worst={min(r.values(), default=0):.2f}" for m, r in ratios.items())
    )


if __name__ == "__main__":
    main()
