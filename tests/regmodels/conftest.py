import pytest
import torch

from regmodels.regularizers.hooks import Hooks
from regmodels.training import steppers
from regmodels.training.steppers.autograd import AutogradStepper
from tests.regmodels.simulated_gpu import simulated_gpu


@pytest.fixture(autouse=True)
def any_gpu(request):
    """Run a test whose device is cuda on the simulated GPU, unless there is a real one."""
    params = getattr(request.node, "callspec", None) and request.node.callspec.params
    if (params or {}).get("device") == "cuda" and not torch.cuda.is_available():
        with simulated_gpu():
            yield
    else:
        yield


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
