#!/usr/bin/env python3
"""Installs real OpenCL programs, runs each on one platform, and prints a table."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PYTEST = "python -m pytest -q -p no:cacheprovider"
DOTNET = 'DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 "$WORK/dotnet/lib/dotnet/dotnet"'


@dataclass(frozen=True)
class Client:
    name: str
    # A shell command that fails if a result is wrong. It finds its own programs in $CHECKS.
    command: str
    pip: str = ""
    apt: str = ""
    # A shell command that is run once, in $WORK, and is not timed.
    setup: str = ""
    quick: bool = False


def check(name: str) -> str:
    return f'python "$CHECKS/with_{name}.py"'


def modules(package: str, names: str) -> str:
    return f"{PYTEST} --pyargs " + " ".join(f"{package}.opencl.test.test_{name}" for name in names.split())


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
        f'cd "$WORK"/pyopencl-*/test && {PYTEST} -k "not test_get_info" '
        "test_wrapper.py test_enqueue_copy.py test_arrays_in_structs.py test_clmath.py test_clrandom.py",
        pip="pyopencl mako pytest scipy",
    ),
    Client(
        "pyopencl-arrays",
        # In the other order, one file's name for a struct leaks into the other.
        f'cd "$WORK"/pyopencl-*/test && {PYTEST} test_algorithm.py test_array.py',
        pip="pyopencl mako pytest",
    ),
    Client(
        "clblast",
        "for routine in xaxpy xdot xgemv xgemm; do clblast_test_$routine -platform 0 -device 0 || exit; done",
        apt="clblast-tests",
    ),
    Client("hashcat", check("hashcat"), apt="hashcat"),
    Client("tinygrad", "DEV=CL " + check("tinygrad"), pip="tinygrad numpy"),
    Client("loopy", check("loopy"), pip="loopy pyopencl"),
    Client("pyclesperanto", check("pyclesperanto"), pip="pyclesperanto scipy"),
    Client("silx", modules("silx", "addition array_utils doubleword kahan stats"), pip="silx pyopencl pytest scipy"),
    Client("pyfai", modules("pyFAI", "collective ocl_azim_csr ocl_histo ocl_sort"), pip="pyFAI pyopencl pytest"),
    Client("opencv", "OPENCV_OPENCL_DEVICE=:CPU: " + check("opencv"), pip="opencv-python-headless"),
    Client("ffmpeg", check("ffmpeg"), pip="numpy", apt="ffmpeg"),
    Client("openmm", check("openmm"), pip="openmm"),
    Client(
        "boost-compute",
        '"$WORK/boost_compute"',
        apt="g++ libboost-dev ocl-icd-opencl-dev",
        setup='g++ -w -DCL_TARGET_OPENCL_VERSION=300 -o boost_compute "$CHECKS/boost_compute.cpp" -lOpenCL',
    ),
    Client("csmith", check("csmith"), pip="pyopencl", apt="csmith libcsmith-dev gcc"),
]

# pyopencl's tests come only with its source.
PYOPENCL_TESTS = (
    "pip install -q scikit-build-core nanobind && "
    'pip download -q --no-deps --no-build-isolation --no-binary pyopencl "$(pip freeze | grep ^pyopencl==)" && '
    "tar -xf pyopencl-*.tar.gz"
)


def install(client: Client, work: Path, env: dict[str, str]) -> None:
    if not (work / "venv").exists():
        subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
    steps = {
        client.name: [
            client.apt and f'"{ROOT}/packaging/require" {client.apt}',
            client.pip and f"pip install -q {client.pip}",
            client.setup,
        ]
    }
    if client.name.startswith("pyopencl"):
        steps["pyopencl-tests"] = [PYOPENCL_TESTS]
    for name, commands in steps.items():
        stamp = work / f"{name}.installed"
        if not stamp.exists():
            subprocess.run(" && ".join(filter(None, commands)), shell=True, check=True, cwd=work, env=env)
            stamp.touch()


def attempt(client: Client, log: Path, env: dict[str, str], timeout: float) -> tuple[str, str]:
    """Gives the outcome, and the wall and CPU seconds that it took."""
    start = os.times()
    with log.open("w") as output:
        process = subprocess.Popen(
            client.command, shell=True, cwd=env["HOME"], env=env, stdout=output, stderr=output, start_new_session=True
        )
        try:
            outcome = "pass" if process.wait(timeout) == 0 else "FAIL"
        except subprocess.TimeoutExpired:
            outcome = "TIMEOUT"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    end = os.times()
    cpu = end.children_user + end.children_system - start.children_user - start.children_system
    return outcome, f"{end.elapsed - start.elapsed:.1f} / {cpu:.1f}"


def main() -> int:
    names = [client.name for client in CLIENTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clients", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--quick", action="store_true", help="only the FFT libraries and C#")
    parser.add_argument("--library", type=Path, default=ROOT / "target/dist/lib/libbrolga.so", help="the ICD to run on")
    parser.add_argument("--work", type=Path, default=ROOT / "target/clients", help="for installations and logs")
    parser.add_argument("--cold-only", action="store_true", help="do not run each again with its caches filled")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for one run")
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
    for client in chosen:
        install(client, work, env)

    print("| Client | Result | Cold, wall / CPU (s) | Warm |\n|---|---|---|---|")
    failures = []
    for client in chosen:
        home, log = Path(tempfile.mkdtemp()), work / f"{client.name}.log"
        (home / "platform.icd").write_text(f"{args.library.resolve()}\n")
        fresh = {"HOME": str(home), "XDG_CACHE_HOME": f"{home}/cache", "XDG_DATA_HOME": f"{home}/data"}
        surroundings = env | fresh | {"OCL_ICD_VENDORS": str(home), "BROLGA_OFFLOAD": "off"}
        outcome, cold = attempt(client, log, surroundings, args.timeout)
        warm = ""
        if outcome == "pass" and not args.cold_only:
            outcome, warm = attempt(client, log, surroundings, args.timeout)
        shutil.rmtree(home)
        print(f"| {client.name} | {outcome} | {cold} | {warm} |", flush=True)
        if outcome != "pass":
            failures.append(log)
    for log in failures:
        print(f"\nThe end of {log}:\n{log.read_text(errors='replace')[-1500:]}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
