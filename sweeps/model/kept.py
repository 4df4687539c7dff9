"""The recommended ensemble with its preprocessing, as `model.json` and `weights.safetensors`."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels import Ensemble
from sweeps.data.read import read_table
from sweeps.errors import naming
from sweeps.model.card import CARD_FILE, WEIGHTS_FILE, Card

Rows: TypeAlias = pd.DataFrame | str | os.PathLike[str]


@dataclass(frozen=True)
class KeptModel:
    card: Card
    weights: bytes

    @classmethod
    def load(cls, folder: Path) -> "KeptModel":
        return cls(Card.load(folder), (folder / WEIGHTS_FILE).read_bytes())

    def files(self) -> dict[str, bytes]:
        return {WEIGHTS_FILE: self.weights, CARD_FILE: self.card.model_dump_json(indent=1).encode()}

    @functools.cached_property
    def ensemble(self) -> Ensemble:
        card, tensors = self.card, safetensors.torch.load(self.weights)
        classes = len(card.target.classes or ())
        return Ensemble(card.model, card.params, card.input_shape, classes, tensors)

    def outputs(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        """Encoded rows to log-probabilities, or standardized values."""
        return self.ensemble.predict(torch.from_numpy(inputs)).numpy()

    def predict(self, rows: Rows) -> pd.DataFrame:
        """`prediction`, then `probability_<class>` for each class, row for row."""
        if not isinstance(rows, pd.DataFrame):
            table = self._read(Path(rows))
            with naming(rows):
                return self.predict(table).reset_index(drop=True)
        target = self.card.target
        named = rows.rename(columns=lambda name: str(name).strip())
        outputs = self.outputs(self.card.features.encode(named)).astype(np.float64)
        if not target.classes:
            columns = {"prediction": outputs[:, 0] * target.scale + target.mean}
        else:
            labels = np.array(self.card.labels)[outputs.argmax(1)]
            columns = dict(zip(self.card.output_names, [labels, *np.exp(outputs).T], strict=True))
        return pd.DataFrame(columns, index=rows.index)

    def _read(self, path: Path) -> pd.DataFrame:
        names = self.card.unnamed_columns
        table = read_table(path, header=names is None)
        if names and len(table.columns) == len(names) - 1:
            table.columns = [name for name in names if name != self.card.target.name]
        return table
