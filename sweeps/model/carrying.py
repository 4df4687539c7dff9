"""Writes the files that a model carries, and tells which of them leave this machine with it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sweeps.errors import BadInput
from sweeps.model.card import Card
from sweeps.model.files import CARD_FILE, PROJECT_FOLDER, WEIGHTS_FILE, needs_of, stored_copy
from sweeps.records import Code, NeededFile
from sweeps.system.files import write_whole
from sweeps.usercode.own_files import with_private_marked, without_private_text
from sweeps.usercode.plain_checksum import plain_checksum
from sweeps.usercode.privacy import Privacy


class ModelFiles(NamedTuple):
    """The user's files that a model needs. Their names start at the folder of its code."""

    carried: list[str]
    staying: dict[str, str]  # Each is "secret", "hidden", "ignored" or "outside".


def model_files(code: Code | None) -> ModelFiles:
    """List the files for the `code` of a plan's subject, or of a `public_card`."""
    if code is None:
        return ModelFiles([], {})
    files = needs_of(code).files
    carried = [name for name, file in files.items() if not file.stays]
    staying = {name: file.stays for name, file in files.items() if file.stays}
    return ModelFiles(sorted([*code.files, *carried]), {**code.withheld, **staying})


def public_card(model: Path) -> Card:
    """Load a model's card as it may leave. One of an older release may hold private files."""
    card = Card.load(model)
    code = card.code
    if code is None or code.needs:
        return card
    in_project = Privacy(Path(code.folder or model / PROJECT_FOLDER), ())
    code = with_private_marked(code, in_project)
    files = {name: NeededFile(stays=why) for name, why in code.withheld.items()}
    for name in code.opened:
        is_secret = in_project.has_secret_content(stored_copy(model, name))
        why = "secret" if is_secret else in_project.why_private(Path(code.folder, name))
        files[name] = NeededFile(stays=why)
    needs = needs_of(code).model_copy(update={"files": files})
    return card.model_copy(update={"code": without_private_text(code, needs)})


def is_outdated(model: Path, ship: Sequence[str]) -> bool:
    """Say whether a whole model should be written again, since other files may now leave."""
    code = Card.load(model).code
    if code is None:
        return False
    if code.needs:
        return set(code.needs.ship) != set(ship)
    return bool(ship or model_files(public_card(model).code).staying)


def refuse_other_copies(code: Code, model: Path) -> None:
    """Keep the copies of an older release's model, whose sweep has no checksums to compare."""
    try:
        before = Card.load(model).code
    except BadInput:
        return
    if before is None or before.needs:
        return
    for name, file in needs_of(code).files.items():
        copy = stored_copy(model, name)
        if file.checksum and copy.is_file() and plain_checksum(copy) != file.checksum:
            raise changed_since_training(name)


def changed_since_training(what: str) -> BadInput:
    return BadInput(
        f"the model is not written, since {what} changed after the sweep began. Undo that and run "
        "the sweep again, which keeps its results. Or start a new one with --name."
    )


def write_model(own: Mapping[str, bytes], code: Code | None, model: Path) -> None:
    """Write the copies and then the model's `own` files, and remove an earlier model's copies."""
    copies = set()
    for name, file in needs_of(code).files.items() if code else ():
        if code and not file.stays:
            copies.add(stored_copy(model, name))
            with Path(os.path.normpath(Path(code.folder, name))).open("rb") as original:
                write_whole(stored_copy(model, name), original)
    for name, content in own.items():
        write_whole(model / name, content)
    for path in [*(model / PROJECT_FOLDER).rglob("*")]:
        if path.is_file() and path not in copies:
            path.unlink()


def copy_for_others(model: Path, destination: Path) -> Card:
    """Copy a model without anything private, and return the copy's card."""
    card = public_card(model)
    destination.mkdir(parents=True)
    shutil.copyfile(model / WEIGHTS_FILE, destination / WEIGHTS_FILE)
    for name, file in needs_of(card.code).files.items() if card.code else ():
        if not file.stays:
            stored_copy(destination, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(stored_copy(model, name), stored_copy(destination, name))
    (destination / CARD_FILE).write_text(card.model_dump_json(indent=1), "utf-8")
    return card


def without_folders(code: Code) -> Code:
    """Leave out this machine's folders, but for those that the names of files lead up to."""
    needs = needs_of(code)
    # The code may name a file outside the project by its whole path, and find it elsewhere too.
    files = {name: file for name, file in needs.files.items() if file.stays != "outside"}
    levels = max(name.split("/").count("..") for name in (*files, needs.start or ""))
    place = "/".join(Path(code.folder).parts[1:][-levels - 1 :]) if levels else ""
    needs = needs.model_copy(update={"files": files, "place": place, "ship": []})
    return code.model_copy(
        update={"folder": "", "written": Path(code.written).name, "needs": needs}
    )
