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
# The build tools and the build directory are kept, so that the tasks share one compilation.
BUILD = ["--no-build-isolation", f"--config-settings=build-dir={VENV / 'build'}"]


def run(program: str, *args: str | Path) -> None:
    path = os.pathsep.join([str(BIN), *os.get_exec_path()])
    if status := subprocess.call([BIN / program, *args], cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(status)


def pip(*args: str) -> None:
    run("python", "-m", "pip", "--quiet", *args)


def build(*pip_args: str) -> None:
    print("Building fastls. The first time takes a few minutes.", file=sys.stderr)
    pip("install", "cmake", "ninja", *PROJECT["build-system"]["requires"])
    pip(*pip_args, *BUILD)


def quickstart() -> None:
    build("install", ".[sklearn]")
    run("python", "examples/quickstart.py")


def test(*args: str) -> None:
    build("install", ".[test]")
    run("python", "-m", "pytest", *args)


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
    tasks = {task.__name__: task for task in (quickstart, test, bench, lint, wheel)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("args", nargs=argparse.REMAINDER, help="for pytest, the benchmark or auditwheel")
    options = parser.parse_args()
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    tasks[options.task](*options.args)
