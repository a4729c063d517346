"""`info()`, what is read at import, and every instruction set."""

import os
import re
from pathlib import Path

import pytest

import fastls
from fresh_python import launch, output_of

PRINT_THREADS = "import fastls; print(fastls.info()['threads'])"


def test_info_describes_the_build_and_the_machine():
    info = fastls.info()
    assert set(info) == {"version", "eigen", "isa", "isas", "threads"}
    assert re.match(r"\d+\.\d+\.\d+", info["version"])
    assert info["eigen"].startswith("5.")
    assert isinstance(info["isas"], tuple)
    assert info["isa"] in set(info["isas"]) <= {"baseline", "avx2", "avx512"}
    assert 1 <= info["threads"] <= os.cpu_count()


def test_importing_and_solving_load_only_numpy():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import fastls
        fastls.solve([1, 2], [2, 4])
        print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    assert set(output_of(code).split()) - {"numpy"} == {"fastls"}


@pytest.mark.skipif("FASTLS_ISA" in os.environ, reason="an instruction set is forced")
def test_the_widest_instruction_set_is_the_default():
    info = fastls.info()
    assert info["isa"] == max(info["isas"], key=["baseline", "avx2", "avx512"].index)


@pytest.mark.parametrize("isa", fastls.info()["isas"])
def test_every_instruction_set_can_be_forced(isa):
    assert output_of("import fastls; print(fastls.info()['isa'])", FASTLS_ISA=isa) == isa


@pytest.mark.parametrize("isa", [isa for isa in fastls.info()["isas"] if isa != fastls.info()["isa"]])
def test_the_other_instruction_sets_pass_lapacks_grid_nist_and_every_size(isa):
    files = [
        Path(__file__).with_name(f"test_{name}.py") for name in ("lapack_grid", "known_answers", "sizes")
    ]
    options = ["-q", "-p", "no:cacheprovider"]
    finished = launch("-m", "pytest", *options, *files, FASTLS_ISA=isa, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_an_unknown_instruction_set_is_refused_by_name():
    finished = launch("-c", "import fastls", FASTLS_ISA="mmx")
    assert finished.returncode == 1
    assert all(word in finished.stderr.splitlines()[-1] for word in ("FASTLS_ISA", "mmx"))


@pytest.fixture(scope="module")
def usable_cores():
    return int(output_of(PRINT_THREADS))


@pytest.mark.parametrize(
    ("variables", "limit"),
    [
        ({"FASTLS_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "1,4"}, 1),
        ({"FASTLS_NUM_THREADS": "2", "OMP_NUM_THREADS": "1"}, 2),
        ({"FASTLS_NUM_THREADS": "9999"}, 9999),
        ({"OMP_NUM_THREADS": ""}, 9999),
    ],
    ids=str,
)
def test_the_environment_can_only_lower_the_thread_count(usable_cores, variables, limit):
    assert int(output_of(PRINT_THREADS, **variables)) == min(limit, usable_cores)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_thread_count_respects_affinity():
    assert (
        output_of("import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); " + PRINT_THREADS)
        == "1"
    )
