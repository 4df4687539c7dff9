"""Ray Tune runs the packs: one Tune trial for each, on workers that are reused."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sweeps.backends.packs import Pack
from sweeps.executors.base import Packs
from sweeps.executors.ray_tune.trainable import PackTrainable
from sweeps.executors.resources import Size
from sweeps.system.ray_internals import end_idle_workers, keep_workers, release_results


class _PackScheduler(FIFOScheduler):
    """Hands out packs, takes their results, and keeps idle workers for the next ones.

    A callback could take the results too, but Tune imports MLflow as soon as it is given one.
    """

    def __init__(self, packs: Packs, count: Callable[[], int]) -> None:
        super().__init__()
        self._packs = packs
        self._count = count
        self._running: dict[str, Pack] = {}
        self._controller: Any = None
        self._error: Exception | None = None
        self._last_failure = ""

    def next_config(self, trial_id: str) -> dict[str, Pack] | str | None:
        # Raised from any other hook, Tune would wrap the error or count it against a trial.
        if self._error:
            raise self._error
        limit = self._count()
        if self._controller:
            end_idle_workers(self._controller, limit)
        if len(self._running) >= limit and not self._packs.finished:
            return None
        if pack := self._packs.next_pack():
            self._running[trial_id] = pack
            return {"pack": pack}
        return Searcher.FINISHED if self._packs.finished else None

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        keep_workers(tune_controller, trial)
        self._controller = tune_controller

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        release_results(tune_controller)
        self._tell(self._packs.note, self._running[trial.trial_id], result["payload"].pop())
        return self.CONTINUE

    def on_trial_complete(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> None:
        self._tell(self._packs.record, self._running.pop(trial.trial_id), result["payload"].pop())

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        """Only note the cause, since Tune runs a trial again by itself if it was preempted."""
        self._last_failure = str(trial.get_error()).strip()

    def give_up(self, trial_id: str) -> None:
        cause = self._last_failure.splitlines()[-1]
        if "memory" in self._last_failure.lower():
            cause = "it may be out of memory; lower batch_size, ensemble_size or the network's size"
        if pack := self._running.pop(trial_id, None):
            self._tell(self._packs.lost, pack, cause)

    def _tell(self, method: Callable[[Pack, Any], None], pack: Pack, news: object) -> None:
        try:
            method(pack, news)
        except Exception as error:
            self._error = error

    def __getstate__(self) -> dict[str, Any]:
        """Leave all state out of Tune's pickles, since the ledger holds it."""
        return {}


class _PackSearcher(Searcher):
    def __init__(self, scheduler: _PackScheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def suggest(self, trial_id: str) -> dict[str, Pack] | str | None:
        return self._scheduler.next_config(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if error:
            self._scheduler.give_up(trial_id)

    def save(self, checkpoint_path: str) -> None:
        """Save nothing, since the ledger holds all state."""


def run_packs(
    packs: Packs, shared: Any, each: Size, count: Callable[[], int], scratch: Path
) -> None:
    """Run packs on the `shared` workload until they are finished, `count()` at a time."""
    scheduler = _PackScheduler(packs, count)
    folders = itertools.count()
    trainable = tune.with_parameters(PackTrainable, workload=shared, size=each)
    tune.Tuner(
        tune.with_resources(trainable, {"cpu": each.cpus, "gpu": each.gpus}),
        tune_config=tune.TuneConfig(
            search_alg=_PackSearcher(scheduler),
            scheduler=scheduler,
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda _: str(next(folders)),
        ),
        run_config=tune.RunConfig(
            name="packs",
            storage_path=str(scratch),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
