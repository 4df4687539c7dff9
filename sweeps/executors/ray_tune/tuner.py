"""Ray Tune runs the packs: one Tune trial for each, on workers that are reused."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

import ray
from ray import tune
from ray.tune.search import Searcher

from sweeps.backends.packs import Pack, PackResult
from sweeps.executors.ray_tune.ray_internals import KeepWorkers
from sweeps.executors.ray_tune.trainable import PackTrainable
from sweeps.executors.resources import Size


class Packs(Protocol):
    """The work of a sweep, as Tune sees it."""

    @property
    def finished(self) -> bool:
        """Nothing is running and nothing more will be handed out."""

    def next_pack(self) -> Pack | None:
        """None while the next pack depends on one that is running."""

    def record(self, pack: Pack, result: PackResult) -> None: ...

    def lost(self, pack: Pack, cause: str) -> None:
        """Its worker died. Tune's own retries could not split a pack."""


class _Dispatch:
    """Tune pickles its configuration, and must get no copy of the sweep with it."""

    def __init__(self, packs: Packs, count: Callable[[], int]) -> None:
        self.packs, self.count, self.limit = packs, count, count()
        self.running: dict[str, Pack] = {}
        self.error: Exception | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _PackSearcher(Searcher):
    def __init__(self, dispatch: _Dispatch) -> None:
        super().__init__()
        self._dispatch = dispatch

    def suggest(self, trial_id: str) -> dict[str, Pack] | str | None:
        if len(self._dispatch.running) >= self._dispatch.limit:
            return None
        if pack := self._dispatch.packs.next_pack():
            self._dispatch.running[trial_id] = pack
            return {"pack": pack}
        return Searcher.FINISHED if self._dispatch.packs.finished else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Results are taken by `_Collector`: an error raised here would run the pack again."""

    def save(self, checkpoint_path: str) -> None:
        """The ledger is the only state."""


class _Collector(tune.Callback):
    def __init__(self, dispatch: _Dispatch) -> None:
        self._dispatch = dispatch

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        # Popped, or Tune would keep every payload and write it into each of its snapshots.
        payload = result.pop("payload")
        with self._holding_errors():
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
        self._dispatch.limit = self._dispatch.count()


def share(workload: object) -> Any:
    """Put it into Ray's object store, from which all workers of a node read one copy."""
    return ray.put(workload)


def run_packs(
    packs: Packs, shared: Any, each: Size, count: Callable[[], int], scratch: Path
) -> None:
    """Run until `packs` is finished, on the workload that `share` gave, `count()` at a time."""
    dispatch, folders = _Dispatch(packs, count), itertools.count()
    trainable = tune.with_parameters(PackTrainable, workload=shared)
    tune.Tuner(
        tune.with_resources(trainable, {"cpu": each.cpus, "gpu": each.gpus}),
        tune_config=tune.TuneConfig(
            search_alg=_PackSearcher(dispatch),
            scheduler=KeepWorkers(),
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
