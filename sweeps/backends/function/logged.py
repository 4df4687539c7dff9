"""Reads the scores that a script logs, through Lightning, Transformers, MLflow or TensorBoard."""

import json
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from sweeps.backends.function import callbacks
from sweeps.backends.function.curves import Report, Source
from sweeps.backends.function.event_files import EventReports
from sweeps.backends.function.names import NO_SCORE
from sweeps.usercode.routes import Routes
from sweeps.usercode.trial_site import CALLBACKS
from sweeps.verdict.directions import usual_direction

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
    """Has the script log into a folder, whose files can be read without importing MLflow.

    Make it before the trial starts. `routes` lead to the trial's copy of the project.
    """

    def __init__(self, folder: Path, routes: Routes) -> None:
        self._events = EventReports(routes.area, routes.site)
        self._store, self._of_callbacks = folder / "mlruns", folder / "callbacks.jsonl"
        self._offsets: dict[Path, int] = {}
        self.variables = {
            "MLFLOW_TRACKING_URI": self._store.as_uri(),
            "MLFLOW_ALLOW_FILE_STORE": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            callbacks.FILE_VARIABLE: str(self._of_callbacks),
        }

    def read(self, has_ended: bool) -> Iterator[Report]:
        """Yield each point that is new since the last call."""
        yield from self._from_callbacks()
        yield from self._from_mlflow()
        # A framework's own event files repeat what its callback gets, some of it under other names.
        has_callback = self._of_callbacks.exists()
        for report in self._events.read(has_ended):
            yield replace(report, is_incidental=True) if has_callback else report

    def _from_callbacks(self) -> Iterator[Report]:
        for line in self._new_lines(self._of_callbacks):
            epoch, step, scores = json.loads(line)
            for name, value in scores.items():
                is_incidental = _is_incidental(name, scores)
                yield Report(name, value, Source.CALLBACK, epoch, step, is_incidental=is_incidental)

    def _from_mlflow(self) -> Iterator[Report]:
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


def _is_incidental(name: str, logged: Collection[str]) -> bool:
    """Tell times and the like, and the twins that Lightning makes of a name, such as loss_epoch."""
    stem = re.sub(r"_(?:step|epoch)(?=$|/dataloader_idx_)", "", name)
    if stem != name and stem in logged:
        return True
    return bool(NO_SCORE.search(name)) and usual_direction(name) is None
