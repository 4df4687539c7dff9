"""Ray Tune runs the packs: one Tune trial for each, on workers that are reused."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from sweeps.backends.packs import Interim, Pack
from sweeps.executors.base import Packs
from sweeps.executors.ray_tune.scheduler import KeepWorkers
from sweeps.executors.ray_tune.trainable import PackTrainable
from sweeps.executors.resources import Size


class _Dispatch:
    """The state that the searcher and the collector share. Tune's pickles leave it out."""

    def __init__(self, packs: Packs, count: Callable[[], int]) -> None:
        self.packs, self.count, self.scheduler = packs, count, KeepWorkers()
        self.running: dict[str, Pack] = {}
        self.error: Exception | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _PackSearcher(Searcher):
    def __init__(self, dispatch: _Dispatch) -> None:
        super().__init__()
        self._dispatch = dispatch

    def suggest(self, trial_id: str) -> dict[str, Pack] | str | None:
        self._dispatch.scheduler.keep_at_most(limit := self._dispatch.count())
        if len(self._dispatch.running) >= limit and not self._dispatch.packs.finished:
            return None
        if pack := self._dispatch.packs.next_pack():
            self._dispatch.running[trial_id] = pack
            return {"pack": pack}
        return Searcher.FINISHED if self._dispatch.packs.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Leave the result to `_Collector`, since an error here would run the pack again."""

    def save(self, checkpoint_path: str) -> None:
        """Save nothing, since the ledger holds all state."""


class _Collector(tune.Callback):
    def __init__(self, dispatch: _Dispatch) -> None:
        self._dispatch = dispatch

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        # Popped, or Tune would keep every payload and write it into each of its snapshots.
        payload = result.pop("payload")
        with self._holding_errors():
            if isinstance(payload, Interim):
                self._dispatch.packs.note(self._dispatch.running[trial.trial_id], payload)
            else:
                self._dispatch.packs.record(self._dispatch.running.pop(trial.trial_id), payload)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        said = str(trial.get_error()).strip()
        cause = said.splitlines()[-1]
        if "memory" in said.lower():
            cause = "it may be out of memory; lower batch_size, ensemble_size or the network's size"
        with self._holding_errors():
            if pack := self._dispatch.running.pop(trial.trial_id, None):
                self._dispatch.packs.lost(pack, cause)

    @contextlib.contextmanager
    def _holding_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._dispatch.error = error

    def on_step_end(self, iteration: int, trials: Any, **info: Any) -> None:
        # Raised from any other hook, Tune would wrap the error or count it against a trial.
        if self._dispatch.error:
            raise self._dispatch.error
        self._dispatch.count()  # It raises after too long without a node.


def run_packs(
    packs: Packs, shared: Any, each: Size, count: Callable[[], int], scratch: Path
) -> None:
    """Run packs on the `shared` workload until they are finished, `count()` at a time."""
    dispatch, folders = _Dispatch(packs, count), itertools.count()
    trainable = tune.with_parameters(PackTrainable, workload=shared, size=each)
    tune.Tuner(
        tune.with_resources(trainable, {"cpu": each.cpus, "gpu": each.gpus}),
        tune_config=tune.TuneConfig(
            search_alg=_PackSearcher(dispatch),
            scheduler=dispatch.scheduler,
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda _: str(next(folders)),
        ),
        run_config=tune.RunConfig(
            name="packs",
            storage_path=str(scratch),
            callbacks=[_Collector(dispatch)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
