"""Trains a pack's recipes as stacks, on a worker."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import safetensors.torch
import torch

from regmodels import Data, Fit, History, Recipe
from regmodels.ensemble import Model
from regmodels.fitting import fit_together
from regmodels.folds import Folds
from regmodels.learners.registry import Learned
from regmodels.training.steppers.compiled import compiled_steps
from regmodels.training.watch import Save, Watch
from sweeps.backends.networks.blending import (
    as_candidate,
    as_retrained,
    out_of_fold_truth,
    pooled_parts,
    train_on_all_rows,
    train_over_folds,
)
from sweeps.backends.networks.outcomes import (
    mean_outcome,
    outcome_of,
    predict_test_rows,
    so_far,
    with_each_left_out,
)
from sweeps.backends.networks.pieces import in_pieces
from sweeps.backends.networks.predicting import predictor_for
from sweeps.backends.packs import Interim, Pack, PackResult, with_rungs
from sweeps.data.sources.base import AnySplit, Feed, OpenRows, rows_on, tensor_on, truth_of
from sweeps.model.blueprint import Blueprint, Opened
from sweeps.records import REFIT, Goal, Outcome
from sweeps.verdict.ranking import rank
from sweeps.verdict.scores import Predictions, Truth

_POOLS = ("blend", "retrain")  # The purposes that train over each of `Split.blend_folds`.


@dataclass(frozen=True)
class NetworksWorkload:
    blueprint: Blueprint
    feed: Feed
    goals: Sequence[Goal]
    attack: float | None
    references: Mapping[str, bytes]  # The models that `tie_to` names, as safetensors.
    compiled: bool

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        if device == "cuda" and gpus < 1:
            # This keeps running out of memory from reaching the other workers on the device.
            torch.cuda.set_per_process_memory_fraction(gpus)
        if self.compiled and device == "cpu":
            from regmodels.kernels.entry import load

            load()  # Compiling must not count towards the first pack's time.
        with self.blueprint.opened() as model:
            # Loading waits for the first pack, whose trials can then show an error in it.
            rows = functools.cache(lambda: self.feed.open(model.theirs))
            worker = functools.cache(lambda: Worker(self, model, rows(), device))

            def run(pack: Pack) -> PackResult:
                try:
                    rows()
                except (Exception, SystemExit) as error:
                    failed = Outcome(state="failed", error=f"data.source: {model.explain(error)}")
                    count = len(pack.recipes)
                    return PackResult([failed] * count, [None] * count, is_hopeless=True)
                return worker().run(pack)

            yield run


class _Trained(NamedTuple):
    outcome: Outcome
    model: Model | Learned | None = None
    predictions: Predictions | None = None


class Worker:
    """Keeps the data on its device from one pack to the next."""

    def __init__(
        self, workload: NetworksWorkload, model: Opened, rows: OpenRows, device: str
    ) -> None:
        self._workload = workload
        self._model = model.tried_on(rows.example) if rows.stream else model
        self._device = device
        self._splits = rows.splits
        self._data = [[self._load(fold) for fold in split.scored_folds] for split in rows.splits]
        self._folds = [
            Folds.of([self._load(fold) for fold in split.folds]) if split.folds else None
            for split in rows.splits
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
        if pack.halving:  # Each attempt judges with a fresh copy.
            pack = replace(pack, halving=replace(pack.halving))
        folds = self._folds[pack.split] if pack.purpose in ("search", "final") else None

        def tell(histories: dict[int, History], save: Save | None) -> None:
            last = None
            if save:
                last = in_pieces(save, lambda piece: pack.tell(Interim({}, piece)))
            # Over folds, a recipe has several curves and none of its own.
            shown = {} if folds or pack.purpose in _POOLS else histories
            pack.tell(Interim({n: so_far(history) for n, history in shown.items()}, last))

        try:
            with Watch(tell, pack.save_every, pack.saved, self._device, pack.halving).watching():
                if pack.purpose in _POOLS:
                    return [self._fit_learner(pack) if pack.learner else self._train_blended(pack)]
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
        split = self._splits[pack.split].scored_folds[pack.fold]
        data = self._data[pack.split][pack.fold]
        truth = _validation_truth(split)
        attack = self._workload.attack
        jobs = [(recipe, 0) for recipe in pack.recipes]
        fits = fit_together(data, jobs, self._model.architecture(), pack.halving)
        trained = []
        for number, fit in enumerate(fits):
            outcome = outcome_of(fit, data.validation, truth, attack)
            if pack.halving:
                outcome = with_rungs(outcome, pack.halving, number)
            model = fit.model if outcome.state == "complete" else None
            predictions = None
            if model is not None and pack.purpose == "confirm":
                predictions = self._predict(fit, pack.recipes[number], split, data)
            trained.append(_Trained(outcome, model, predictions))
        return trained

    def _predict(self, fit: Fit, recipe: Recipe, split: AnySplit, data: Data) -> Predictions:
        """Predict the scored rows, with the temperature and thresholds of the validation rows."""
        assert fit.model is not None
        if recipe.further_seeds:
            predictions = with_each_left_out(fit, split, self._device)
        else:
            predictions = predict_test_rows(fit.model, split, self._device, self._workload.attack)
        # A refitted model has trained on the validation rows, so they cannot calibrate it.
        if recipe.params.get(REFIT):
            return predictions
        seen = predictor_for(split.task).predict(fit.model, data.validation.x, is_resampled=False)
        truth = _validation_truth(split)
        return replace(
            predictions, temperature=truth.temperature(seen), thresholds=truth.thresholds(seen)
        )

    def _cross_validate(self, pack: Pack, folds: Folds) -> list[_Trained]:
        truths = [_validation_truth(fold) for fold in self._splits[pack.split].folds]
        by_recipe = [
            [
                outcome_of(fit, fold.validation, truth, self._workload.attack)
                for fit, fold, truth in zip(fits, folds.each, truths, strict=True)
            ]
            for fits in folds.fit(pack.recipes, self._model.architecture())
        ]
        return [_Trained(mean_outcome(outcomes)) for outcomes in by_recipe]

    def _train_blended(self, pack: Pack) -> _Trained:
        split = self._splits[0]
        pool = _POOLS.index(pack.purpose)
        first, *others = (rows_on(self._device, part) for part in pooled_parts(split, pool))
        data = replace(self._data[0][0], train=first.joined(*others))
        recipe, model = pack.recipes[0], self._model.architecture()
        if pack.epochs:
            networks = int(split.blend_folds[pool].max()) + 1
            return _Trained(*train_on_all_rows(data, recipe, model, networks, pack.epochs))
        fold_of = tensor_on(self._device, split.blend_folds[pool])
        truth = out_of_fold_truth(split, pool)
        return _Trained(*train_over_folds(data, fold_of, truth, recipe, model))

    def _fit_learner(self, pack: Pack) -> _Trained:
        # Only a worker that is given a learner pays for importing scikit-learn.
        from sweeps.backends.networks.learners.folds import fit_on_all_rows, fit_over_folds
        from sweeps.backends.networks.learners.registry import LEARNERS

        assert pack.learner
        split, seed = self._splits[0], pack.recipes[0].seed
        pool = _POOLS.index(pack.purpose)
        if pack.purpose == "retrain" and not LEARNERS[pack.learner].needs_validation:
            model = fit_on_all_rows(pack.learner, split, pool, seed)
            return _Trained(as_retrained(model), model)
        model, predictions = fit_over_folds(pack.learner, split, pool, seed)
        return _Trained(*as_candidate(model, predictions, out_of_fold_truth(split, pool)))

    def _load(self, split: AnySplit) -> Data:
        device = self._device
        references = self._workload.references.items()
        return Data(
            rows_on(device, split.train),
            rows_on(device, split.validation),
            split.task.classes,
            task=split.task,
            unlabelled=None if split.unlabelled is None else tensor_on(device, split.unlabelled),
            auxiliary_classes=split.auxiliary_classes,
            references={name: safetensors.torch.load(saved) for name, saved in references},
        )


def _validation_truth(split: AnySplit) -> Truth:
    return truth_of(split.task, split.validation)


def _serialize(model: Model | Learned) -> bytes:
    return safetensors.torch.save(
        {name: x.to("cpu", copy=True).contiguous() for name, x in model.tensors.items()}
    )


def _out_of_memory(error: BaseException) -> str | None:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in text:
        return f"out of memory; lower batch_size, ensemble_size or the network's size. {text:.300}"
    return None
