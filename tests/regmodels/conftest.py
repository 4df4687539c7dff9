import pytest

from regmodels.regularizers.hooks import Hooks
from regmodels.training import steppers
from regmodels.training.steppers.autograd import AutogradStepper


@pytest.fixture
def steps(monkeypatch):
    """Every step of the training loop, as a regularizer's `penalty` would see it."""
    seen, penalties = [], Hooks.penalties

    def recording(self, step, run):
        seen.append(step)
        return penalties(self, step, run)

    monkeypatch.setattr(Hooks, "penalties", recording)
    monkeypatch.setattr(steppers, "STEPPERS", (AutogradStepper,))
    return seen
