"""Reads the scores that a script logs, through MLflow, Lightning or Transformers."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from sweeps.backends.function import callbacks
from sweeps.backends.function.curves import Report, Source
from sweeps.usercode.trial_site import CALLBACKS

_ENTRY_POINTS = f"""\
[lightning.pytorch.callbacks_factory]
regsweep = {CALLBACKS}:Lightning

[pytorch_lightning.callbacks_factory]
regsweep = {CALLBACKS}:PytorchLightning
"""


def offer_callbacks(site: Path) -> None:
    """Offer our callbacks to Lightning and Transformers, in any Python that imports from `site`."""
    shutil.copyfile(callbacks.__file__, site / f"{CALLBACKS}.py")
    package = site / f"{CALLBACKS}-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {CALLBACKS}\nVersion: 1\n")
    (package / "entry_points.txt").write_text(_ENTRY_POINTS)


class LoggedReports:
    """Has the script log into a folder, whose files can be read without importing MLflow."""

    def __init__(self, folder: Path) -> None:
        self._store, self._of_callbacks = folder / "mlruns", folder / "callbacks.jsonl"
        self._offsets: dict[Path, int] = {}
        self.variables = {
            "MLFLOW_TRACKING_URI": self._store.as_uri(),
            "MLFLOW_ALLOW_FILE_STORE": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            callbacks.FILE_VARIABLE: str(self._of_callbacks),
        }

    def read(self) -> Iterator[Report]:
        """Yield each point that is new since the last call."""
        for line in self._new_lines(self._of_callbacks):
            epoch, step, scores = json.loads(line)
            for name, value in scores.items():
                yield Report(name, value, Source.CALLBACK, epoch, step)
        # Each metric is a file, with a line of the time, the value and the step for each point.
        points = []
        for metrics in self._store.glob("*/*/metrics"):
            for file in filter(Path.is_file, metrics.rglob("*")):
                name = file.relative_to(metrics).as_posix()
                for time, value, step, *_ in map(bytes.split, self._new_lines(file)):
                    # A script that gives no step gets 0.
                    report = Report(name, float(value), Source.MLFLOW, step=int(step) or None)
                    points.append((int(time), report))
        yield from (report for _, report in sorted(points, key=lambda point: point[0]))

    def _new_lines(self, file: Path) -> list[bytes]:
        if not file.exists():
            return []
        with file.open("rb") as opened:
            start = opened.seek(self._offsets.get(file, 0))
            whole, ending, _ = opened.read().rpartition(b"\n")
        self._offsets[file] = start + len(whole + ending)
        return whole.splitlines()
