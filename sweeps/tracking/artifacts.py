"""Gives each trial's run in MLflow the artifacts that its script has logged."""

from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from mlflow import MlflowClient
from mlflow.entities import Run

from sweeps.system.files import link_or_copy
from sweeps.tracking.runs import KEY_TAG

_COPIED_TAG = "regsweep.artifacts"
_FOLDER_PREFIXES = {"trials/": "trial-", "confirmations/": "run-"}


def copy_artifacts(client: MlflowClient, runs: Iterable[Run], artifacts: Path) -> None:
    """Copy to each run its folder in `artifacts`, unless that has been done."""
    for run in runs:
        name = run.data.tags[KEY_TAG]
        for key_prefix, prefix in _FOLDER_PREFIXES.items():
            name = name.replace(key_prefix, prefix)
        is_due = run.info.lifecycle_stage == "active" and _COPIED_TAG not in run.data.tags
        if is_due and (artifacts / name).is_dir():
            _copy(client, run, artifacts / name)
            client.set_tag(run.info.run_id, _COPIED_TAG, "copied")


def _copy(client: MlflowClient, run: Run, folder: Path) -> None:
    place = urlsplit(run.info.artifact_uri)
    if place.scheme != "file":
        client.log_artifacts(run.info.run_id, str(folder))
        return
    # Links spare a second copy of every trial's model.
    for file in filter(Path.is_file, folder.rglob("*")):
        link_or_copy(file, Path(unquote(place.path)) / file.relative_to(folder))
