"""Upgrades what formats 1 and 2 stored of a model, of its data and of the user's code.

All of it happens in memory. Each ledger is opened through this module, so it imports nothing large
until a model needs that.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweeps.records import Needs

if TYPE_CHECKING:
    from torch import nn

    from regmodels.architecture import Architecture
    from regmodels.models.layout import Tensors

Tree = dict[str, Any]

FORMAT_VERSION = 3


def upgrade_subject(header: Tree) -> None:
    """Bring the data and the code in a ledger's header from format 2 to today's form, in place."""
    subject = header["subject"]
    if subject.get("data"):
        subject["data"]["choices"] = _choices(subject["data"], header["spec"])
    if subject.get("code"):
        _list_needs(subject["code"])


def _choices(data: Tree, spec: Tree) -> Tree:
    """Record how the table was read, so that a resumed sweep reads it alike."""
    if not data.pop("exact_labels", False):
        # Format 1 took 01 for 1, and a number with a unit for text. It had no embedding.
        return {"by_value": sorted({data["target"], *data["columns"], *data["inputs"]})}
    params = spec.get("params", {"embedding": "periodic"}) | spec.get("overrides", {})
    return {"many_levels": spec.get("model") == "mlp" and params.get("embedding") == "periodic"}


def _list_needs(code: Tree) -> None:
    """Format 2 only named the files that a model opens, and copied them all."""
    code["needs"] = {"files": {name: {} for name in code.pop("opened", [])}}


def upgrade_card(card: Tree, model: Path) -> None:
    """Bring the `model.json` of the folder `model` to today's form, in place."""
    if card["format"] >= FORMAT_VERSION:
        return
    card["format"] = FORMAT_VERSION
    if card["features"]["kind"] == "table":
        for column in card["features"]["columns"]:
            if "gap_share" not in column:
                _assume_statistics(column)
    if card.get("code"):
        _list_needs(card["code"])
        _mark_private_files(card["code"], model / "project")


def _assume_statistics(column: Tree) -> None:
    """Format 1 recorded no ranges or shares. These are so wide that only gross changes show."""
    column["gap_share"] = 0.8
    if column["kind"] == "category":
        column |= {"rare": [], "pooled_share": 1.0}
        return
    low = column["centre"] - 4 * column["scale"]
    high = column["centre"] + 4 * column["scale"]
    column["spread"] = {"low": low, "high": high, "usual": [low, high]}
    # A date was marked only by its cycles, and dates within a few days have none.
    column["is_date"] = bool(column.get("periods"))
    column["also_takes_dates"] = high - low < 31 < low


def _mark_private_files(code: Tree, copies: Path) -> None:
    """Formats 1 and 2 also stored private files. They stay usable here, and must not leave."""
    from sweeps.usercode.privacy import Privacy

    privacy = Privacy(Path(code["folder"] or copies), ())
    files = code["needs"]["files"]
    for name, file in files.items():
        is_secret = privacy.has_secret_content(copies / name)
        file["stays"] = "secret" if is_secret else privacy.why_private(Path(code["folder"], name))
    modules = [function.partition(":")[0] for function in code.get("functions", {}).values()]
    code["withheld"] = {}
    for name in sorted(code["files"].keys() - {f"{x.replace('.', '/')}.py" for x in modules}):
        if why := privacy.why_private(Path(code["folder"], name)):
            code["withheld"][name] = why
            files[name] = {"stays": why}


def changed_copies(model: Path, needs: Needs) -> list[str]:
    """List the files that differ from the copies in a model of format 2.

    Its sweep took no checksums, so the copies alone show what it was trained with.
    """
    from sweeps.usercode.checksums import plain_checksum

    try:
        if json.loads((model / "model.json").read_bytes())["format"] >= FORMAT_VERSION:
            return []
    except (OSError, ValueError, KeyError, TypeError):
        return []
    changed = []
    for name, file in needs.files.items():
        copy = model / "project" / name
        if file.checksum and copy.is_file() and plain_checksum(copy) != file.checksum:
            changed.append(name)
    return changed


def with_stored_frozen_weights(
    model: "Architecture", input_shape: tuple[int, ...], outputs: int, tensors: "Tensors"
) -> "Architecture":
    """Have a user's module built with the frozen weights that format 1 stored with the others."""
    from regmodels.models.anatomy import PREFIX
    from regmodels.models.user import UserModel

    if not isinstance(model, UserModel):
        return model
    frozen = model.network(input_shape, outputs).anatomy.frozen
    stored = {name: tensors[PREFIX + name][0] for name in frozen if PREFIX + name in tensors}

    def build(*arguments: Any) -> "nn.Module":
        module = model.build(*arguments)
        for name, weights in stored.items():
            module.get_parameter(name).data = weights.clone()
        return module

    return replace(model, build=build) if stored else model
