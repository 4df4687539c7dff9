"""`model.json`: all that a kept model is besides its weights. Reading it needs no torch."""

import json
import re
from pathlib import Path
from typing import Annotated

from pydantic import Field, JsonValue

from sweeps.data.columns.features import Features
from sweeps.data.images.pixels import Pixels
from sweeps.data.reading.spelling import Habits
from sweeps.data.target import Target
from sweeps.errors import BadInput
from sweeps.records import Code, Record, Scalar

FORMAT_VERSION = 1
CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


class Card(Record):
    format: int = FORMAT_VERSION
    trial: int
    model: str
    params: dict[str, Scalar]
    # For a user's module:
    code: Code | None = None
    layers: list[str] = []
    arguments: dict[str, JsonValue] = {}

    input_shape: tuple[int, ...]
    features: Annotated[Features | Pixels, Field(discriminator="kind")]
    target: Target
    unnamed_columns: list[str] | None  # all columns in order, if the table had no header
    habits: Habits
    encoding: str | None

    @staticmethod
    def load(folder: Path) -> "Card":
        try:
            tree = json.loads((folder / CARD_FILE).read_bytes())
        except (OSError, ValueError) as error:
            raise damaged(folder / CARD_FILE, error) from None
        if tree["format"] > FORMAT_VERSION:
            raise BadInput(
                f"{folder} has model format {tree['format']}. Upgrade regsweep to use it."
            )
        return Card.model_validate(tree)

    @property
    def output_names(self) -> list[str]:
        return ["prediction", *(f"probability_{label}" for label in self.target.classes or ())]

    @property
    def labels(self) -> list[str] | list[int] | list[float] | list[bool]:
        """The classes as numbers or booleans where that loses nothing of their spelling."""
        classes = self.target.classes or []
        if set(classes) == {"True", "False"}:
            return [label == "True" for label in classes]
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in classes):
            return [int(label) for label in classes]
        if all(re.fullmatch(r"-?\d+\.\d+", x) and str(float(x)) == x for x in classes):
            return [float(label) for label in classes]
        return classes


def damaged(file: Path, cause: Exception) -> BadInput:
    return BadInput(f"{file} is missing or damaged ({cause}). Restore it from a copy.")
