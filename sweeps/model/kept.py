"""Loads the recommended ensemble with its preprocessing, and predicts new rows with it."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import safetensors.torch
import torch

from regmodels.ensemble import Model, restore
from sweeps.data.new_rows import NewRows, encode_new_rows
from sweeps.errors import DataWarning
from sweeps.model.blueprint import Blueprint
from sweeps.model.card import Card, damaged
from sweeps.model.files import CARD_FILE, WEIGHTS_FILE
from sweeps.spec.schema import Reading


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

    def predict(
        self, rows: NewRows, reading: Reading | None = None, stacklevel: int = 2
    ) -> pd.DataFrame:
        """Return the column `prediction`, and `probability_<class>` for each class, row for row.

        Pictures from files also get a last column, `file`. Each doubt about the rows is issued as
        a DataWarning.
        """
        encoded = encode_new_rows(rows, self.card, reading or Reading(), self.card.input_shape)
        for text in encoded.warnings:
            warnings.warn(text, DataWarning, stacklevel=stacklevel)
        with self.restored() as ensemble:
            predictions = ensemble.predict(torch.from_numpy(encoded.inputs)).double().numpy()
        columns = self.card.target.decode(predictions)
        files = {"file": encoded.files} if encoded.files else {}
        return pd.DataFrame(columns | files, rows.index if isinstance(rows, pd.DataFrame) else None)
