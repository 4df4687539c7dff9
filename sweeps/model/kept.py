"""Loads the kept model with its preprocessing, and predicts new rows with it."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd
import safetensors.torch
import torch

from regmodels.architecture import Architecture, family_of
from regmodels.blend import Blend
from regmodels.ensemble import Ensemble, Model, restore
from sweeps.data.new_rows import NewRows, encode_new_rows
from sweeps.errors import BadInput, DataWarning
from sweeps.model.blueprint import Blueprint
from sweeps.model.card import Card, damaged
from sweeps.model.files import CARD_FILE, WEIGHTS_FILE
from sweeps.spec.schema import Reading


def blend_prefix(network: int) -> str:
    return f"blend{network}."


class KeptModel:
    def __init__(self, card: Card, weights: bytes) -> None:
        self.card, self.weights = card, weights
        self._restored: Model | Blend | None = None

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
    def restored(self) -> Iterator[Model | Blend]:
        """Yield the networks. A user's module runs only in the block, where it can be imported."""
        with Blueprint(self.card.model, self.card.code, self.card.layers).in_use() as architecture:
            if self._restored is None:
                self._restored = self._restore(architecture)
            yield self._restored

    def predict(
        self,
        rows: NewRows,
        reading: Reading | None = None,
        keep: Sequence[str] = (),
        threshold: float | None = None,
        stacklevel: int = 2,
    ) -> pd.DataFrame:
        """Return the columns to `keep` and then the target's output columns, row for row.

        Pictures from files also get a last column, `file`. Each doubt about the rows is issued as
        a DataWarning.
        """
        target, thresholds = self.card.target, self.card.thresholds
        if threshold is not None:
            if not 0 <= threshold <= 1:
                raise BadInput(f"--threshold {threshold}: give a probability, from 0 to 1.")
            target, thresholds = target.given_thresholds(threshold)
        encoded = encode_new_rows(rows, self.card, reading or Reading(), self.card.input_shape)
        given = encoded.given_columns(keep)
        for name in given.keys() & target.output_types.keys():
            raise BadInput(f"--keep {name}: the predictions have a column of that name. Rename it.")
        for text in encoded.warnings:
            warnings.warn(text, DataWarning, stacklevel=stacklevel)
        with self.restored() as model:
            predictions = model.predict(torch.from_numpy(encoded.inputs)).double().numpy()
        columns = given | target.decode(predictions, thresholds)
        files = {"file": encoded.files} if encoded.files else {}
        return pd.DataFrame(columns | files, rows.index if isinstance(rows, pd.DataFrame) else None)

    def _restore(self, architecture: Architecture) -> Model | Blend:
        card, tensors = self.card, safetensors.torch.load(self.weights)

        def network(params: Mapping[str, Any], arguments: Mapping[str, Any], prefix: str) -> Model:
            own = {k.removeprefix(prefix): x for k, x in tensors.items() if k.startswith(prefix)}
            model, task = family_of(architecture).with_arguments(arguments), card.target.task
            return restore(model, params, card.input_shape, task.classes, own, task)

        if card.blend is None:
            return network(card.params, card.arguments, "")
        networks = card.blend.networks
        models = [network(x.params, x.arguments, blend_prefix(n)) for n, x in enumerate(networks)]
        picks = [x.picks for x in networks]
        return Blend(cast("list[Ensemble]", models), picks, card.blend.temperature, card.blend.rows)
