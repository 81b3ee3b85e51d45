"""Searches and cross-validation on a local Dask cluster, through joblib."""

import os
import time

import joblib
import numpy as np
import pytest

import emery
from emery.model_selection import GridSearchCV, cross_val_predict, cross_validate
from emery.tree import DecisionTreeClassifier

X, Y = emery.datasets.make_classification(120, 6, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)
WORKER_CORES, SLOTS = 6, 2


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=SLOTS,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"OMP_NUM_THREADS": str(WORKER_CORES)},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_results_are_those_of_one_process(client):
    def compute():
        search = GridSearchCV(TREE, {"max_depth": [1, 2, 4]}, cv=3).fit(X, Y)
        scores = search.cv_results_["mean_test_score"]
        return scores, search.best_params_, cross_val_predict(TREE, X, Y, cv=3)

    serial = compute()
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_equal(compute(), serial)


def test_fits_run_on_the_workers_with_a_share_of_their_cores(client, tmp_path):
    deadline = time.time() + 60

    def whereabouts(model, X, y):
        # One worker could do all the fits before the scheduler moved any to the other.
        (tmp_path / str(os.getpid())).touch()
        while len(os.listdir(tmp_path)) < 2 and time.time() < deadline:
            time.sleep(0.01)
        return {"process": os.getpid(), "threads": emery.get_num_threads()}

    threads = emery.get_num_threads()
    with joblib.parallel_config(backend="dask"):
        found = cross_validate(TREE, X, Y, scoring=whereabouts, cv=16)
    assert set(found["test_process"]) == set(client.run(os.getpid).values())
    assert set(found["test_threads"]) == {WORKER_CORES // SLOTS}
    assert emery.get_num_threads() == threads
