"""What is kept of the rows that were seen: a few triangles. Immutable, so a failed step loses nothing."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._arrays import Floats
from ._names import Names, are_same, columns_called, match

Piece: TypeAlias = tuple[float, Floats]
"""A weight scale, and an array with the columns [ones | X | y]: scales, shifts, precisions, then rows."""

_HEADER_ROWS = 3
# Each merge rounds a triangle anew, and a million in a row would make a dependent column look
# independent. So a triangle that has taken this many is itself merged into one of the next tier.
_MERGES_PER_TIER = 128
# A merge sweeps the whole triangle, however few rows it brings, so short pieces wait for company.
_MAX_WAITING_ROWS = 256
# A triangle this wide takes 2 GB, and a merge holds several.
_MAX_COLUMNS = 16_000


def check_width(features: int) -> None:
    if features > _MAX_COLUMNS:
        raise ValueError(
            f"X has {features:,} columns, but a fit from chunks keeps a square matrix of them and takes at "
            f"most {_MAX_COLUMNS:,}. Pass a wider X to fastls.solve whole, in memory."
        )


@dataclass(slots=True)
class Columns:
    """Those of X and y. `targets` is None for a 1-D y."""

    features: int
    targets: int | None
    names: Names | None
    target_names: Names | None

    @property
    def target_count(self) -> int:
        return 1 if self.targets is None else self.targets

    def _key(self) -> Names:
        return self.features, self.targets, self.names, self.target_names

    def order_of_features(self, other: "Columns") -> list[int]:
        return _match("X", self.features, self.names, other.features, other.names)

    def order_of(self, other: "Columns") -> list[int] | None:
        """Return where each of our pieces' columns is in the other's, or None if in the same place."""
        if are_same(self._key(), other._key()):
            return None
        order = self.order_of_features(other)
        if other.targets != self.targets:
            shapes = ["(rows,)" if k is None else f"(rows, {k})" for k in (other.targets, self.targets)]
            raise ValueError(f"y has shape {shapes[0]}, but the earlier rows had {shapes[1]}.")
        count = self.target_count
        targets = _match("y", count, self.target_names, count, other.target_names)
        return [0, *(1 + j for j in order), *(1 + self.features + t for t in targets)]


def _match(
    argument: str, count: int, names: Names | None, other_count: int, other_names: Names | None
) -> list[int]:
    if names is None or other_names is None or are_same(names, other_names):
        if other_count != count:
            raise ValueError(
                f"{argument} has {other_count} columns, but the earlier rows had {count}. "
                "A 1-D X counts as one column; pass a single row as X[None, :]."
            )
        return list(range(count))
    order = match(argument, other_names, names)
    if extra := [other_names[j] for j in sorted(set(range(other_count)) - set(order))]:
        raise ValueError(f"{argument} has {columns_called(extra)}, which the earlier rows did not have.")
    return order


@dataclass(slots=True)
class Tier:
    """The pieces of one band of weights: a triangle, those that wait to join it, and the tiers above."""

    pieces: tuple[Piece, ...]
    above: "Tier | None" = None
    merges: int = 1
    waiting_rows: int = 0

    def plus(self, piece: Piece, targets: int) -> "Tier":
        pieces, (height, width) = (*self.pieces, piece), piece[1].shape
        rows = self.waiting_rows + height - _HEADER_ROWS
        if rows < min(width // 2, _MAX_WAITING_ROWS):
            return Tier(pieces, self.above, self.merges, rows)
        if self.merges < _MERGES_PER_TIER:
            return Tier((_core.merge_pieces(pieces, targets),), self.above, self.merges + 1)
        return Tier((piece,), _fold(self.above, _merged(self.pieces, targets), targets))

    def all_pieces(self) -> tuple[Piece, ...]:
        return self.pieces if self.above is None else self.above.all_pieces() + self.pieces


@dataclass(slots=True)
class Summary:
    columns: Columns
    nobs: int = 0
    bands: dict[float, Tier] = field(default_factory=dict)

    def plus(self, columns: Columns, pieces: list[Piece], nobs: int) -> "Summary":
        """Return the summary with more rows, whose columns are matched to ours by name."""
        own = self.columns
        if (order := own.order_of(columns)) is not None:
            pieces = [(weight_scale, array.take(order, axis=1)) for weight_scale, array in pieces]
            own = Columns(
                own.features,
                own.targets,
                own.names or columns.names,
                own.target_names or columns.target_names,
            )
        bands = self.bands.copy()
        for piece in pieces:
            bands[piece[0]] = _fold(bands.get(piece[0]), piece, own.target_count)
        return Summary(own, self.nobs + nobs, bands)

    def pieces(self) -> list[Piece]:
        """Return one for each band, the heaviest first."""
        targets = self.columns.target_count
        return [_merged(self.bands[key].all_pieces(), targets) for key in sorted(self.bands)]

    def native(self) -> tuple[list[Piece], int, int]:
        """Return the argument with which a native call takes a summary."""
        return self.pieces(), self.columns.target_count, self.nobs

    def stored(self) -> dict[str, Any]:
        """Return plain data. Users keep it, so the keys and their meanings (docs/large-data.md) stay."""
        return {
            "nobs": self.nobs,
            "features": self.columns.features,
            "targets": self.columns.targets,
            "names": self.columns.names,
            "target_names": self.columns.target_names,
            "bands": [
                {"weight_scale": key, "scale": a[0], "shift": a[1], "precision": a[2], "rows": a[3:]}
                for key, a in self.pieces()
            ],
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Summary":
        columns = Columns(stored["features"], stored["targets"], stored["names"], stored["target_names"])
        pieces = [
            (band["weight_scale"], np.vstack([band[key] for key in ("scale", "shift", "precision", "rows")]))
            for band in stored["bands"]
        ]
        return cls(columns).plus(columns, pieces, stored["nobs"])


def _fold(tier: Tier | None, piece: Piece, targets: int) -> Tier:
    return Tier((piece,)) if tier is None else tier.plus(piece, targets)


def _merged(pieces: tuple[Piece, ...], targets: int) -> Piece:
    return pieces[0] if len(pieces) == 1 else _core.merge_pieces(pieces, targets)
