import numpy as np
import pytest

from sweeps import BadInput, Result
from tests.small_sweeps import run
from tests.tables import customers

BASE = customers(400)[["age", "plan"]]
CLAIMS = np.exp((BASE.age - 40) / 5 + np.random.default_rng(1).normal(5, 0.3, 400))


@pytest.mark.parametrize("claims", [CLAIMS, CLAIMS.mask(CLAIMS < 20, 0)], ids=["positive", "zeros"])
def test_a_long_tail_gets_a_warning_whose_advice_gives_sound_predictions(load, tmp_path, claims):
    table = BASE.assign(claim=claims)
    assert any("data.log_target" in text for text in load(table, "claim").summary.warnings)
    table[300:].to_csv(tmp_path / "test.csv", index=False)
    table[:300].to_csv(tmp_path / "t.csv", index=False)
    data = {"source": "t.csv", "test_source": "test.csv", "target": "claim", "log_target": True}
    result, _, stored = run(tmp_path, data=data, params={"max_epochs": 40, "lr": 0.01})
    predicted = Result(stored).predict(table[300:]).prediction
    assert not any("long tail" in text for text in result["warnings"]) and predicted.min() >= 0
    assert 0.8 < np.nanmedian(predicted / claims[300:]) < 1.25
    rmse = np.sqrt(np.mean((predicted - claims[300:]) ** 2))
    assert result["best"]["test"]["rmse"] == pytest.approx(rmse, rel=1e-4)


def test_negative_values_have_no_logarithm(load):
    with pytest.raises(BadInput, match=r"data\.log_target: 'claim' has negative values"):
        load(BASE.assign(claim=CLAIMS - 100), "claim", log_target=True)
