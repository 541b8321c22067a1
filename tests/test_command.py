"""The brolga command."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from conftest import BROLGA, DIST, run

DRIVER = DIST / "lib/libbrolga.so"


def test_run_passes_arguments_status_and_signals_through():
    assert run(BROLGA, "run", "--", "printf", "[%s]", "a b", "--help", "") == "[a b][--help][]"
    run(BROLGA, "run", "sh", "-c", "exit 42", status=42)
    run(BROLGA, "run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "cannot run no-such-program" in run(BROLGA, "run", "no-such-program", status=127)


def test_run_hides_other_platforms():
    listing = run(BROLGA, "run", "clinfo", "-l", OCL_ICD_VENDORS="/nowhere", OCL_ICD_FILENAMES=DRIVER)
    assert listing.count("Platform #") == 1
    assert "Brolga" in listing


def test_flags_become_variables():
    assert run(BROLGA, "run", "--threads", "3", "printenv", "BROLGA_THREADS", BROLGA_TARGET="") == "3\n"


def test_misspelt_settings_are_reported():
    assert "cranelift" in run(BROLGA, "run", "true", status=2, BROLGA_TARGET="cranlift")
    assert "BROLGA_THREDS is not a setting" in run(BROLGA, "run", "true", BROLGA_THREDS="2")
    assert "invalid value 'many'" in run(BROLGA, "doctor", status=1, BROLGA_THREADS="many")


def test_a_command_without_its_driver_says_so():
    assert "libbrolga.so is missing" in run(shutil.copy(BROLGA, "./brolga"), "run", "true", status=1)


def test_a_missing_loader_names_its_package():
    Path("libOpenCL.so.1").write_text("not a library")
    assert "ocl-icd-libopencl1" in run(BROLGA, "run", "true", LD_LIBRARY_PATH=".")
    assert "ocl-icd-libopencl1" in run(BROLGA, "doctor", status=1, LD_LIBRARY_PATH=".")


def test_info():
    Path("other.icd").write_text("libother.so\n")
    info = json.loads(run(BROLGA, "info", "--json", BROLGA_THREADS=1, BROLGA_TARGET="cranelift", OCL_ICD_VENDORS="."))
    assert info["back_end"] == "cranelift"
    assert [device["cores"] for device in info["devices"]] == [1]
    assert info["vendors"] == [{"source": "./other.icd", "library": "libother.so"}]
    assert str(DRIVER) in run(BROLGA, "info")


def test_install_is_repeatable_and_spares_other_vendors():
    folder = Path("my vendors")
    for _ in range(2):
        run(BROLGA, "install", "--folder", folder)
    assert "Brolga" in run("clinfo", "-l", OCL_ICD_VENDORS=folder)
    assert "\x1b" not in run(BROLGA, "doctor", OCL_ICD_VENDORS=folder)
    (folder / "other.icd").touch()
    for _ in range(2):
        run(BROLGA, "uninstall", "--folder", folder)
    assert os.listdir(folder) == ["other.icd"]


def test_install_finds_the_active_environment():
    Path("venv/lib/python3.11/site-packages").mkdir(parents=True)
    run(BROLGA, "install", VIRTUAL_ENV="venv", CONDA_PREFIX="conda")
    run(BROLGA, "install", CONDA_PREFIX="conda")
    for folder in "venv/lib/python3.11/site-packages/pyopencl/.libs", "conda/etc/OpenCL/vendors":
        assert Path(folder, "brolga.icd").read_text() == f"{DRIVER}\n"
    assert "no environment is active" in run(BROLGA, "install", "--env", status=1)


def test_install_explains_a_permission_error():
    Path("locked").mkdir(mode=0o555)
    unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    assert "sudo" in run(*unprivileged, BROLGA, "install", "--folder", "locked", status=1)


@pytest.mark.parametrize(
    ("contents", "diagnosis"),
    [
        (None, "OCL_ICD_VENDORS is ., which hides"),
        ("/gone/libbrolga.so\n", "No such file"),
        (f"{DRIVER}\r\n", "invisible characters"),
        ("libc.so.6\n", "not an OpenCL driver"),
    ],
)
def test_doctor_finds_the_fault_and_its_fix_works(contents, diagnosis):
    if contents:
        Path("brolga.icd").write_bytes(contents.encode())
    assert diagnosis in run(BROLGA, "doctor", status=1, OCL_ICD_VENDORS=".")
    run(BROLGA, "install", "--folder", ".")
    run(BROLGA, "doctor", OCL_ICD_VENDORS=".")


def test_completions_and_manual_cover_the_flags():
    assert "--clfft" in (DIST / "share/bash-completion/completions/brolga").read_text()
    assert "BROLGA_THREADS" in (DIST / "share/man/man1/brolga-run.1").read_text()
