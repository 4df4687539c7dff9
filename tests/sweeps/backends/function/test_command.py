"""Sweeps of a script: how values reach it, how its reports are read, and where its files go."""

import json
import sys

import pytest

from sweeps import BadInput, SweepFailed, load
from sweeps.api.in_process import run_in_process
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from tests.projects import example

SCRIPT = """\
import random, sys
from pathlib import Path
x, shrink, seed = map(float, sys.argv[1:4])
random.seed(seed)
assert Path("data/rows.txt").read_text() == "rows" and not Path("log.txt").exists()
for epoch in range(8):
    print(f"val_loss={(x - 1) ** 2 - shrink + random.gauss(0, 0.01) + 1 / (epoch + 1)}")
print({"test_accuracy": 0.8 - shrink + random.gauss(0, 0.001)}, file=sys.stderr)
Path("best.pt").write_text(repr((x, shrink)))
Path("log.txt").write_text("new")
"""
SWEEP = {
    "command": "python train.py {x} {shrink} {seed}",
    "params": {"x": {"min": 0, "max": 2}, "shrink": {"min": 0.2, "max": 0.4, "off": 0}},
    "search": {"metric": "val_loss", "trials": 3},
    "compare": {"metric": "test_accuracy", "seeds": 3},
}


def write(folder, script=SCRIPT, **changes):
    (folder / "data").mkdir()
    for name, text in {"train.py": script, "best.pt": "mine", "data/rows.txt": "rows"}.items():
        (folder / name).write_text(text)
    (folder / "s.yaml").write_text(json.dumps(SWEEP | changes))
    return folder / "s.yaml"


def test_the_verdict_is_on_the_score_that_steered_nothing_and_the_winners_files_are_kept(tmp_path):
    result = run_in_process(write(tmp_path), tmp_path / "home", report=True)
    effect, best = result.effects.iloc[0], result.best.params
    # It helps on validation rows and hurts on the test rows.
    assert effect["verdict"] == "hurts" and effect["gain"] == pytest.approx(
        -effect["params"]["shrink"]
    )
    assert "these settings lose 0.27 in test_accuracy against no regularizer" in result.verdict
    (instead,) = [point for point in result.to_dict()["decision"] if point["label"] == "Instead"]
    assert instead["command"].endswith("--arm baseline")
    assert (result.files / "best.pt").read_text() == repr((best["x"], float(best["shrink"])))
    assert sorted(each.name for each in result.files.iterdir()) == ["best.pt", "log.txt"]
    assert (tmp_path / "best.pt").read_text() == "mine" and not (tmp_path / "log.txt").exists()


def test_a_function_also_works_in_a_folder_of_its_own(tmp_path):
    function = "def train(params, seed):\n    open('best.pt', 'w').write(str(params['x']))\n"
    function += "    return {'val_loss': params['x'] + len(open('data/rows.txt').read())}"
    file = write(tmp_path, function, command=None, objective="train.py:train", compare=False)
    result = run_in_process(file, tmp_path / "home")
    assert (result.files / "best.pt").read_text() == str(result.best.params["x"])
    assert (tmp_path / "best.pt").read_text() == "mine"


def test_the_example_script_runs_unchanged(tmp_path):
    sets = ["search.trials=1", "compare=false", "params.epochs=3", "params.ensemble_size=1"]
    result = run_in_process(example("script", tmp_path), tmp_path / "home", overrides=sets)
    assert 0 < result.best.value < 2.3 and (result.files / "model.pt").exists()


def test_a_shell_script_gets_text_as_it_is(tmp_path):
    text = "a b; touch $HOME/x `id` {seed}"
    file = write(tmp_path, command=["sh", "run.sh", "{text}"], params={"text": text}, compare=False)
    (tmp_path / "run.sh").write_text('printf %s "$1" > seen.txt; printf "val_loss: 1e-3"')
    result = run_in_process(file, tmp_path / "home")
    assert result.best.value == 0.001 and (result.files / "seen.txt").read_text() == text


def test_a_script_may_report_through_its_own_mlflow_calls(tmp_path):
    script = "import mlflow\nmlflow.set_experiment('mine')\n"
    script += "for n in (3, 2, 1): mlflow.log_metric('val/loss', n)\n"
    script += "mlflow.log_text('curve', 'plots/loss.txt'); mlflow.log_text('KEY=1', '.env')"
    file = write(tmp_path, script, search={"metric": "val/loss", "trials": 1}, compare=False)
    result = run_in_process(file, tmp_path / "home")
    kept = result._sweep.folder.artifacts / "trial-0"
    assert [*kept.iterdir()] == [kept / "plots"]
    assert (kept / "plots/loss.txt").read_text() == "curve"
    assert result._sweep.best.outcome.series["val/loss"] == [(1, 3), (2, 2), (3, 1)]
    assert result.files is None


def test_scripts_are_pruned_and_timed_out_and_their_errors_are_shown(tmp_path):
    script = SCRIPT.replace(
        "random.seed(seed)", "assert x != 3\nimport time; time.sleep(60 * (x == 4))"
    )
    search = {
        "metric": "val_loss",
        "sampler": "grid",
        "prune": {"after": 2, "factor": 2},
        "wave": 1,
    }
    params = {"x": [1, 1.1, 2, 3, 4], "shrink": 0}
    file = write(
        tmp_path, script, params=params, search=search | {"trial_timeout": 3}, compare=False
    )
    trials = run_in_process(file, tmp_path / "home").to_dict()["trials"]
    assert [each["state"] for each in trials][::2] == ["complete", "pruned", "failed"]
    assert 'File "train.py", line 4' in trials[3]["error"] and "trial_timeout" in trials[4]["error"]


def test_a_script_that_never_prints_the_metric_ends_the_sweep_at_its_first_trial(tmp_path):
    with pytest.raises(SweepFailed, match=r"asks for val_loss\. Did you mean 'valloss'"):
        run_in_process(write(tmp_path, SCRIPT.replace("val_loss", "valloss")), tmp_path / "home")
    assert (load("s", tmp_path / "home").trials["state"] == "failed").sum() == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("python train.py {x} {shrnk}", r"\{shrnk\} is not in params. Did you mean 'shrink'"),
        ("python train.py {x}", "params.shrink: the command never passes it"),
        ("python trian.py {x} {shrink}", "there is no file at .*trian.py"),
        ("pyton train.py {x} {shrink}", "no program 'pyton'"),
        ("python train.py {x} {shrink} > log", "'>' needs a shell"),
        ("A=1 python train.py {x} {shrink}", "'A=1' needs a shell"),
        ("python 'train.py {x} {shrink}", "no closing quotation"),
    ],
)
def test_a_mistake_in_the_command_is_found_without_running_it(tmp_path, command, message):
    with pytest.raises(BadInput, match=message):
        make_plan(read_request(write(tmp_path, command=command)))


def test_a_changed_script_is_refused_once_it_has_results(tmp_path):
    file = write(
        tmp_path, compare=False, command=[sys.executable, "train.py", "{x}", "{shrink}", "1"]
    )
    run_in_process(file, tmp_path / "home")
    (tmp_path / "train.py").write_text(SCRIPT + "print(1)")
    with pytest.raises(BadInput, match=r"train\.py: its code has changed"):
        run_in_process(file, tmp_path / "home")
