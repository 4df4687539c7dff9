"""Trees that are written by hand, so that their sums can be read off."""

import pytest
import torch

from regmodels.learners.trees import BoostedTrees, Forest, added
from regmodels.tasks import Classification, Regression


def tree(inputs, thresholds, children, values, depth, columns=(0,), bias=(0.0,)):
    return {
        "inputs": torch.tensor(inputs, dtype=torch.int32),
        "thresholds": torch.tensor(thresholds, dtype=torch.float32),
        "children": torch.tensor(children, dtype=torch.int32).view(-1, 2),
        "values": torch.tensor(values),
        "roots": torch.zeros(1, dtype=torch.int32),
        "depths": torch.tensor([depth], dtype=torch.int32),
        "columns": torch.tensor([columns]),
        "bias": torch.tensor(bias),
    }


LEAF = tree([], [], [], [[1000.0]], depth=0, bias=[0.5])
STUMP = tree([1], [0.0], [[1, 2]], [[10.0], [20.0]], depth=1)
DEEPER = tree([0, 1], [0.0, 5.0], [[2, 1], [3, 4]], [[1.0], [2.0], [3.0]], depth=2)
X = torch.tensor([[0.0, 0.0], [1.0, 5.0], [1.0, 6.0]])


def test_trees_of_any_depth_add_up_and_a_value_on_the_threshold_goes_left():
    model = BoostedTrees(Regression(), added([LEAF, STUMP, DEEPER]))
    assert model.predict(X).flatten().tolist() == [1011.5, 1022.5, 1023.5]
    assert model.predict(X[:0]).shape == (0, 1)


def test_the_mean_of_models_predicts_their_mean_on_more_rows_than_are_walked_at_once():
    models = [BoostedTrees(Regression(), added(x)) for x in ([DEEPER, LEAF], [STUMP, DEEPER])]
    x = 4 * torch.randn(20_000, 2, generator=torch.Generator().manual_seed(0))
    expected = (models[0].predict(x) + models[1].predict(x)) / 2
    assert torch.equal(BoostedTrees.mean_of(models).predict(x), expected)


def test_a_forest_rules_out_no_class():
    pure = tree([0], [0.5], [[1, 2]], [[1.0, 0.0], [0.0, 1.0]], 1, (0, 1), (0.0, 0.0))
    probabilities = Forest(Classification(2), pure).predict(X).exp()
    assert probabilities[:, 1].tolist() == pytest.approx([0.001, 0.999, 0.999], abs=1e-4)
