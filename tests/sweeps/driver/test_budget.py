"""A budget bounds the whole sweep, and the bill that `check` gives is never exceeded."""

import contextlib
import json
import random
import re
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from regmodels.training import loop
from sweeps import BadInput, SweepFailed
from sweeps.api.in_process import run_in_process
from sweeps.cli.app import app
from sweeps.executors.in_process import InProcess
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.stages import meter
from tests.small_sweeps import follow

# `a` helps, `b` helps a little, and the others change only the noise.
CODE = """
import math, os, random

def train(params, seed):
    with open(CALLS, "a") as calls:
        calls.write(".")
    luck = random.Random(repr((seed, sorted(params.items()))))
    if luck.random() < FAILING:
        raise ValueError("bad luck")
    if WRITES:
        open("weights.txt", "w").write(repr(params))
    loss = 1 + 0.2 * (math.log10(params.get("lr", 0.01)) + 2) ** 2 + luck.gauss(0, 0.02)
    loss -= 0.5 * params.get("a", 0) + 0.04 * params.get("b", 0)
    loss += 0.3 * (params.get("opt") == "sgd")
    for epoch in (1, 2, 3):
        yield {"loss": loss + 0.1 / epoch}
"""
LR = {"min": 1e-4, "max": 1, "log": True}
METHOD = {"min": 0.1, "max": 0.9, "off": 0}


class Project:
    """A sweep file with a function that counts its calls."""

    def __init__(self, folder, methods="abcd", failing=0.0, writes=False, lr=LR, **keys):
        self.home = folder / "home"
        self._calls = folder / "calls"
        self._calls.write_text("")
        (code := folder / "project").mkdir()
        constants = f"CALLS, FAILING, WRITES = {str(self._calls)!r}, {failing}, {writes}"
        (code / "own.py").write_text(constants + CODE)
        search = {"metric": "loss", **keys.pop("search", {})}
        params = {"lr": lr, **dict.fromkeys(methods, METHOD), **keys.pop("params", {})}
        spec = {"name": "own", "objective": "own.py:train", "params": params, "search": search}
        self.file = code / "sweep.yaml"
        self.file.write_text(json.dumps(spec | keys))

    @property
    def calls(self):
        return len(self._calls.read_text())

    def run(self, *sets):
        return run_in_process(self.file, self.home, overrides=sets).to_dict()

    @property
    def stored(self):
        return read_sweep(Home(self.home).sweep("own"))


def check(file, *more):
    return CliRunner().invoke(app, ["check", str(file), "--home", str(file.parent / "h"), *more])


def billed(file):
    """Return the trainings that `check` announces, or the least budget that it asks for."""
    checked = check(file, "--json")
    if checked.exception:
        return None, int(re.search(r"least that would do is (\d+)", str(checked.exception))[1])
    return json.loads(checked.stdout)["trainings"], None


SIZES = st.sampled_from([{}, {"trials": 2}, {"trials": 9, "sampler": "random"}])


@settings(max_examples=14, phases=[Phase.generate])
@given(
    methods=st.sampled_from(["a", "ab", "abc", ""]),
    budget=st.sampled_from([17, 3, 31, None]),
    sizes=SIZES,
    prune=st.sampled_from([False, {"after": 1, "factor": 2}]),
    failing=st.sampled_from([0.3, 0.0]),
    compare=st.sampled_from([{}, {"seeds": 2}, {"leave_one_out": True, "seeds": 3}]),
    writes=st.booleans(),
    lr=st.sampled_from([LR, [0.01, 0.1]]),
)
def test_a_function_never_runs_more_than_its_budget_or_its_bill(budget, sizes, prune, **keys):
    if budget is None:
        sizes = {"trials": 2}
    with tempfile.TemporaryDirectory() as folder:
        search = sizes | {"prune": prune}
        project = Project(Path(folder), search=search, budget={"trainings": budget}, **keys)
        most, least = billed(project.file)
        sets = [f"budget.trainings={least}"] if least else []
        try:
            result = project.run(*sets)
        except SweepFailed:
            assert keys["failing"]
            result = None
        assert project.calls <= (least or most) and (least or most) <= (least or budget or most)
        assert not least or least > budget
        assert result is None or result["budget"]["trainings"] == project.calls


