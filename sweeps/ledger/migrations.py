"""Upgrades the header and the status of an older ledger to the present format.

Trials, confirmations and weights need no upgrade, since each field added to them has a default.
"""

import shlex
from typing import Any

from sweeps.model.migrations import upgrade_subject
from sweeps.spec.command import without_secrets
from sweeps.spec.secrets import scrub

Tree = dict[str, Any]

FORMAT_VERSION = 3
# What a ledger of an older format lacks.
NEW_TABLES = "CREATE TABLE project (record TEXT NOT NULL)"


def upgrade(version: int, header: Tree, status: Tree) -> tuple[Tree, Tree]:
    for step in _STEPS[version - 1 :]:
        header, status = step(header, status)
    return header, status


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
    """Format 2 stored a command with its secrets, and scored every curve at its last point."""
    upgrade_subject(header)
    secrets: dict[str, str] = {}
    for spec in (header.get("spec", {}), status.get("spec", {})):
        if spec.get("command"):
            spec["command"] = without_secrets(spec["command"], secrets)
    if secrets:
        code = header["subject"]["code"]
        code["written"] = scrub(code["written"], secrets)
        words = shlex.split(status["command"])
        status["command"] = shlex.join(scrub(word, secrets) for word in words)
    return header, status | {"score": "last"}


_STEPS = (_from_format_1, _from_format_2)
