"""Ensembles draw on the fresh seeds that all arms share."""

import io

import numpy as np
import pytest

from sweeps.driver.plan import make_plan
from sweeps.ledger.database import Ledger
from sweeps.records import FreshRun
from sweeps.spec.request import read_request
from sweeps.verdict.scores import Predictions
from tests.small_sweeps import run, write_sweep

PARAMS = {"width": 8, "max_epochs": 5, "lr": 0.01, "dropout": [0, 0.2], "ensemble_size": [1, 4]}
WHOLE_PACKS = {"gpus": 0}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return run(folder, params=PARAMS | {"snapshots": 2}, resources=WHOLE_PACKS)


def fresh_runs(stored, **params):
    fresh = [each for each in stored.runs if isinstance(each, FreshRun)]
    return [each for each in fresh if params.items() <= each.params.items()]


def test_an_ensemble_is_the_average_of_the_baselines_own_networks(sweep):
    _, _, stored = sweep
    singles = {x.repeat: x for x in fresh_runs(stored, dropout=0, ensemble_size=1)}
    ensembles = fresh_runs(stored, dropout=0, ensemble_size=4)
    assert [each.repeats for each in ensembles] == [(0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14)]
    with Ledger(stored.folder.ledger) as ledger:

        def predictions(each):
            return Predictions(**np.load(io.BytesIO(ledger.payload(each.number))))

        for ensemble in ensembles:
            members = np.exp([predictions(singles[seed]).plain for seed in ensemble.repeats])
            whole = predictions(ensemble)
            assert np.exp(whole.plain) == pytest.approx(members.mean(0), abs=1e-5)
            assert np.exp(whole.left_out[0]) == pytest.approx(members[1:].mean(0), abs=1e-5)
    assert sum(each.charge for each in (*singles.values(), *ensembles)) == 12


def test_an_ensemble_helps_against_its_members_and_each_gain_is_the_difference_of_scores(sweep):
    result, effects, _ = sweep
    assert effects["ensemble_size"]["verdict"] == "helps"
    for effect in effects.values():
        difference = result["baseline"]["test"]["loss"] - effect["test"]["loss"]
        assert effect["gain"] == pytest.approx(difference)
        assert (effect["seeds"], effect["further_seeds"]) == (3, 9)


@pytest.mark.parametrize(("width", "seeds"), [(8, 32), (2048, 10)])
def test_cheap_networks_get_more_fresh_seeds(tmp_path, width, seeds):
    file = write_sweep(tmp_path, params=PARAMS | {"max_epochs": 100, "width": width}, compare={})
    assert make_plan(read_request(file)).seeds == seeds
