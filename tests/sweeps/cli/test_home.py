"""Commands honour --home, before the command or after it, and pass it on in what they print."""

import json

import pytest
import typer.main
from typer.testing import CliRunner

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.cli.app import app
from sweeps.spec.yaml_text import parse_yaml
from tests.small_sweeps import write_sweep
from tests.tables import customers

ON_A_SWEEP = {
    "show": [],
    "compare": ["small"],
    "report": [],
    "predict": ["rows.csv"],
    "export": ["out"],
    "rows": [],
    "settings": [],
    "trials": [],
    "ui": [],
    "sync": [],
    "delete": [],
    "run": ["--from", "small"],
    "check": ["--from", "small"],
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REGSWEEP_HOME", str(tmp_path / "wrong"))


@pytest.fixture(params=["before", "after"])
def regsweep(request, tmp_path):
    def call(*words):
        flag = ["--home", str(tmp_path / "right")]
        line = [*flag, *words] if request.param == "before" else [*words, *flag]
        return CliRunner().invoke(app, line, catch_exceptions=False).stdout

    return call


def test_every_command_that_shows_the_flag_is_tested():
    commands = typer.main.get_command(app).commands.items()
    shown = {
        name for name, x in commands if any(p.name == "home" and not p.hidden for p in x.params)
    }
    # The tests of clusters and of Slurm pass it to the last four.
    assert shown == {*ON_A_SWEEP, "list", "init", "submit", "pull", "logs", "stop"}


@pytest.mark.parametrize("verb", ON_A_SWEEP)
def test_a_sweep_is_looked_for_there(verb, regsweep):
    with pytest.raises(BadInput, match="right has no sweep 'small'"):
        regsweep(verb, "small", *ON_A_SWEEP[verb])


def test_printed_commands_name_the_home_and_list_names_its_scores(regsweep, tmp_path):
    result = run_in_process(write_sweep(tmp_path), tmp_path / "right")
    commands = [line for line in regsweep("show", "small").splitlines() if " regsweep " in line]
    assert commands and all(f"--home {tmp_path}/right" in line for line in commands)
    listed = regsweep("list")
    assert f"{result.best.value:#.4g} (validation)" in listed
    assert f"{result.best.test['loss']:#.4g} (test)" in listed
    assert json.loads(regsweep("list", "--json"))[0]["labels"] == ["validation", "test"]


@pytest.mark.parametrize(("least_age", "offered"), [(40, False), (53, True)])
def test_init_offers_class_weights_for_an_imbalanced_table(least_age, offered, regsweep, tmp_path):
    rows = customers()
    rows.assign(churn=rows.age > least_age).drop(columns="age").to_csv("t.csv", index=False)
    assert f"--home {tmp_path}/right" in regsweep("init", "t.csv", "--target", "churn")
    written = parse_yaml((tmp_path / "t.yaml").read_text(), "")
    assert ("class_weight" in written["params"]) == offered
    assert "imbalanced" not in str(json.loads(regsweep("check", "t.yaml", "--json"))["warnings"])
