"""Each framework's example gets a verdict from the command, with the script as it is."""

import json

import pytest

from tests.end_to_end.commands import finish, start
from tests.projects import EXAMPLES, example, tiny_encoder

pytestmark = pytest.mark.frameworks


def verdicts(folder, name, **variables):
    """Run an example's whole sweep, and return its JSON and its effects by arm."""
    driver = start(folder, "run", example(name, folder), "--json", env=variables)
    result = json.loads(finish(driver, seconds=1200).stdout)
    assert {trial["state"] for trial in result["trials"]} == {"complete"}
    effects = {effect["arm"]: effect for effect in result["effects"]}
    for effect in effects.values():
        low, high = effect["interval"]
        assert low <= effect["gain"] <= high and low < high
    return result, effects


@pytest.mark.parametrize("name", ["hydra", "lightning", "transformers"])
def test_an_example_knows_nothing_of_regsweep_and_has_a_short_sweep_file(name):
    (script,) = (EXAMPLES / name).glob("*.py")
    assert "sweep" not in script.read_text()
    assert len((EXAMPLES / name / "sweep.yaml").read_text().splitlines()) <= 15


def test_lightning(tmp_path):
    result, effects = verdicts(tmp_path, "lightning")
    assert set(effects) == {"model.dropout", "patience", "all"}
    assert result["best"]["value"] < 0.4


def test_transformers(tmp_path):
    """A small encoder and made-up questions stand in for MiniLM and TREC."""
    _, effects = verdicts(tmp_path, "transformers", ENCODER=tiny_encoder(tmp_path / "encoder"))
    assert set(effects) == {"dropout", "all"}


def test_hydra(tmp_path):
    result, effects = verdicts(tmp_path, "hydra")
    assert set(effects) == {"optimizer.weight_decay", "model.dropout", "all"}
    assert result["best"]["value"] < 0.4
