"""A module that saves memory, by checkpointing or with narrow weights, trains as a plain one."""

import functools

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from regmodels import Recipe, UserModel, fit
from regmodels.models.anatomy import UnfitModule
from tests.regmodels.problems import assert_same, flat, problem

PARAMS = {"batch_size": 16, "max_epochs": 3, "lr": 0.05, "dropout": 0.2}


class Net(nn.Module):
    def __init__(self, shape, outputs, run):
        super().__init__()
        self.inner = nn.Sequential(nn.Linear(shape[0], 8), nn.ELU(), nn.Linear(8, 8), nn.ELU())
        self.head, self.run = nn.Linear(8, outputs), run

    def forward(self, x):
        return self.head(self.run(self.inner, x))


def model(run=lambda part, x: part(x), change=lambda module: module):
    return UserModel(lambda _, shape, outputs: change(Net(shape, outputs, run)))


def weights(model):
    return flat(fit(problem(), [Recipe(PARAMS | {"ensemble_size": 2})], model)[0].model)


@pytest.mark.parametrize("is_reentrant", [True, False])
def test_checkpointing_changes_no_weight(is_reentrant):
    run = functools.partial(checkpoint, use_reentrant=is_reentrant)
    assert_same(weights(model(run)), weights(model()))
    calls = []
    run(lambda x: calls.append(1) or x.sin(), torch.ones(1, requires_grad=True)).backward()
    assert len(calls) == 2  # Elsewhere, torch checkpoints as before.


def test_a_module_that_asks_for_gradients_itself_predicts_plain_numbers():
    asking = model(lambda part, x: checkpoint(part, x.requires_grad_(), use_reentrant=True))
    trained = fit(problem(), [Recipe(PARAMS)], asking)[0].model
    assert not trained.predict(problem().validation.x).requires_grad


def test_a_backward_pass_that_runs_layers_by_its_own_means_is_refused():
    class Again(torch.autograd.Function):
        @staticmethod
        def forward(ctx, part, x, *parameters):
            ctx.again = lambda: part(x)
            return part(x)

        @staticmethod
        def backward(ctx, gradient):
            return ctx.again()

    network = model(lambda part, x: Again.apply(part, x, *part.parameters())).network((4,), 2)
    with pytest.raises(UnfitModule, match="runs a Linear again"):
        network.dry_run()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_weights_train_as_their_values_in_float32(dtype):
    expected = weights(model(change=lambda module: module.to(dtype).float()))
    assert_same(weights(model(change=lambda module: module.to(dtype))), expected)
    casting = model(lambda part, x: part(x.to(dtype)), lambda module: module.to(dtype))
    casting.network((4,), 2).dry_run()
