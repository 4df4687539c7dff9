"""The tables that the defaults are measured on, each with what a user would have to say of it."""

from pathlib import Path

from sweeps.driver.plan import Plan, make_plan
from sweeps.spec.request import read_request

TABLES = {
    "digits.csv": ("digit",),
    "tabular/credit-g.arff": ("class",),
    "tabular/vehicle.arff": ("Class",),
    "tabular/car.arff": ("class",),
    "tabular/phoneme.csv": ("c5", "data.header=false"),
    "tabular/adult.data": ("c14", "data.header=false"),
    "tabular/bank.csv": ("y",),
    "tabular/winequality-red.csv": ("quality",),
    "tabular/titanic.csv": ("Survived",),
    "tabular/penguins.csv": ("species",),
    "tabular/bike-day.csv": ("cnt", "data.drop=[casual, registered]"),
    "tabular/AirQualityUCI.csv": ("C6H6(GT)", "data.missing=-200"),
    "regression/concrete.csv": ("y",),
    "regression/energy.csv": ("y",),
    "regression/yacht.csv": ("y",),
}


def plan_of(folder: str, file: str) -> Plan:
    target, *sets = TABLES[file]
    return make_plan(read_request(Path(folder, file), target, sets=sets))
