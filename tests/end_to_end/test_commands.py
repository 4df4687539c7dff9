"""The commands that start nothing."""

from pathlib import Path

import pytest

from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from tests.end_to_end.commands import as_json, regsweep
from tests.tables import EXAMPLES


def imported_by(folder, *arguments):
    log = regsweep(folder, *arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return {line.split()[-1] for line in log.splitlines()}


def test_help_and_check_import_no_more_than_they_need(tmp_path):
    service = {"ray", "mlflow", "optuna"}
    assert not imported_by(tmp_path, "--help") & {*service, "torch", "pandas", "numpy"}
    checked = imported_by(tmp_path, "check", "wine")
    assert "sklearn" in checked and not checked & service
    assert list(tmp_path.iterdir()) == []


def test_version(tmp_path):
    assert regsweep(tmp_path, "--version").stdout.startswith("regsweep 0.")


def test_the_shipped_cluster_file_passes_quietly_whatever_its_name_and_the_locale(tmp_path):
    shipped = (Path(__file__).parents[2] / "cluster.yaml").read_text()
    named = shipped.replace("cluster_name: regsweep", "cluster_name: Zoë")
    (tmp_path / "cluster.yaml").write_text(named, encoding="utf-8")
    done = regsweep(tmp_path, "cluster", "check", env={"LC_ALL": "C", "PYTHONUTF8": "0"})
    assert "no mistakes. It starts Zoë" in done.stdout and "ImageId" in done.stdout
    assert done.stderr == ""


@pytest.mark.slow
def test_init_writes_the_default_sweep_and_never_overwrites(project):
    table = ("project/customers.csv", "--target", "churn")
    (project / "deep").mkdir()
    regsweep(project, "init", *table, "-o", "deep/s.yaml")
    checked = as_json(project, "check", "deep/s.yaml")
    # The blend of a file with params has other candidates, and so another bill.
    timed = {key: checked[key] for key in ("estimated_seconds", "trainings")}
    assert checked == as_json(project, "check", *table) | timed
    assert checked["rows"] == {"train": 144, "validation": 48, "test": 48}
    assert checked["columns"]["id"] == {"kind": "dropped", "why": "unique in every row"}
    assert "exists" in regsweep(project, "init", *table, "-o", "deep/s.yaml", status=2).stderr


def test_check_shows_users_text_as_text(project):
    table = project / "project/customers.csv"
    table.write_text(table.read_text().replace("spend", "[bold]:smile:[/x]"))
    assert "[bold]:smile:[/x]" in regsweep(project, "check", "project/sweep.yaml").stdout


def test_methods_gives_each_key_with_its_off_value(tmp_path):
    off = {method["key"]: method["off"] for method in as_json(tmp_path, "methods")}
    assert off.items() >= {("weight_decay", 0), ("patience", None), ("ensemble_size", 1)}
    assert "Probability of dropping" in regsweep(tmp_path, "methods").stdout


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        (["run", "absent.yaml"], "absent.yaml: No such file"),
        (["run", "absent.csv", "--target", "y"], "there is no file at"),
        (["run", "project/customers.csv", "--target", "y"], "no column 'y'"),
        (["run", "project/sweep.yaml", "--set", "params.dropout=1"], "params.dropout: 1 is not"),
        (["show", "absent"], "no sweep 'absent'"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_makes_nothing(project, arguments, part):
    done = regsweep(project, *arguments, status=2)
    assert part in done.stderr and len(done.stderr.splitlines()) == 1 and done.stdout == ""
    assert not (project / "regsweep-runs").exists()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_each_example_is_a_valid_sweep(example):
    stand_in = ["data={source: digits, shape: [8, 8]}"] if "mnist" in example.name else []
    assert sum(make_plan(read_request(example, sets=stand_in)).trials.values()) > 1


@pytest.mark.parametrize(
    ("data", "suits", "does_not"),
    [
        (["diabetes"], {"vat", "mixup", "omp_k"}, {"rotate", "label_smoothing", "pooling"}),
        (
            ["digits", "--set", "data.shape=[8,8]", "--set", "model=cnn"],
            {"rotate", "pooling"},
            {"flip", "omp_k"},
        ),
    ],
)
def test_init_can_write_every_method_that_suits_the_data(tmp_path, data, suits, does_not):
    regsweep(tmp_path, "init", *data, "--all", "-o", "all.yaml")
    arms = set(make_plan(read_request(tmp_path / "all.yaml")).spaces)
    assert len(arms) > 30 and suits <= arms and not does_not & arms


@pytest.mark.parametrize("words", [["--help"], ["list"], ["show", "churn"]])
def test_the_quick_commands_import_no_heavy_library(plain, words):
    log = regsweep(plain.folder, *words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported and not imported & {"torch", "ray", "mlflow"}
