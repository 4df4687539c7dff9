"""The worker's side of a sweep of networks: it trains a pack's recipes as stacks."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels import Data, History, Rows
from regmodels.ensemble import Model
from regmodels.fitting import fit_together
from regmodels.folds import Folds
from regmodels.training.steppers.compiled import compiled_steps
from regmodels.training.watch import Save, Watch
from sweeps.backends.networks.blending import out_of_fold_truth, pooled_parts, train_over_folds
from sweeps.backends.networks.outcomes import mean_outcome, outcome_of, predict, so_far, truth_of
from sweeps.backends.networks.pieces import in_pieces
from sweeps.backends.packs import Interim, Pack, PackResult, with_rungs
from sweeps.data.arrays import Part, Split
from sweeps.model.blueprint import Blueprint, Opened
from sweeps.records import REFIT, Goal, Outcome
from sweeps.verdict.ranking import rank
from sweeps.verdict.scores import Predictions, Truth

_POOLS = ("blend", "retrain")  # The purposes that train over each of `Split.blend_folds`.


@dataclass(frozen=True)
class NetworksWorkload:
    blueprint: Blueprint
    splits: Sequence[Split]  # Their test rows have targets only for an attack or a blend.
    goals: Sequence[Goal]
    attack: float | None
    references: Mapping[str, bytes]  # The models that `tie_to` names, as safetensors.
    compiled: bool = False

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        self.share_gpu(device, gpus)
        if self.compiled and device == "cpu":
            from regmodels.kernels.entry import load

            load()  # Compiling must not count towards the first pack's time.
        with self.blueprint.opened() as model:
            yield Worker(self, model, device).run

    @staticmethod
    def share_gpu(device: str, gpus: float) -> None:
        """Keep running out of memory from reaching the other workers on the device."""
        if device == "cuda" and gpus < 1:
            torch.cuda.set_per_process_memory_fraction(gpus)


class _Trained(NamedTuple):
    outcome: Outcome
    model: Model | None = None
    predictions: Predictions | None = None


class Worker:
    """Keeps the data on its device from one pack to the next."""

    def __init__(self, workload: NetworksWorkload, model: Opened, device: str) -> None:
        self._workload, self._model, self._device = workload, model, device
        self._data = [[*map(self._load, split.scored_folds)] for split in workload.splits]
        self._folds = [
            Folds.of([*map(self._load, split.folds)]) if split.folds else None
            for split in workload.splits
        ]

    def run(self, pack: Pack) -> PackResult:
        with compiled_steps(self._workload.compiled):
            trained = self._train_or_halve(pack)
        if pack.purpose in _POOLS:
            ((outcome, model, _),) = trained
            return PackResult([outcome], [None], None if model is None else _serialize(model))
        ranked = [
            (rank(each.outcome, self._workload.goals), index, each.model)
            for index, each in enumerate(trained)
            if each.model is not None and pack.purpose in ("search", "keep")
        ]
        return PackResult(
            [each.outcome for each in trained],
            [each.predictions for each in trained],
            _serialize(min(ranked)[2]) if ranked else None,
        )

    def _train_or_halve(self, pack: Pack) -> list[_Trained]:
        """Train a pack. If that raises, halve it until the recipe at fault fails alone."""
        pack = replace(pack, halving=pack.halving and replace(pack.halving))
        folds = self._folds[pack.split] if pack.purpose in ("search", "final") else None

        def tell(histories: dict[int, History], save: Save | None) -> None:
            last = in_pieces(save, lambda piece: pack.tell(Interim({}, piece))) if save else None
            # Over folds, a recipe has several curves and none of its own.
            shown = {} if folds or pack.purpose in _POOLS else histories
            pack.tell(Interim({n: so_far(own) for n, own in shown.items()}, last))

        try:
            with Watch(tell, pack.save_every, pack.saved, self._device, pack.halving).watching():
                if pack.purpose in _POOLS:
                    return [self._train_over_folds(pack)]
                return self._cross_validate(pack, folds) if folds else self._train(pack)
        except (Exception, SystemExit) as error:
            reason = _out_of_memory(error) or self._model.explain(error)
        if pack.saved:  # The checkpoint may be at fault.
            return self._train_or_halve(replace(pack, saved=None))
        pack = replace(pack, save_every=math.inf, tell=lambda _: None)
        if len(pack.recipes) == 1:
            return [_Trained(Outcome(state="failed", error=reason))]
        return [each for half in pack.halves() for each in self._train_or_halve(half)]

    def _train(self, pack: Pack) -> list[_Trained]:
        split = self._workload.splits[pack.split].scored_folds[pack.fold]
        data = self._data[pack.split][pack.fold]
        halving, attack = pack.halving, self._workload.attack
        jobs, trained = [(recipe, 0) for recipe in pack.recipes], []
        for number, fit in enumerate(fit_together(data, jobs, self._model.architecture(), halving)):
            outcome = outcome_of(fit, data.validation, _validation_truth(split), attack)
            outcome = with_rungs(outcome, halving, number) if halving else outcome
            model, predictions = fit.model if outcome.state == "complete" else None, None
            if model is not None and pack.purpose == "confirm":
                x, y = self._test_inputs(split), self._tensor(split.test.y)
                predictions = predict(model, x, y, attack)
                seen, truth = (
                    model.predict(data.validation.x).cpu().numpy(),
                    _validation_truth(split),
                )
                # A refitted model has trained on the validation rows, so they cannot calibrate it.
                if not pack.recipes[number].params.get(REFIT):
                    predictions = replace(
                        predictions,
                        temperature=truth.temperature(seen),
                        thresholds=truth.thresholds(seen),
                    )
            trained.append(_Trained(outcome, model, predictions))
        return trained

    def _cross_validate(self, pack: Pack, folds: Folds) -> list[_Trained]:
        truths = [*map(_validation_truth, self._workload.splits[pack.split].folds)]
        by_recipe = [
            [
                outcome_of(fit, fold.validation, truth, self._workload.attack)
                for fit, fold, truth in zip(fits, folds.each, truths, strict=True)
            ]
            for fits in folds.fit(pack.recipes, self._model.architecture())
        ]
        return [_Trained(mean_outcome(outcomes)) for outcomes in by_recipe]

    def _train_over_folds(self, pack: Pack) -> _Trained:
        split, pool = self._workload.splits[0], _POOLS.index(pack.purpose)
        first, *others = map(self._rows, pooled_parts(split, pool))
        data = replace(self._data[0][0], train=first.joined(*others))
        fold_of, truth = self._tensor(split.blend_folds[pool]), out_of_fold_truth(split, pool)
        return _Trained(
            *train_over_folds(data, fold_of, truth, pack.recipes[0], self._model.architecture())
        )

    def _load(self, split: Split) -> Data:
        references = self._workload.references.items()
        return Data(
            self._rows(split.train),
            self._rows(split.validation),
            split.task.classes,
            task=split.task,
            unlabelled=None if split.unlabelled is None else self._tensor(split.unlabelled),
            auxiliary_classes=split.auxiliary_classes,
            references={name: safetensors.torch.load(saved) for name, saved in references},
        )

    def _rows(self, part: Part) -> Rows:
        return Rows(**{name: self._tensor(x) for name, x in vars(part).items() if x is not None})

    def _test_inputs(self, split: Split) -> torch.Tensor:
        return self._tensor(split.test.x)

    def _tensor(self, array: NDArray[Any]) -> torch.Tensor:
        # The object store's arrays are read-only, and training never writes to them.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.from_numpy(array).to(self._device)


def _validation_truth(split: Split) -> Truth:
    return truth_of(split.task, split.validation)


def _serialize(model: Model) -> bytes:
    return safetensors.torch.save(
        {name: x.to("cpu", copy=True).contiguous() for name, x in model.tensors.items()}
    )


def _out_of_memory(error: BaseException) -> str | None:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in text:
        return f"out of memory; lower batch_size, ensemble_size or the network's size. {text:.300}"
    return None
