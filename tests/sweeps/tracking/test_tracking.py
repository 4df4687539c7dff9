import pytest

from sweeps import BadInput
from sweeps.ledger.home import Home
from sweeps.records import Curves
from sweeps.spec.request import read_request
from sweeps.tracking.runs import _curve_points
from sweeps.tracking.store import Store


def test_the_store_is_the_files_then_the_environments_then_the_embedded(monkeypatch, tmp_path):
    def chosen(written):
        return Store.chosen(Home(tmp_path), written, tmp_path).uri

    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert chosen(None) is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    assert chosen(None) == "http://127.0.0.1:1"
    assert chosen("sqlite:///a.db") == f"sqlite:///{tmp_path}/a.db"
    with pytest.raises(BadInput, match="is a folder"):
        chosen("./mlruns")
    for uri in ("databricks", "databricks://profile", "databricks-uc"):
        with pytest.raises(BadInput, match="cannot track to Databricks"):
            chosen(uri)


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg2"])
@pytest.mark.parametrize("password", ["hush", "hu@sh", "hu/sh#", "hu%40sh"])
def test_credentials_are_cut_from_whatever_is_shown_or_stored(tmp_path, scheme, password):
    store = Store(Home(tmp_path), f"{scheme}://me:{password}@localhost:5/x?token=tell")
    assert store.public_uri == store.shown == store.label == f"{scheme}://localhost:5/x"
    assert "hu" not in (said := store.censor(f"no answer from {store.uri}")) and "tell" not in said


def test_a_refused_uri_is_quoted_without_its_password():
    with pytest.raises(BadInput) as refused:
        read_request({"data": "wine", "tracking": "http://me:hush@localhost:5"})
    assert "hush" not in str(refused.value) and "localhost:5" in str(refused.value)


@pytest.mark.parametrize(
    ("epochs", "steps"), [([1, 2, 3], [1, 2, 3]), ([0.6, 1, 1.4], [600, 1000, 1400])]
)
def test_each_point_of_a_curve_has_a_step_of_its_own(epochs, steps):
    curves = Curves(epochs=epochs, train_loss=[3, 2, 1], validation_loss=[3, 2, 1], kept_epoch=1)
    assert [step for name, _, step in _curve_points(curves) if name == "curve/val_loss"] == steps
