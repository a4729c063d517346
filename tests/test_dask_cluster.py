"""Fits on a real cluster: two worker processes on loopback."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import fastls
from designs import correlated, dummies, response
from hard_problems import assert_same_fit


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("dask"))}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Without this the scheduler still serves its health pages on port 8787.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_rank_deficient_data_gets_the_shortest_fit_without_coming_to_the_client(client, rng):
    X = np.column_stack([correlated(rng, 4000, 3), dummies(rng, 4000, 4)])
    y, here = response(rng, X), os.getpid()

    class StaysOnWorkers(np.ndarray):
        def __array_finalize__(self, _):
            assert os.getpid() != here

    lazy = da.from_array(X, (200, -1)).map_blocks(lambda block: block.view(StaysOnWorkers), meta=X[:0])
    fit = fastls.solve(lazy, da.from_array(y, 300), intercept=True)
    assert fit.rank == 6
    assert_same_fit(fit, fastls.solve(X, y, intercept=True), X, 1e-12)


def test_a_persisted_frame_gives_the_lasso_and_its_path(client, rng):
    X = pd.DataFrame(correlated(rng, 1000, 5), columns=[*"abcde"])
    y = response(rng, X.to_numpy())
    frame = dd.from_pandas(X.assign(y=y), npartitions=4).persist()
    fit = fastls.solve(frame[[*"abcde"]], frame.y, l1=500.0, intercept=True)
    assert_same_fit(fit, fastls.solve(X, y, l1=500.0, intercept=True), X, 1e-8)
    path = fastls.path(frame[[*"abcde"]], frame.y, count=5)
    np.testing.assert_allclose(path.coef, fastls.path(X, y, count=5).coef, atol=1e-7)


def test_a_worker_killed_in_mid_fit_loses_no_rows(client, rng, tmp_path):
    X = correlated(rng, 4000, 5)
    y, marker = response(rng, X), tmp_path / "killed"

    def read(block, block_id):
        if block_id[0] == 13 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    fit = fastls.solve(da.from_array(X, (100, -1)).map_blocks(read, meta=X[:0]), y)
    assert marker.exists()
    assert_same_fit(fit, fastls.solve(X, y), X, 1e-12)
