"""The examples in the README, the manual and the docstrings run, and print what they show."""

import doctest
import importlib
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import fastls

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = Path(fastls.__file__).parent
BLOCK = re.compile(r"^( *)```(?:python|pycon)\n(?P<code>.*?)^\1```", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

PAGES = [
    page.relative_to(ROOT).as_posix()
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
# Listed from the sources: importing a native module for another processor would crash.
MODULES = [
    ".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for source in sorted(PACKAGE.rglob("*.py"))
    if source.name == "__init__.py" or ">>>" in source.read_text(encoding="utf-8")
]


@pytest.fixture(autouse=True)
def examples_leave_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    with np.printoptions():
        yield


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run_in_order(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code, line = textwrap.dedent(block["code"]), text.count("\n", 0, block.start("code"))
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, {}, page, page, line)
            session.globs = names
            assert (
                not doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
                .run(session, clear_globs=False)
                .failed
            )
        else:
            # The padding makes a traceback give the page's own line numbers.
            exec(compile("\n" * line + code, ROOT / page, "exec"), names)


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_print_what_they_show(module):
    names = {"np": np, "fastls": fastls}
    outcome = doctest.testmod(
        importlib.import_module(module), extraglobs=names, optionflags=FLAGS, verbose=False
    )
    assert not outcome.failed
