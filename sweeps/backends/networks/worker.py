"""What a worker does with a pack. It touches neither the ledger nor MLflow."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels import Data, Rows, UserModel
from regmodels.architecture import Architecture
from regmodels.ensemble import Model
from regmodels.fitting import fit_together
from regmodels.folds import Folds
from sweeps.analysis.metrics import Truth
from sweeps.analysis.ranking import rank
from sweeps.backends.networks.outcomes import Predicted, judge, mean_outcome, predict, with_rungs
from sweeps.backends.packs import Pack, PackResult
from sweeps.executors.resources import Size
from sweeps.records import Code, Goal, Outcome
from sweeps.usercode.loading import Imported, imported

Array = NDArray[Any]


@dataclass(frozen=True)
class Arrays:
    """One split of the data, or one fold."""

    train: tuple[Array, ...]  # as the fields of `Rows`
    validation: tuple[Array, ...]
    truth: Truth  # of the validation rows
    unlabelled: Array | None
    test_x: Array
    test_y: Array | None  # stays with the driver, unless an attack needs it
    folds: Sequence["Arrays"]


@dataclass(frozen=True)
class Workload:
    """What every pack of a sweep shares. It travels once, through Ray's object store."""

    model: str
    code: Code | None  # of the user's module
    layers: Sequence[str]
    goals: Sequence[Goal]
    attack: float | None
    classes: int
    auxiliary_classes: tuple[int, ...]
    splits: Sequence[Arrays]
    references: Mapping[str, bytes]  # safetensors
    size: Size


class _Trained(NamedTuple):
    outcome: Outcome
    model: Model | None
    test: Predicted | None


class Worker:
    """Lives as long as its process, and keeps the data on its device."""

    def __init__(self, workload: Workload, device: str = "cpu") -> None:
        self._workload, self._device = workload, device
        self._lasting = contextlib.ExitStack()
        self._theirs = (
            self._lasting.enter_context(imported(code)) if (code := workload.code) else None
        )
        self._data = [self._load(split) for split in workload.splits]
        self._folds = [
            Folds(list(map(self._load, s.folds))) if s.folds else None for s in workload.splits
        ]

    def close(self) -> None:
        self._lasting.close()

    def _load(self, arrays: Arrays) -> Data:
        work = self._workload
        return Data(
            Rows(*map(self._tensor, arrays.train)),
            Rows(*map(self._tensor, arrays.validation)),
            work.classes,
            unlabelled=None if arrays.unlabelled is None else self._tensor(arrays.unlabelled),
            auxiliary_classes=work.auxiliary_classes,
            references={
                name: safetensors.torch.load(saved) for name, saved in work.references.items()
            },
        )

    def _tensor(self, array: Array) -> torch.Tensor:
        # The object store's arrays are read-only, and training never writes to them.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.from_numpy(array).to(self._device)

    def run(self, pack: Pack) -> PackResult:
        trained = self._isolating(pack)
        outcomes = [each.outcome for each in trained]
        if pack.purpose == "confirm":
            return PackResult(outcomes, test_outputs=[each.test for each in trained])
        ranked = [
            (rank(each.outcome, self._workload.goals), index, each.model)
            for index, each in enumerate(trained)
            if each.model is not None
        ]
        return PackResult(outcomes, _serialize(min(ranked)[2]) if ranked else None)

    def _isolating(self, pack: Pack) -> list[_Trained]:
        """A pack that raises is halved until the guilty recipe fails alone."""
        try:
            return [
                _Trained(outcome, model, self._test(pack, model))
                for outcome, model in self._train(pack)
            ]
        except (Exception, SystemExit) as error:
            reason = _reason(error, self._theirs)
        if len(pack.recipes) == 1:
            return [_Trained(Outcome(state="failed", error=reason), None, None)]
        return [each for half in pack.halves() for each in self._isolating(half)]

    def _test(self, pack: Pack, model: Model | None) -> Predicted | None:
        if model is None or pack.purpose != "confirm":
            return None
        arrays = self._workload.splits[pack.split]
        y = None if arrays.test_y is None else self._tensor(arrays.test_y)
        return predict(model, self._tensor(arrays.test_x), y, self._workload.attack)

    def _train(self, pack: Pack) -> list[tuple[Outcome, Model | None]]:
        work, data = self._workload, self._data[pack.split]
        arrays = work.splits[pack.split]
        model: Architecture = work.model
        if self._theirs:
            model = UserModel(self._theirs.function(), work.layers)
        if pack.purpose == "search" and (folds := self._folds[pack.split]):
            rows = [
                (fold.validation, own.truth)
                for fold, own in zip(folds.each, arrays.folds, strict=True)
            ]
            return [
                (
                    mean_outcome(
                        [judge(f, *own, work.attack) for f, own in zip(fits, rows, strict=True)]
                    ),
                    None,
                )
                for fits in folds.fit(pack.recipes, model)
            ]
        halving = pack.halving and replace(pack.halving)
        fits = fit_together(data, [(recipe, 0) for recipe in pack.recipes], model, halving)
        outcomes = [judge(each, data.validation, arrays.truth, work.attack) for each in fits]
        if halving:
            outcomes = [with_rungs(outcome, halving, n) for n, outcome in enumerate(outcomes)]
        return [
            (outcome, each.model if outcome.state == "complete" else None)
            for outcome, each in zip(outcomes, fits, strict=True)
        ]


def _serialize(model: Model) -> bytes:
    return safetensors.torch.save(
        {name: x.to("cpu", copy=True).contiguous() for name, x in model.tensors.items()}
    )


def _reason(error: BaseException, theirs: Imported | None) -> str:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in text:
        return f"out of memory; lower batch_size, ensemble_size or the network's size. {text:.300}"
    return theirs.explain(error) if theirs else text
