"""A callback that Lightning loads in a trial, and that writes the logged metrics to a file.

Lightning's progress bar rounds them, and without a terminal it shows only the last epoch's. A copy
of this module runs in the user's own Python, so it imports nothing of regsweep's.
"""

from __future__ import annotations

import importlib
import json
import os
from pathlib import Path
from typing import Any

FILE_VARIABLE = "REGSWEEP_LIGHTNING_REPORTS"
_PACKAGES = {"Lightning": "lightning.pytorch", "PytorchLightning": "pytorch_lightning"}


class _Reports:
    # The epoch and the step of the last report, of any Trainer in this process.
    _last_place: tuple[int | None, int | None] = (None, None)

    def __init__(self) -> None:
        self._seen: dict[str, Any] = {}
        self._epoch = 0

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        """Write what was logged at the end of the epoch before, after the callbacks had run."""
        self._write(trainer, self._epoch, trainer.global_step)
        self._epoch = trainer.current_epoch

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._write(trainer, self._epoch, trainer.global_step)

    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if trainer.state.fn != "fit":
            self.on_test_end(trainer, module)
        elif not trainer.sanity_checking:
            self._write(trainer, self._epoch, trainer.global_step)

    def on_test_end(self, trainer: Any, module: Any) -> None:
        """These may be other rows under the same names, so they must not count as a new epoch."""
        self._write(trainer, *_Reports._last_place)

    def _write(self, trainer: Any, epoch: int | None, step: int | None) -> None:
        """Write the metrics that have been logged since the last call. Each is a new tensor."""
        metrics = trainer.callback_metrics
        new = {name: float(x) for name, x in metrics.items() if self._seen.get(name) is not x}
        self._seen = dict(metrics)
        if new and trainer.is_global_zero and FILE_VARIABLE in os.environ:
            _Reports._last_place = epoch, step
            with Path(os.environ[FILE_VARIABLE]).open("a") as file:
                file.write(json.dumps([epoch, step, new]) + "\n")


def __getattr__(name: str) -> type:
    """Make each package's callback class when it is asked for, as pickle does in a new process."""
    if name not in _PACKAGES:
        raise AttributeError(name)
    base = importlib.import_module(_PACKAGES[name]).Callback
    return globals().setdefault(name, type(name, (_Reports, base), {"__module__": __name__}))
