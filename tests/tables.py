"""Small tables and search spaces that the tests make for themselves."""

from pathlib import Path

import numpy as np
import pandas as pd

from regmodels.settings import Problem
from sweeps.records import Outcome, Trial
from sweeps.spec.params import resolve

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.yaml"))


def customers(rows=240, seed=0):
    """Numbers, a category, gaps and an identifier. `churn` follows from age and plan."""
    source = np.random.default_rng(seed)
    age = source.normal(40, 10, rows).round(1)
    plan = source.choice(["basic", "plus", "pro"], rows)
    risk = (age - 40) / 10 + 1.5 * (plan == "basic") + source.normal(0, 0.5, rows)
    table = pd.DataFrame(
        {
            "id": [f"k{n}" for n in range(rows)],
            "age": age,
            "spend": source.gamma(2, 30, rows).round(2),
            "plan": plan,
            "churn": np.where(risk > 0.8, "Yes", "No"),
        }
    )
    table.loc[::20, "spend"] = np.nan
    table.loc[5::40, "plan"] = ""
    return table


def axes_of(params, model="mlp", input_shape=(5,), classes=2, auxiliary=False):
    return resolve(Problem(model, classes, input_shape, auxiliary), params, {})


def accounts(rows=120):
    """With every kind of column, and numbers that need separators."""
    table = customers(rows)
    return table.assign(
        joined=pd.date_range("2021-01-03", periods=rows, freq="11D"),
        income=(table.age * 1234.5).round(1),
        member=table.index % 3 == 0,
        town=np.array(["Köln", "St. Gallen, CH", "O'Fallon"])[table.index % 5 % 3],
    )[["churn", "id", "age", "spend", "plan", "joined", "income", "member", "town"]]


def a_trial(number, state="complete", **outcome):
    return Trial(
        number=number,
        arm="all",
        wave=0,
        pack=0,
        params={"lr": 0.01},
        point={},
        asked=1.0,
        ended=2.0,
        outcome=Outcome(state=state, **outcome),
    )
