"""A user's function, as a worker calls it."""

import contextlib

import psutil
import pytest

from regmodels import Recipe
from regmodels.training.halving import Halving
from sweeps import BadInput
from sweeps.backends.packs import Pack
from sweeps.driver.plan import make_plan
from tests.small_sweeps import driving, worker

SWEEP = "objective: train.py:train\nparams: {way: a}\n"
TRAIN = """
import ctypes, os, random, subprocess, sys, time
import numpy as np

def fails():
    return np.zeros(2) @ np.zeros(3)

def hangs():
    print(subprocess.Popen(["sleep", "600"]).pid)
    time.sleep(600)

def epochs(scores):
    try:
        yield from ({"value": x, "other": 1} for x in scores)
    finally:
        print("tidied")

def train(params, seed):
    return eval(params["way"])
"""


@pytest.fixture
def run(project):
    def trials(*ways, sets=(), halving=None):
        plan = make_plan(project(SWEEP, sets, train=TRAIN))
        recipes = [Recipe({}, 2**40 + 5, {"way": way}) for way in ways]
        with worker(plan) as train:
            return train(Pack([*range(len(ways))], recipes, halving=halving)).outcomes

    return trials


def test_it_may_return_a_number_or_a_dictionary_or_yield(run):
    ways = [
        "seed",
        "np.float32(2)",
        "{'value': np.ones(1), 'b': np.nan}",
        "epochs(range(100, 0, -1))",
    ]
    *_, yielding = outcomes = run(*ways)
    assert [o.scores for o in outcomes] == [
        {"value": 5},
        {"value": 2},
        {"value": 1},
        {"value": 1, "other": 1},
    ]
    series = yielding.series["value"]
    assert yielding.epochs == 100 and len(series) <= 40 and series[-1] == (100, 1)


def test_each_trial_keeps_what_it_printed_and_draws_as_if_it_ran_first(run):
    draws = "random.random() + np.random.rand()"
    loud, quiet, long = run(
        f"print('é') or os.system('echo child >&2') or {draws}",
        draws,
        "print('x' * 10**5, 'end') or 0",
    )
    assert (loud.output, quiet.output) == ("é\nchild\n", "") and loud.scores == quiet.scores
    assert len(long.output) < 21_000 and long.output.endswith("end\n")


def test_a_trial_starts_in_the_same_folder_with_the_same_variables_and_output(run):
    shows = "print(os.getcwd(), os.getenv('LEFT')) or 0"
    spoils = "os.chdir('/'), os.environ.update(LEFT='1'), setattr(sys, 'stdout', None)"
    before, _, after = run(shows, spoils, shows)
    assert before.output == after.output and before.output.endswith(" None\n")


def test_a_flood_of_output_is_never_stored(run):
    (loud,) = run("[print('x' * 10**6) for _ in range(30)] and os.fstat(1).st_size")
    assert loud.scores == {"value": 0} and loud.output.startswith("[29,980,030 earlier bytes")


def test_whatever_goes_wrong_fails_one_trial_and_says_what(run):
    wrong = {
        "fails()": 'File "train.py", line 6, in fails',
        "sys.exit(4)": "SystemExit: 4",
        "os._exit(3)": "exited with status 3",
        "ctypes.string_at(0)": "died: Segmentation fault",
        "None": "it gave None, and must give a number",
        "{'value': 'good'}": "'good' for 'value'",
        "{'loss': 1}": "it gave loss, and search.metric asks for value",
        "epochs([])": "it gave nothing",
    }
    *failed, wild, sound = run(*wrong, "np.inf", "1")
    for outcome, message in zip(failed, wrong.values(), strict=True):
        assert outcome.state == "failed" and message in outcome.error and not outcome.scores
        assert "sweeps/" not in outcome.error and "site-packages" not in outcome.error
    assert (wild.state, sound.state) == ("diverged", "complete")


def test_a_hang_is_ended_with_the_processes_that_it_started(run):
    (hung,) = run("hangs()", sets=["search.trial_timeout=2"])
    assert hung.state == "failed" and "search.trial_timeout" in hung.error
    with contextlib.suppress(psutil.NoSuchProcess):
        child = psutil.Process(int(hung.output))
        assert not psutil.wait_procs([child], 5)[1] or child.status() == psutil.STATUS_ZOMBIE


def test_a_function_that_is_pruned_is_stopped_and_may_tidy_up(run):
    halving = Halving(2, 2, ["a", "b"], {"a": [[-5.0]], "b": [[-5.0]]})
    ways = ["epochs([1, 2, 3, 4])", "epochs([6, 7, 8])"]
    poor, good = run(*ways, sets=["search.direction=max"], halving=halving)
    assert (poor.state, poor.epochs, poor.scores, poor.output) == ("pruned", 2, {}, "tidied\n")
    assert (good.state, good.scores["value"], good.rungs) == ("complete", 8, [-7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import helper", 'File "helper.py", line 1, in <module>\n +import absent'),
        ("def fit(params, seed): ...", "no function 'train' in its file, which defines fit"),
        ("def train(config): ...", r"takes \(config\), and must take \(params, seed\)"),
        ("import os; os._exit(9)", "exited with status 9"),
    ],
)
def test_check_finds_a_function_that_cannot_be_called(project, text, message):
    with pytest.raises(BadInput, match=message):
        make_plan(project(SWEEP, train=text, helper="import absent"))


def test_after_an_edit_it_leaves_the_users_folder_alone_and_a_late_torch_is_seeded(
    project, tmp_path
):
    text = "def train(params, seed):\n import torch\n open('kept', 'w')\n return torch.rand(1)"
    project(SWEEP, train=text)
    with driving(tmp_path / "sweep.yaml") as (_, train):
        (tmp_path / "train.py").write_text("")
        first, second = train(Pack([0, 1], [Recipe({})] * 2)).outcomes
    assert first.scores == second.scores != {} and not (tmp_path / "kept").exists()
