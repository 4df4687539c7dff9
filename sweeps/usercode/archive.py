"""Tells a project's own files from others, and extracts a zip file of them."""

import zipfile
from pathlib import Path

from sweeps.system.files import Payload, opened


def is_foreign(path: Path) -> bool:
    """Tell whether this is hidden, a cache, an environment or a record of runs."""
    marks = ("pyvenv.cfg", "conda-meta", "mlflow/mlflow.db")
    is_home = next(path.glob("sweeps/*/driver.lock"), None)
    is_generated = path.name in ("__pycache__", "mlruns", "node_modules", "wandb")
    return bool(
        path.name.startswith(".")
        or is_generated
        or is_home
        or any((path / x).exists() for x in marks)
    )


def unpack(packed: Payload, folder: Path) -> None:
    """Extract a zip file, and keep its programs executable."""
    with opened(packed) as file, zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            Path(archive.extract(entry, folder)).chmod(0o644 | entry.external_attr >> 16 & 0o111)
