"""What holds for every learner, on every task that has a blend."""

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from onnx import TensorProto, helper

from regmodels.learners.registry import BOOSTING, FOREST, MODELS
from regmodels.tasks import Classification, Regression
from regmodels.tasks.several_labels import SeveralLabels
from regmodels.tasks.several_numbers import SeveralNumbers
from sweeps.backends.networks.learners import boosting, folds, forest
from sweeps.backends.networks.learners.base import Size
from sweeps.backends.networks.learners.registry import LEARNERS
from sweeps.data.arrays import Part, Split
from sweeps.model.onnx.graph import Graph
from sweeps.model.onnx.trees import tree_sums
from sweeps.verdict.scores import Truth, reference_scores
from sweeps.verdict.tuning import Sample

X = np.random.default_rng(0).normal(size=(240, 3)).astype(np.float32)
SIGNS = (X > 0).astype(np.int64)
TARGETS = {
    "two classes": (Classification(2), SIGNS[:, 0]),
    "three of four classes": (Classification(4), np.array([0, 2, 3])[X.argmax(1)]),
    "two of three classes": (Classification(3), 2 * SIGNS[:, 0]),
    "a number": (Regression(), X[:, 0] + 1),
    "numbers": (SeveralNumbers(), X[:, :2] + 1),
    "labels, of which two are constant": (SeveralLabels(3), SIGNS * [1, 0, 0] + [0, 0, 1]),
}
pytestmark = [
    pytest.mark.usefixtures("few_trees"),
    pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning"),
]
each_learner = pytest.mark.parametrize("name", LEARNERS)


def samples(task, y, weights=None):
    rows = Sample(X, Truth(task, y, weights=weights))
    return rows.take(np.arange(160)), rows.take(np.arange(160, 240))


def predicted(model, x):
    return model.predict(torch.from_numpy(x)).numpy()


@each_learner
@pytest.mark.parametrize("target", TARGETS)
def test_it_learns_every_task_and_is_restored_from_its_tensors(name, target):
    task, y = TARGETS[target]
    train, validation = samples(task, y)
    fitted = LEARNERS[name].fit(train, validation, seed=0)
    stored = safetensors.torch.save(LEARNERS[name].mean_of([fitted, fitted]).tensors)
    predictions = predicted(MODELS[name](task, safetensors.torch.load(stored)), validation.x)
    np.testing.assert_allclose(predictions, predicted(fitted, validation.x), atol=1e-5)
    constant = reference_scores(train.truth, validation.truth)["loss"]
    assert validation.truth.loss(predictions) < 0.6 * constant


@each_learner
def test_a_fold_with_one_class_predicts_that_class(name):
    train, validation = samples(Classification(2), np.ones(len(X), np.int64))
    assert np.exp(predicted(LEARNERS[name].fit(train, validation, 0), X))[:, 1].min() > 0.99


@each_learner
def test_rows_count_by_their_weights(name):
    is_heavy = np.arange(len(X)) % 2 == 0
    y = np.where(is_heavy, 1.0, 0.0)
    train, validation = samples(Regression(), y, np.where(is_heavy, 99.0, 1.0))
    unweighted = LEARNERS[name].fit(*samples(Regression(), y), seed=0)
    weighted = LEARNERS[name].fit(train, validation, seed=0)
    gap = predicted(weighted, validation.x).mean() - predicted(unweighted, validation.x).mean()
    assert gap > 0.1


def test_boosting_learns_from_weighted_rows_in_few_bins_and_leaves_them_unchanged(monkeypatch):
    monkeypatch.setattr(boosting, "_BINS", 8)
    train, validation = samples(Regression(), X[:, 0], np.linspace(1, 2, len(X)))
    model = LEARNERS[BOOSTING].fit(train, validation, seed=0)
    assert len(model.tensors["thresholds"].unique()) <= 3 * 7
    assert validation.truth.loss(predicted(model, validation.x)) < 0.25
    assert np.array_equal(train.x, X[:160])


