"""Times `regsweep check` on a large table, and on an input past each limit, with memory capped.

python benchmarks/large_inputs.py
"""

import gzip
import io
import os
import resource
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from processes import REGSWEEP

CAP_BYTES, CAP_SECONDS = 6 << 30, 60


def write_table(path: Path, rows: int) -> None:
    """Write 50 columns: 39 of numbers with gaps, 9 of categories, a date and the target."""
    source = np.random.default_rng(0)
    columns = {
        f"n{n}": pa.array(
            source.normal(size=rows).round(4), mask=source.random(rows) < 0.01 * (n < 5)
        )
        for n in range(39)
    }
    columns |= {
        f"k{n}": pa.array([f"level{x}" for x in range(4 + n)]).take(
            source.integers(4 + n, size=rows)
        )
        for n in range(9)
    }
    columns["day"] = pa.array(np.datetime64("2020-01-01") + source.integers(1500, size=rows))
    columns["y"] = pa.array(source.integers(2, size=rows))
    pyarrow.csv.write_csv(pa.table(columns), path)


def check(path: Path) -> str:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))

    start, command = time.perf_counter(), [REGSWEEP, "check", str(path), "--target", "y"]
    child = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=cap
    )
    message = child.stderr.read().replace(f"{path.parent}/", "").strip()
    _, status, usage = os.wait4(child.pid, 0)
    seconds, code = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    return f"exit {code}, {seconds:.1f} s, {usage.ru_maxrss / 1e6:.2f} GB  {message:.130}"


def packed(head: bytes, repeated: bytes, times: int) -> bytes:
    return gzip.compress(head) + gzip.compress(repeated) * times


def sparse(path: Path) -> None:
    with path.open("wb") as file:
        file.truncate(5 * 10**9)


def workbook() -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 400_000_000)
    return content.getvalue()


def levels(path: Path) -> None:
    rows = np.arange(500_000)
    pd.DataFrame({"k": pd.Series(rows % 10_000).map("k{}".format), "y": rows % 7}).to_parquet(
        path.with_suffix(".parquet")
    )
    path.write_text(f"data: {{source: {path.stem}.parquet, max_levels: 10000}}")


ALIASES = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)
)
PAST_LIMITS: dict[str, bytes | Callable[[Path], None]] = {
    "bytes.csv": sparse,
    "rows.csv": b"x,y\n" + b"1,0\n2,1\n" * 3_000_000,
    "rows.csv.gz": packed(b"x,y\n", b"1,0\n2,1\n" * 10**6, 500),
    "cells.csv.gz": packed(
        b"".join(b"x%d," % n for n in range(999)) + b"y\n", (b"1," * 999 + b"0\n") * 5000, 500
    ),
    "line.csv.gz": packed(b"x,y\n", b"1" * 10**7, 500),
    "rows.jsonl": b'{"x":1,"y":0}\n' * 5_000_002,
    "columns.csv": b"".join(b"x%d," % n for n in range(100_000))
    + b"y\n"
    + (b"1," * 100_000 + b"0\n") * 20,
    "classes.csv": b"x,y\n" + b"".join(b"%d,k%d\n" % (n % 7, n) for n in range(5000)),
    "unpacked.xlsx": lambda path: path.write_bytes(workbook()),
    "inputs.yaml": levels,
    "size.yaml": b"#" * 10**7,
    "nesting.yaml": b"data: " + b"[" * 5000,
    "aliases.yaml": ALIASES.encode(),
    "grid.yaml": lambda path: path.write_text(
        "data: {source: 100.csv}\nsearch: {sampler: grid}\n"
        "params: {width: {min: 1, max: 100000}, patience: {min: 1, max: 100000}}"
    ),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in (100, 100_000, 1_000_000):
            write_table(path := Path(folder, f"{rows}.csv"), rows)
            print(f"{rows:>9,} rows: {check(path)}", flush=True)
        for name, content in PAST_LIMITS.items():
            path = Path(folder, name)
            content(path) if callable(content) else path.write_bytes(content)
            print(f"{name:>14}: {check(path)}", flush=True)


if __name__ == "__main__":
    main()
