#!/usr/bin/env python3
"""Installs real OpenCL programs, runs each on one platform, and prints a table."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PYTEST = "python -m pytest -q -p no:cacheprovider"
DOTNET = 'DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$WORK/dotnet/lib/dotnet/dotnet"'


@dataclass(frozen=True)
class Client:
    name: str
    # A shell command that fails if a result is wrong. It is short, and timed. It finds its own programs in $CHECKS.
    command: str
    # A like command for the client's longer tests, which are run once.
    suite: str = ""
    pip: str = ""
    apt: str = ""
    # A shell command that is run once, in $WORK, and is not timed.
    setup: str = ""
    quick: bool = False


def check(name: str) -> str:
    return f'python "$CHECKS/with_{name}.py"'


def modules(package: str, names: str) -> str:
    return f"{PYTEST} --pyargs " + " ".join(f"{package}.opencl.test.test_{name}" for name in names.split())


def fetch_tests(package: str) -> str:
    """For a package whose tests come only with its source."""
    return (
        "pip install -q scikit-build-core cmake ninja nanobind hatchling && "
        f'pip download -q --no-deps --no-build-isolation --no-binary {package} "$(pip freeze | grep ^{package}==)" && '
        f"tar -xf {package}-*.tar.gz"
    )


def tests(package: str, names: str, options: str = "") -> str:
    return f'cd "$WORK"/{package}-*/test && {PYTEST} {options} ' + " ".join(f"test_{name}.py" for name in names.split())


def clblast(programs: str) -> str:
    return f'for program in {programs}; do "$program" -platform 0 -device 0 || exit; done'


CLIENTS = [
    Client(
        "clfft",
        'for shape in "-x 1024 -b 64" "-x 3000 --double" "-x 256 -y 256" "-x 32 -y 32 -z 32" "-x 1048576"; '
        'do clFFT-client -c -p 1 $shape | grep "Test.*PASS" || exit; done',
        apt="clfft-client",
        quick=True,
    ),
    Client("gpyfft", '/usr/bin/python3 "$CHECKS/with_ffts.py" gpyfft', apt="python3-gpyfft", quick=True),
    Client("reikna", check("ffts") + " reikna", pip="pyopencl reikna setuptools", quick=True),
    Client(
        "vkfft",
        check("ffts") + " vkfft",
        pip="pyopencl psutil setuptools wheel",
        apt="g++ ocl-icd-opencl-dev",
        setup="VKFFT_BACKEND=opencl pip install -q --no-build-isolation --no-deps pyvkfft",
    ),
    Client(
        "mono",
        'mono "$WORK/Callbacks.exe"',
        apt="mono-mcs mono-runtime",
        setup='mcs -out:Callbacks.exe "$CHECKS/Callbacks.cs"',
        quick=True,
    ),
    Client(
        "dotnet",
        f'{DOTNET} "$WORK/Callbacks.dll"',
        setup="micromamba create -q -y -p ./dotnet -c conda-forge dotnet-sdk=10 && "
        f"{DOTNET} dotnet/lib/dotnet/sdk/*/Roslyn/bincore/csc.dll -nologo -out:Callbacks.dll "
        "$(printf -- '-r:%s ' dotnet/lib/dotnet/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll) "
        '"$CHECKS/Callbacks.cs" && cp "$CHECKS/Callbacks.runtimeconfig.json" .',
    ),
    Client(
        "pyopencl",
        # test_get_info asks for an attribute that pyopencl has dropped, on every platform that it does not know.
        tests("pyopencl", "wrapper enqueue_copy arrays_in_structs", '-k "not test_get_info"'),
        # With array before algorithm, one file's name for a struct leaks into the other.
        suite=tests("pyopencl", "clmath clrandom algorithm array"),
        pip="pyopencl mako pytest scipy",
        setup=fetch_tests("pyopencl"),
    ),
    Client(
        "clblast",
        clblast("clblast_test_xaxpy clblast_test_xdot"),
        suite=check("clblast"),
        apt="clblast-tests",
    ),
    Client("hashcat", check("hashcat") + " 0", suite=check("hashcat"), apt="hashcat"),
    Client("tinygrad", "DEV=CL " + check("tinygrad"), pip="tinygrad numpy"),
    Client(
        "loopy",
        check("loopy"),
        # Its C target has no part in OpenCL, and takes gcc many minutes.
        suite=tests(
            "loopy", "apps einsum expression linalg nbody reduction scan target", '-k "not ispc and not CTarget"'
        ),
        # Later versions of islpy lack methods that loopy calls.
        pip="loopy==2025.2 'islpy<2026' pyopencl pytest",
        setup=fetch_tests("loopy"),
    ),
    Client("pyclesperanto", check("pyclesperanto"), pip="pyclesperanto scipy"),
    Client("silx", modules("silx", "addition array_utils doubleword kahan stats"), pip="silx pyopencl pytest scipy"),
    Client("pyfai", modules("pyFAI", "collective ocl_azim_csr ocl_histo ocl_sort"), pip="pyFAI pyopencl pytest"),
    Client("opencv", "OPENCV_OPENCL_DEVICE=:CPU: " + check("opencv"), pip="opencv-python-headless"),
    Client("ffmpeg", check("ffmpeg"), pip="numpy", apt="ffmpeg"),
    Client("openmm", check("openmm") + " single", suite=check("openmm") + " mixed double", pip="openmm"),
    Client(
        "boost-compute",
        '"$WORK/boost_compute"',
        apt="g++ libboost-dev ocl-icd-opencl-dev",
        setup='g++ -w -DCL_TARGET_OPENCL_VERSION=300 -o boost_compute "$CHECKS/boost_compute.cpp" -lOpenCL',
    ),
    Client(
        "rust-ocl",
        '"$WORK/with_ocl/target/debug/with-ocl"',
        apt="ocl-icd-opencl-dev",
        setup='cp -r "$CHECKS/with_ocl" . && cd with_ocl && cargo build -q --target-dir target',
    ),
    Client("lightgbm", check("lightgbm"), pip="lightgbm"),
    Client("halide", check("halide"), pip="halide"),
    Client(
        "csmith",
        check("csmith") + " 0 3",
        suite=check("csmith") + " 3 50",
        pip="pyopencl",
        apt="csmith libcsmith-dev gcc",
    ),
]


def install(client: Client, work: Path, env: dict[str, str]) -> bool:
    """Says whether it worked. The installers print why not."""
    if not (work / "venv").exists():
        subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
    steps = [
        client.apt and f'"{ROOT}/packaging/require" {client.apt}',
        client.pip and f"pip install -q {client.pip}",
        client.setup,
    ]
    command, stamp = " && ".join(filter(None, steps)), work / f"{client.name}.installed"
    if not stamp.exists() or stamp.read_text() != command:
        if subprocess.run(command, shell=True, check=False, cwd=work, env=env).returncode != 0:
            return False
        stamp.write_text(command)
    return True


def attempt(command: str, log: Path, env: dict[str, str], timeout: float) -> tuple[str, float]:
    """Gives the outcome, and the seconds that it took."""
    start = time.monotonic()
    with log.open("a") as output:
        process = subprocess.Popen(
            command, shell=True, cwd=env["HOME"], env=env, stdout=output, stderr=output, start_new_session=True
        )
        # Waiting with a timeout would poll, and so blur the time.
        alarm = threading.Timer(timeout, os.killpg, [process.pid, signal.SIGKILL])
        alarm.start()
        try:
            status = process.wait()
        finally:
            alarm.cancel()
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    seconds = time.monotonic() - start
    return "pass" if status == 0 else "TIMEOUT" if seconds >= timeout else "FAIL", seconds


def surroundings(home: Path, library: Path) -> dict[str, str]:
    """The variables for a user who has no caches yet, and one platform."""
    (home / "platform.icd").write_text(f"{library.resolve()}\n")
    (home / "cache").mkdir()
    folders = {"HOME": home, "XDG_CACHE_HOME": home / "cache", "XDG_DATA_HOME": home / "data", "OCL_ICD_VENDORS": home}
    return {name: str(folder) for name, folder in folders.items()} | {"BROLGA_OFFLOAD": "off"}


def main() -> int:
    names = [client.name for client in CLIENTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--quick", action="store_true", help="only the FFT libraries and C#")
    parser.add_argument("--library", type=Path, default=ROOT / "target/dist/lib/libbrolga.so", help="the ICD to run on")
    parser.add_argument("--work", type=Path, default=ROOT / "target/clients", help="for installations and logs")
    parser.add_argument("--cold-only", action="store_true", help="do not run each again with its caches filled")
    parser.add_argument("--no-suites", action="store_true", help="leave out the longer tests, which are not timed")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds for one run")
    args = parser.parse_args()
    if unknown := set(args.clients) - set(names):
        parser.error(f"no client is called {', '.join(sorted(unknown))}")
    if not args.library.is_file():
        parser.error(f"{args.library} does not exist; run make first")
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    env = os.environ | {"WORK": str(work), "CHECKS": str(HERE / "tests"), "PYOPENCL_CTX": "0", "PYOPENCL_TEST": "0"}
    env["PATH"] = f"{work}/venv/bin:{env['PATH']}"
    chosen = [c for c in CLIENTS if c.name in (args.clients or names) and (c.quick or not args.quick)]
    missing = [client for client in chosen if not install(client, work, env)]

    print("| Client | Result | Cold (s) | Warm (s) | Longer tests |\n|---|---|---|---|---|")
    failures = []
    for client in chosen:
        if client in missing:
            print(f"| {client.name} | could not be installed | | | |", flush=True)
            continue
        log = work / f"{client.name}.log"
        log.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory() as home:
            run = partial(attempt, log=log, env=env | surroundings(Path(home), args.library), timeout=args.timeout)
            outcome, seconds = run(client.command)
            cold, warm = f"{seconds:.2f}", ""
            if outcome == "pass" and not args.cold_only:
                outcome, seconds = run(client.command)
                warm = f"{seconds:.2f}"
            suite = run(client.suite)[0] if client.suite and not args.no_suites else ""
        print(f"| {client.name} | {outcome} | {cold} | {warm} | {suite} |", flush=True)
        if outcome != "pass" or suite not in ("", "pass"):
            failures.append(log)
    for log in failures:
        print(f"\nThe end of {log}:\n{log.read_text(errors='replace')[-1500:]}", file=sys.stderr)
    return 1 if failures or missing else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
