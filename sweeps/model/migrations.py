"""Upgrades what formats 1 and 2 stored of a model, of its data and of the user's code."""

from typing import Any

Tree = dict[str, Any]


def upgrade_subject(header: Tree) -> None:
    """Bring the data's summary in a ledger's header from format 2 to today's form, in place."""
    subject = header["subject"]
    if subject.get("data"):
        subject["data"]["choices"] = _choices(subject["data"], header["spec"])


def _choices(data: Tree, spec: Tree) -> Tree:
    """Record how the table was read, so that a resumed sweep reads it alike."""
    if not data.pop("exact_labels", False):
        # Format 1 took 01 for 1, and a number with a unit for text. It had no embedding.
        return {
            "by_value": list(dict.fromkeys([data["target"], *data["columns"], *data["inputs"]]))
        }
    params = spec.get("params", {"embedding": "periodic"}) | spec.get("overrides", {})
    return {"many_levels": spec.get("model") == "mlp" and params.get("embedding") == "periodic"}
