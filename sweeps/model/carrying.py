"""Writes the files that a model carries, and tells which of them leave this machine with it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sweeps.errors import BadInput
from sweeps.model.card import Card
from sweeps.model.files import CARD_FILE, PROJECT_FOLDER, WEIGHTS_FILE, stored_copy
from sweeps.model.migrations import changed_copies
from sweeps.records import Code
from sweeps.system.files import write_whole
from sweeps.usercode.own_files import without_private_text


class ModelFiles(NamedTuple):
    """Lists the user's files that a model needs. Their names start at the folder of its code."""

    carried: list[str]
    staying: dict[str, str]  # Each is "secret", "hidden", "ignored" or "outside".


def model_files(code: Code | None) -> ModelFiles:
    """List the files for the `code` of a plan's subject, or of a `public_card`."""
    if code is None:
        return ModelFiles([], {})
    staying = {name: file.stays for name, file in code.needs.files.items() if file.stays}
    return ModelFiles(sorted([*code.files, *_copied_files(code)]), {**code.withheld, **staying})


def _copied_files(code: Code) -> list[str]:
    return [name for name, file in code.needs.files.items() if not file.stays]


def public_card(model: Path) -> Card:
    """Load a model's card as it may leave this machine."""
    card = Card.load(model)
    return card.model_copy(update={"code": card.code and without_private_text(card.code)})


def is_outdated(model: Path, ship: Sequence[str]) -> bool:
    """Say whether a model should be written again, since it holds other files than may leave."""
    code = Card.load(model).code
    if code is None:
        return False
    staying = model_files(code).staying
    holds_private = any(name in code.files or stored_copy(model, name).exists() for name in staying)
    return holds_private or set(code.needs.ship) != set(ship)


def changed_since_training(what: str) -> BadInput:
    return BadInput(
        f"the model is not written, since {what} changed after the sweep began. Undo that and run "
        "the sweep again, which keeps its results. Or start a new one with --name."
    )


def write_model(contents: Mapping[str, bytes], code: Code | None, model: Path) -> None:
    """Write the copies and then the model's `contents`, and remove an earlier model's copies."""
    copies = set()
    if code:
        if changed := changed_copies(model, code.needs):
            raise changed_since_training(changed[0])
        for name in _copied_files(code):
            copies.add(stored_copy(model, name))
            with Path(os.path.normpath(Path(code.folder, name))).open("rb") as original:
                write_whole(stored_copy(model, name), original)
    for name, content in contents.items():
        write_whole(model / name, content)
    for path in [*(model / PROJECT_FOLDER).rglob("*")]:
        if path.is_file() and path not in copies:
            path.unlink()


def copy_for_others(model: Path, destination: Path) -> Card:
    """Copy a model without anything private, and return the copy's card."""
    card = public_card(model)
    destination.mkdir(parents=True)
    shutil.copyfile(model / WEIGHTS_FILE, destination / WEIGHTS_FILE)
    if card.code:
        for name in _copied_files(card.code):
            stored_copy(destination, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(stored_copy(model, name), stored_copy(destination, name))
    (destination / CARD_FILE).write_text(card.model_dump_json(indent=1), "utf-8")
    return card


def without_folders(code: Code) -> Code:
    """Leave out this machine's folders, but for those that the names of files lead up to."""
    needs = code.needs
    # The code may name a file outside the project by its whole path, and find it elsewhere too.
    files = {name: file for name, file in needs.files.items() if file.stays != "outside"}
    levels = max(name.split("/").count("..") for name in (*files, needs.start or ""))
    place = "/".join(Path(code.folder).parts[1:][-levels - 1 :]) if levels else ""
    needs = needs.model_copy(update={"files": files, "place": place, "ship": []})
    return code.model_copy(
        update={"folder": "", "written": Path(code.written).name, "needs": needs}
    )
