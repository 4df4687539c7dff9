"""Carrying on with a sweep by its name, starting from it, and comparing the two."""

import io
import shutil

import pytest

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.report.terminal import plain_console
from sweeps.report.two_sweeps import comparison_object, print_comparison
from sweeps.stages.schedule import Schedule
from tests.small_sweeps import FUNCTION, SWEEPS, follow, write_sweep
from tests.tables import customers

TABLE = {"source": "t.csv", "target": "churn"}


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def trained(monkeypatch):
    """Every recipe that is handed out to a worker, with its purpose and fold."""
    seen, record = [], Schedule.record

    def noting(self, pack, result):
        for each in pack.recipes:
            on = {k: x for k, x in each.params.items() if (k, x) != ("mixup", 0)}
            seen.append(
                repr((pack.purpose, pack.fold, each.seed, sorted(on.items()), each.arguments))
            )
        record(self, pack, result)

    monkeypatch.setattr(Schedule, "record", noting)
    return seen


def first(home, backend="networks", **changes):
    customers().to_csv(home.parent / "t.csv", index=False)
    data = {"data": TABLE} if backend == "networks" else {}
    return run_in_process(write_sweep(home.parent, backend, **data | changes), home)


def start(home, name, *sets, **options):
    return run_in_process(name, home, overrides=sets, start_from="small", **options)


def stored(home, *names):
    return [read_sweep(Home(home).sweep(name)) for name in names]


def results(result):
    found = result.to_dict()
    trials = [{k: x for k, x in trial.items() if k != "reused"} for trial in found["trials"]]
    return trials, found["effects"], found["best"]


@pytest.mark.parametrize("backend", SWEEPS)
def test_a_name_extends_a_sweep_as_its_file_would(backend, home, tmp_path):
    first(home, backend)
    shutil.copytree(home, tmp_path / "other")
    by_file = run_in_process(
        tmp_path / "sweep.yaml", tmp_path / "other", overrides=["search.trials=5"]
    )
    (tmp_path / "sweep.yaml").unlink()
    assert results(run_in_process("small", home, overrides=["search.trials=5"])) == results(by_file)
    again = run_in_process("small", home, overrides=["compare.seeds=4"])
    assert len(again.trials) == 15 and again.to_dict()["baseline"]["seeds"] == 4
    assert stored(home, "small")[0].status.start.command.endswith("trials=5 --set compare.seeds=4")


def test_a_name_finds_its_data_after_the_project_has_moved(tmp_path):
    (tmp_path / "a").mkdir()
    first(tmp_path / "a/home")
    (tmp_path / "a").rename(tmp_path / "b")
    assert (
        len(run_in_process("small", tmp_path / "b/home", overrides=["search.trials=4"]).trials)
        == 12
    )


def test_a_name_finds_a_project_that_has_moved_with_a_home_in_another_folder(tmp_path):
    (tmp_path / "a/code").mkdir(parents=True)
    (tmp_path / "a/code/own.py").write_text("def train(params, seed):\n    return params['x']\n")
    file = tmp_path / "a/code/s.yaml"
    file.write_text("objective: own.py:train\nparams: {x: {min: 0, max: 1}}\nsearch: {trials: 1}")
    run_in_process(file, tmp_path / "a/runs/home")
    (tmp_path / "a").rename(tmp_path / "b")
    result = run_in_process("s", tmp_path / "b/runs/home", overrides=["search.trials=2"])
    assert len(result.trials) == 2


def test_a_change_by_name_is_refused_with_the_way_to_make_it(home):
    first(home)
    with pytest.raises(
        BadInput, match=r"(?s)params.width: was 8, is now 9.*--name NEW --from small"
    ):
        run_in_process("small", home, overrides=["params.width=9"])


def test_a_bundled_table_is_data_unless_only_its_sweep_fits(home):
    sets = ["params.max_epochs=2", "search.trials=2", "compare=false", "keep=best"]
    run_in_process("wine", home, overrides=sets)
    assert len(run_in_process("wine", home, overrides=["search.trials=3"]).trials) == 3
    assert len(run_in_process("wine", home, name="other", overrides=sets).trials) == 2
    assert len(follow(stored(home, "wine")[0].carry_on(), home).trials) == 3


@pytest.mark.parametrize(
    ("backend", "keep"), [("networks", "best"), ("networks", "blend"), ("function", "best")]
)
def test_an_unchanged_copy_trains_nothing_and_has_the_same_result(backend, keep, home, trained):
    old = first(home, backend, keep=keep)
    trained.clear()
    new = start(home, "copy")
    assert trained == [] and results(new) == results(old)
    if backend == "networks":
        assert new.predict(customers(9)).equals(old.predict(customers(9)))


