"""Callbacks that write what Lightning and Transformers log in a trial to a file.

What those print is rounded, and without a terminal Lightning shows only its last epoch. A copy of
this module runs in the user's own Python, so it imports nothing of regsweep's.
"""

from __future__ import annotations

import importlib
import json
import os
from pathlib import Path
from typing import Any

FILE_VARIABLE = "REGSWEEP_REPORTS"
_NO_SCORES = ("epoch", "flos", "learning_rate", "per_second", "runtime", "time")
_PACKAGES = {"Lightning": "lightning.pytorch", "PytorchLightning": "pytorch_lightning"}


def _write(epoch: float | None, step: int | None, scores: dict[str, float]) -> None:
    if FILE_VARIABLE in os.environ:
        with Path(os.environ[FILE_VARIABLE]).open("a") as file:
            file.write(json.dumps([epoch, step, scores]) + "\n")


def add_to_transformers(trainer_module: Any) -> None:
    """Give every `Trainer` our callback. Transformers has no entry point for one."""

    def on_log(self: Any, args: Any, state: Any, control: Any, logs: Any, **more: Any) -> None:
        numbers = {name: x for name, x in logs.items() if isinstance(x, (int, float))}
        scores = {name: x for name, x in numbers.items() if not name.endswith(_NO_SCORES)}
        if state.is_world_process_zero:
            _write(state.epoch or None, state.global_step or None, scores)

    callback = type("RegsweepCallback", (trainer_module.TrainerCallback,), {"on_log": on_log})
    trainer_module.DEFAULT_CALLBACKS.append(callback)


class _ForLightning:
    # The epoch and the step of the last report, of any Trainer in this process.
    _last_place: tuple[int | None, int | None] = (None, None)

    def __init__(self) -> None:
        self._seen: dict[str, Any] = {}
        self._epoch = 0

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        """Write what was logged at the end of the epoch before, after the callbacks had run."""
        self._write_new(trainer, self._epoch, trainer.global_step)
        self._epoch = trainer.current_epoch

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._write_new(trainer, self._epoch, trainer.global_step)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if trainer.state.fn != "fit":
            self.on_test_end(trainer, module)
        elif not trainer.sanity_checking:
            self._write_new(trainer, self._epoch, trainer.global_step)

    def on_test_end(self, trainer: Any, module: Any) -> None:
        """These may be other rows under the same names, so they must not count as a new epoch."""
        self._write_new(trainer, *_ForLightning._last_place)

    def _write_new(self, trainer: Any, epoch: int | None, step: int | None) -> None:
        """Write the metrics that have been logged since the last call. Each is a new tensor."""
        metrics = trainer.callback_metrics
        new = {name: float(x) for name, x in metrics.items() if self._seen.get(name) is not x}
        self._seen = dict(metrics)
        if new and trainer.is_global_zero:
            _ForLightning._last_place = epoch, step
            _write(epoch, step, new)


def __getattr__(name: str) -> type:
    """Make each package's callback class when it is asked for, as pickle does in a new process."""
    if name not in _PACKAGES:
        raise AttributeError(name)
    base = importlib.import_module(_PACKAGES[name]).Callback
    return globals().setdefault(name, type(name, (_ForLightning, base), {"__module__": __name__}))
