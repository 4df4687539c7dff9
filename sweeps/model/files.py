"""Names the files of a kept model, and checks them without loading a large library."""

import json
from pathlib import Path

import safetensors

CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
# It lies beside the model's folder, since an export must hold no rows.
ROWS_FILE = "rows.parquet"
PROJECT_FOLDER = "project"  # Within the model's folder: the files that the user's code opens.
FILES_FOLDER = "files"  # In place of a model: what the recommended trial of a script wrote.


def is_whole(folder: Path) -> bool:
    try:
        safetensors.deserialize((folder / WEIGHTS_FILE).read_bytes())
        return "features" in json.loads((folder / CARD_FILE).read_bytes())
    except (OSError, ValueError, TypeError, safetensors.SafetensorError):
        return False
