"""Loads the kept model with its preprocessing, and predicts new rows with it."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels.architecture import Architecture, family_of
from regmodels.blend import Blend
from regmodels.ensemble import Ensemble, Model, restore
from sweeps.data.collated import Collated
from sweeps.data.new_rows import NewRows, encode_new_rows
from sweeps.errors import BadInput, DataWarning, listing
from sweeps.model.blueprint import Blueprint, Opened
from sweeps.model.card import Card, damaged
from sweeps.model.files import CARD_FILE, PROJECT_FOLDER, WEIGHTS_FILE
from sweeps.model.items import NewItems, read_rows
from sweeps.spec.schema import Reading
from sweeps.usercode.loading import on_disk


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
        if card.code and not (card.code.folder and Path(card.code.folder).is_dir()):
            beside = {"folder": str((folder / PROJECT_FOLDER).absolute())}
            card = card.model_copy(update={"code": card.code.model_copy(update=beside)})
        return cls(card, weights)

    def files(self) -> dict[str, bytes]:
        opened, code = {}, self.card.code
        if code and code.opened:
            with on_disk(code) as folder:
                opened = {f"{PROJECT_FOLDER}/{x}": (folder / x).read_bytes() for x in code.opened}
        card = self.card.model_dump_json(indent=1).encode()
        return opened | {WEIGHTS_FILE: self.weights, CARD_FILE: card}

    def _in_use(self) -> contextlib.AbstractContextManager[Opened]:
        card = self.card
        return Blueprint(card.model, card.code, card.layers, card.drives_dropout).in_use()

    def predict_items(self, rows: Any) -> NDArray[np.floating]:
        """Predict for a model that was trained on a `Dataset`."""
        features = self.card.features
        assert isinstance(features, Collated)
        with self._in_use() as opened:
            assert opened.theirs
            collate = opened.theirs.optional("data.collate")
            items: Any = NewItems(rows, collate, features.items_are_pairs, self.card.input_shape)
            items.example(1)
            if self._restored is None:
                self._restored = self.restore(opened.tried_on(items.example).architecture())
            return self._restored.predict(items).double().numpy()

    @contextlib.contextmanager
    def restored(self) -> Iterator[Model | Blend]:
        """Yield the networks. A user's module runs only in the block, where it can be imported."""
        with self._in_use() as opened:
            if self._restored is None:
                self._restored = self.restore(opened.architecture())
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
        if isinstance(self.card.features, Collated):
            table = read_rows(rows, reading or Reading())
            if keep and not (isinstance(table, pd.DataFrame) and set(keep) <= set(table.columns)):
                raise BadInput(f"--keep: the rows have no column {listing(keep)}.")
            inputs = table.drop(columns=[*keep]) if keep else table
            decoded = target.decode(self.predict_items(inputs), thresholds)
            kept = {name: table[name].array for name in keep}
            return pd.DataFrame(
                kept | decoded, rows.index if isinstance(rows, pd.DataFrame) else None
            )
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

    def restore(self, architecture: Architecture) -> Model | Blend:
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
