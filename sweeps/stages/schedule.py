"""Joins the stages into one stream of packs, so that all of them run on the same workers."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from sweeps.backends.packs import CHECKPOINT, Interim, Pack, PackResult
from sweeps.records import Outcome
from sweeps.records.wording import latest_text
from sweeps.report.progress import Progress
from sweeps.stages.base import Stage
from sweeps.stages.checkpoints import Checkpoints
from sweeps.stages.meter import Meter

# A machine that is lost says nothing about its pack, and only a whole pack repeats its rounding.
_TRIES_WHOLE = 3
_TRIES_ALONE = 2


class Schedule:
    def __init__(
        self,
        stages: Iterable[Stage],
        progress: Progress,
        once_training: Callable[[], None] | None = None,
        checkpoints: Checkpoints | None = None,
        meter: Meter | None = None,
    ) -> None:
        """`stages` should be lazy, since each is made from the results of those before it.

        `once_training` is called at the first result, when the start needs the driver no more.
        """
        self._once_training, self._checkpoints = once_training, checkpoints
        self._meter = meter
        self._advanced: set[str] = set()  # The running packs that have saved a checkpoint.
        self._stages, self._progress = iter(stages), progress
        self._stage = next(self._stages, None)
        self._again: list[Pack] = []

    @property
    def finished(self) -> bool:
        return self._stage is None

    def next_pack(self) -> Pack | None:
        pack = self._next()
        if pack is None:
            return None
        self._progress.started(pack.label)
        if self._meter:
            self._meter.started(pack)
        return self._checkpoints.resumable(pack) if self._checkpoints else pack

    def _next(self) -> Pack | None:
        if self._again:
            return self._again.pop()
        while self._stage:
            pack = self._stage.next_pack()
            if pack or not self._stage.finished:
                return pack
            self._stage = next(self._stages, None)
        return None

    def record(self, pack: Pack, result: PackResult) -> None:
        assert self._stage
        if self._once_training:
            self._once_training()
            self._once_training = None
        self._progress.ended(pack.label)
        if self._meter:
            self._meter.ended(pack)
        self._stage.record(pack, result)
        self._advanced.discard(pack.label)
        if self._checkpoints:
            self._checkpoints.forget(pack)

    def note(self, pack: Pack, interim: Interim) -> None:
        if self._checkpoints:
            self._checkpoints.note(pack, interim)
        if interim.piece and interim.piece.is_last and interim.piece.file == CHECKPOINT:
            self._advanced.add(pack.label)
        if interim.outcomes:
            first = next(iter(interim.outcomes.values()))
            self._progress.reached(pack.label, latest_text(first))

    def lost(self, pack: Pack, cause: str) -> None:
        """Run a pack again. If it keeps killing workers, halve it until one trial is at fault."""
        self._progress.ended(pack.label)
        # A pack that gets further each time is not what kills its workers.
        deaths = 0 if pack.label in self._advanced else pack.deaths + 1
        self._advanced.discard(pack.label)
        if self._meter:
            self._meter.lost(pack, is_repeated=deaths < _TRIES_WHOLE or len(pack.numbers) > 1)
        if deaths < _TRIES_WHOLE:
            self._again.append(replace(pack, deaths=deaths))
        elif len(pack.numbers) > 1:
            for half in reversed(pack.halves()):
                tries = _TRIES_ALONE if len(half.numbers) == 1 else 1
                self._again.append(replace(half, deaths=_TRIES_WHOLE - tries))
        else:
            failed = Outcome(state="failed", error=f"its worker died each time: {cause}")
            self.record(pack, PackResult([failed], [None]))
