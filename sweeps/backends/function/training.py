"""What one run of a script or one call of a function gave, in the form that is stored."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from sweeps.records import Part, Record, Scores


class Reading(Record):
    """The scores at one point of a run."""

    scores: Scores  # Only those that are finite.
    epochs: float  # How long it would have trained.
    kept_epoch: float | None = None  # The epoch of the scores, where a patience has chosen it.
    place: int = 0  # Which of its predictions belong to that point.


_READINGS: TypeAdapter[dict[str, Reading]] = TypeAdapter(
    dict[str, Reading], config={"defer_build": True}
)


@dataclass(frozen=True)
class Training:
    """Its `readings` are at the `last` and the `best` point, or at each patience and `off`."""

    readings: dict[str, Reading]
    targets: dict[Part, NDArray[Any]]
    predictions: dict[tuple[Part, int], NDArray[np.floating]]  # At the place of each reading.

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "readings": np.frombuffer(_READINGS.dump_json(self.readings), "u1")
        }
        arrays |= {f"targets {part}": y for part, y in self.targets.items()}
        for (part, place), predictions in self.predictions.items():
            arrays[f"predictions {part} {place}"] = predictions
        stored = io.BytesIO()
        np.savez(stored, allow_pickle=False, **arrays)
        return stored.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Training":
        arrays = np.load(io.BytesIO(content))
        training = cls(_READINGS.validate_json(arrays["readings"].tobytes()), {}, {})
        for name in arrays:
            match name.split():
                case ["targets", part]:
                    training.targets[part] = arrays[name]
                case ["predictions", part, place]:
                    training.predictions[part, int(place)] = arrays[name]
        return training
