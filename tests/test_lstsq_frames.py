"""`lstsq` reads frames as `solve` does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastls


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("dtypes", ["dd", "di", "ff", "f?"])
@pytest.mark.parametrize("rcond", [None, 0.5])
def test_frames_give_what_numpy_gives(rng, make, dtypes, rcond):
    columns = {f"x{j}": rng.uniform(0, 9, 9000).astype(dtype) for j, dtype in enumerate(dtypes)}
    b = rng.uniform(0, 9, 9000).astype(np.float32)
    expected = np.linalg.lstsq(np.column_stack(list(columns.values())), b, rcond)
    for found, value in zip(fastls.lstsq(make(columns), make({"b": b})["b"], rcond), expected, strict=True):
        np.testing.assert_allclose(found, value, rtol=1e-4)
        assert np.ndim(found) == 0 or found.dtype == value.dtype


def test_frames_are_checked_as_in_solve():
    a, b = pd.DataFrame({"x": [1, 2, 3]}), pd.Series([2, 4, 6])
    with pytest.raises(ValueError, match="a and b have different pandas indexes"):
        fastls.lstsq(a, b[::-1])
    with pytest.raises(TypeError, match="categories in column 'x'"):
        fastls.lstsq(a.astype("category"), b)
    with pytest.raises(TypeError, match="column 'x' holds dates"):
        fastls.lstsq(pl.DataFrame({"x": [1, 2, 3]}).cast(pl.Date), b)
    with pytest.raises(np.linalg.LinAlgError, match="NaN at row 1"):
        fastls.lstsq(pl.DataFrame({"x": [1, None, 3]}), b)
    assert fastls.lstsq(a * 1j, b)[0] == pytest.approx([-2j])
