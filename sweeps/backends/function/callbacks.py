"""Callbacks that write what Lightning and Transformers log in a trial to a file.

What those print is rounded, and without a terminal Lightning shows only its last epoch. A copy of
this module runs in the user's own Python, so it imports nothing of regsweep's.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
from pathlib import Path
from typing import Any

FILE_VARIABLE = "REGSWEEP_REPORTS"
_PACKAGES = {"Lightning": "lightning.pytorch", "PytorchLightning": "pytorch_lightning"}


def _write(epoch: float | None, step: int | None, logged: dict[str, Any]) -> None:
    """Add a line with those of the logged values that are single numbers."""
    scores = {}
    for name, value in logged.items():
        if not isinstance(value, (str, bool)):
            with contextlib.suppress(TypeError, ValueError, RuntimeError):
                scores[str(name)] = float(value)
    if scores and FILE_VARIABLE in os.environ:
        with Path(os.environ[FILE_VARIABLE]).open("a") as file:
            file.write(json.dumps([epoch, step, scores]) + "\n")


class _ForTransformers:
    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **more: Any) -> None:
        if logs and state.is_world_process_zero:
            _write(state.epoch or None, state.global_step or None, logs)

    def on_predict(self, args: Any, state: Any, control: Any, metrics: Any, **more: Any) -> None:
        """`Trainer.predict` returns its scores, and does not log them."""
        self.on_log(args, state, control, metrics)


def add_to_transformers(trainer_module: Any) -> None:
    """Give every `Trainer` our callback. Transformers has no entry point for one."""
    bases = (_ForTransformers, trainer_module.TrainerCallback)
    trainer_module.DEFAULT_CALLBACKS.append(type("RegsweepCallback", bases, {}))


class _ForLightning:
    """Writes what a validation has logged when it ends, and all else once for each epoch.

    Lightning makes a new tensor whenever a metric is logged, which tells new values from old ones.
    Epochs are counted from 1 here.
    """

    # The epoch and the step of the last report, of any Trainer in this process.
    _last_place: tuple[int | None, int | None] = (None, None)

    def __init__(self) -> None:
        self._written: dict[str, Any] = {}
        self._before_validation: dict[str, Any] = {}
        self._ended_epoch: int | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Leave the tensors behind when a Trainer is copied, or sent to a new process."""
        return type(self), ()

    def setup(self, trainer: Any, module: Any, stage: Any = None) -> None:
        """Show that the callback is at work, before a logger writes anything."""
        if FILE_VARIABLE in os.environ:
            Path(os.environ[FILE_VARIABLE]).touch()

    def on_train_start(self, trainer: Any, module: Any) -> None:
        """Pass over what the sanity check, or an earlier use of this Trainer, has left."""
        self._written = dict(trainer.callback_metrics)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        """The module's own hook of this name runs later, and may log more."""
        self._ended_epoch = trainer.current_epoch + 1

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        self._write_ended_epoch(trainer)

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._write_ended_epoch(trainer)

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        self._before_validation = dict(trainer.callback_metrics)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if trainer.state.fn != "fit":
            self.on_test_end(trainer, module)
        elif not trainer.sanity_checking:
            epoch = trainer.current_epoch + 1
            self._write_new(trainer, self._before_validation, epoch, trainer.global_step)

    def on_test_end(self, trainer: Any, module: Any) -> None:
        """These may be other rows under the same names, so they must not count as a new epoch."""
        self._write_new(trainer, self._written, *_ForLightning._last_place)

    def _write_ended_epoch(self, trainer: Any) -> None:
        if self._ended_epoch is not None:
            self._write_new(trainer, self._written, self._ended_epoch, trainer.global_step)
        self._ended_epoch = None

    def _write_new(
        self, trainer: Any, old: dict[str, Any], epoch: int | None, step: int | None
    ) -> None:
        # Every process must ask for the metrics, since some are averaged over the processes.
        metrics = trainer.callback_metrics
        new = {name: value for name, value in metrics.items() if old.get(name) is not value}
        self._written.update(new)
        _ForLightning._last_place = epoch, step
        if trainer.is_global_zero:
            _write(epoch, step, new)


def __getattr__(name: str) -> type:
    """Make each package's callback class when it is asked for, as pickle does in a new process."""
    if name not in _PACKAGES:
        raise AttributeError(name)
    base = importlib.import_module(_PACKAGES[name]).Callback
    return globals().setdefault(name, type(name, (_ForLightning, base), {"__module__": __name__}))
