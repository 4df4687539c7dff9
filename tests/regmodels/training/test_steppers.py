"""What every stepper promises. The steppers come from the registry."""

import itertools

import pytest
import torch

from regmodels import Recipe, fit
from regmodels.architecture import network_of
from regmodels.training import steppers
from regmodels.training.batches import BatchOrder
from regmodels.training.member import Member
from regmodels.training.stack import Stack
from regmodels.training.steppers import STEPPERS, stepper_for
from regmodels.training.steppers.autograd import AutogradStepper
from regmodels.training.steppers.captured import CapturedStepper
from regmodels.training.steppers.compiled import IS_INSTALLED, CompiledStepper
from regmodels.training.steppers.manual import ManualStepper
from tests.regmodels.problems import (
    CPU,
    DEVICES,
    SMALL,
    assert_same,
    assert_trains_as,
    flat,
    pictures,
    plain_loss,
    problem,
    train,
)

# One method for each kind of hook that needs no autograd.
WITHOUT_AUTOGRAD = {
    "dropout": 0.2,
    "gaussian_dropout.layer0": 0.3,
    "input_dropout": 0.1,
    "mixup": 0.3,
    "weight_decay": 0.1,
    "l1": 1e-3,
    "weight_averaging": 0.5,
}
CASES = [
    ("mlp", 3, {"class_weight": "balanced", **WITHOUT_AUTOGRAD}),
    ("mlp", 0, WITHOUT_AUTOGRAD),
    ("mlp", 2, {"depth": 0, "optimizer": "adamw", "schedule": "cosine"}),
    ("mlp", 3, {"depth": 3, "dropout": 0.3, "input_dropout": 0.1, "weight_decay": 0.1}),
    ("mlp", 3, {"l2_init": 0.1}),
    ("mlp", 3, {"dropconnect": 0.2}),
    ("mlp", 3, {"fast_dropout": 0.2}),
    ("mlp", 3, {"hidden_noise": 0.2}),
    ("mlp", 3, {"batch_norm": True}),
    ("mlp", 3, {"skip": "residual"}),
    ("cnn", 3, {"channels": 4}),
]


def stack_and_batches(model, classes, params, device=CPU):
    data, params = pictures(classes=classes).to(device), {**SMALL, "optimizer": "sgd", **params}
    members = [Member(params, seed) for seed in (0, 1)]
    order = BatchOrder(members, len(data.train), device)
    network = network_of(model, params, data.input_shape, data.outputs)
    return Stack(network, data, members, order.steps), order


@pytest.fixture(params=STEPPERS, ids=lambda stepper: stepper.__name__)
def stepper(request, monkeypatch):
    """Each stepper in turn. `fit` prefers it too."""
    if request.param is CompiledStepper and not IS_INSTALLED:
        pytest.skip("Numba is not installed")
    monkeypatch.setattr(steppers, "STEPPERS", (request.param, AutogradStepper))
    return request.param


on_a_cpu = pytest.mark.parametrize(
    "stepper",
    [each for each in STEPPERS if each is not CapturedStepper],
    indirect=True,
    ids=lambda stepper: stepper.__name__,
)


@on_a_cpu
@pytest.mark.parametrize("classes", [0, 3])
def test_it_trains_a_plain_mlp_as_pytorch_does(stepper, classes):
    assert stepper.supports(stack_and_batches("mlp", classes, {})[0])
    assert_trains_as(problem(classes), {}, lambda network, x, y, step: plain_loss(network(x), y))


@pytest.mark.parametrize("device", DEVICES)
def test_new_steppers_on_parts_of_the_batches_equal_autograd_on_all_of_them(stepper, device):
    supported = 0
    for case in CASES:
        (stack, order), (expected, _) = (
            stack_and_batches(*case, torch.device(device)) for _ in range(2)
        )
        if not stepper.supports(stack):
            continue
        supported += 1
        initial = stack.weights.clone()
        for start, stop in itertools.pairwise((0, 1, 1, 4, 6)):
            for batches in order.between(start, stop):
                stepper(stack).advance(batches)
        for batches in order.between(0, 6):
            AutogradStepper(expected).advance(batches)
        assert_same(stepper(stack).validation_loss(), AutogradStepper(expected).validation_loss())
        assert stack.steps_done == 6 and not torch.equal(stack.weights, initial)
        assert_same(stack.weights, expected.weights)
        assert_same(stack.evaluated(), expected.evaluated())
        assert_same(stack.pop_train_loss(), expected.pop_train_loss())
    assert supported or (device, stepper) in (("cuda", CompiledStepper), ("cpu", CapturedStepper))


@on_a_cpu
def test_a_member_is_unchanged_by_others_that_stop_or_diverge(stepper):
    data, params = problem(0), {**SMALL, "optimizer": "sgd", "dropout": 0.2, "max_epochs": 12}
    changes = [{"lr": 1e200}, {"lr": 0.1, "patience": 1}, {}]
    diverged, stopped, last = fit(data, [Recipe(params | change) for change in changes])
    assert diverged.model is None and len(stopped.histories[0].epochs) < 12
    assert_same(flat(last.model), flat(train(data, **params).model))


@on_a_cpu
def test_the_training_loss_is_the_mean_over_rows_without_penalties(stepper):
    data = problem()
    fitted = train(data, optimizer="sgd", lr=1e-300, l1=1.0)
    expected = plain_loss(fitted.model.predict(data.train.x), data.train.y).item()
    assert fitted.histories[0].train_loss.tolist() == pytest.approx([expected] * 3)


def test_the_first_stepper_that_supports_a_stack_is_chosen():
    plain = CompiledStepper if IS_INSTALLED else ManualStepper
    chosen = [type(stepper_for(stack_and_batches(*case)[0])) for case in CASES]
    assert chosen == [ManualStepper] * 2 + [plain] * 2 + [AutogradStepper] * 7


def test_a_stepper_runs_undisturbed_up_to_each_epoch_evaluation_or_snapshot(monkeypatch):
    lengths = []

    class Counting(AutogradStepper):
        def advance(self, batches):
            lengths.append(len(batches))
            super().advance(batches)

    monkeypatch.setattr(steppers, "STEPPERS", (Counting,))
    train(problem(), eval_every=5, snapshots=2)
    assert lengths == [4, 1, 1, 2, 2, 2]
