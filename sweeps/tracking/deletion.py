"""Deleting a sweep: its MLflow runs first, so that a failure there can be tried again."""

import contextlib
import shutil
from pathlib import Path

from sweeps.errors import SweepFailed
from sweeps.ledger.home import SweepFolder
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking.mirror_process import IMPATIENT
from sweeps.tracking.mlflow_internals import artifacts_of
from sweeps.tracking.runs import NOTE_TAG, PARENT_TAG, VIEW_TAG
from sweeps.tracking.store import Store, Tracked


def delete_sweep(folder: SweepFolder, keep_runs: bool) -> None:
    """Needs no ledger, so that a damaged sweep can be deleted too."""
    with folder.driving():
        if not keep_runs and (tracked := Tracked.read(folder)):
            given = Store.chosen(folder.home, None, Path.cwd())
            store = given if given.stored == tracked.uri else Store(folder.home, tracked.uri)
            try:
                with variables(PRIVATE_MLFLOW | IMPATIENT | store.login):
                    _delete_runs(store, tracked)
            except Exception as error:
                raise SweepFailed(
                    f"the runs in {store.label} could not be deleted, so the sweep is kept: "
                    f"{store.censor(str(error)):.200}. Try again, or add --keep-runs."
                ) from None
        folder.ledger.unlink()
        shutil.rmtree(folder.path)


def _delete_runs(store: Store, tracked: Tracked) -> None:
    """The experiment stays: once deleted, it would block its name."""
    if store.file and not store.file.exists():
        return
    from sweeps.tracking.client import connect
    from sweeps.tracking.mirror import tagged_runs

    client = connect(store)
    parent, experiment = (
        client.get_run(tracked.run_id),
        client.get_experiment(tracked.experiment_id),
    )
    for run in [*tagged_runs(client, tracked.experiment_id, PARENT_TAG, tracked.run_id), parent]:
        if run.info.lifecycle_stage == "active":
            client.delete_run(run.info.run_id)
    is_its_note = experiment.tags.get(NOTE_TAG) == parent.data.tags.get(NOTE_TAG)
    for tag in [VIEW_TAG + tracked.run_id, *[NOTE_TAG] * is_its_note]:
        if tag in experiment.tags and experiment.lifecycle_stage == "active":
            client.delete_experiment_tag(tracked.experiment_id, tag)
    if store.file:
        artifacts = artifacts_of(store.file) / tracked.run_id / "artifacts"
        # Versions in the model registry point into `registered`.
        shutil.rmtree(artifacts / "model", ignore_errors=True)
        for name in ("report.html", "sweep.yaml"):
            with contextlib.suppress(FileNotFoundError):
                (artifacts / name).unlink()
