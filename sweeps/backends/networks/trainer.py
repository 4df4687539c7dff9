"""The driver's side of a sweep of networks. Only it scores the test rows."""

import hashlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch

from regmodels import Recipe
from regmodels.catalogue import keys_of, unmet_by_model
from regmodels.input_kinds import InputKinds
from regmodels.settings import Problem
from regmodels.tasks import Task
from sweeps.backends.base import Prepared
from sweeps.backends.networks.advice import advise, imbalance
from sweeps.backends.networks.architectures import check_model, largest_network
from sweeps.backends.networks.assembling import blended, single
from sweeps.backends.networks.blending import out_of_fold_truth
from sweeps.backends.networks.dependencies import Dependencies
from sweeps.backends.networks.module_check import Example
from sweeps.backends.networks.observing import Exercise
from sweeps.backends.networks.outcomes import truth_of
from sweeps.backends.networks.params import attack_radius, model_kind
from sweeps.backends.networks.references import load_references
from sweeps.backends.networks.testing import Tester
from sweeps.backends.networks.uses import blend_plan, uses_of
from sweeps.backends.networks.worker import NetworksWorkload
from sweeps.data.arrays import Split
from sweeps.data.preprocessing import Preprocessing
from sweeps.data.reading.sources import locate
from sweeps.data.sources.files import load_files
from sweeps.data.sources.row_samples import DataRead
from sweeps.errors import BadKey
from sweeps.model.card import Card
from sweeps.model.carrying import write_model
from sweeps.model.files import ROWS_FILE
from sweeps.model.kept import KeptModel
from sweeps.records import (
    BlendPlan,
    Conclusion,
    DataSummary,
    Header,
    Project,
    Samples,
    Subject,
)
from sweeps.records.spec import SearchSpec
from sweeps.spec.request import Request
from sweeps.spec.space import recipe_of
from sweeps.system.files import write_whole
from sweeps.usercode.bundle import code_of
from sweeps.usercode.own_files import OwnFiles, without_private_text
from sweeps.usercode.watching import Watched, watching
from sweeps.verdict.advice import Findings
from sweeps.verdict.by_rows import ByRows, resampled_scores
from sweeps.verdict.goals import network_goals
from sweeps.verdict.scores import Predictions, Truth

_MAX_PACK_SIZE = 4096
_SECONDS_FOR_A_PACK = 1.5
_MOST_COMPILED = 32
# Several workers share a GPU if one network and the data each take less than this.
_SMALL_BYTES = 64 << 20


