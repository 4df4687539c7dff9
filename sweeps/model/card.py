"""Defines `model.json`, which holds all of a kept model but its weights. It needs no torch."""

from pathlib import Path

from pydantic import JsonValue

from sweeps.data.preprocessing import Preprocessing
from sweeps.errors import BadInput
from sweeps.model.files import CARD_FILE, read_card
from sweeps.model.migrations import FORMAT_VERSION
from sweeps.model.probes import Probe
from sweeps.records import Code, Record, Scalar


class BlendedNetwork(Record):
    params: dict[str, Scalar]
    arguments: dict[str, JsonValue]
    picks: int


class BlendedLearner(Record):
    name: str
    picks: int


class BlendCard(Record):
    """Describes a blend.

    The tensors of network n have names that start with `blendN.`, and those of learner n with
    `learnerN.`.
    """

    networks: list[BlendedNetwork]
    learners: list[BlendedLearner] = []
    temperature: float
    rows: int


class _Network(Record):
    """Describes the recommended trial. A blend predicts in its place, but `tie_to` uses it."""

    format: int = FORMAT_VERSION
    trial: int
    model: str
    params: dict[str, Scalar]
    # For a user's module:
    code: Code | None = None
    layers: list[str] = []
    drives_dropout: bool = False
    arguments: dict[str, JsonValue] = {}
    probe: Probe | None = None

    input_shape: tuple[int, ...]
    blend: BlendCard | None = None
    thresholds: list[float] = []


class Card(Preprocessing, _Network):
    """Describes the network, and how rows become its inputs and its outputs predictions."""

    @staticmethod
    def load(folder: Path) -> "Card":
        try:
            tree = read_card(folder)
            if tree["format"] <= FORMAT_VERSION:
                return Card.model_validate(tree)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(folder / CARD_FILE, error) from None
        raise BadInput(f"{folder} has model format {tree['format']}. Upgrade regsweep to use it.")


def damaged(file: Path, cause: Exception) -> BadInput:
    return BadInput(
        f"{file} is missing or damaged ({str(cause).splitlines()[0]}). The sweep's `regsweep run` "
        "command writes the model again, without training."
    )