@pytest.mark.parametrize("change", ["params.lr.max=0.1", "params.mixup=auto"])
def test_wider_ranges_or_more_methods_train_nothing_twice(change, home, trained):
    first(home, search={"trials": 6}, keep="blend")
    before = set(trained)
    trained.clear()
    new = start(home, "new", change)
    assert trained and not before & set(trained)
    reused = [trial["arm"] for trial in new.to_dict()["trials"] if trial.get("reused")]
    assert reused.count("baseline") == reused.count("dropout") == (3 if "lr" in change else 6)
    assert len(new.predict(customers(9))) == 9


def test_a_reused_result_is_what_training_would_have_given(home, tmp_path):
    grid = {"params": {"width": 8, "max_epochs": 3, "lr": [0.01, 0.02], "dropout": [0, 0.2]}}
    first(home, search={"sampler": "grid"}, **grid)
    sets = ["params.lr+=0.05", "params.mixup=[0, 0.4]"]
    reusing, fresh = (
        start(home, "new", *sets),
        run_in_process(tmp_path / "sweep.yaml", home, name="fresh", overrides=sets),
    )
    assert reusing.trials.value.tolist() == pytest.approx(fresh.trials.value.tolist(), rel=1e-5)
    assert reusing.effects.gain.tolist() == pytest.approx(fresh.effects.gain.tolist(), abs=1e-5)
    assert sum("reused" in trial for trial in reusing.to_dict()["trials"]) == 8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("seed=1", "`seed`"),
        ("data.drop+=age", "data"),
        ("search.prune=true", "prune"),
        ("search.metric=f1", "metrics"),
    ],
)
def test_results_that_would_differ_are_not_reused(change, cause, home):
    first(home)
    new = start(home, "new", change).to_dict()
    assert not any("reused" in trial for trial in new["trials"])
    assert [note for note in new["notes"] if "reuses no results" in note and cause in note]


def test_changed_code_is_not_reused_and_the_old_sweep_may_be_deleted(home, tmp_path):
    first(home, "function")
    start(home, "new", "params.lr.max=0.1")
    (tmp_path / "own.py").write_text(FUNCTION.replace("- 0.01", "- 0.02"))
    assert "code has changed" in start(home, "changed").to_dict()["notes"][0]
    assert "code of own.py" in comparison_object(*stored(home, "small", "changed"))["settings"]
    (tmp_path / "own.py").write_text(FUNCTION)
    shutil.rmtree(home / "sweeps/small")
    assert len(run_in_process("new", home, overrides=["search.trials=5"]).trials) == 15


def test_an_arm_is_kept_with_its_winners_settings(home):
    baseline = first(home).to_dict()["baseline"]
    assert start(home, "plain", arm="baseline").best.params == baseline["params"]
    with pytest.raises(BadInput, match="Did you mean 'dropout'"):
        start(home, "other", arm="droput")


def test_compare_pairs_the_test_rows(home):
    old = first(home, params={"width": 8, "max_epochs": 1, "lr": 1e-4})
    new = start(home, "longer", "params.max_epochs=30", "params.lr=0.01")
    found = comparison_object(*stored(home, "small", "longer"))
    assert found["settings"] == {"params.max_epochs": ["1", "30"], "params.lr": ["0.0001", "0.01"]}
    for metric, sign in (("loss", -1), ("accuracy", 1)):
        gain, change = found["gains"][metric], new.best.test[metric] - old.best.test[metric]
        assert gain["gain"] == pytest.approx(sign * change, abs=1e-5)
        assert 0 < gain["interval"][0] < gain["gain"] < gain["interval"][1]
    print_comparison(plain_console(text := io.StringIO()), *stored(home, "longer", "small"))
    assert text.getvalue().startswith("longer is better than small in loss.")
    assert comparison_object(*stored(home, "small", "small"))["gains"]["loss"]["interval"] == [0, 0]


@pytest.mark.parametrize("change", ["seed=1", "data.split.test=0.3", "data.target=plan"])
def test_compare_gives_no_interval_on_other_rows(change, home):
    first(home, compare=False)
    start(home, "other", change)
    found = comparison_object(*stored(home, "small", "other"))
    assert found["gains"] == {} and "not scored on the same rows" in found["pairing"]


def test_compare_pairs_a_functions_seeds(home):
    first(home, "function", params={"lr": 0.01, "noise": {"values": [0.2], "off": 0}})
    start(home, "more", "params.noise.values=[0.201]")
    gain = comparison_object(*stored(home, "small", "more"))["gains"]["value"]
    assert gain["interval"] == pytest.approx([0.001, 0.001])
