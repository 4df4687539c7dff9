"""The manual's examples run as they are written, on a small budget."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
import typer.main

import sweeps
from regmodels import Data, Recipe, Rows, catalogue, fit
from regmodels.models.layered import HIDDEN_UNITS
from regmodels.regularizers import base, hooks
from regmodels.settings import Span, setting, settings_of
from sweeps.cli.app import app
from tests.manual import PAGES, blocks, commands, write_files

FEW_TRIALS, FEW_SEEDS, FEW_EPOCHS = "search.trials=2", "compare.seeds=2", "params.max_epochs=3"
SMALL = [FEW_TRIALS, FEW_SEEDS, FEW_EPOCHS]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    write_files(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("REGSWEEP_HOME", raising=False)
    return tmp_path


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_each_command_and_flag_exists(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context("regsweep", words).args == []


@pytest.mark.parametrize(
    "text", [text for text in blocks("yaml") if "params:" in text and text[0] != "#"], ids=len
)
@pytest.mark.slow
def test_each_sweep_file_runs(text, folder):
    (folder / "sweep.yaml").write_text(text)
    small = [FEW_TRIALS] if "compare: false" in text else [FEW_TRIALS, FEW_SEEDS]
    result = sweeps.run("sweep.yaml", overrides=[*small, FEW_EPOCHS] if "data:" in text else small)
    assert result.state == "finished" and set(result.trials.state) == {"complete"}


@pytest.mark.slow
def test_the_python_examples_run(folder, monkeypatch):
    monkeypatch.setattr(sweeps, "run", functools.partial(sweeps.run, overrides=SMALL))
    names = {}
    for block in blocks("python", "interface"):
        exec(block, names)
    assert (folder / "churn.html").exists() and (folder / "churn-model/MLmodel").exists()
    assert (names["log_probabilities"].argmax(1) == names["y"][300:]).float().mean() > 0.8


def test_the_example_of_a_method_does_what_it_says(monkeypatch):
    names = vars(base) | {"setting": setting, "Span": Span, "HIDDEN_UNITS": HIDDEN_UNITS}
    exec(blocks("python", "adding-a-method")[0], names | {"dataclass": dataclass}, made := {})
    (method,) = made.values()
    monkeypatch.setattr(hooks, "REGULARIZERS", (method,))
    monkeypatch.setitem(catalogue._OWNERS, "mlp", (*catalogue._OWNERS["mlp"], method))
    monkeypatch.setitem(catalogue.SETTINGS, "activation_l2", *settings_of(method))
    rows = Rows(x := torch.linspace(-2, 2, 64).view(-1, 1), x[:, 0])
    recipes = [Recipe({"activation_l2": alpha, "lr": 0.01}) for alpha in (0, 100)]
    free, held = (each.model.predict(x).std() for each in fit(Data(rows, rows, 0), recipes))
    assert held < free / 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = Path(page.parent, file) if file else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            broken.append((file, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
