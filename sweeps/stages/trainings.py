"""Keeps each run of a script or a function, so that every trial that needs it can read it."""

import hashlib
from collections.abc import Collection, Hashable
from pathlib import Path

from regmodels import Recipe
from regmodels.recipe import members_of
from sweeps.backends.base import Reader
from sweeps.backends.packs import ARTIFACTS, FILES, Trained
from sweeps.ledger.database import Ledger
from sweeps.stages.checkpoints import Checkpoints
from sweeps.stages.reusable import Reusable
from sweeps.usercode.archive import unpack
from sweeps.usercode.products import join
from sweeps.verdict.ranking import rank
from sweeps.verdict.reading import outcome_at

# The ledger holds the best trial's files, whatever their size. Those of other runs are kept up to
# this size, since they may yet be recommended, and would then need no second training.
_SPARE_BYTES = 1 << 30


def key_of(training: Recipe) -> str:
    settings = repr((sorted(training.arguments.items()), training.seed))
    return hashlib.sha256(settings.encode()).hexdigest()[:24]


class Trainings:
    """The ledger holds their results. Their files lie among the checkpoints."""

    def __init__(
        self,
        ledger: Ledger,
        reader: Reader,
        checkpoints: Checkpoints,
        artifacts: Path,
        reusable: Reusable,
    ) -> None:
        self._reusable = reusable
        self.reader = reader
        self._ledger = ledger
        self._checkpoints = checkpoints
        self._artifacts = artifacts
        # A failure is not stored, since its cause may be mended before the next start.
        self._failed: dict[str, Trained] = {}
        self._sizes = {key: self._size(key) for key in ledger.training_keys()}

    def has(self, key: str) -> bool:
        return key in self._sizes or key in self._failed

    def reuse(self, key: str) -> None:
        """Copy a run from the earlier sweep, if that has it."""
        found = None if self.has(key) else self._reusable.training(key)
        if found:
            self._ledger.write_training(key, *found)
            self._sizes[key] = 0

    def reusable_members(self, recipe: Recipe) -> set[Hashable]:
        """List those members of a recipe that the earlier sweep has trained."""
        runs = zip(members_of(recipe), self.reader.trainings(recipe).values(), strict=True)
        return {member for member, run in runs if key_of(run) in self._reusable.training_keys}

    def has_failed(self, key: str) -> bool:
        return key in self._failed

    def get(self, key: str) -> Trained:
        return self._failed.get(key) or Trained(*self._ledger.training(key))

    def put(self, key: str, trained: Trained, artifacts_name: str) -> None:
        """Record a run that has ended, and unpack what it has logged to MLflow under this name."""
        logged = self._checkpoints.received(key, ARTIFACTS)
        if logged.exists():
            unpack(logged, self._artifacts / artifacts_name)
            logged.unlink()
        if trained.outcome.state == "failed":
            self._failed[key] = trained
        else:
            self._ledger.write_training(key, trained.outcome, trained.payload)
            self._failed.pop(key, None)
            self._sizes[key] = self._size(key)

    def _has_files(self, key: str) -> bool:
        """Say whether all that a run has written is at hand. That holds if it wrote nothing."""
        return self.has(key) and bool(self._sizes.get(key) or not self.get(key).outcome.files)

    def files_of(self, recipe: Recipe) -> Path | None:
        """Return a zip file of what a trial has written, if it is at hand. It lasts until the next.

        Each run of an ensemble has a folder in it.
        """
        keys = {name: key_of(x) for name, x in self.reader.trainings(recipe).items()}
        if not all(map(self._has_files, keys.values())):
            return None
        zips = {name: self._zip(key) for name, key in keys.items() if self._sizes.get(key)}
        if len(keys) == 1 or not zips:
            return next(iter(zips.values()), None)
        joined = self._zip("ensemble")
        # The ledger may hold the last one by a hard link.
        joined.unlink(missing_ok=True)
        join(zips, joined)
        return joined

    def make_room(self, needed: Collection[str]) -> None:
        """Remove the files of the worst runs, apart from the `needed`, until the rest are few."""
        if sum(self._sizes.values()) <= _SPARE_BYTES:
            return
        goals = self._ledger.header.goals
        self._zip("ensemble").unlink(missing_ok=True)

        def standing(key: str) -> tuple[float, ...]:
            return rank(outcome_at(self.get(key).outcome, "best", goals), goals)

        spare = [key for key, size in self._sizes.items() if size and key not in needed]
        spare.sort(key=standing)
        while spare and sum(self._sizes[key] for key in spare) > _SPARE_BYTES:
            worst = spare.pop()
            self._zip(worst).unlink()
            self._sizes[worst] = 0

    def _zip(self, key: str) -> Path:
        return self._checkpoints.received(key, FILES)

    def _size(self, key: str) -> int:
        return self._zip(key).stat().st_size if self._zip(key).exists() else 0
