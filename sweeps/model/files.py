"""Names the files of a kept model, and checks them without loading a large library."""

import json
from pathlib import Path
from typing import Any

import safetensors

from sweeps.model.migrations import upgrade_card
from sweeps.records import Code, Needs

CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
# It lies beside the model's folder, since an export must hold no rows.
ROWS_FILE = "rows.parquet"
PROJECT_FOLDER = "project"  # Within the model's folder: the files that the user's code opens.
FILES_FOLDER = "files"  # In place of a model: what the recommended trial of a script wrote.


def read_card(folder: Path) -> dict[str, Any]:
    card = json.loads((folder / CARD_FILE).read_bytes())
    upgrade_card(card, folder)
    return card


def stored_copy(folder: Path, name: str) -> Path:
    """Find the copy of a file in a model's folder. Its name may lead above the code's folder."""
    parts = ("__parent__" if part == ".." else part for part in name.split("/"))
    return folder.joinpath(PROJECT_FOLDER, *parts)


def is_whole(folder: Path) -> bool:
    try:
        safetensors.deserialize((folder / WEIGHTS_FILE).read_bytes())
        card = read_card(folder)
        if "features" not in card:
            return False
        needs = Code.model_validate(card["code"]).needs if card.get("code") else Needs()
        carried = (name for name, file in needs.files.items() if not file.stays)
        return all(stored_copy(folder, name).is_file() for name in carried)
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError):
        return False
