"""The commented sweep file that `regsweep init` writes."""

import json
from collections.abc import Mapping

from pydantic import JsonValue

from regmodels.catalogue import SETTINGS
from sweeps.records import DataSummary
from sweeps.spec.schema import DataSpec, SweepSpec


def flow(value: JsonValue) -> str:
    """Write a value of `params` on one line, as people write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)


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
    shares = given.split.model_dump(exclude_none=True)
    split = flow({key: json.dumps(x, ensure_ascii=False) for key, x in shares.items()})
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

# A value is fixed, a list is a choice, and a map is a range; `or` adds a separate value to it.
# `auto` is the default range.
# A regularizer that is not named here is off. `regsweep methods` lists every key.
params:
{lines}

search:
  sampler: tpe  # or qmc, random, grid, gp, nsga2
  trials: {spec.search.budget}  # for each arm; raise it and run again to extend the sweep
  metric: loss

# Each swept regularizer gets a search of its own, and a verdict against a baseline without any.
compare:  # false: one plain search
  seeds: 10

keep: {keep}  # the model to predict with: a blend of several trials, or the best one

seed: 0
"""
