"""A spec as the ledger stores it, and what differs between that and the one asked for now."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML

from sweeps.records import PATIENCE, Axis, DataSummary, Header, Params, Status, plain
from sweeps.records.spec import MAX_LEVELS, SweepSpec, storable

# Budgets may grow, the data is compared by checksum, and the rest does not touch a result.
_FREE = {
    "budget.trainings",
    "budget.time",
    "search.trials",
    "search.reuse",
    "search.time_limit",
    "search.trial_timeout",
    "compare.seeds",
    "compare.margin",
    "data.source",
    "data.test_source",
    "resources.cpus",
    "resources.gpus",
    "resources.wait",
    "resources.checkpoint_every",
    "project.inputs",
    "project.exclude",
    "project.ship",
    "requirements",
    "storage",
}
_SUBJECT = {
    "data",
    "model",
    "layers",
    "loss",
    "metrics",
    "objective",
    "command",
    "config",
    "predictions",
    "requirements",
    "project",
    "seed",
}
ABSENT = object()


def latest_tree(status: Status) -> dict[str, Any]:
    """Return the sweep file of a stored sweep's latest start, with the trials that it came to."""
    tree = storable(status.start.spec)
    if status.search.budget and (status.search.is_cut or not status.allotment):
        tree["search"]["trials"] = status.search.budget
    return tree


def sweep_yaml(status: Status) -> str:
    """Write the sweep file that gives the stored sweep, on a machine of any speed."""
    tree = latest_tree(status)
    tree["search"].pop("time_limit", None)
    return _as_yaml(tree)


def fixed_tree(header: Header, params: Params) -> dict[str, Any]:
    """Build a sweep file that trains just these `params`, on the stored sweep's data or code."""
    tree = header.spec.model_dump(mode="json", exclude_defaults=True, include=_SUBJECT)
    search = storable(header.spec)["search"]
    judged = {"metric": header.goal.metric, "direction": header.goal.direction}
    judged |= {key: search[key] for key in ("attack", "score", "trial_timeout") if key in search}
    # A list would be read as a choice, so one that is a value goes into a choice of one.
    fixed = {key: [x] if isinstance(x, list) else x for key, x in plain(params).items()}
    if header.spec.trains_itself and header.design.axes.get(PATIENCE, Axis()).passed:
        # Only among swept values is null taken for off, and not for the script's default.
        fixed[PATIENCE] = [params.get(PATIENCE)]
    return {**tree, "params": fixed, "search": judged, "compare": False}


def fixed_yaml(header: Header, params: Params) -> str:
    return _as_yaml({"name": derived_name(header.name, "recommended")} | fixed_tree(header, params))


def derived_name(name: str, ending: str) -> str:
    """Name a sweep after another, within the limit on the length of a name."""
    ending = re.sub(r"\W", "_", ending).encode()[:30].decode(errors="ignore")
    return f"{name.encode()[:65].decode(errors='ignore')}-{ending}"


def _as_yaml(tree: dict[str, Any]) -> str:
    text = io.StringIO()
    YAML().dump({key: x for key, x in tree.items() if key == "params" or x != {}}, text)
    return text.getvalue()


def differences(stored: SweepSpec, asked: SweepSpec, data: DataSummary | None = None) -> list[str]:
    """Describe each key that has changed and may not, in one line."""
    before = storable(stored)
    now = storable(asked)
    for tree in (before, now):
        tree["search"].setdefault("sampler", "tpe")
    if data and not (data.choices.many_levels or data.choices.codes):
        # No column of this table takes further levels, so leaving the key out means its default.
        for section in (before.get("data"), now.get("data")):
            if isinstance(section, dict) and section.get("max_levels") == MAX_LEVELS:
                del section["max_levels"]
    return [
        f"{key}: was {_shown(old)}, is now {_shown(new)}"
        for key, old, new in changed_keys(before, now)
        if key not in _FREE
    ]


def changed_keys(before: Any, now: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """List each key whose value differs between two sweep files, with both values."""
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for name in {**before, **now}:
            inner = f"{key}.{name}" if key else name.replace("overrides", "params")
            yield from changed_keys(before.get(name, ABSENT), now.get(name, ABSENT), inner)
    elif before != now:
        yield key, before, now


def _shown(value: Any) -> str:
    return "not given" if value is ABSENT else json.dumps(value)
