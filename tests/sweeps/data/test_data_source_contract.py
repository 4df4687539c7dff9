"""A table, images and the user's Dataset all keep the promises of a `DataSource`."""

import contextlib
import pickle

import numpy as np
import pytest

from sweeps.data.sources.base import inputs_on, rows_on
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from sweeps.usercode.loading import imported
from tests.reading_projects import write_project


@pytest.fixture(params=["table", "images", "dataset"])
def trainer(request, tmp_path):
    sweep = {"data": "wine", "keep": "best"}
    if request.param == "images":
        x = np.random.default_rng(0).random((60, 8, 8))
        np.savez(tmp_path / "a.npz", x=x, y=np.arange(60) % 2)
        sweep = {"data": str(tmp_path / "a.npz"), "model": "cnn", "keep": "best"}
    if request.param == "dataset":
        sweep = write_project(tmp_path)
    return make_plan(read_request(sweep)).prepared.trainer


def test_workers_and_the_driver_open_the_rows_that_were_described(trainer):
    source = trainer.source
    code = trainer.blueprint.code
    sent = pickle.dumps(source.hand_over(with_test_targets=True))
    with imported(code) if code else contextlib.nullcontext() as theirs:
        (on_worker,) = pickle.loads(sent).open(theirs).splits
        (on_driver,) = source.open(theirs).splits
        for name, count in source.summary.rows.items():
            rows = rows_on("cpu", getattr(on_worker, name))
            assert rows.x.shape == (count, *source.summary.input_shape)
        for name in ("validation", "test"):
            assert inputs_on("cpu", getattr(on_driver, name)).shape[0] == source.summary.rows[name]
        for split in (on_worker, on_driver):
            assert np.array_equal(split.test.y, source.truths()[0][0].y)
