"""Copies a ledger into MLflow. It can be run again at any time and makes no duplicates.

MLflow chooses run ids, so runs are found again by their tags. A run that is still RUNNING was cut
short, and is written again: with equal timestamps, MLflow drops the repeated metrics.
"""

from collections.abc import Callable, Iterator

from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as StoredRun
from mlflow.exceptions import MlflowException

from sweeps.spec.changes import sweep_yaml
from sweeps.store.client import connect
from sweeps.store.export import publish_model
from sweeps.store.home import SweepFolder
from sweeps.store.ledger import Ledger
from sweeps.store.runs import Run, confirmation_run, saved_view, sweep_run, trial_run
from sweeps.store.tracking import Tracked, without_credentials

_KEY = "regsweep.run"


class Mirror:
    def __init__(self, folder: SweepFolder, ledger: Ledger, uri: str | None) -> None:
        self._folder, self._ledger, self._header = folder, ledger, ledger.header
        self._client = connect(uri, folder.home)
        self._experiment = self._find_experiment(on_disk=uri is None or uri.startswith("sqlite"))
        self._open: dict[str, str] = {}
        self._closed: set[str] = set()
        for stored in self._stored_runs():
            key = stored.data.tags[_KEY]
            deleted = stored.info.lifecycle_stage == "deleted"
            if key == "sweep" and deleted:
                continue
            if key == "sweep" or (stored.info.status == "RUNNING" and not deleted):
                self._open[key] = stored.info.run_id
            else:
                self._closed.add(key)

        status = ledger.status()
        self._parent = self._write("sweep", sweep_run(self._header, status, None), parent=None)
        self._client.update_run(self._parent, status="RUNNING")
        self._client.log_text(self._parent, sweep_yaml(self._header, status), "sweep.yaml")
        view = saved_view(self._header, self._parent)
        self._client.set_experiment_tag(
            self._experiment, f"mlflow.sharedViewState.{self._parent}", view
        )
        self._tracked = Tracked(
            uri=without_credentials(uri), experiment_id=self._experiment, run_id=self._parent
        )
        self._tracked.write(folder)

    def catch_up(self, give_up: Callable[[], bool] = lambda: False) -> bool:
        """Write the runs that have ended. False if it gave up before the last."""
        for table, describe in (("trials", self._trial), ("confirmations", self._confirmation)):
            for number in self._ledger.ended(table):
                if (key := f"{table}/{number}") not in self._closed:
                    if give_up():
                        return False
                    run = describe(number)
                    self._finish(self._write(key, run, self._parent), run)
                    self._closed.add(key)
        return True

    def _trial(self, number: int) -> Run:
        return trial_run(self._header, self._ledger.trial(number))

    def _confirmation(self, number: int) -> Run:
        run = self._ledger.confirmation(number)
        return confirmation_run(self._header, run, self._ledger.trial(run.trial))

    def close(self, caught_up: bool) -> None:
        """Give the sweep's own run its result and its final status."""
        status = self._ledger.status()
        best = self._ledger.trial(status.conclusion.best) if status.conclusion else None
        run = sweep_run(self._header, status, best)
        self._finish(self._write("sweep", run, parent=None), run)
        if status.conclusion:
            note = run.tags["mlflow.note.content"]
            self._client.set_experiment_tag(self._experiment, "mlflow.note.content", note)
            self._client.log_artifact(self._parent, str(self._folder.report))
            publish_model(self._client, self._parent, self._folder.model, status.register_as)
        if caught_up:
            self._tracked.model_copy(update={"mirrored": status.changed}).write(self._folder)

    def _find_experiment(self, on_disk: bool) -> str:
        name = self._header.name
        if (experiment := self._client.get_experiment_by_name(name)) is None:
            artifacts = (self._folder.home.mlflow / "artifacts").as_uri() if on_disk else None
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self._client.create_experiment(name, artifacts, tags)
        if experiment.lifecycle_stage == "deleted":
            raise MlflowException(
                f"its experiment {name!r} was deleted; restore it with `mlflow experiments "
                f"restore -x {experiment.experiment_id}`, or give the sweep another --name"
            )
        return experiment.experiment_id

    def _stored_runs(self) -> Iterator[StoredRun]:
        own, token = f"tags.`regsweep.sweep` = '{self._header.id}'", None
        while True:
            page = self._client.search_runs([self._experiment], own, ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _write(self, key: str, run: Run, parent: str | None) -> str:
        tags = run.tags
        if key not in self._open:
            own = {_KEY: key, "regsweep.sweep": self._header.id}
            own |= {"mlflow.parentRunId": parent} if parent else {}
            created = self._client.create_run(
                self._experiment, _ms(run.start), own | tags, run.name
            )
            self._open[key], tags = created.info.run_id, {}
        self._client.log_batch(
            self._open[key],
            [Metric(name, value, _ms(run.end), step) for name, value, step in run.metrics],
            [Param(*item) for item in run.params.items()],
            [RunTag(*item) for item in tags.items()],
            synchronous=True,
        )
        return self._open[key]

    def _finish(self, run_id: str, run: Run) -> None:
        self._client.set_terminated(run_id, run.status, _ms(run.end))


def _ms(seconds: float) -> int:
    return int(seconds * 1000)
