"""Loads the recommended ensemble with its preprocessing, and predicts new rows with it."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels.ensemble import Model, restore
from sweeps.data.arrays import Inputs
from sweeps.data.columns.encoders import require_columns
from sweeps.data.images.files import is_images, read_unlabelled
from sweeps.data.reading.formats import read_table
from sweeps.data.reading.parsing import normalize_types, parse_table
from sweeps.data.reading.table import Table
from sweeps.errors import BadInput, naming
from sweeps.model.blueprint import Blueprint
from sweeps.model.card import CARD_FILE, WEIGHTS_FILE, Card, damaged
from sweeps.spec.schema import Reading

NewRows: TypeAlias = pd.DataFrame | NDArray[Any] | str | os.PathLike[str]


class KeptModel:
    def __init__(self, card: Card, weights: bytes) -> None:
        self.card, self.weights = card, weights
        self._restored: Model | None = None

    @classmethod
    def load(cls, folder: Path) -> "KeptModel":
        card = Card.load(folder)
        try:
            safetensors.deserialize(weights := (folder / WEIGHTS_FILE).read_bytes())
        except (OSError, safetensors.SafetensorError) as error:
            raise damaged(folder / WEIGHTS_FILE, error) from None
        return cls(card, weights)

    def files(self) -> dict[str, bytes]:
        return {WEIGHTS_FILE: self.weights, CARD_FILE: self.card.model_dump_json(indent=1).encode()}

    @contextlib.contextmanager
    def restored(self) -> Iterator[Model]:
        """Yield the ensemble. A user's module runs only in the block, where it can be imported."""
        card = self.card
        with Blueprint(card.model, card.code, card.layers, card.arguments).in_use() as architecture:
            if self._restored is None:
                task, tensors = card.target.task, safetensors.torch.load(self.weights)
                self._restored = restore(
                    architecture, card.params, card.input_shape, task.classes, tensors, task
                )
            yield self._restored

    def predict(self, rows: NewRows, reading: Reading | None = None) -> pd.DataFrame:
        """Return the column `prediction`, and `probability_<class>` for each class, row for row.

        Pictures from files also get a last column, `file`.
        """
        reading = reading or Reading()
        if isinstance(rows, pd.DataFrame):
            return self._predict_table(Table(rows), reading).set_index(rows.index)
        if not isinstance(rows, str | os.PathLike):
            return self._predict(self.card.features.encode_array(np.asarray(rows)))
        if not (path := Path(rows)).exists():
            raise BadInput(f"{rows}: there is no such file or folder.")
        if not is_images(path):
            table = self._read(path, reading)
            with naming(rows):
                return self._predict_table(table, reading)
        if not self.card.features.takes_pictures and path.suffix.lower() != ".npz":
            raise BadInput(f"{rows}: this model was trained on a table, and takes no images.")
        array, files = read_unlabelled(path, self.card.input_shape)
        with naming(rows):
            return self.predict(array).assign(**({"file": files} if files else {}))

    def _predict(self, inputs: Inputs) -> pd.DataFrame:
        with self.restored() as ensemble:
            predictions = ensemble.predict(torch.from_numpy(inputs)).double().numpy()
        return pd.DataFrame(self.card.target.decode(predictions))

    def _predict_table(self, table: Table, reading: Reading) -> pd.DataFrame:
        encoder = self.card.features
        needed = encoder.column_names or list(map(str, table.cells.columns))
        cells = normalize_types(table.cells)
        in_other_case = {name.casefold(): name for name in needed if name not in cells.columns}
        cells = cells.rename(
            columns=lambda name: (
                name if name in needed else in_other_case.get(name.casefold(), name)
            )
        )
        require_columns(cells, needed)
        table = replace(table, cells=cells[needed])
        parsed = parse_table(table, reading, encoder.parse_rules, self.card.habits)
        return self._predict(encoder.encode_table(parsed.cells))

    def _read(self, path: Path, reading: Reading) -> Table:
        """Read a file as the training file was read, except where `reading` says otherwise."""
        names = self.card.unnamed_columns
        as_trained = {"header": names is None, "encoding": self.card.encoding}
        reading = reading.model_copy(update=as_trained | reading.model_dump(exclude_none=True))
        table = read_table(path, reading)
        if names and not reading.header and len(table.cells.columns) == len(names) - 1:
            table.cells.columns = [name for name in names if name != self.card.target.name]
        return table
