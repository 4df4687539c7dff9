"""Stops Ray Tune from ending workers, each of which takes seconds to start again.

Tune has no settings for this, so this reaches into its controller. Ray's version is pinned, and a
test counts the workers.
"""

import sys
from typing import Any

from ray.tune.schedulers import FIFOScheduler


class KeepWorkers(FIFOScheduler):
    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        controller = tune_controller._tune_controller
        if not isinstance(controller._maybe_reuse_cached_actor, _Reuse):
            controller._maybe_reuse_cached_actor = _Reuse(controller)
            # Tune would end all idle workers but one, whenever they wait for a wave.
            controller._actor_cache.increase_max(trial.placement_group_factory, by=sys.maxsize)


class _Reuse:
    """Tune would give an idle worker to a trial whose own is still starting, and end that one.

    With packs shorter than a start, a second worker would then never get to run.
    """

    def __init__(self, controller: Any) -> None:
        self._controller, self._reuse = controller, controller._maybe_reuse_cached_actor

    def __call__(self, trial: Any) -> bool:
        own = self._controller._trial_to_actor.get(trial)
        if own is not None and self._controller._actor_manager.is_actor_started(own):
            return trial in self._controller._resetting_trials
        return self._reuse(trial)

    def __getstate__(self) -> dict[str, Any]:
        return {}
