"""The recommended ensemble with its preprocessing, as `model.json` and `weights.safetensors`."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels.ensemble import Model, restore
from sweeps.data.features import Inputs
from sweeps.data.images import is_images, read_unlabelled
from sweeps.data.pixels import Pixels
from sweeps.data.read import read_table
from sweeps.errors import BadInput, naming
from sweeps.model.card import CARD_FILE, WEIGHTS_FILE, Card

Rows: TypeAlias = pd.DataFrame | NDArray[Any] | str | os.PathLike[str]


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
    def ensemble(self) -> Model:
        card, tensors = self.card, safetensors.torch.load(self.weights)
        classes = len(card.target.classes or ())
        return restore(card.model, card.params, card.input_shape, classes, tensors)

    def predict(self, rows: Rows) -> pd.DataFrame:
        """`prediction`, then `probability_<class>` for each class, row for row.

        Pictures from files also get a last column, `file`.
        """
        if isinstance(rows, pd.DataFrame):
            named = rows.rename(columns=lambda name: str(name).strip())
            return self._predict(self.card.features.encode(named)).set_index(rows.index)
        if isinstance(rows, np.ndarray):
            return self._predict(self._encode_array(rows))
        if not (path := Path(rows)).exists():
            raise BadInput(f"{rows}: there is no such file or folder.")
        if not is_images(path):
            table = self._read(path)
            with naming(rows):
                return self.predict(table).reset_index(drop=True)
        if not isinstance(self.card.features, Pixels) and path.suffix.lower() != ".npz":
            raise BadInput(f"{rows}: this model was trained on a table, and takes no images.")
        array, files = read_unlabelled(path, self.card.input_shape)
        with naming(rows):
            return self.predict(array).assign(**({"file": files} if files else {}))

    def _encode_array(self, rows: NDArray[Any]) -> Inputs:
        if isinstance(self.card.features, Pixels):
            return self.card.features.encode(rows)
        if rows.ndim != 2:
            raise BadInput(
                f"this model takes rows of a table, and got the shape {list(rows.shape)}."
            )
        return self.card.features.encode(pd.DataFrame(rows).add_prefix("c"))

    def _predict(self, inputs: Inputs) -> pd.DataFrame:
        target = self.card.target
        outputs = self.ensemble.predict(torch.from_numpy(inputs)).double().numpy()
        if not target.classes:
            return pd.DataFrame({"prediction": outputs[:, 0] * target.scale + target.mean})
        labels = np.array(self.card.labels)[outputs.argmax(1)]
        return pd.DataFrame(
            dict(zip(self.card.output_names, [labels, *np.exp(outputs).T], strict=True))
        )

    def _read(self, path: Path) -> pd.DataFrame:
        names = self.card.unnamed_columns
        table = read_table(path, header=names is None)
        if names and len(table.columns) == len(names) - 1:
            table.columns = [name for name in names if name != self.card.target.name]
        return table
