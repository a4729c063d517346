"""Runs code in a new interpreter, for what is settled at import or could take the process down."""

import os
import subprocess
import sys
import textwrap

SETTINGS = ("FASTLS_NUM_THREADS", "OMP_NUM_THREADS")


def launch(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=inherited | variables, capture_output=True, text=True, timeout=120, check=False
    )


def output_of(code, **variables):
    """What the code prints. It must end without an error."""
    finished = launch("-c", textwrap.dedent(code), **variables)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.strip()
