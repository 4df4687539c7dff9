import pytest

from regmodels.regularizers.hooks import Hooks


@pytest.fixture
def steps(monkeypatch):
    """Every step of the training loop, as a regularizer's `penalty` would see it."""
    seen, penalties = [], Hooks.penalties

    def recording(self, step, run):
        seen.append(step)
        return penalties(self, step, run)

    monkeypatch.setattr(Hooks, "penalties", recording)
    monkeypatch.setattr(Hooks, "only_scale_units", lambda self: False)
    return seen
