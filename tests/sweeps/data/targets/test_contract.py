"""Every kind of target keeps these promises. A new kind needs a column in `COLUMNS`."""

import numpy as np
import pandas as pd
import pytest
import torch
from pydantic import TypeAdapter

from sweeps import BadInput
from sweeps.data.columns.cells import Cells
from sweeps.data.targets import TARGETS, AnyTarget, target_kind
from sweeps.data.targets.log_number import LogNumberTarget
from sweeps.records import Diagnostics

COLUMNS = {"classification": ["b", "a", "c"] * 40, "regression": np.linspace(5, 9, 120)}
TRAIN = np.arange(90)

pytestmark = pytest.mark.parametrize("kind", TARGETS)


def cells(kind):
    return Cells(pd.Series(COLUMNS[kind.task_name], name="y"))


def perfect_predictions(task, y):
    """Minimize the task's own loss over free outputs."""
    outputs = torch.zeros(1, len(y), task.outputs, dtype=torch.float64, requires_grad=True)
    targets = task.targets(torch.from_numpy(y), torch.float64)[None]
    for _ in range(20):
        outputs = outputs - torch.autograd.grad(task.losses(outputs, targets).sum(), outputs)[0]
    return task.link(outputs)[0].detach().numpy()


def test_it_is_inferred_from_its_column_and_can_be_named_for_any(kind):
    log = kind is LogNumberTarget
    assert target_kind(cells(kind), log=log) is kind
    assert {target_kind(cells(other), kind.task_name, log) for other in TARGETS} == {kind}


def test_it_comes_back_from_the_keys_of_a_model_card(kind):
    target, _ = kind.fit(cells(kind), TRAIN)
    assert list(target.model_dump())[:4] == ["name", "classes", "mean", "scale"]
    assert TypeAdapter(AnyTarget).validate_json(target.model_dump_json()) == target


def test_perfect_predictions_decode_to_the_column_with_the_declared_types(kind):
    target, y = kind.fit(cells(kind), TRAIN)
    predictions = perfect_predictions(target.task, y)
    columns = target.decode(predictions)
    assert target.task.name == kind.task_name
    assert columns["prediction"].tolist() == pytest.approx(COLUMNS[kind.task_name])
    assert {name: type(x[0].item()) for name, x in columns.items()} == target.output_types
    assert Diagnostics() != target.diagnose(predictions, y) != target.diagnose(predictions[::-1], y)


def test_only_an_input_that_gives_it_away_gets_a_warning(kind):
    target, y = kind.fit(cells(kind), TRAIN)
    x = np.column_stack([np.random.default_rng(0).normal(size=len(y)), y]).astype(np.float32)
    (warning,) = target.leak_warnings(x, y, ["noise", "copy"])
    assert warning.startswith("'copy': alone")
    assert [*target.leak_warnings(x[:, :1], y, ["noise"]), *target.warnings(np.split(y, 3))] == []


def test_a_constant_column_is_refused(kind):
    with pytest.raises(BadInput, match="'y' has one value"):
        kind.fit(cells(kind).take(np.zeros(120, dtype=int)), TRAIN)
