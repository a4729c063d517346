"""Sets up .venv in the checkout and runs a task there. Needs only Python and a C++ compiler."""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("fastls needs Python 3.11 or later.")

import tomllib

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")


def run(program: str, *args: str | Path, **variables: str) -> None:
    path = os.pathsep.join([str(BIN), *os.get_exec_path()])
    if status := subprocess.call(
        [BIN / program, *args], cwd=ROOT, env=os.environ | {"PATH": path} | variables
    ):
        sys.exit(status)


def pip(*args: str) -> None:
    run("python", "-m", "pip", "--quiet", *args)


def build(*pip_args: str, folder: str = "build") -> None:
    """The build tools and the build directory are kept, so that the tasks share one compilation."""
    print("Building fastls. The first time takes a few minutes.", file=sys.stderr)
    pip("install", "cmake", "ninja", *PROJECT["build-system"]["requires"])
    pip(*pip_args, "--no-build-isolation", f"--config-settings=build-dir={VENV / folder}")


def quickstart() -> None:
    build("install", ".[sklearn]")
    run("python", "examples/quickstart.py")


def test(*args: str) -> None:
    build("install", ".[test]")
    run("python", "-m", "pytest", *args)


def sanitize(kind: str = "address", *args: str) -> None:
    """Needs GCC on Linux. Builds for FASTLS_ISA alone, or else for the baseline."""
    checks, runtime = {"address": ("address,undefined", "libasan.so"), "thread": ("thread", "libtsan.so")}[
        kind
    ]
    site, isa = VENV / f"site-{kind}", os.environ.get("FASTLS_ISA", "baseline")
    # -O1 compiles sooner than the usual flags, and leaves assertions on.
    settings = f"FASTLS_SANITIZE={checks}", f"FASTLS_ISAS={isa}", "CMAKE_CXX_FLAGS_RELEASE=-O1"
    defines = [f"--config-settings=cmake.define.{setting}" for setting in settings]
    install = [
        "install",
        ".",
        "--no-deps",
        "--upgrade",
        f"--target={site}",
        "--config-settings=install.strip=false",
    ]
    build(*install, *defines, folder=f"build-{kind}")
    pip("install", *PROJECT["project"]["optional-dependencies"]["test"])
    # Python links to neither, and the sanitizer must find C++'s exceptions when it starts.
    libraries = [
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in (runtime, "libstdc++.so")
    ]
    run(
        "python",
        *("-m", "pytest", "--capture=sys", "-m", "not unsanitized", *args),
        PYTHONPATH=str(site),
        LD_PRELOAD=":".join(libraries),
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",
        # At a fork, polars holds more locks than the deadlock detector can count.
        TSAN_OPTIONS="halt_on_error=1:die_after_fork=0:detect_deadlocks=0:ignore_noninstrumented_modules=1",
        # Importing polars starts its allocator's background thread, which crashes ThreadSanitizer.
        _RJEM_MALLOC_CONF="background_thread:false",
    )


def bench(*args: str) -> None:
    build("install", ".[bench]")
    run("python", "-m", "bench", *args)


def lint() -> None:
    extras = PROJECT["project"]["optional-dependencies"]
    pip("install", *extras["lint"], *extras["test"])  # mypy reads the optional libraries' types.
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    run("clang-format", "--dry-run", "--Werror", *ROOT.glob("cpp/**/*.[ch]pp"))


def wheel(*args: str) -> None:
    if sys.platform != "linux":
        sys.exit("A manylinux wheel is built on Linux. Here, use cibuildwheel: see docs/install.md.")
    pip("install", "auditwheel", "patchelf")
    with tempfile.TemporaryDirectory() as plain:
        build("wheel", ".", "--no-deps", "--wheel-dir", plain)
        run("auditwheel", "repair", *args, *Path(plain).glob("*.whl"))


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (quickstart, test, sanitize, bench, lint, wheel)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("args", nargs=argparse.REMAINDER, help="for pytest, the benchmark or auditwheel")
    options = parser.parse_args()
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    tasks[options.task](*options.args)
