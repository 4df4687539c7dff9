"""Finds what a sweep of the user's module or Dataset depends on, and what its model needs."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import safetensors

from regmodels.models.anatomy import PREFIX
from sweeps.backends.networks.observing import Arguments, Exercise
from sweeps.data.sources.row_samples import DataRead
from sweeps.model.carrying import changed_since_training
from sweeps.model.kept import KeptModel
from sweeps.records import Axis, Build, Fingerprint, Needs, Point, Subject
from sweeps.spec.space import Space, recipe_of
from sweeps.usercode.fingerprints import have_tensors_changed
from sweeps.usercode.loading import imported
from sweeps.usercode.own_files import OwnFiles
from sweeps.usercode.sketches import sketch_of
from sweeps.usercode.watching import Watched, watching

_MOST_BUILDS = 24
_NAMED_MODEL_FILES = 100
_NAMED_DATA_FILES = 30


class Dependencies:
    def __init__(
        self, own: OwnFiles, exercise: Exercise, axes: Mapping[str, Axis], data: DataRead | None
    ) -> None:
        self._own, self._exercise, self._data = own, exercise, data
        self._builds: list[Build] = []
        # The code is imported anew, so that it opens again what it has kept in memory.
        with imported(own.code) as theirs, watching(own.code) as seen:
            exercise.prepare(theirs)
            for low, high, ranged in _choices(axes) if exercise.has_module else ():
                with watching() as by_build:
                    tensors = exercise.loaded_tensors(theirs, low, high)
                build = Build(
                    chosen={key: x for key, x in low.items() if key not in ranged},
                    ranges={key: [low.get(key), high.get(key)] for key in ranged},
                    files=sorted(map(own.name, own.read_in(by_build) - own.code_files)),
                    tensors=sketch_of(tensors) if tensors else None,
                )
                self._builds.append(build)
        if data:
            seen.include(data.collated)
        self.needs = own.needs(seen)
        if exercise.try_scoring:
            with imported(own.code) as theirs, watching(own.code) as by_scoring:
                exercise.try_scoring(theirs)
            seen.include(by_scoring)
        self._model_files = own.read_in(seen) - own.code_files

    def fingerprint(self, recorded: Subject | None) -> Fingerprint:
        known_inputs = recorded.fingerprint.inputs if recorded and recorded.fingerprint else {}
        own, data = self._own, self._data
        data_files = own.read_in(data.loaded) - own.code_files if data else set()
        code_folder = Path(own.code.folder)
        code = {name: code_folder / name for name in own.code.files}
        self._fingerprint = Fingerprint(
            code={name: own.checksum(file) for name, file in code.items() if file.is_file()},
            model_files=own.checksums(self._model_files, _NAMED_MODEL_FILES),
            data_files=own.checksums(data_files - self._model_files, _NAMED_DATA_FILES),
            written=sorted(own.name(x) for x in self._model_files if own.is_just_written(x)),
            inputs=own.inputs(known_inputs),
            builds=self._builds,
            rows=data.rows if data else None,
        )
        return self._fingerprint

    def needs_of_kept(self, model: KeptModel, seen: Watched, then: Fingerprint | None) -> Needs:
        """Find the files of the model to keep, and refuse any that are not those of its trials."""
        own, exercise, card = self._own, self._exercise, model.card
        stored = {name.removeprefix(PREFIX) for name, _ in safetensors.deserialize(model.weights)}
        blended = [network.arguments for network in card.blend.networks] if card.blend else []
        frozen = {}
        with imported(own.code) as theirs, watching(own.code) as by_model:
            exercise.prepare(theirs)
            if exercise.has_module:
                loaded = exercise.loaded_tensors(theirs, card.arguments, card.arguments)
                frozen = {
                    name: x for name, x in loaded.items() if not (x.requires_grad or name in stored)
                }
            for arguments in blended if exercise.has_module else ():
                exercise.loaded_tensors(theirs, arguments, arguments)
        by_model.include(seen)
        if self._data:
            by_model.include(self._data.collated)
        needs = own.needs(by_model)
        self._refuse_changes(needs, then or self._fingerprint)
        if not frozen:
            return needs
        return needs.model_copy(update={"frozen_names": [*frozen], "frozen": sketch_of(frozen)})

    def _refuse_changes(self, needs: Needs, then: Fingerprint) -> None:
        own = self._own
        known = then.data_files | then.model_files
        for needed, file in needs.files.items():
            path = own.path_of(needed)
            before = known.get(own.name(path)) or then.code.get(needed)
            # A key may be renewed without any effect on the model.
            if before and file.stays != "secret" and before != own.checksum(path):
                raise changed_since_training(own.name(path))
        if have_tensors_changed(then, self._fingerprint):
            raise changed_since_training(f"the weights that {own.code.written} loads")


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
