"""Arrow's reader, for the body of a large, regular CSV file.

It is eight times as fast as Python's, but counts no lines and takes no space before a quote. So it
declines whatever is irregular, and Python's reader then reads that, or names the line at fault.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sweeps.spec import limits


def read_body(path: Path, delimiter: str, first_line: int, width: int) -> pd.DataFrame | None:
    """Stripped text cells, indexed by line number."""
    names = list(map(str, range(width)))
    try:
        with path.open("rb") as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(skip_rows=first_line - 1, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
    except pa.ArrowInvalid:
        return None
    limits.check_table(path, table.num_rows, width)
    columns, filled, unread = {}, np.zeros(table.num_rows, dtype=bool), table.columns
    del table
    for place in range(width):
        raw = unread.pop(0).combine_chunks()
        characters = np.frombuffer(raw.buffers()[2] or b"", np.uint8)
        cells = pc.utf8_trim_whitespace(raw)
        if (characters == ord("\n")).any() or pc.any(pc.starts_with(cells, '"')).as_py():
            return None
        filled |= pc.binary_length(cells).to_numpy() > 0
        columns[place] = pd.array(cells, "str")
    frame = pd.DataFrame(columns, index=np.arange(len(filled)) + first_line, copy=False)
    return frame if filled.all() else frame[filled]
