"""The mirror copies a ledger into MLflow. It can run again at any time and makes no duplicates.

MLflow chooses run ids, so runs are found again by their tags. A run that is still RUNNING was cut
short, or is of a training in progress. It gets the metrics that it lacks or that have changed.
"""

import functools
import math
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunInfo, RunTag, ViewType
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from sweeps.backends.registry import describe
from sweeps.ledger.database import Ledger, Table
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.tracked import Tracked
from sweeps.spec.changes import sweep_yaml
from sweeps.system.environment import user_name
from sweeps.tracking import mlflow_internals
from sweeps.tracking.artifacts import copy_artifacts
from sweeps.tracking.client import check_experiment, connect
from sweeps.tracking.export import publish_model
from sweeps.tracking.runs import (
    CURVE_PREFIX,
    ERROR_TAG,
    KEY_TAG,
    NOTE_TAG,
    NOTED_TAG,
    PARENT_TAG,
    SWEEP_TAG,
    USER_TAG,
    VIEW_TAG,
    Run,
    confirmation_run,
    saved_view,
    sweep_run,
    trial_run,
)
from sweeps.tracking.store import Store

_SWEEP = "sweep"
_RUNS_AT_ONCE = 200
_SECONDS_BETWEEN_CURVES = 2


class Mirror:
    def __init__(self, folder: SweepFolder, ledger: Ledger, store: Store) -> None:
        self._folder = folder
        self._ledger = ledger
        self._header = ledger.header
        self._store = store
        self._client = connect(store)
        self._experiment = self._find_experiment()
        # These are the runs that the store has, by their keys.
        self._placed: dict[str, RunInfo] = {}
        for run in tagged_runs(self._client, self._experiment, SWEEP_TAG, self._header.id):
            if run.data.tags[KEY_TAG] != _SWEEP or not _is_deleted(run.info):
                self._placed[run.data.tags[KEY_TAG]] = run.info
        # For each table: all records below the first number are mirrored, and so are the others.
        self._done: dict[Table, tuple[int, set[int]]] = {
            "trials": (0, set()),
            "confirmations": (0, set()),
        }

        self._running: dict[str, Run] = {}
        self._next_curves = 0.0
        status = ledger.status()
        parent = self._tagged(_SWEEP, sweep_run(self._header, status, None))
        self._parent = self._write(_SWEEP, parent)
        self._tracked = Tracked(
            uri=store.public_uri, experiment_id=self._experiment, run_id=self._parent
        )
        self._tracked.write(folder)
        self._client.update_run(self._parent, status="RUNNING")
        self._client.log_text(self._parent, sweep_yaml(status), "sweep.yaml")
        view = saved_view(self._header, self._parent)
        self._client.set_experiment_tag(self._experiment, VIEW_TAG + self._parent, view)

    def catch_up(self, give_up: Callable[[], bool]) -> bool:
        """Write a run for each record that has ended. Return False if `give_up` cut this short."""
        at_once = _RUNS_AT_ONCE if self._store.file else 1
        for table, (first, later) in self._done.items():
            due = [number for number in self._ledger.ended(table, first) if number not in later]
            for start in range(0, len(due), at_once):
                if give_up():
                    return False
                numbers = due[start : start + at_once]
                self._copy(table, numbers)
                later.update(numbers)
            while first in later:
                first += 1
            self._done[table] = first, {number for number in later if number > first}
        if time.monotonic() > self._next_curves:
            self._follow_running()
            self._next_curves = time.monotonic() + _SECONDS_BETWEEN_CURVES
        return True

    def _follow_running(self) -> None:
        """Give each long training a run that is RUNNING, and extend its curves."""
        for table, (first, _) in self._done.items():
            for number in self._ledger.begun(table, first):
                key = f"{table}/{number}"
                placed = self._placed.get(key)
                run = self._tagged(key, self._describe(table, number))
                is_new = run.status == "RUNNING" and run != self._running.get(key)
                if is_new and not (placed and _is_deleted(placed)):
                    run_id = self._write(key, run)
                    if key not in self._running:
                        self._client.update_run(run_id, status="RUNNING")
                    self._running[key] = run

    def close(self, caught_up: bool) -> None:
        """Set the final status of the parent run and, if `caught_up`, log its report and model."""
        status = self._ledger.status()
        best = self._ledger.trial(status.conclusion.best) if status.conclusion else None
        run = sweep_run(self._header, status, best)
        self._client.set_terminated(self._write(_SWEEP, run), run.status, run.end)
        for key in self._running:
            self._client.set_terminated(self._placed[key].run_id, "KILLED")
        if not caught_up:
            return
        if self._folder.artifacts.exists():
            runs = tagged_runs(self._client, self._experiment, SWEEP_TAG, self._header.id)
            copy_artifacts(self._client, [*runs], self._folder.artifacts)
        if status.conclusion:
            self._describe_experiment(run.tags[NOTE_TAG])
            self._client.log_text(self._parent, sweep_yaml(status), "sweep.yaml")
            self._client.log_artifact(self._parent, str(self._folder.report))
        if status.conclusion and describe(self._header).keeps_model:
            publish_model(self._client, self._parent, self._folder.model, status.start.register_as)
        self._tracked.model_copy(update={"mirrored": status.changed}).write(self._folder)

    def _describe_experiment(self, verdict: str) -> None:
        """Show the verdict above the runs, unless someone else has written something there."""
        tags = self._client.get_experiment(self._experiment).tags
        note = tags.get(NOTE_TAG)
        if not note or tags.get(NOTED_TAG) == _signature(note):
            self._client.set_experiment_tag(self._experiment, NOTE_TAG, verdict)
            self._client.set_experiment_tag(self._experiment, NOTED_TAG, _signature(verdict))

    def _copy(self, table: Table, numbers: list[int]) -> None:
        new = []
        for number in numbers:
            key = f"{table}/{number}"
            placed = self._placed.get(key)
            self._running.pop(key, None)
            if placed and (_is_deleted(placed) or placed.status == "FINISHED"):
                continue
            run = self._tagged(key, self._describe(table, number))
            if not placed and self._store.file:
                new.append(run)
            # A trial that failed may have run again since.
            elif not placed or (placed.status, placed.end_time) != (run.status, run.end):
                if placed and ERROR_TAG in self._client.get_run(placed.run_id).data.tags:
                    self._client.delete_tag(placed.run_id, ERROR_TAG)
                self._client.set_terminated(self._write(key, run), run.status, run.end)
        if new and self._store.file:
            mlflow_internals.insert_runs(self._store.file, self._experiment, new)

    def _describe(self, table: Table, number: int) -> Run:
        if table == "trials":
            return trial_run(self._header, self._ledger.trial(number))
        run = self._ledger.run(number)
        return confirmation_run(self._header, run, self._ledger.trial(run.trial))

    def _tagged(self, key: str, run: Run) -> Run:
        """Add the tags by which a run is found again."""
        tags = {KEY_TAG: key, SWEEP_TAG: self._header.id, USER_TAG: user_name()}
        if key != _SWEEP:
            tags[PARENT_TAG] = self._parent
        return replace(run, tags=run.tags | tags)

    def _write(self, key: str, run: Run) -> str:
        """Create or update a run through MLflow's client, and return its id."""
        tags = run.tags
        if key in self._placed:
            metrics = self._changed_metrics(key, run)
        else:
            info = self._client.create_run(self._experiment, run.start, tags, run.name).info
            self._placed[key] = info
            metrics = [Metric(name, value, run.end, step) for name, value, step in run.metrics]
            tags = {}
        self._client.log_batch(
            self._placed[key].run_id,
            metrics,
            [Param(*item) for item in run.params.items()],
            [RunTag(*item) for item in tags.items()],
            synchronous=True,
        )
        return self._placed[key].run_id

    def _changed_metrics(self, key: str, run: Run) -> list[Metric]:
        """List what must be logged to a run that the store has, for it to show `run`'s metrics."""
        run_id = self._placed[key].run_id
        shown = self._client.get_run(run_id).data.metrics
        history = functools.partial(self._client.get_metric_history, run_id)
        # Points that were logged while it ran have an earlier time, so MLflow would keep both.
        curves = [name for name in shown if name.startswith(CURVE_PREFIX)]
        logged = {(name, x.value, x.step) for name in curves for x in history(name)}
        changed = []
        scores = {}
        for name, value, step in run.metrics:
            if not name.startswith(CURVE_PREFIX):
                scores[name] = value
            elif (name, value, step) not in logged:
                changed.append(Metric(name, value, run.end, step))
        if run.status != "RUNNING" and key != _SWEEP:
            # A trial that failed or was pruned must lose the score that it had while it ran.
            # MLflow cannot remove a metric, but it sorts NaN last.
            for name, value in shown.items():
                if name not in curves and not math.isnan(value):
                    scores.setdefault(name, math.nan)
        for name, value in scores.items():
            if name not in shown:
                changed.append(Metric(name, value, run.end, 0))
            elif value != shown[name]:
                # Of the values at one step, MLflow shows that with the latest time.
                latest = max(earlier.timestamp for earlier in history(name))
                changed.append(Metric(name, value, max(run.end, latest + 1), 0))
        return changed

    def _find_experiment(self) -> str:
        name = self._header.name
        folder = self._store.artifacts
        check_experiment(self._client, self._store, name)
        if experiment := self._client.get_experiment_by_name(name):
            return experiment.experiment_id
        tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            return self._client.create_experiment(name, folder and folder.as_uri(), tags)
        except MlflowException:
            # Someone else's sweep of the same name may have created it in the meantime.
            if experiment := self._client.get_experiment_by_name(name):
                return experiment.experiment_id
            raise


def _is_deleted(run: RunInfo) -> bool:
    return run.lifecycle_stage == "deleted"


def _signature(note: str) -> str:
    return f"{user_name()} {zlib.crc32(note.encode()):08x}"


def tagged_runs(client: MlflowClient, experiment: str, tag: str, id_: str) -> Iterator[StoredRun]:
    """Yield the experiment's runs whose `tag` equals `id_`, including the deleted ones."""
    query = f"tags.`{tag}` = '{id_}'"
    token = None
    while True:
        page = client.search_runs([experiment], query, ViewType.ALL, page_token=token)
        yield from page
        token = page.token
        if not token:
            return
