"""A task that is defined outside the package needs no change inside it."""

import pytest
import torch
from torch.nn import functional as F

from regmodels import Data, restore
from regmodels.tasks import Classification, Regression
from tests.regmodels.problems import assert_same, assert_trains_as, problem, train


class Logistic(Regression):
    """Has one output, as a regression does, but another loss and link."""

    name = "logistic"

    def losses(self, outputs, targets):
        return (F.softplus(outputs) - outputs * targets).squeeze(-1)

    def loss_and_gradient(self, outputs, targets):
        gradient = (outputs.sigmoid() - targets) / outputs.shape[1]
        return self.losses(outputs, targets).mean(1), gradient

    def link(self, outputs):
        return outputs.sigmoid()

    soft_targets = link


@pytest.fixture
def data():
    rows = problem(classes=2)
    return Data(rows.train, rows.validation, 0, task=Logistic())


@pytest.mark.parametrize("params", [{}, {"l2": 1e-30}], ids=["manual", "autograd"])
def test_the_loss_comes_from_the_task_and_not_from_the_width_of_the_output(data, params):
    def loss(network, x, y, step):
        return F.binary_cross_entropy_with_logits(network(x)[:, 0], y.double())

    assert_trains_as(data, params, loss)


def test_validation_and_prediction_use_the_task(data):
    fitted = train(data, vat=1, adversarial=0.1, label_corruption=0.1)
    model, rows = fitted.model, data.validation
    expected = F.binary_cross_entropy(model.predict(rows.x)[:, 0], rows.y.double()).item()
    assert fitted.histories[0].validation_loss[-1] == pytest.approx(expected)
    attributes = model.model, model.params, model.input_shape, model.classes, model.tensors
    assert torch.equal(restore(*attributes, task=model.task).predict(rows.x), model.predict(rows.x))
    assert_same(restore(*attributes).predict(rows.x).sigmoid(), model.predict(rows.x))


def test_the_task_follows_from_classes_and_may_not_contradict_them(data):
    assert (problem(3).task, problem(0).task) == (Classification(3), Regression())
    with pytest.raises(ValueError, match="classes is 3, but the task logistic has 0"):
        Data(data.train, data.validation, 3, task=Logistic())
