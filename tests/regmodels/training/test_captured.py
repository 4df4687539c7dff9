"""Replayed steps equal eager ones. `test_gpu.py` compares each method with the CPU."""

import pytest
import torch

from regmodels import Recipe, UserModel, fit
from regmodels.training import steppers
from regmodels.training.steppers import captured
from regmodels.training.steppers.base import EagerStepper
from tests.regmodels import modules
from tests.regmodels.problems import SMALL, assert_same, flat, problem

pytestmark = pytest.mark.parametrize("device", ["cuda"])


@pytest.fixture
def eager_steps(monkeypatch):
    """The batch size of each step whose Python has run."""
    sizes, learn = [], EagerStepper.learn

    def counted(self, batch, *given):
        sizes.append(batch.indices.shape[1])
        return learn(self, batch, *given)

    monkeypatch.setattr(EagerStepper, "learn", counted)
    return sizes


def test_python_runs_twice_for_each_batch_size(device, eager_steps):
    fit(problem(), [Recipe({**SMALL, "max_epochs": 5})], device=device)
    assert eager_steps == [16, 16, 2, 2]


@pytest.mark.parametrize("more", [{}, {"l2": 0.01}], ids=["written out", "autograd"])
def test_replays_follow_the_schedule_the_noise_and_members_that_leave(device, more, monkeypatch):
    """It lasts longer than the 256 steps for which the noise's offsets are made at once."""
    params = {**SMALL, "batch_size": 4, "max_epochs": 22, "schedule": "cosine", "dropout": 0.2}
    params |= {"lookahead": 3, "weight_averaging": 0.3, **more}
    recipes = [Recipe(params | {"patience": 1, "lr": 0.3}), Recipe(params, 1)]
    replayed = fit(problem(), recipes, device=device)
    monkeypatch.setattr(steppers, "STEPPERS", steppers.STEPPERS[1:])
    for ours, eager in zip(replayed, fit(problem(), recipes, device=device), strict=True):
        assert_same(flat(ours.model), flat(eager.model))
        assert_same(ours.histories[0].train_loss, eager.histories[0].train_loss)
    assert len(replayed[0].histories[0].epochs) < 22


def test_a_users_module_runs_in_each_step_unless_it_is_a_plain_chain(device, eager_steps):
    def chain(params, input_shape, outputs):
        layers = torch.nn.Linear(5, 4), torch.nn.ReLU(), torch.nn.Linear(4, outputs)
        return torch.nn.Sequential(*layers)

    for build, steps in (modules.Awkward, 12), (chain, 4):
        eager_steps.clear()
        fit(problem(), [Recipe({"batch_size": 16, "max_epochs": 3})], UserModel(build), device)
        assert len(eager_steps) == steps


def test_a_large_stack_is_not_captured(device, eager_steps, monkeypatch):
    monkeypatch.setattr(captured, "_MOST_VALUES", 100)
    fit(problem(), [Recipe(SMALL)], device=device)
    assert len(eager_steps) == 12
