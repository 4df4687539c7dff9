"""Saves a data frame or arrays as a file, so that the sweep can be resumed and repeated."""

import hashlib
import io
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sweeps.data.reading.dtypes import frame_of, typed_columns
from sweeps.errors import BadInput
from sweeps.system.files import write_whole

InMemory: TypeAlias = pd.DataFrame | tuple[ArrayLike, ArrayLike]


def keep(data: InMemory, folder: Path) -> tuple[Path, str | None]:
    """Save the data under its hash. Return the file, and the target column if one was added."""
    if isinstance(data, pd.DataFrame):
        return _keep_frame(data, folder), None
    x, y = data[0], np.asarray(data[1])
    rows = len(np.asarray(x))
    if y.shape != (rows,):
        raise BadInput(f"(x, y): y must have the shape [{rows}], not {list(y.shape)}.")
    if isinstance(x, pd.DataFrame) or np.ndim(x) == 2:
        frame = x if isinstance(x, pd.DataFrame) else pd.DataFrame(x).add_prefix("c")
        name = "label" if "label" not in frame else "label_"
        return _keep_frame(frame.assign(**{name: y}), folder), name
    content = io.BytesIO()
    np.savez(content, x=np.asarray(x), y=y.astype(str) if y.dtype == object else y)
    return _write(folder, content.getvalue(), "arrays.npz", content.getvalue()), None


def _keep_frame(frame: pd.DataFrame, folder: Path) -> Path:
    table = frame_of(typed_columns(frame), pd.RangeIndex(len(frame)))
    key = repr(list(table.columns)).encode()
    key += pd.util.hash_pandas_object(table).to_numpy().tobytes()
    # The hash of a time ignores whether it has a zone.
    key += "".join(table.select_dtypes("datetimetz").columns).encode()
    return _write(folder, key, "frame.parquet", table.to_parquet())


def _write(folder: Path, key: bytes, name: str, content: bytes) -> Path:
    path = folder / hashlib.sha256(key).hexdigest()[:16] / name
    if not path.exists():
        write_whole(path, content)
    return path
