"""Read a folder of tables for the benchmarks that take one.

The folder holds a file NAME.csv for each table, and an `index.json` such as

    {"churn": {"target": "Churn", "task": "binary"},
     "houses": {"target": "price", "task": "regression"}}

Any task but "regression" is a classification.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Table:
    path: Path
    target: str
    task: str  # "classification" or "regression", as `data.task` spells them

    @property
    def name(self) -> str:
        return self.path.stem


def list_tables(folder: Path, names: list[str] | None = None) -> list[Table]:
    """Return the tables with these names, or else all that the folder's index lists."""
    index_file = folder / "index.json"
    if not index_file.is_file():
        sys.exit(f"error: {index_file} is missing. benchmarks/table_folder.py shows an example.")
    index = json.loads(index_file.read_text())

    tables = []
    for name in names or index:
        if name not in index:
            sys.exit(f"error: {index_file} has no table {name!r}. It has {', '.join(index)}.")
        path = (folder / f"{name}.csv").resolve()
        if not path.is_file():
            sys.exit(f"error: {index_file} lists {name!r}, but {path} is missing.")
        task = "regression" if index[name]["task"] == "regression" else "classification"
        tables.append(Table(path, index[name]["target"], task))
    return tables
