"""Weight averaging, lookahead and snapshots, against the path that the weights took."""

import pytest
import torch

from regmodels.training.steppers.base import EagerStepper
from regmodels.training.steppers.compiled import compiled_steps
from tests.regmodels.problems import FROZEN, assert_same, flat, problem, train


@pytest.fixture
def path(monkeypatch):
    """The first member's weights after each step."""
    weights, step = [], EagerStepper.learn

    def recording(self, *given):
        loss = step(self, *given)
        weights.append(torch.cat([x[0].flatten() for x in self.stack.tensors.values()]))
        return loss

    monkeypatch.setattr(EagerStepper, "learn", recording)
    with compiled_steps(False):
        yield weights


def test_weight_averaging_keeps_the_mean_of_the_last_steps_and_does_not_steer(path):
    averaged, plain = (
        train(problem(), weight_averaging=share, max_epochs=5) for share in (0.25, 0)
    )
    assert_same(flat(averaged.model)[0], torch.stack(path[15:20]).mean(0))
    assert torch.equal(path[19], flat(plain.model)[0])


def test_lookahead_goes_part_of_the_way_every_k_steps(path):
    start = flat(train(problem(), **FROZEN, max_epochs=1).model)[0]
    train(problem(), max_epochs=1)
    train(problem(), lookahead=3, lookahead_rate=0.4, max_epochs=1)
    plain, slowed = path[4:8], path[8:]
    assert_same(slowed[1], plain[1])
    assert_same(slowed[2], start + 0.4 * (plain[2] - start))


def test_snapshots_are_the_ends_of_cosine_cycles(path):
    model = train(problem(), snapshots=3, max_epochs=6).model
    assert_same(flat(model), torch.stack([path[23], path[7], path[15]]))
    assert_same(flat(train(problem(), schedule="cosine", max_epochs=2).model)[0], path[7])