class NetworksTrainer:
    by_seed = False
    _blend: BlendPlan | None = None
    _blend_truth: Truth | None = None
    subject: Subject
    notes: list[str]
    _references: dict[str, bytes]

    def __init__(self, backend: str, request: Request, recorded: Header | None) -> None:
        spec = request.spec
        assert spec.data
        self._find_code(request)
        sources = locate(spec.data, request.paths)
        self.dataset = load_files(spec.data, sources, spec.seed, uses_of(spec, recorded))
        main, summary = self.dataset.main, self.dataset.summary
        task, auxiliary = main.task, bool(main.auxiliary_classes)
        kinds = InputKinds.of(torch.from_numpy(main.train.x))
        problem = Problem(
            model_kind(spec), task.classes, summary.input_shape, auxiliary, task, kinds
        )
        if lacking := unmet_by_model(problem):
            raise BadKey(
                "model", f"{spec.model!r} needs {lacking}. If each row is an image, set data.shape."
            )
        self._settle(backend, request, recorded, problem, summary)
        self.notes = [*self.dataset.notes, *self.notes]
        self._set_goals(spec.search, task)
        if self._own:
            self._take_fingerprint(recorded, Exercise(problem))
        # A model to tie to may have trained on any row, and a user's module may assume one width.
        shapes = {fold.train.x.shape[1:] for fold in main.scored_folds}
        if self._references or (self.subject.code and len(shapes) > 1):
            self.dataset.splits[0] = replace(main, rotations=())
        self._truths = [
            [replace(truth_of(x.task, x.test), blocks=x.test_blocks) for x in split.scored_folds]
            for split in self.dataset.splits
        ]
        self._tester = Tester.of(self.dataset, self._truths[0][0], self.subject.attack)
        self._blend = recorded.design.blend if recorded else blend_plan(spec, problem, main)
        self._blend_truth = out_of_fold_truth(main, 0) if self._blend else None

    def _find_code(self, request: Request) -> None:
        code = code_of(request)
        self._own = OwnFiles(request, code) if code else None

    def _take_fingerprint(
        self, recorded: Header | None, exercise: Exercise, reading: DataRead | None = None
    ) -> None:
        """Record what the user's code depends on, and warn of files that the model will lack."""
        assert self._own and self.subject.data
        self._dependencies = Dependencies(self._own, exercise, self.axes, reading)
        code = without_private_text(self._own.code, self._dependencies.needs)
        warnings = [*self.subject.data.warnings, *self._own.warnings(self._dependencies.needs)]
        data = self.subject.data.model_copy(update={"warnings": warnings})
        fingerprint = self._dependencies.fingerprint(recorded.subject if recorded else None)
        found = {"code": code, "data": data, "fingerprint": fingerprint}
        self.subject = self.subject.model_copy(update=found)

    def _write(self, model: KeptModel, found: Findings, folder: Path, seen: Watched) -> None:
        """Write the model with its files. `seen` has those that it opened on real rows."""
        if model.card.code:
            then = found.header.subject.fingerprint
            needs = self._dependencies.needs_of_kept(model, seen, then)
            code = without_private_text(model.card.code, needs)
            model = KeptModel(model.card.model_copy(update={"code": code}), model.weights)
        write_model(model.files(), model.card.code, folder)

    def _settle(
        self,
        backend: str,
        request: Request,
        recorded: Header | None,
        problem: Problem,
        summary: DataSummary,
        example: Example | None = None,
    ) -> None:
        """Check the model and the params against the data, wherever its rows come from."""
        spec, self._rows = request.spec, summary.rows["train"]
        self._seed, self._folds = spec.seed, spec.data and spec.data.folds
        self._positive = spec.data and spec.data.positive
        self._pack_size, self._prunes = spec.resources.pack_size, bool(spec.search.prune)
        code = self._own.code if self._own else None
        self._model = check_model(request, code, problem, self._rows, recorded, example)
        self.problem: Problem | None = problem
        self.axes, self.notes = self._model.axes, self._model.notes
        self.least_memory = largest_network(self._model, self._rows)
        held = 0 if example else 4 * self._rows * math.prod(summary.input_shape)
        self.workers_per_gpu = 4 if max(self.least_memory[0], held) < _SMALL_BYTES else 1
        self._references = load_references(self.axes, request.paths, self._model.slots)
        if summary.imbalance:
            can_weigh = "class_weight" in keys_of(problem.model)
            more = imbalance(summary.imbalance, spec.search.metric[0], self.axes, can_weigh)
            summary = summary.model_copy(update={"warnings": [*summary.warnings, *more]})
        self.subject = Subject(
            backend=backend,
            data=summary,
            code=self._model.blueprint.code,
            attack=attack_radius(spec.search, problem, self.axes),
            references={k: hashlib.sha256(x).hexdigest() for k, x in self._references.items()},
            compiled=recorded.subject.compiled if recorded else self._model.may_be_chain,
            drives_dropout=self._model.blueprint.drives_dropout,
        )

    def _set_goals(self, search: SearchSpec, task: Task) -> None:
        self.goals = network_goals(search, task)

    def _card(self, found: Findings, preprocessing: Preprocessing) -> Card:
        best, blueprint, data = found.best, self._model.blueprint, self.subject.data
        recipe = recipe_of(found.header.design.kept_params(best.params), self.axes, 0)
        assert data
        return Card(
            trial=best.number,
            model=blueprint.model,
            params=dict(recipe.params),
            code=blueprint.code,
            layers=list(blueprint.layers),
            drives_dropout=blueprint.drives_dropout,
            arguments=dict(recipe.arguments),
            input_shape=data.input_shape,
            **dict(preprocessing),
        )

    def capacity(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        sizes, members = self._model.sizes(recipe), 1
        if sizes and self._model.stacks:
            each = sizes.peak_bytes if on_gpu else sizes.touched_bytes
            members = members_that_fit(pack_bytes, each(recipe.params))
            # Compiled members gain nothing from company, and short packs keep all workers busy.
            if self.is_compiled(recipe) and not (on_gpu or self._prunes):
                seconds = sizes.seconds(recipe.params, self._rows)
                members = min(math.ceil(_SECONDS_FOR_A_PACK / seconds), _MOST_COMPILED)
        return max((self._pack_size or members) // (self._folds or 1), 1)

    def is_compiled(self, recipe: Recipe) -> bool:
        sizes = self._model.sizes(recipe)
        return bool(self.subject.compiled and sizes and sizes.is_compiled)

    def member_seconds(self, recipe: Recipe) -> float | None:
        sizes = self._model.sizes(recipe)
        return sizes.seconds(recipe.params, self._rows) if sizes else None

    def hand_over(self, project: Project | None) -> NetworksWorkload:
        attack, splits = self.subject.attack, self.dataset.splits
        splits = [x if attack or x.blend_folds[1:] else _without_test_targets(x) for x in splits]
        self.dataset.forget_training_inputs()
        return NetworksWorkload(
            self._model.blueprint,
            splits,
            self.goals,
            attack,
            self._references,
            self.subject.compiled,
        )

    def work_ahead(self) -> None:
        if self._tester.peers:
            self._tester.peers.begin(refit=bool(self._blend))

    def prepared(self) -> Prepared:
        scorer = ByRows(self._truths, self.goals[0].metric, self._seed)
        return Prepared(
            self.subject,
            self.axes,
            self.goals,
            self,
            scorer,
            self.workers_per_gpu,
            self.notes,
            self.problem,
            self,
            self._blend,
            self._blend_truth,
            self.work_ahead,
        )

    def keep(
        self,
        found: Findings,
        weights: Callable[[], bytes],
        payload: Callable[[int], bytes],
        folder: Path,
    ) -> Conclusion:
        card = self._card(found, self.dataset.preprocessing)
        tester, validation = self._tester, self._tester.validation
        alone = single(KeptModel(card, weights()), validation.x, validation.truth)
        main, blend = self.dataset.main, None
        if self._blend_truth:
            retrained = out_of_fold_truth(main, len(main.blend_folds) - 1)
            blend = blended(alone.scored, found, self._blend_truth, retrained, payload)
        kept = blend or alone
        with watching() as seen:
            predictions = tester.predictions(kept.scored)
        self._write(kept.shipped, found, folder, seen)
        write_whole(folder.parent / ROWS_FILE, tester.rows(kept.held_out, predictions).to_parquet())
        metric = self.goals[0].metric
        result = blend and tester.blend_result(blend, predictions, alone.scored, metric)
        rows = self.dataset.summary.checksum, self.dataset.places["test"].tolist()
        samples = self._samples(predictions, tester.test, rows)
        more = {"blend": result, "samples": samples}
        return tester.conclusion(kept, predictions).model_copy(update=more)

    def _samples(self, predictions: Predictions, test: Truth, rows: object) -> Samples:
        """`rows` tells these test rows from any others."""
        data = self.subject.data
        assert data
        same = rows, data.target, data.classes, data.weight, self._positive
        return resampled_scores(predictions, test, [goal.metric for goal in self.goals], same)

    def advise(self, found: Findings, conclusion: Conclusion) -> Iterator[str]:
        assert self.subject.data
        return advise(found, conclusion, self.subject.data.rows)


def members_that_fit(pack_bytes: int, member_bytes: int) -> int:
    """Round down to a power of two, which ensembles fill evenly."""
    fitting = min(max(pack_bytes // member_bytes, 1), _MAX_PACK_SIZE)
    return 1 << (fitting.bit_length() - 1)


def _without_test_targets(split: Split) -> Split:
    test = replace(split.test, y=split.test.y[:0], auxiliary=None, weight=None)
    return replace(split, test=test, rotations=[*map(_without_test_targets, split.rotations)])
