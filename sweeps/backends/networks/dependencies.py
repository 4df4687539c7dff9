"""Finds what a sweep of the user's module or Dataset depends on, and what its model needs."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import safetensors

from regmodels.models.anatomy import PREFIX
from regmodels.settings import Problem
from sweeps.backends.networks.observing import Arguments, Exercise
from sweeps.data.sources.dataset import DatasetSource
from sweeps.model.carrying import changed_since_training
from sweeps.model.kept import KeptModel
from sweeps.records import Axis, Build, Fingerprint, Needs, Point
from sweeps.spec.space import Space, recipe_of
from sweeps.usercode.fingerprints import have_tensors_changed
from sweeps.usercode.loading import Imported, imported
from sweeps.usercode.own_files import UserFiles
from sweeps.usercode.sketches import sketch_of
from sweeps.usercode.watching import Watched, watching

_MOST_BUILDS = 24
_NAMED_MODEL_FILES = 100
_NAMED_DATA_FILES = 30


class Dependencies:
    """Runs the user's code to take its `fingerprint`, and to find what any of its models `needs`.

    Declared inputs that are unchanged since an `earlier` fingerprint are not read again.
    """

    def __init__(
        self,
        files: UserFiles,
        problem: Problem,
        axes: Mapping[str, Axis],
        dataset: DatasetSource | None,
        earlier: Fingerprint | None,
    ) -> None:
        self._files = files
        self._exercise = Exercise(problem, dataset.first if dataset else None)
        self._collated = dataset.reading.collated if dataset else Watched()
        # The code is imported anew, so that it opens again what it has kept in memory.
        with imported(files.code) as theirs, watching(files.code) as seen:
            self._exercise.prepare(theirs)
            builds = list(self._builds(theirs, axes)) if self._exercise.has_module else []
        seen.include(self._collated)
        self.needs = files.needs(seen)

        data_files = set()
        if dataset:
            with imported(files.code) as theirs, watching(files.code) as by_scoring:
                dataset.scoring_check(dataset.feed.shapes[0]).try_functions(theirs)
            seen.include(by_scoring)
            data_files = files.besides_code(dataset.reading.loaded)
        model_files = files.besides_code(seen)
        self.fingerprint = Fingerprint(
            code=files.code_checksums(),
            model_files=files.checksums(model_files, _NAMED_MODEL_FILES),
            data_files=files.checksums(data_files - model_files, _NAMED_DATA_FILES),
            written=sorted(files.name(x) for x in model_files if files.is_just_written(x)),
            inputs=files.inputs(earlier.inputs if earlier else {}),
            builds=builds,
            rows=dataset.reading.rows if dataset else None,
        )

    def _builds(self, theirs: Imported, axes: Mapping[str, Axis]) -> Iterator[Build]:
        for low, high, ranged in _choices(axes):
            with watching() as seen:
                tensors = self._exercise.loaded_tensors(theirs, low, high)
            yield Build(
                chosen={key: x for key, x in low.items() if key not in ranged},
                ranges={key: [low.get(key), high.get(key)] for key in ranged},
                files=sorted(map(self._files.name, self._files.besides_code(seen))),
                tensors=sketch_of(tensors) if tensors else None,
            )

    def needs_of_kept(
        self, model: KeptModel, seen: Watched | None, then: Fingerprint | None
    ) -> Needs:
        """Find the files of the model to keep, and refuse any that are not those of its trials."""
        card = model.card
        loaded = {}
        with imported(self._files.code) as theirs, watching(self._files.code) as by_model:
            self._exercise.prepare(theirs)
            if self._exercise.has_module:
                loaded = self._exercise.loaded_tensors(theirs, card.arguments, card.arguments)
                for network in card.blend.networks if card.blend else ():
                    self._exercise.loaded_tensors(theirs, network.arguments, network.arguments)
        by_model.include(self._collated)
        if seen:
            by_model.include(seen)
        needs = self._files.needs(by_model)
        self._refuse_changes(needs, then or self.fingerprint)

        stored = {name.removeprefix(PREFIX) for name, _ in safetensors.deserialize(model.weights)}
        frozen = {name: x for name, x in loaded.items() if not (x.requires_grad or name in stored)}
        if not frozen:
            return needs
        return needs.model_copy(update={"frozen_names": [*frozen], "frozen": sketch_of(frozen)})

    def _refuse_changes(self, needs: Needs, then: Fingerprint) -> None:
        files = self._files
        known = then.data_files | then.model_files
        for needed, file in needs.files.items():
            path = files.path_of(needed)
            before = known.get(files.name(path)) or then.code.get(needed)
            # A key may be renewed without any effect on the model.
            if before and file.stays != "secret" and before != files.checksum(path):
                raise changed_since_training(files.name(path))
        if have_tensors_changed(then, self.fingerprint):
            raise changed_since_training(f"the weights that {files.code.written} loads")


def _choices(axes: Mapping[str, Axis]) -> Iterator[tuple[Arguments, Arguments, list[str]]]:
    """Yield the arguments for `build` at each choice among listed values.

    They come with all ranges at their low ends, then at their high ends, and the ranges' keys.
    """
    space = Space(axes)
    theirs = {key: axis for key, axis in space.varied.items() if axis.own or axis.passed}
    listed = {key: len(axis.values) for key, axis in theirs.items() if axis.low is None}
    ranged = [key for key in theirs if key not in listed]

    def arguments(point: Point, end: str) -> dict[str, Any]:
        ends = {key: getattr(theirs[key], end) for key in ranged}
        exact = {key: int(x) if theirs[key].integer else x for key, x in ends.items()}
        return dict(recipe_of(space.params(point, exact), axes, 0).arguments)

    for point in _points(listed):
        yield arguments(point, "low"), arguments(point, "high"), ranged


def _points(counts: Mapping[str, int]) -> Iterator[Point]:
    """Yield every combination. If those are too many, yield enough to have every value once."""
    if math.prod(counts.values()) <= _MOST_BUILDS:
        for places in itertools.product(*map(range, counts.values())):
            yield dict(zip(counts, places, strict=True))
        return
    yield {}
    for key, count in counts.items():
        for place in range(1, count):
            yield {key: place}
