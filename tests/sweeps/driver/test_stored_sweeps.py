"""Sweeps whose folder is damaged or read-only, or whose data an older release read otherwise."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeps
from sweeps.data.reading.sources import Sources
from sweeps.data.sources.files import Uses, load_files
from sweeps.driver.finished import check_and_restore
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from sweeps.model.migrations import upgrade_subject
from sweeps.records import Choices
from sweeps.records.spec import DataSpec, SweepSpec
from sweeps.spec.changes import differences
from sweeps.spec.request import read_request
from tests.tables import customers

STORED = Path(__file__).parents[2] / "stored/format-1"
# root may write anywhere, so it gives up the rights that let it.
READER = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []


@pytest.mark.parametrize("damage", ["lost", "model.json", "weights.safetensors"])
def test_a_lost_or_damaged_model_is_rebuilt_from_the_ledger(tmp_path, damage):
    copy = shutil.copytree(STORED, tmp_path / "copy")
    folder, rows = Home(copy / "home").sweep("finished"), copy / "customers.csv"
    before, ledger = (
        sweeps.load("finished", copy / "home").predict(rows),
        folder.ledger.read_bytes(),
    )
    if damage == "lost":
        shutil.rmtree(folder.model)
    else:
        os.truncate(folder.model / damage, 100)
    with pytest.raises(sweeps.BadInput, match="`regsweep run` command writes the model again"):
        sweeps.load("finished", copy / "home").predict(rows)
    request = read_request(copy / "sweep.yaml", name="finished")
    check_and_restore(request, read_sweep(folder), (said := []).append)
    assert sweeps.load("finished", copy / "home").predict(rows).equals(before)
    assert "written again" in said[0] and folder.ledger.read_bytes() == ledger


def test_a_read_only_home_is_listed_shown_reported_and_predicted_from(tmp_path):
    home = shutil.copytree(STORED / "home", tmp_path / "home")
    script = (
        "import os, sys, sweeps\n"
        "assert not os.access(sys.argv[1], os.W_OK)\n"
        "finished, killed = (sweeps.load(x, sys.argv[1]) for x in ('finished', 'killed'))\n"
        "finished.report('report.html')\n"
        "print(killed.state, len(finished.predict(sys.argv[2])) > 0)"
    )
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        command = [*READER, sys.executable, "-c", script, home, STORED / "customers.csv"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == "interrupted True\n"
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)


def test_a_sweep_of_format_1_reads_its_units_and_codes_as_it_did(tmp_path):
    table = customers()[["age"]].assign(
        size=["5kg", "9kg"] * 120, month=["01", "02", "03"] * 80, y=["1.1", "1.10", "2"] * 80
    )
    table.to_csv(file := tmp_path / "t.csv", index=False)
    spec = DataSpec(source="t.csv", target="y")
    data = {"target": "y", "columns": {"age": {}, "size": {}, "month": {}}, "inputs": []}
    upgrade_subject({"subject": {"data": data}, "spec": {}})
    uses = Uses(choices=Choices(**data["choices"]))
    found = load_files(spec, Sources(file, None), 0, uses).summary
    assert found.inputs == ["age", "size", "size", "month"] and found.classes == ["1.1", "2"]


@pytest.mark.parametrize(("levels", "is_changed"), [(None, False), (50, False), (20, True)])
def test_a_sweep_of_format_1_may_be_given_its_max_levels_or_not(tmp_path, levels, is_changed):
    home = shutil.copytree(STORED / "home", tmp_path / "home")
    header = read_sweep(Home(home).sweep("killed")).header
    spec = SweepSpec.model_validate(header.spec)
    asked = spec.model_copy(update={"data": spec.data.model_copy(update={"max_levels": levels})})
    assert bool(differences(header.spec, asked, header.subject.data)) == is_changed


def test_levels_that_tie_at_the_cut_are_chosen_in_the_order_of_format_1(tmp_path):
    table = pd.DataFrame(
        {"zip": ["02134", "10001"] * 50, "t": np.arange(100) // 2, "y": np.arange(100) % 3}
    )
    table.to_csv(file := tmp_path / "t.csv", index=False)
    spec = DataSpec(
        source="t.csv", target="y", categorical="zip", max_levels=1, split={"time": "t"}
    )
    assert load_files(spec, Sources(file, None), 0).preprocessing.features.columns[0].levels == [
        "10001"
    ]
