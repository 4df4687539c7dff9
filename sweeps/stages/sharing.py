"""Hands out a stage's work as single runs of a script or a function, each of which runs once.

Trials that differ only in patience share a run, and an ensemble is made of the runs of several
seeds. Those train side by side, and a kill loses none that has ended.
"""

from collections import deque
from dataclasses import dataclass, replace

from regmodels import Recipe
from sweeps.backends.packs import Pack, PackResult, Trained
from sweeps.ledger.database import Ledger
from sweeps.stages.base import Stage
from sweeps.stages.prices import Prices
from sweeps.stages.trainings import Trainings, key_of
from sweeps.verdict.scores import Predictions


@dataclass
class _Waiting:
    """A pack of the stage's, with the keys of its runs."""

    pack: Pack
    keys: set[str]
    worker: str | None = None
    is_hopeless: bool = False


class Sharing:
    """This is a stage that stands for another."""

    def __init__(self, stage: Stage, trainings: Trainings, ledger: Ledger) -> None:
        self._stage = stage
        self._trainings = trainings
        self._ledger = ledger
        self._prices = Prices.of(ledger.header)
        self._point = ledger.status().search.score or "last"
        self._waiting: list[_Waiting] = []
        self._ready: deque[Pack] = deque()
        self._unfinished: set[str] = set()  # The keys of the runs that are ready or running.

    @property
    def finished(self) -> bool:
        return self._stage.finished and not self._unfinished

    def next_pack(self) -> Pack | None:
        while not self._ready:
            pack = self._stage.next_pack()
            if pack is None:
                return None
            self._take(pack)
            self._record_ended()
        return self._ready.popleft()

    def record(self, pack: Pack, result: PackResult) -> None:
        assert pack.key
        payload = result.payloads[0] if result.payloads else None
        folder = f"{'trial' if pack.purpose == 'search' else 'run'}-{pack.numbers[0]}"
        name = f"{folder}/{pack.part}" if pack.part else folder
        self._trainings.put(pack.key, Trained(result.outcomes[0], payload), name)
        self._unfinished.remove(pack.key)
        for waiting in self._waiting:
            if pack.key in waiting.keys:
                waiting.worker = result.worker
                waiting.is_hopeless |= result.is_hopeless
        self._record_ended()
        self._trainings.make_room({key for waiting in self._waiting for key in waiting.keys})

    def _take(self, pack: Pack) -> None:
        """Queue those of a pack's runs that no other pack has asked for."""
        waiting = _Waiting(pack, set())
        # Single networks come first, so that each run is shown under the trial that it is.
        places = sorted(range(len(pack.recipes)), key=lambda n: len(self._runs(pack.recipes[n])))
        for place in places:
            recipe = self._prices.trained(pack.numbers[place], pack.recipes[place], pack.purpose)
            for index, (name, run) in enumerate(self._runs(recipe).items()):
                key = key_of(run)
                self._trainings.reuse(key)
                is_done = self._trainings.has(key) and pack.purpose != "keep"
                if not is_done and key not in self._unfinished:
                    self._unfinished.add(key)
                    self._ready.append(_single(pack, place, run, name if index else ""))
                waiting.keys.add(key)
        self._waiting.append(waiting)

    def _runs(self, recipe: Recipe) -> dict[str, Recipe]:
        return self._trainings.reader.trainings(recipe)

    def _record_ended(self) -> None:
        for waiting in [*self._waiting]:
            runs = [self._ended_runs(recipe) for recipe in waiting.pack.recipes]
            has_failed = any(map(self._trainings.has_failed, waiting.keys))
            # A run that probes the seeds is waited for too, since a new start would not ask for it.
            if all(runs) and (has_failed or self._unfinished.isdisjoint(waiting.keys)):
                self._waiting.remove(waiting)
                self._stage.record(waiting.pack, self._result(waiting, runs))

    def _ended_runs(self, recipe: Recipe) -> list[str]:
        """Return the keys of the runs that settle a recipe: all, or one that has failed."""
        keys = [*map(key_of, self._runs(recipe).values())]
        ended = [key for key in keys if key not in self._unfinished]
        failed = [key for key in ended if self._trainings.has_failed(key)]
        return failed or (keys if ended == keys else [])

    def _result(self, waiting: _Waiting, keys: list[list[str]]) -> PackResult:
        pack, header, reader = waiting.pack, self._ledger.header, self._trainings.reader
        outcomes = []
        predictions: list[Predictions | None] = [None] * len(pack.recipes)
        for place, recipe in enumerate(pack.recipes):
            runs = [*map(self._trainings.get, keys[place])]
            outcomes.append(reader.outcome(header, recipe, runs))
            if pack.purpose == "confirm":
                predictions[place] = reader.predictions(header, recipe, runs, self._point)
        files = self._trainings.files_of(pack.recipes[0]) if pack.purpose == "keep" else None
        return PackResult(
            outcomes, predictions, files, worker=waiting.worker, is_hopeless=waiting.is_hopeless
        )


def _single(pack: Pack, place: int, run: Recipe, part: str) -> Pack:
    """Make the pack of one run. Pruning judges only the first run of an ensemble."""
    halving = None
    if pack.halving and not part:
        halving = replace(pack.halving, groups=[pack.halving.groups[place]])
    return replace(
        pack,
        numbers=[pack.numbers[place]],
        recipes=[run],
        charges=[1],
        halving=halving,
        key=key_of(run),
        part=part,
    )
