"""What the verdict needs of every `Scorer`, whichever backend has made the runs."""

import numpy as np
import pytest

from regmodels.tasks import Regression
from sweeps.records import FreshRun, Goal, Outcome
from sweeps.verdict.by_rows import ByRows
from sweeps.verdict.by_seeds import BySeeds
from sweeps.verdict.moderating import moderated
from sweeps.verdict.scores import Predictions, Truth

TRUTH = Truth(Regression(), np.linspace(-2, 2, 200))
GOAL = Goal(metric="mae", direction="min")


@pytest.fixture(params=[ByRows([[TRUTH]], "mae", seed=0), BySeeds(GOAL, [GOAL])], ids=type)
def scorer(request):
    return request.param


def measured(scorer, noises, pairs, seeds=6):
    """Score one model for each name and seed, whose errors have the size that `noises` gives."""
    random = np.random.default_rng(0)
    runs = {name: [] for name in noises}
    payloads = []
    for name, noise in noises.items():
        for repeat in range(seeds):
            predictions = Predictions((TRUTH.y + random.normal(0, noise, 200))[:, None])
            outcome = Outcome(state="complete", scores=predictions.scores(TRUTH))
            place = {"number": len(payloads), "repeat": repeat}
            run = FreshRun(role="winner", trial=0, params={}, outcome=outcome, **place)
            run, payload = scorer.scored(run, predictions, 0)
            runs[name].append(run)
            payloads.append(payload)
    return runs, scorer.differences(runs, pairs, 0, payloads.__getitem__)


def test_a_gain_is_the_mean_difference_of_the_runs_scores_and_has_a_sign(scorer):
    pairs = [("good", "bad"), ("bad", "good")]
    runs, (gain, loss) = measured(scorer, {"good": 0.1, "bad": 0.5}, pairs)
    errors = {name: np.mean([run.test["mae"] for run in runs[name]]) for name in runs}
    assert gain.gain == pytest.approx(errors["bad"] - errors["good"])
    assert loss.gain == pytest.approx(-gain.gain)
    assert gain.interval(0.025)[0] > 0 > loss.interval(0.025)[1]


def test_equally_good_params_have_an_interval_around_zero(scorer):
    _, (estimate,) = measured(scorer, {"one": 0.3, "other": 0.3}, [("one", "other")])
    low, high = estimate.interval(0.025)
    assert low < 0 < high


def test_one_seed_alone_gives_no_interval(scorer):
    _, (estimate,) = measured(scorer, {"good": 0.1, "bad": 0.5}, [("good", "bad")], seeds=1)
    assert estimate is None or moderated(estimate, []) is None