@pytest.mark.parametrize("target", ["two classes", "three of four classes", "a number"])
def test_boosted_trees_predict_as_scikit_learn_does(target, monkeypatch):
    fits = []
    tune = boosting.tuned_boosting

    def remembering(*columns, **settings):
        fits.append(tune(*columns, **settings))
        return fits[-1]

    monkeypatch.setattr(boosting, "tuned_boosting", remembering)
    task, y = TARGETS[target]
    ours = predicted(LEARNERS[BOOSTING].fit(*samples(task, y), seed=0), X)
    (theirs,) = fits
    staged = theirs.staged_predict(X)
    if task.classes:
        ours = np.exp(ours[:, theirs.classes_])
        staged = theirs.staged_predict_proba(X)
    np.testing.assert_allclose(ours.squeeze(), [*staged][theirs.max_iter - 1], atol=1e-5)


@pytest.mark.parametrize("name", [BOOSTING, FOREST])
@pytest.mark.parametrize("target", ["three of four classes", "labels, of which two are constant"])
def test_onnx_gives_the_same_sums(name, target):
    trees = LEARNERS[name].fit(*samples(*TARGETS[target]), seed=0)
    graph = Graph()
    names = ["x", tree_sums(graph, trees, "x")]
    x, sums = (helper.make_tensor_value_info(each, TensorProto.FLOAT, None) for each in names)
    model = helper.make_model(
        helper.make_graph(graph.nodes, "trees", [x], [sums], graph.constants),
        opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=10,
    )
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    np.testing.assert_allclose(found, trees.sums(torch.from_numpy(X)), atol=1e-5)


def test_a_forest_keeps_to_its_bytes_and_boosting_to_its_trees(monkeypatch):
    monkeypatch.setattr(forest, "_MOST_BYTES", 2_000)
    monkeypatch.setattr(forest, "_MOST_SECONDS", 1e-4)
    monkeypatch.setattr(boosting, "_MOST_TREES", 40)
    rows = samples(*TARGETS["numbers"])
    tensors = LEARNERS[FOREST].fit(*rows, seed=0).tensors
    assert sum(tensors[x].nbytes for x in ("inputs", "thresholds", "children", "values")) <= 2_000
    assert len(LEARNERS[BOOSTING].fit(*rows, seed=0).tensors["roots"]) <= 40


@each_learner
def test_any_number_of_rows_suits_it_in_bounded_time_but_not_any_number_of_classes(name):
    learner = LEARNERS[name]
    long = Size(rows=10**8, inputs=50, outputs=2, classes=2)
    assert learner.suits(long) and learner.seconds(long) <= 4
    assert not learner.suits(Size(rows=10**4, inputs=50, outputs=1000, classes=1000))


@pytest.mark.parametrize(
    ("fold_of", "expected"),
    [
        ([1, 0, 2, 0], [([0, 2], [1, 3]), ([1, 2, 3], [0]), ([0, 1, 3], [2])]),
        ([-1, -1, 1, 0], [([0, 1], [2, 3]), ([0, 1, 3], [2])]),
    ],
    ids=["rotating", "forward"],
)
def test_no_fold_trains_on_the_rows_that_it_predicts_or_on_later_ones(
    fold_of, expected, monkeypatch
):
    seen = []

    def fit(train, validation, seed):
        seen.append((train.truth.y.tolist(), validation.truth.y.tolist()))
        tensors = {"weight": torch.ones(1, 1), "bias": torch.zeros(1)}
        return MODELS["linear model"](Regression(), tensors)

    monkeypatch.setattr(LEARNERS["linear model"], "fit", fit)
    numbers = np.arange(4, dtype=np.float32)
    train, validation = (Part(half[:, None], half) for half in np.split(numbers, 2))
    split = Split(Regression(), train, validation, validation, blend_folds=[np.array(fold_of)])
    _, predictions = folds.fit_over_folds("linear model", split, pool=0, seed=0)
    assert seen == expected
    assert predictions.flatten().tolist() == numbers[np.array(fold_of) >= 0].tolist()


@pytest.mark.parametrize("name", [name for name, x in LEARNERS.items() if not x.needs_validation])
def test_a_learner_that_needs_no_validation_is_kept_with_every_row_in_every_model(name):
    noise = np.random.default_rng(1).integers(2, size=len(X))
    parts = [Part(x, y) for x, y in zip(np.split(X, 3), np.split(noise, 3), strict=True)]
    fold_numbers = [np.arange(160) % 5, np.arange(240) % 5]
    split = Split(Classification(2), *parts, blend_folds=fold_numbers)
    model = folds.fit_on_all_rows(name, split, pool=1, seed=0)
    # Only a model that has seen a row can be sure of its random label.
    assert model.predict(torch.from_numpy(X)).exp()[np.arange(len(X)), noise].min() > 0.97
