"""What every task promises. A new task adds its examples to `TASKS`."""

import pkgutil

import numpy as np
import pytest
import torch

from regmodels import Data, Recipe, Rows, fit, restore, tasks
from regmodels.tasks import Classification, Regression
from regmodels.tasks.base import CALIBRATED_LOSS
from regmodels.tasks.log_regression import LogRegression
from regmodels.tasks.several_labels import SeveralLabels
from regmodels.tasks.several_numbers import SeveralNumbers
from tests.regmodels.problems import SMALL, assert_same, flat, problem

TASKS = [
    Classification(2),
    Classification(2, positives=(0,)),
    Classification(5, positives=(1, 2)),
    Regression(),
    Regression(scale=30),
    LogRegression(),
    SeveralLabels(3, tunes_thresholds=True),
    SeveralNumbers(scales=(1, 5)),
]
# `own` wraps any other task, and is tested with streams. `other` has no fixed shapes to test here.
HELPERS = ("base", "broadcasting", "other", "own", "ranking")
MEMBERS, ROWS = 3, 25


def problem_for(task, **options):
    if task.classes or task.outputs == 1:
        data = problem(task.classes, **options)
        return Data(data.train, data.validation, task.classes, task=task)
    data = problem(0, **options)
    ys = [part.x[:, : task.outputs] for part in (data.train, data.validation)]
    ys = [(y > 0).long() if isinstance(task, SeveralLabels) else y for y in ys]
    return Data(Rows(data.train.x, ys[0]), Rows(data.validation.x, ys[1]), 0, task=task)


@pytest.fixture(params=TASKS, ids=repr)
def task(request):
    return request.param


@pytest.fixture
def y(task):
    return problem_for(task, rows=ROWS).train.y


@pytest.fixture
def outputs(task):
    source = torch.Generator().manual_seed(1)
    return torch.randn(MEMBERS, ROWS, task.outputs, generator=source, dtype=torch.float64)


def targets_of(task, y):
    return task.targets(y.expand(MEMBERS, *y.shape), torch.float64)


def scores(task, predictions, y, weights=None):
    weights = np.full(len(y), 1 / len(y)) if weights is None else weights
    arrays = np.asarray(predictions), np.asarray(y), weights[None]
    return {name: metric.compute(*arrays).item() for name, metric in task.metrics.items()}


def test_every_task_has_an_example():
    names = [each.name for each in pkgutil.iter_modules(tasks.__path__) if each.name not in HELPERS]
    modules = {f"{tasks.__name__}.{name}" for name in names}
    assert modules == {type(task).__module__ for task in TASKS}


def test_targets_have_the_shape_of_the_outputs_and_the_type_that_was_asked(task, y):
    targets = task.targets(y.expand(MEMBERS, *y.shape), torch.float32)
    assert (targets.shape, targets.dtype) == ((MEMBERS, ROWS, task.outputs), torch.float32)


@pytest.mark.parametrize("scaled", [False, True])
def test_the_written_out_gradient_equals_autograds(task, outputs, y, scaled):
    """Class weights scale the targets, so that they no longer sum to 1."""
    targets = targets_of(task, y) * (torch.linspace(0.5, 2, ROWS)[:, None] if scaled else 1)
    before = targets.clone()
    loss, gradient = task.loss_and_gradient(outputs.clone(), targets)
    expected = task.losses(outputs.requires_grad_(), targets).mean(1)
    assert_same(loss, expected)
    assert_same(gradient, torch.autograd.grad(expected.sum(), outputs)[0])
    assert torch.equal(targets, before)


def test_the_loss_metric_is_the_mean_of_the_losses(task, outputs, y):
    expected = task.losses(outputs, targets_of(task, y)).mean(1).tolist()
    assert [scores(task, each, y)["loss"] for each in task.link(outputs)] == pytest.approx(expected)


def test_row_weights_equal_repeated_rows(task, outputs, y):
    predictions = task.link(outputs.round())[0]  # Rounded, so that scores tie.
    indices = np.random.default_rng(1).integers(ROWS, size=ROWS)
    weighted = scores(task, predictions, y, np.bincount(indices, minlength=ROWS) / ROWS)
    assert weighted == pytest.approx(scores(task, predictions[indices], y[indices]))


def test_each_metric_prefers_good_predictions_in_its_own_direction(task, outputs, y):
    neighbours = task.targets(y[:, None], torch.float64)
    good, bad = scores(task, task.vote(neighbours), y), scores(task, task.link(outputs)[0], y)
    directions = {name: "min" if good[name] < bad[name] else "max" for name in good}
    assert directions == {name: metric.direction for name, metric in task.metrics.items()}
    assert all(good[name] != bad[name] for name in good)


def test_outputs_are_the_minimum_of_the_loss_on_their_own_soft_targets(task, outputs):
    _, gradient = task.loss_and_gradient(outputs.clone(), task.soft_targets(outputs))
    assert_same(gradient, torch.zeros_like(outputs))


def test_an_average_of_equals_changes_nothing_and_one_of_others_beats_their_mean(task, outputs, y):
    predictions = task.link(outputs)
    assert_same(task.average(predictions[:1].expand(4, -1, -1)), predictions[0])
    each = [scores(task, member, y)["loss"] for member in predictions]
    assert scores(task, task.average(predictions), y)["loss"] < np.mean(each)


