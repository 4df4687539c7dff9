import textwrap

import pytest
from hypothesis import settings

from sweeps.spec.request import read_request

settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def few_trees(monkeypatch):
    """Makes a blend's forest and its boosting small, so that they are quick to fit."""
    monkeypatch.setattr("sweeps.backends.networks.learners.forest._TREES", 4)
    monkeypatch.setattr("sweeps.backends.networks.learners.boosting._MOST_TREES", 10)
    monkeypatch.setattr("sweeps.backends.networks.learners.boosting._FEWEST_ROUNDS", 2)


@pytest.fixture
def project(tmp_path):
    """Writes the files, and gives the request of the sweep file beside them."""

    def write(sweep, sets=(), **files):
        for name, text in files.items():
            (path := tmp_path / f"{name}.py").parent.mkdir(exist_ok=True, parents=True)
            path.write_text(textwrap.dedent(text))
        (tmp_path / "sweep.yaml").write_text(sweep)
        return read_request(tmp_path / "sweep.yaml", sets=sets)

    return write
