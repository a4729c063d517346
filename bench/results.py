"""What was measured, and the file that keeps it between runs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.case import BEST


@dataclass
class Result:
    """One contestant on one case. Only a right answer is timed."""

    verdict: str  # "right", "wrong", "fails" or "missing"
    seconds: float = float("nan")
    digits: float = 0.0
    memory: int | None = None


@dataclass
class Row:
    """One case, with its results by contestant."""

    name: str
    title: str
    shape: list[int]
    seed: int
    targets: dict[str, float]
    charted: bool
    flops: float = 0
    nbytes: float = 0
    ours: Result = field(default_factory=lambda: Result("fails"))
    peers: dict[str, Result] = field(default_factory=dict)

    @property
    def size(self) -> str:
        return " × ".join(f"{length:,}" for length in self.shape)

    def rival(self, name: str) -> Result | None:
        """The named peer, or for `BEST` the fastest, if its answer was right."""
        right = [r for peer, r in self.peers.items() if r.verdict == "right" and name in (peer, BEST)]
        return min(right, key=lambda result: result.seconds, default=None)

    def speedup(self, name: str) -> float | None:
        rival = self.rival(name)
        return rival.seconds / self.ours.seconds if rival and self.ours.verdict == "right" else None


def save(rows: dict[str, Row], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps([asdict(row) for row in rows.values()], indent=1))


def load(file: Path) -> dict[str, Row]:
    rows = {}
    for row in json.loads(file.read_text()):
        peers = {name: Result(**result) for name, result in row["peers"].items()}
        rows[row["name"]] = Row(**row | {"ours": Result(**row["ours"]), "peers": peers})
    return rows