def test_the_larger_of_two_errors_has_the_larger_loss(task, outputs, y):
    errors, losses = task.errors(task.link(outputs), y), task.losses(outputs, targets_of(task, y))
    # Over several labels, the two are means, which need not be in the very same order.
    agreeing = (errors.abs().argsort(0) == losses.argsort(0)).double().mean()
    assert agreeing > (0.8 if isinstance(task, SeveralLabels) else 0.999)


def test_the_constant_prediction_is_the_best_constant(task):
    """It may be smoothed, by an amount that vanishes with many rows."""
    y = problem_for(task, rows=5000).train.y
    constant = torch.from_numpy(task.constant_prediction(y.numpy()))
    moves = 0.05 * torch.eye(task.outputs)
    others = task.link((constant + torch.cat([moves, -moves]))[None])[0]
    best, *rest = (scores(task, x.expand(len(y), -1), y)["loss"] for x in (constant, *others))
    assert best < min(rest)
    assert_same(task.link(constant[None, None])[0, 0], constant)


def test_the_fitted_temperature_is_the_best_one(task):
    """It may be smoothed, by an amount that vanishes with many rows."""
    y = problem_for(task, rows=2000).train.y
    noise = torch.randn(1, len(y), task.outputs, generator=torch.Generator().manual_seed(1))
    predictions = task.link(noise + 2 * targets_of(task, y)[:1])[0].numpy()
    best = task.temperature(predictions, y.numpy())
    if best is None:
        assert CALIBRATED_LOSS not in task.also_compared
        return
    fitted, *others = (
        scores(task, task.tempered(predictions, best * x), y)["loss"] for x in (1, 0.9, 1.1)
    )
    assert fitted < min(others)
    assert np.allclose(task.tempered(predictions, 1), predictions)


def test_thresholds_never_lower_the_f1_of_the_rows_that_chose_them(task, outputs, y):
    predictions = task.link(outputs)[0].numpy()
    thresholds = task.thresholds(predictions, y.numpy(), np.full(ROWS, 1 / ROWS))
    with np.errstate(all="ignore"):
        before, after = (
            scores(task, x, y) for x in (predictions, task.decided(predictions, thresholds))
        )
    assert after["f1"] > before["f1"] if thresholds else after == before


def test_calibration_at_a_temperature_of_one_with_many_rows_changes_nothing(task, outputs):
    predictions = task.link(outputs)[0]
    assert_same(task.calibrated(predictions, 1.0, 10**12), predictions, 1e-8)


def test_labels_may_be_corrupted_and_mixed_for_any_task(task):
    data = problem_for(task)
    plain, noisy = fit(
        data, [Recipe(SMALL), Recipe(SMALL | {"label_corruption": 0.5, "mixup": 0.3})]
    )
    assert not torch.equal(plain.model.predict(data.train.x), noisy.model.predict(data.train.x))


def test_strata_follow_the_rows_and_keep_classes_apart(task, y):
    strata, order = task.strata(y.numpy()), np.random.default_rng(0).permutation(ROWS)
    assert (strata.shape, strata.dtype) == ((ROWS,), np.int64) and strata.min() >= 0
    assert np.array_equal(task.strata(y.numpy()[order]), strata[order])
    if task.classes:
        assert np.array_equal(strata[:, None] == strata, (y[:, None] == y).numpy())


@pytest.mark.parametrize(
    ("model", "params"),
    [("mlp", {**SMALL, "max_epochs": 30}), ("tangent_knn", {"tangent_count": 1})],
)
def test_a_model_beats_the_constant_and_is_restored_with_its_task(task, model, params):
    data = problem_for(task, rows=200, noise=0.1)
    x, y = data.validation.x, data.validation.y
    trained = fit(data, [Recipe(params)], model)[0].model
    constant = np.tile(task.constant_prediction(data.train.y.numpy()), (len(y), 1))
    assert scores(task, trained.predict(x), y)["loss"] < scores(task, constant, y)["loss"]
    restored = restore(model, trained.params, (5,), trained.classes, trained.tensors, trained.task)
    assert restored.task is task and torch.equal(restored.predict(x), trained.predict(x))


@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("more", [{}, {"l2": 0.01}], ids=["written out", "autograd"])
def test_it_trains_on_a_gpu_as_on_a_cpu(task, device, more):
    data, recipes = problem_for(task), [Recipe(SMALL | more)]
    on_gpu, on_cpu = (flat(fit(data, recipes, device=own)[0].model) for own in (device, "cpu"))
    assert_same(on_gpu, on_cpu, 1e-8)


@pytest.mark.parametrize("task", TASKS, ids=repr)
def test_a_score_has_the_same_bits_alone_as_among_other_draws(task):
    """BLAS fails this, since it picks its order of adding by the shapes, as by the processor."""
    source = np.random.default_rng(0)
    y = problem_for(task).train.y.numpy()
    outputs = torch.tensor(source.normal(size=(1, len(y), task.outputs)))
    predictions = task.link(outputs)[0].numpy()
    weights = source.dirichlet(np.ones(len(y)), size=32)
    for name, metric in task.metrics.items():
        together = metric.compute(predictions, y, weights)
        alone = [metric.compute(predictions, y, draw[None].copy())[0] for draw in weights]
        assert together.tolist() == alone, name
