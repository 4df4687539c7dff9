"""What holds for every backend. One without a sweep in `tests/small_sweeps.py` fails here."""

import pickle
import random

import pytest

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.backends.packs import Pack
from sweeps.backends.registry import BACKENDS, backend_for, describe
from sweeps.driver.plan import make_plan
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.records import Header
from sweeps.spec.request import read_request
from sweeps.spec.space import recipe_of
from sweeps.tracking.runs import sweep_run
from tests.small_sweeps import write_sweep


@pytest.fixture(params=BACKENDS, ids=lambda backend: backend.name)
def backend(request):
    return request.param


@pytest.fixture
def file(backend, tmp_path):
    return write_sweep(tmp_path, backend.name)


def test_its_key_chooses_it_and_its_header_survives_storing(backend, file):
    assert backend_for(read_request(file).spec) is backend
    header = make_plan(read_request(file)).header
    stored = Header.model_validate_json(header.model_dump_json())
    assert stored == header and describe(stored) == backend.describe(header)


def test_bad_params_are_refused_without_the_data_or_the_code(backend, file):
    (file.parent / "own.py").unlink()
    assert backend.check_params(read_request(file).spec)["lr"].log
    with pytest.raises(BadInput, match=r"params\.lr"):
        backend.check_params(read_request(file, sets=["params.lr.min=9"]).spec)


def test_a_sweep_that_resumes_keeps_its_recorded_axes(backend, file):
    header = make_plan(read_request(file)).header
    wider = read_request(file, sets=["params.lr.max=0.5"])
    assert make_plan(wider, recorded=header).prepared.axes == header.design.axes
    assert make_plan(wider).prepared.axes != header.design.axes


def test_a_worker_elsewhere_scores_each_recipe_by_its_params_and_seed_alone(file):
    plan = make_plan(read_request(file))
    space, metric = plan.spaces["all"], plan.header.goal.metric
    params = space.params(space.draw(random.Random(0)))
    recipes = [recipe_of(params, plan.prepared.axes, seed) for seed in (1, 2)]
    with pickle.loads(pickle.dumps(plan.hand_over())).worker("cpu") as train:
        both, again = train(Pack([0, 1], recipes)), train(Pack([1], recipes[1:]))
    first, second = (outcome.scores[metric] for outcome in both.outcomes)
    assert first != second == pytest.approx(again.outcomes[0].scores[metric], rel=1e-4)
    assert len(both.predictions) == 2


def test_a_whole_sweep_gives_gains_a_report_and_the_model_that_it_promises(file, tmp_path):
    result = run_in_process(file, tmp_path / "home", report=True)
    found, sweep = result.to_dict(), read_sweep(Home(tmp_path / "home").sweep("small"))
    effect, metric, words = found["effects"][0], found["metric"], sweep.description
    assert effect["gain"] == pytest.approx(
        found["baseline"]["test"][metric] - effect["test"][metric]
    )
    assert words.tested in result.verdict and words.summary in sweep.folder.report.read_text()
    assert sweep.folder.model.exists() == words.keeps_model
    logged = {key for key, *_ in sweep_run(sweep.header, sweep.status, sweep.best).metrics}
    assert {f"best_{words.score_prefixes[0]}{metric}", words.score_prefixes[1] + metric} <= logged
