"""This module deletes a sweep: its MLflow runs first, so that a failure there can be retried."""

import shutil

from sweeps.errors import SweepFailed
from sweeps.ledger.home import SweepFolder
from sweeps.ledger.tracked import Tracked
from sweeps.system.environment import PRIVATE_MLFLOW, variables
from sweeps.tracking.mirror_process import SHORT_RETRIES
from sweeps.tracking.runs import NOTE_TAG, PARENT_TAG, VIEW_TAG
from sweeps.tracking.store import Store


def delete_sweep(folder: SweepFolder, keep_runs: bool) -> None:
    """Delete the sweep's folder and, unless `keep_runs`, its runs. The ledger may be damaged."""
    with folder.driving():
        tracked = Tracked.read(folder)
        if tracked and not keep_runs:
            store = Store.recalled(folder.home, tracked.uri)
            try:
                with variables(PRIVATE_MLFLOW | SHORT_RETRIES | store.login), store.turn():
                    _delete_runs(store, tracked)
            except Exception as error:
                raise SweepFailed(
                    f"the runs in {store.label} could not be deleted, so the sweep is kept: "
                    f"{store.cause_of(error)}. Try again, or add --keep-runs."
                ) from None
        folder.ledger.unlink()
        shutil.rmtree(folder.path)


def _delete_runs(store: Store, tracked: Tracked) -> None:
    """Delete the sweep's runs but not its experiment, whose name MLflow would then block."""
    if store.file and not store.file.exists():
        return
    from sweeps.tracking.client import connect
    from sweeps.tracking.mirror import tagged_runs

    client = connect(store)
    parent = client.get_run(tracked.run_id)
    experiment = client.get_experiment(tracked.experiment_id)
    for run in [*tagged_runs(client, tracked.experiment_id, PARENT_TAG, tracked.run_id), parent]:
        if run.info.lifecycle_stage == "active":
            client.delete_run(run.info.run_id)
        if store.artifacts and run is not parent:
            shutil.rmtree(store.artifacts / run.info.run_id, ignore_errors=True)
    owns_note = experiment.tags.get(NOTE_TAG) == parent.data.tags.get(NOTE_TAG)
    view = VIEW_TAG + tracked.run_id
    for tag in [view, NOTE_TAG] if owns_note else [view]:
        if tag in experiment.tags and experiment.lifecycle_stage == "active":
            client.delete_experiment_tag(tracked.experiment_id, tag)
    if store.artifacts:
        artifacts = store.artifacts / tracked.run_id / "artifacts"
        # Versions in the model registry point into `registered`.
        shutil.rmtree(artifacts / "model", ignore_errors=True)
        for name in ("report.html", "sweep.yaml"):
            (artifacts / name).unlink(missing_ok=True)
