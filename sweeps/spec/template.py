"""The commented sweep file that `regsweep init` writes."""

import json
from collections.abc import Mapping

from pydantic import JsonValue

from regmodels.catalogue import SETTINGS
from sweeps.records import DataSummary
from sweeps.records.remedies import flow
from sweeps.records.spec import DataSpec, SweepSpec


def sweep_file(
    spec: SweepSpec, given: DataSpec, data: DataSummary, params: Mapping[str, JsonValue]
) -> str:
    entries = {f"  {key}: {flow(value)}": SETTINGS[key].meaning for key, value in params.items()}
    width = max(map(len, entries))
    lines = "\n".join(f"{entry:{width}}  # {meaning}" for entry, meaning in entries.items())
    named = given.target if data.targets > 1 else data.target
    name, source, target = (
        json.dumps(x, ensure_ascii=False) for x in (spec.name, given.source, named)
    )
    written = given.model_dump(exclude_defaults=True, exclude={"source", "target", "task", "split"})
    more = "".join(f"\n  {key}: {json.dumps(x, ensure_ascii=False)}" for key, x in written.items())
    split = flow(given.split.model_dump(exclude_none=True))
    metric = "loss"
    if data.imbalance and "class_weight" in params:
        metric = (
            f"balanced_accuracy  # the smallest class has {data.imbalance:.1%} of the rows; "
            "for good probabilities, use loss"
        )
    keep = "best" if spec.model == "tangent_knn" else "blend"
    return f"""\
# `regsweep check` shows what this file would do, and `regsweep run` does it.
name: {name}

data:
  source: {source}  # relative to this file
  target: {target}
  task: {data.task}{more}
  split: {split}  # also: group or time, each a column
  # drop: [id]          # columns to leave out
  # categorical: [zip]  # numbers that are really labels

model: {spec.model}  # mlp, cnn, tangent_knn, or your own: file.py:build

# One value is fixed, a list is a choice, and a map is a range. `or` adds a value outside the range.
# `auto` is the default range.
# A regularizer that is not named here is off. `regsweep methods` lists every key.
params:
{lines}

search:
  metric: {metric}
  # One search serves all arms. With either of these, each arm has a search of its own.
  # trials: {spec.search.per_arm}  # for each; raise it and run again to extend the sweep
  # sampler: tpe  # or qmc, random, grid, gp, nsga2

# Each swept regularizer gets an arm: the trials that use it alone. Its verdict compares the best
# of these with the best that use no regularizer.
compare:  # false: one plain search
  margin: 0.01  # a gain below this share of the baseline's error counts as none

# budget: {{trainings: 500, time: 1h}}  # the most that the whole sweep may spend

keep: {keep}  # the model to predict with: a blend of several trials, or the best one

seed: 0
"""
