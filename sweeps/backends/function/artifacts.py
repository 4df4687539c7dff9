"""Finds the artifacts and the models that a script has logged into its own MLflow store."""

import re
from pathlib import Path


def gather_artifacts(logs: Path) -> Path:
    """Move them into one folder, and return it. Each model, and each of many runs, lies apart."""
    gathered = logs / "artifacts"
    runs = [x for x in sorted(logs.glob("mlruns/*/*/artifacts")) if any(x.iterdir())]
    if len(runs) == 1:
        runs.pop().rename(gathered)
    for folder in (*runs, *sorted(logs.glob("mlruns/*/models/*/artifacts"))):
        target = gathered / _name(folder.parent)
        gathered.mkdir(exist_ok=True)
        folder.rename(gathered / folder.parent.name if target.exists() else target)
    return gathered


def _name(folder: Path) -> str:
    """Return the name of a run or a model if that can name a folder, and else its id."""
    meta = folder / "meta.yaml"
    text = meta.read_text(errors="replace") if meta.exists() else ""
    found = re.search(r"(?m)^(?:run_)?name: (\w[\w .-]{0,99})$", text)
    return found[1] if found else folder.name
