"""Loads the kept model with its preprocessing, and predicts new rows with it."""

import contextlib
import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels.architecture import Architecture, family_of
from regmodels.blend import Blend
from regmodels.ensemble import Ensemble, Model, restore
from regmodels.learners.registry import MODELS, Learned
from regmodels.models.layout import Tensors
from regmodels.models.user import UserModel
from regmodels.randomness import globally_seeded
from sweeps.data.collated import HASH_ORDER, Collated
from sweeps.data.new_rows import NewRows, encode_new_rows
from sweeps.data.targets.other import OtherTarget
from sweeps.errors import BadInput, DataWarning, SweepFailed, listing
from sweeps.model import probes
from sweeps.model.any_outputs import ItemsOfAnyShape
from sweeps.model.blueprint import Blueprint, Opened
from sweeps.model.card import Card, damaged
from sweeps.model.files import CARD_FILE, WEIGHTS_FILE
from sweeps.model.items import NewItems, read_rows
from sweeps.model.migrations import with_stored_frozen_weights
from sweeps.model.workspace import Workspace
from sweeps.records import Needs
from sweeps.records.spec import Reading
from sweeps.usercode.sketches import held_tensors, sketch_of

_Result = TypeVar("_Result")
_BORROWED = (
    "The model needs a file that is not stored with it, and has read that from the project as it "
    "is now. An export will lack it."
)


def blend_prefix(network: int) -> str:
    return f"blend{network}."


def learner_prefix(learner: int) -> str:
    return f"learner{learner}."


