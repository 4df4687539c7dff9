"""Turns what a ledger of an older format holds into today's form. Nothing else knows of those."""

import shlex
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

from sweeps.model.migrations import upgrade_subject
from sweeps.records import MARGIN, Goal, Header, Trial
from sweeps.records.remedies import with_remedy
from sweeps.spec.command import without_secrets
from sweeps.spec.secrets import scrub
from sweeps.verdict.directions import wrong_direction

Tree = dict[str, Any]

FORMAT_VERSION = 3
# What a ledger of an older format lacks.
NEW_TABLES = "CREATE TABLE project (record TEXT NOT NULL)"
_WITHOUT_FINALS = (
    "An older regsweep drew this verdict. Its intervals leave out the search's luck, so a method "
    "that does nothing may be said to help or hurt. This draws it again from the same trials:"
)


def upgrade(version: int, header: Tree, status: Tree) -> tuple[Tree, Tree]:
    for step in _STEPS[version - 1 :]:
        header, status = step(header, status)
    return header, status


def upgrade_run(run: Tree, header: Header, trial: Callable[[int], Trial]) -> Tree:
    """Give a run its type. One that another process has upgraded already stays as it is."""
    role, params = run.get("role", "winner"), run.get("params")
    if params is None:
        # Format 1 scored its winners on other rows than today's verdict does.
        role, params = "retired", trial(run["trial"]).params
    if run.get("repeat") == -1:
        role, params = "kept", header.design.kept_params(params)
    if role in ("winner", "twin") and header.spec.trains_itself:
        run = run | {"test": run.get("outcome", {}).get("scores", {})}
    return run | {"role": role, "params": params}


def _from_format_1(header: Tree, status: Tree) -> tuple[Tree, Tree]:
    """Format 1 had one flat header, knew an arm only by its name, and had no finals or twins."""

    def take(*keys: str) -> Tree:
        return {key: header[key] for key in keys if key in header}

    arms = {name: _arm_named(name) for name in header["arms"]}
    if conclusion := status.get("conclusion"):
        results = [result | {"arm": arms[result["arm"]]} for result in conclusion["arms"]]
        status = status | {"conclusion": conclusion | {"arms": results, "outdated": bool(results)}}
    return take("id", "name", "created", "spec", "versions", "notes") | {
        "goals": [take("metric", "direction"), *header.get("further", [])],
        "design": take("axes", "methods", "fixed_methods", "splits", "earlier")
        | {"arms": [*arms.values()]},
        "subject": take("data", "code", "attack", "references")
        | {"backend": "networks" if header["data"] else "function"},
    }, status


def _arm_named(name: str) -> Tree:
    if name in ("baseline", "all"):
        return {"name": name, "kind": name}
    if name.startswith("all_but_"):
        return {"name": name, "kind": "all_but", "method": name.removeprefix("all_but_")}
    return {"name": name, "kind": "alone", "method": "refit" if name.startswith("refit") else name}


def _from_format_2(header: Tree, status: Tree) -> tuple[Tree, Tree]:
    """Format 2 had one flat status, and scored every curve at its last point."""
    upgrade_subject(header)
    spec = status.get("spec") or header["spec"]
    budgets = {"trials": status["budget"], "time_limit": status.get("time_limit")}
    spec = spec | {"search": spec["search"] | budgets}
    if status["seeds"]:
        margin = {"margin": status["margin"]} if "margin" in status else {}
        spec["compare"] = spec["compare"] | {"seeds": status["seeds"]} | margin
    start = status | {"spec": spec}
    _hide_secrets(header, start)
    search = {"seconds": status.get("searched", 0), "is_cut": status.get("cut", False)}
    packing = status | {"memory": status["pack_bytes"]} if status.get("pack_bytes") else None
    # Each of the new records takes its own fields from the old, and passes over the others.
    status = status | {"start": start, "search": status | search | {"score": "last"}}
    if status.get("conclusion"):
        status["conclusion"] = _concluded(
            header, status["conclusion"], status.get("margin", MARGIN)
        )
    return header, status | {"packing": packing}


def _hide_secrets(header: Tree, start: Tree) -> None:
    secrets: dict[str, str] = {}
    for spec in (header["spec"], start["spec"]):
        if spec.get("command"):
            spec["command"] = without_secrets(spec["command"], secrets)
    if secrets:
        code = header["subject"]["code"]
        code["written"] = scrub(code["written"], secrets)
        words = shlex.split(start["command"])
        start["command"] = shlex.join(scrub(word, secrets) for word in words)


def _concluded(header: Tree, conclusion: Tree, margin: float) -> Tree:
    """Add the chances and the warnings that a verdict of its day lacks."""
    goal = header["goals"][0]
    warnings = [*wrong_direction(goal["metric"], goal["direction"])]
    if conclusion.get("outdated"):
        warnings.append(with_remedy(_WITHOUT_FINALS, ["compare.renew=true"]))
    has_finals = bool(conclusion.get("arms")) and not conclusion.get("outdated")
    warnings += conclusion.get("warnings", [])
    judged = Goal(**(header["design"].get("judged") or goal))
    arms = _with_chances(conclusion.get("arms", []), judged, margin)
    return conclusion | {"arms": arms, "warnings": warnings, "has_finals": has_finals}


def _with_chances(arms: list[Tree], judged: Goal, share: float) -> list[Tree]:
    """Estimate each gain's chance from its interval, whose lower end allows for the twin."""
    gains = [arm[key] for arm in arms for key in ("effect", "left_out") if arm.get(key)]
    normal = NormalDist()
    for gain in gains:
        margin = share * judged.error(arms[0].get("test", {}).get(judged.metric, 0))
        error = (gain["gain"] - gain["interval"][0]) / normal.inv_cdf(1 - 0.025 / len(gains))
        above = gain["gain"] - margin
        gain["chance"] = normal.cdf(above / error) if error > 0 else float(above > 0)
        gain["use"] = gain["verdict"] == "helps" or (
            gain["gain"] > 0 and not gain.get("negligible")
        )
    return arms


_STEPS = (_from_format_1, _from_format_2)
