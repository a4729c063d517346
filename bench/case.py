"""What a case file declares, and how the declarations are found."""

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bench import cases

OURS = "fastls"
BEST = "best"

Call = Callable[[], Any]
# Takes a problem's data, imports and converts what it needs, untimed, and returns the call to time.
Contestant = Callable[..., Call]


@dataclass(frozen=True)
class Problem:
    """Generated data, and the judge of answers to it."""

    data: tuple[Any, ...]
    # The relative error of what a call returned. Above `tolerance` it is wrong.
    error: Callable[[Any], float]
    tolerance: float = 1e-6
    # The least work that the job needs, which sets the machine's limit.
    flops: float = 0
    nbytes: float = 0


@dataclass(frozen=True)
class Case:
    """A row of the table. `build(rng, *shape)` makes its problem."""

    name: str
    shape: tuple[int, ...]
    build: Callable[..., Problem]
    ours: Contestant
    peers: Mapping[str, Contestant]
    # The speed-up to reach over a peer, by name, or over `BEST`, the fastest right one.
    targets: Mapping[str, float]
    charted: bool = False


def discover() -> Iterator[tuple[str, str, Case]]:
    """Yields every case in bench/cases, after its file's name and title."""
    for file in pkgutil.iter_modules(cases.__path__):
        module = importlib.import_module(f"{cases.__name__}.{file.name}")
        title = (module.__doc__ or file.name).splitlines()[0].rstrip(".")
        for case in module.CASES:
            yield file.name, title, case