class KeptModel:
    def __init__(self, card: Card, weights: bytes, workspace: Workspace | None = None) -> None:
        """Without a `workspace`, the user's code runs in their project, as it does in training."""
        self.card = card
        self.weights = weights
        self._workspace = workspace
        self._restored: Model | Blend | None = None

    @classmethod
    def load(cls, folder: Path) -> "KeptModel":
        card = Card.load(folder)
        try:
            weights = (folder / WEIGHTS_FILE).read_bytes()
            safetensors.deserialize(weights)
        except (OSError, safetensors.SafetensorError) as error:
            raise damaged(folder / WEIGHTS_FILE, error) from None
        return cls(card, weights, Workspace(card.code, folder) if card.code else None)

    def files(self) -> dict[str, bytes]:
        return {WEIGHTS_FILE: self.weights, CARD_FILE: self.card.model_dump_json(indent=1).encode()}

    @property
    def _has_any_shape(self) -> bool:
        return isinstance(self.card.target, OtherTarget)

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[Opened]:
        card, workspace = self.card, self._workspace
        code = workspace.code() if workspace else card.code
        blueprint = Blueprint(
            card.model, code, card.layers, card.drives_dropout, self._has_any_shape
        )
        with (
            blueprint.in_use() as opened,
            workspace.entered() if workspace else contextlib.nullcontext(),
        ):
            yield opened

    def _using(self, action: Callable[[Opened], _Result]) -> _Result:
        """Act with the stored files alone. If that fails, the project may have what is lacking."""
        try:
            with self._in_use() as opened:
                return action(opened)
        except SweepFailed as error:
            if not self._workspace:
                raise
            if not self._workspace.borrow_from_project():
                raise SweepFailed(f"{error}{self._workspace.lacking()}") from None
        self._restored = None
        result = self._using(action)
        warnings.warn(_BORROWED, DataWarning, stacklevel=2)
        return result

    def with_user_model(self, action: Callable[[UserModel], _Result]) -> _Result:
        """Act on the user's `build`, which finds the model's copies of the files that it opens."""
        return self._using(lambda opened: action(cast("UserModel", opened.architecture())))

    def check_frozen_weights(self) -> None:
        code = self.card.code
        assert code
        self.with_user_model(lambda model: self._check_frozen(model, code.needs))

    def _networks(self, opened: Opened) -> Model | Blend:
        if self._restored is None:
            architecture = opened.architecture()
            restored = self.restore(architecture)
            if isinstance(architecture, UserModel) and self.card.code:
                self._check_frozen(architecture, self.card.code.needs)
            self._restored = restored
        return self._restored

    def _check_frozen(self, model: UserModel, needs: Needs) -> None:
        """Refuse other frozen weights, which may come from a file that nobody has seen opened."""
        if needs.frozen is None:
            return
        card = self.card
        with globally_seeded(0):
            arguments = copy.deepcopy(card.arguments)
            module = model.build(arguments, card.input_shape or None, card.target.task.outputs)
        tensors = held_tensors(module)
        if not needs.frozen.matches(sketch_of({x: tensors.get(x) for x in needs.frozen_names})):
            raise BadInput(
                "the frozen weights that the model loads differ from those that it was trained "
                "with. Put the old ones back, or run a new sweep."
            )

    def predict_items(self, rows: Any) -> NDArray[np.floating]:
        """Predict for a model that was trained on a `Dataset`."""
        given = list(rows) if isinstance(rows, Iterator) else rows

        def predict(opened: Opened) -> NDArray[np.floating]:
            predictions = self._predict_items(opened, given)
            self._check_probe(opened)
            return predictions

        return self._using(predict)

    def _predict_items(self, opened: Opened, given: Any) -> NDArray[np.floating]:
        features = self.card.features
        assert opened.theirs and isinstance(features, Collated)
        collate = opened.theirs.optional("data.collate")
        kind = ItemsOfAnyShape if self._has_any_shape else NewItems
        items: Any = kind(given, collate, features.items_are_pairs, self.card.input_shape)
        items.example(1)
        networks = self._networks(opened.tried_on(items.example))
        if self._has_any_shape:
            return items.outputs(networks)
        return items.in_given_order(networks.predict(items)).double().numpy()

    def add_probe(self, opened: Opened, items: list[Any]) -> None:
        """Store rows like these if they are text, and if the model always predicts them alike."""
        items = probes.made_up(items)
        if not items:
            return
        # The items may be of the user's own classes, which JSON cannot hold.
        with contextlib.suppress(Exception):
            stored = probes.written(items)
            first, again = (self._predict_items(opened, probes.read(stored)) for _ in range(2))
            probe = probes.Probe(items=stored, predictions=probes.as_table(first).tolist())
            if probe.matches(again):
                self.card = self.card.model_copy(update={"probe": probe})

    def _check_probe(self, opened: Opened) -> None:
        probe = self.card.probe
        if probe is None:
            return
        # The text may name files that only the training had.
        with contextlib.suppress(OSError):
            if not probe.matches(self._predict_items(opened, probes.read(probe.items))):
                raise BadInput(
                    "the model predicts its stored probe rows differently here than when it was "
                    f"trained. {HASH_ORDER}"
                )

    @contextlib.contextmanager
    def restored(self) -> Iterator[Model | Blend]:
        """Yield the networks. A user's module runs only in the block, where it can be imported."""
        networks = self._using(self._networks) if self._restored is None else self._restored
        with self._in_use():
            yield networks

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
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        if isinstance(self.card.features, Collated):
            table = read_rows(rows, reading or Reading())
            if keep and not (isinstance(table, pd.DataFrame) and set(keep) <= set(table.columns)):
                raise BadInput(f"--keep: the rows have no column {listing(keep)}.")
            inputs = table.drop(columns=[*keep]) if keep else table
            decoded = target.decode(self.predict_items(inputs), thresholds)
            kept = {name: table[name].array for name in keep}
            return pd.DataFrame(kept | decoded, index)
        encoded = encode_new_rows(rows, self.card, reading or Reading(), self.card.input_shape)
        given = encoded.given_columns(keep)
        for name in given.keys() & target.output_types.keys():
            raise BadInput(f"--keep {name}: the predictions have a column of that name. Rename it.")
        for text in encoded.warnings:
            warnings.warn(text, DataWarning, stacklevel=stacklevel)
        x = torch.from_numpy(encoded.inputs)
        predictions = self._using(lambda opened: self._networks(opened).predict(x)).double().numpy()
        columns = given | target.decode(predictions, thresholds)
        if encoded.files:
            columns["file"] = encoded.files
        return pd.DataFrame(columns, index)

    def restore(self, architecture: Architecture) -> Model | Blend:
        card = self.card
        task = card.target.task
        stored = safetensors.torch.load(self.weights)

        def under(prefix: str) -> Tensors:
            return {k.removeprefix(prefix): x for k, x in stored.items() if k.startswith(prefix)}

        def network(params: Mapping[str, Any], arguments: Mapping[str, Any], prefix: str) -> Model:
            tensors = under(prefix)
            model = family_of(architecture).with_arguments(arguments)
            model = with_stored_frozen_weights(model, card.input_shape, task.outputs, tensors)
            return restore(model, params, card.input_shape, task.classes, tensors, task)

        if card.blend is None:
            return network(card.params, card.arguments, "")
        blend = card.blend
        models: list[Ensemble | Learned] = []
        for number, each in enumerate(blend.networks):
            ensemble = network(each.params, each.arguments, blend_prefix(number))
            models.append(cast("Ensemble", ensemble))
        for number, learner in enumerate(blend.learners):
            models.append(MODELS[learner.name](task, under(learner_prefix(number))))
        picks = [each.picks for each in blend.networks] + [each.picks for each in blend.learners]
        return Blend(models, picks, blend.temperature, blend.rows)
