import pytest

from sweeps.driver.forecast import forecast
from sweeps.driver.plan import make_plan

SWEEP = "data: digits\ncompare: false\nparams: {lr: auto, width: 128}\nsearch: {trials: 400}"


@pytest.fixture
def training_seconds(project):
    def estimate(*sets):
        return forecast(make_plan(project(SWEEP, ["resources.gpus=0", *sets])))

    fixed = estimate("params.max_epochs=1", "search.trials=1")
    return lambda *sets: estimate(*sets) - fixed


def test_the_estimate_repeats_and_follows_the_work(training_seconds):
    seconds = training_seconds()
    assert seconds == training_seconds() > 0
    assert training_seconds("search.trials=800") == pytest.approx(2 * seconds, rel=0.02)
    assert training_seconds("params.max_epochs=50") == pytest.approx(seconds / 2, rel=0.02)
    assert training_seconds("params.width=256") > 2 * seconds
    assert training_seconds("search.time_limit=1s") == pytest.approx(1, abs=0.1)


def test_a_function_gets_no_estimate(project):
    sweep = "objective: train.py:train\nparams: {x: [1, 2]}"
    assert forecast(make_plan(project(sweep, train="def train(params, seed): return 1"))) is None