@settings(max_examples=8, phases=[Phase.generate])
@given(
    params=st.sampled_from(
        [
            {"dropout": "auto", "ensemble_size": "auto", "patience": [2]},
            {"ensemble_size": 3, "boosting": [0, 1]},
            {"patience": 2, "refit": "auto", "weight_decay": "auto"},
        ]
    ),
    budget=st.sampled_from([60, 5, 150, None]),
    more=st.sampled_from([{}, {"keep": "blend"}, {"data": {"source": "wine", "folds": 2}}]),
)
def test_no_more_networks_train_than_the_budget_or_the_bill(params, budget, more):
    spec = {"data": "wine", "params": {"width": 4, "max_epochs": 2, "lr": "auto", **params}}
    spec |= {"budget": {"trainings": budget}, **more}
    if budget is None:
        spec |= {"search": {"trials": 2}, "compare": {"seeds": 2}}
    trained = []

    def counting(network, data, members, *more):
        trained.append(len(members))
        return whole(network, data, members, *more)

    whole = loop._train_watched
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(loop, "_train_watched", counting),
    ):
        (file := Path(folder) / "sweep.yaml").write_text(json.dumps(spec))
        most, least = billed(file)
        sets = [f"budget.trainings={least}"] if least else []
        result = run_in_process(file, Path(folder) / "home", overrides=sets).to_dict()
    assert 0 < sum(trained) <= result["budget"]["trainings"] <= (least or most)
    assert (least or most) <= (least or budget or most)
    assert all(effect["interval"] for effect in result["effects"])


@pytest.mark.parametrize(
    ("methods", "keys", "trainings"),
    [
        ("a", {}, 60),
        ("abcd", {}, 60),
        ("abcdef", {}, 90),
        ("abcd", {"search": {"trials": 32}}, 429),
        ("abcd", {"search": {"sampler": "tpe"}}, 429),
        ("abcd", {"compare": {"seeds": 10}}, 429),
        ("abcd", {"search": {"time_limit": 9}}, None),
        ("abcd", {"compare": False}, 32),
        ("abcd", {"search": {"trials": 32}, "budget": {"trainings": 100}}, 100),
        ("abcd", {"search": {"trials": 32}, "budget": {"trainings": 1000}}, 429),
    ],
)
def test_only_a_comparison_that_names_no_size_gets_the_default(tmp_path, methods, keys, trainings):
    assert billed(Project(tmp_path, methods, **keys).file) == (trainings, None)


def test_a_budget_that_is_too_small_is_refused_with_the_least_that_would_do(tmp_path):
    project = Project(tmp_path)
    with pytest.raises(BadInput, match=r"budget\.trainings: 25 is too small .* would do is 26\."):
        project.run("budget.trainings=25")
    assert not project.calls and not project.home.joinpath("sweeps/own/ledger.sqlite").exists()
    assert all(effect["interval"] for effect in project.run("budget.trainings=26")["effects"])


def outcome(result):
    return [result[key] for key in ("trials", "effects", "verdict")], result["budget"]["trainings"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("unbroken"))
    return project, project.run()


def test_sixty_trainings_find_the_method_that_helps_and_a_good_learning_rate(unbroken):
    project, result = unbroken
    verdicts = {effect["arm"]: effect["verdict"] for effect in result["effects"]}
    assert verdicts["a"] == verdicts["all"] == "helps"
    assert verdicts["c"] == verdicts["d"] == "unclear"
    assert 0.003 < result["best"]["params"]["lr"] < 0.03 and result["best"]["params"]["a"] > 0.7
    assert 57 <= project.calls <= 60


class Killed(BaseException):
    pass


def at_once(workers, killed_after=None):
    """Make the executor hold so many packs, and end them in a random order."""
    busy = []

    def run(executor, packs):
        source, running = random.Random(0), []
        with executor._workload.worker("cpu") as train:
            while not packs.finished:
                while len(running) < workers and (pack := packs.next_pack()):
                    running.append(pack)
                if len(busy) == killed_after:
                    raise Killed
                if running:
                    busy.append(len(running))
                    pack = running.pop(source.randrange(min(len(running), 3)))
                    packs.record(pack, train(pack))

    return mock.patch.object(InProcess, "run", run), busy


def test_eight_workers_stay_busy_and_get_the_same_result(tmp_path, unbroken):
    patch, busy = at_once(8)
    with patch:
        assert outcome(Project(tmp_path).run()) == outcome(unbroken[1])
    assert max(busy) == 8 and sum(busy) / len(busy) > 5


def test_kills_change_nothing_and_what_they_repeat_is_not_charged(tmp_path, unbroken):
    project = Project(tmp_path)
    for trainings in (20, 25):
        with at_once(3, trainings)[0], pytest.raises(Killed):
            project.run()
    result = project.run()
    assert outcome(result) == outcome(unbroken[1])
    assert result["budget"]["repeated"] == 6


