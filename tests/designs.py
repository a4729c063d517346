"""Seeded designs and targets. Each function takes a NumPy generator first."""

import numpy as np


def correlated(rng, n, p):
    """AR(1) columns, each shifted by up to one deviation and scaled by 0.1 to 10."""
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = 0.9 * X[:, j - 1] + np.sqrt(1 - 0.9**2) * X[:, j]
    return (X + rng.uniform(-1, 1, p)) * 10 ** rng.uniform(-1, 1, p)


def with_singular_values(rng, n, p, values):
    left = np.linalg.qr(rng.standard_normal((n, len(values))))[0]
    right = np.linalg.qr(rng.standard_normal((p, len(values))))[0]
    return (left * values) @ right.T


def conditioned(rng, n, p, condition):
    """Singular values that fall geometrically from 1 to 1 / condition."""
    return with_singular_values(rng, n, p, np.geomspace(1, 1 / condition, min(n, p)))


def low_rank(rng, n, p, rank):
    """Small integers, so the stored floats have exactly this rank."""
    left, right = rng.integers(-9, 10, (n, rank)), rng.integers(-9, 10, (rank, p))
    left[:rank], right[:, :rank] = 7 * np.eye(rank), 7 * np.eye(rank)
    return (rng.permutation(left) @ rng.permutation(right, axis=1)).astype(float)


def dummies(rng, n, levels):
    """One column for every level, so the columns sum to one."""
    return np.eye(levels)[rng.permutation(n) % levels]


def timestamps(rng, n, per_second=1):
    """Unix times within one day."""
    return np.round((1.7e9 + np.sort(rng.uniform(0, 86_400, n))) * per_second)


def stiff_weights(rng, n, heavy_rows, ratio):
    """Weights near 1, but for a few rows near `ratio`."""
    weights = rng.uniform(0.5, 2, n)
    weights[rng.choice(n, heavy_rows, replace=False)] *= ratio
    return weights


def response(rng, X, targets=None, noise=0.3):
    """A y to which every varying column matters alike; 1-D unless `targets` is given."""
    X = np.asarray(X, float)
    spread = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
    signal = (X - X.mean(axis=0)) / spread @ rng.standard_normal((X.shape[1], targets or 1))
    Y = 1 + signal + noise * (signal.std() or 1) * rng.standard_normal(signal.shape)
    return Y if targets else Y[:, 0]


def unaligned(array):
    """A copy that starts at an odd address."""
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def record_field(array):
    """A copy whose strides are no multiple of its item size."""
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


def spaced(array, order="C"):
    """A copy with NaN all around each entry, which a misread would pick up."""
    padded = np.full([3 * size + 1 for size in array.shape], np.nan, array.dtype, order)
    view = padded[(slice(1, None, 3),) * array.ndim]
    view[...] = array
    return view


def window(array, order="C"):
    """A copy inside a larger array of NaN: one stride is a unit, the other has gaps."""
    padded = np.full([size + 3 for size in array.shape], np.nan, array.dtype, order)
    view = padded[(slice(1, -2),) * array.ndim]
    view[...] = array
    return view


def read_only(array):
    copy = array.copy()
    copy.flags.writeable = False
    return copy


# Each gives the same values as its argument, stored another way.
LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed rows": lambda array: array[::-1].copy()[::-1],
    "reversed columns": lambda array: array[..., ::-1].copy()[..., ::-1],
    "reversed fortran": lambda array: np.flip(np.flip(array).copy(order="F")),
    "spaced": spaced,
    "spaced fortran": lambda array: spaced(array, "F"),
    "window": window,
    "window fortran": lambda array: window(array, "F"),
    "record field": record_field,
    "unaligned": unaligned,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "read-only": read_only,
    "unmasked": lambda array: np.ma.masked_array(array, mask=False),
}