@pytest.mark.slow
def test_a_small_raise_goes_to_the_open_arms_and_a_large_one_to_the_search_too(tmp_path):
    project = Project(tmp_path)
    first = project.run()
    (offer,) = [point for point in first["decision"] if point["label"] == "To settle"]
    assert "A further 30 trainings" in offer["text"]
    second = follow(offer["command"], project.home).to_dict()
    seeds = {effect["arm"]: effect["seeds"] for effect in second["effects"]}
    assert second["trials"] == first["trials"] and 85 <= project.calls <= 90
    assert seeds["a"] == 4 and seeds["b"] == second["baseline"]["seeds"] > 6

    assert outcome(project.run()) == outcome(second)
    third = project.run("budget.trainings=200")
    assert len(third["trials"]) > 45 and third["trials"][:33] == first["trials"]
    assert project.calls == third["budget"]["trainings"] <= 200
    assert project.stored.status.allotment.look == 3


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "trials"), [("compare.seeds=6", 50), ("search.trials=28", 84)])
def test_a_sweep_with_the_default_budget_is_extended_like_any_other(tmp_path, setting, trials):
    project = Project(tmp_path, "a", budget={})
    before = len(project.run()["trials"])
    result = run_in_process("own", project.home, overrides=[setting]).to_dict()
    assert len(result["trials"]) == (before if "seeds" in setting else trials)
    assert result["effects"][0]["seeds"] >= 6


def test_trials_that_every_arm_has_already_add_nothing(unbroken):
    project, result = unbroken
    assert outcome(project.run("search.trials=2")) == outcome(result)


@pytest.mark.slow
def test_check_bills_the_extension_of_a_stored_sweep(tmp_path):
    project = Project(tmp_path, "ab")
    project.run()
    words = ["check", "own", "--home", str(project.home), "--set", "search.trials=12", "--json"]
    most = json.loads(CliRunner().invoke(app, words).stdout)["trainings"]
    project.run("search.trials=12", "compare.seeds=10")
    assert 60 < project.calls <= most


@pytest.mark.slow
def test_a_lowered_budget_holds_or_is_refused(tmp_path):
    project = Project(tmp_path, budget={"trainings": 100})
    with at_once(1, 10)[0], pytest.raises(Killed):
        project.run()
    with pytest.raises(BadInput, match="20 is too small"):
        project.run("budget.trainings=20")
    assert project.run("budget.trainings=40")["budget"]["trainings"] == project.calls <= 40


@pytest.mark.slow
def test_a_raise_by_name_goes_on_after_a_kill_by_the_file(tmp_path):
    results = []
    for name, kills in (("whole", False), ("killed", True)):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name, "ab", budget={"trainings": 25})
        project.run()
        with at_once(1, 5 if kills else None)[0], contextlib.suppress(Killed):
            run_in_process("own", project.home, overrides=["budget.trainings=70"])
        results.append(outcome(project.run()))
    assert results[0] == results[1] and results[0][1] > 60


def test_a_raise_that_buys_nothing_widens_nothing_and_one_among_the_fresh_seeds_is_taken(tmp_path):
    project = Project(tmp_path, "ab", budget={"trainings": 40}, compare={"seeds": 3})
    with at_once(1, 30)[0], pytest.raises(Killed):
        project.run()
    result = project.run("budget.trainings=41")
    assert project.run("budget.trainings=42")["effects"] == result["effects"]


def test_a_method_that_cannot_take_the_baselines_settings_still_gets_a_verdict(tmp_path):
    params = {"opt": ["sgd", "adam"], "b": METHOD | {"when": {"opt": "sgd"}}}
    project = Project(tmp_path, "a", params=params, budget={"trainings": 30})
    assert all(effect["interval"] for effect in project.run()["effects"]) and project.calls <= 30


def test_one_method_is_searched_once_and_the_search_starts_where_it_is_told(tmp_path):
    first = {"lr": 0.02, "a": 0.5}
    result = Project(tmp_path, "a", search={"first": first}, budget={"trainings": 20}).run()
    assert set(Counter(trial["arm"] for trial in result["trials"])) == {"baseline", "a"}
    assert [trial["params"] for trial in result["trials"][:2]] == [first | {"a": 0}, first]
    alone, together = result["effects"]
    assert (alone["params"], alone["interval"]) == (together["params"], together["interval"])


def by_the_hour(project):
    """Make the meter's clock advance by an hour with each call."""
    clock = mock.Mock(monotonic=lambda: 3600.0 * project.calls)
    return mock.patch.object(meter, "time", clock)


@pytest.mark.parametrize("search", [{}, {"trials": 30}])
def test_nothing_starts_after_the_time_and_more_time_goes_on(tmp_path, search):
    project = Project(tmp_path, "ab", search=search)
    with by_the_hour(project):
        result = project.run("budget.time=30h")
        assert 25 <= project.calls <= 30 and result["budget"]["cut"]
        assert result["effects"][0]["verdict"] == "helps"
        assert outcome(project.run("budget.time=30h")) == outcome(result)
        later = project.run("budget.time=55h")
    assert 30 < later["budget"]["trainings"] == project.calls <= 55


def test_too_little_time_is_refused_after_one_training_with_what_would_do(tmp_path):
    project = Project(tmp_path)
    with by_the_hour(project):
        with pytest.raises(SweepFailed, match="too little for a result") as refused:
            project.run("budget.time=5h")
        assert project.calls == 1
        result = project.run(re.search(r"budget\.time=\d+s", str(refused.value))[0])
    assert all(effect["interval"] for effect in result["effects"])
