"""From a file to a table of text cells."""

import csv
import itertools
from collections import Counter
from pathlib import Path

import pandas as pd

from sweeps.errors import BadInput

_SNIFFED_LINES = 20
_DELIMITERS = ",;\t|"


def read_table(path: Path, header: bool = True) -> pd.DataFrame:
    """The file's cells, stripped, by row number. Without a header the columns are c0, c1…"""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            sample = "".join(itertools.islice(filter(str.strip, file), _SNIFFED_LINES))
        cells = pd.read_csv(
            path,
            sep=_delimiter(sample),
            header=None,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
            encoding="utf-8-sig",
        )
    except UnicodeDecodeError:
        raise BadInput(f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except csv.Error:
        raise BadInput(
            f"{path}: found no table. Its first lines must have the same number of cells, "
            "separated by commas, semicolons or tabs, with nothing above the header."
        ) from None
    except (OSError, pd.errors.ParserError) as error:
        raise BadInput(f"{path}: {str(error).strip()}") from None

    cells = cells.apply(lambda column: column.str.strip())
    cells.index += 1
    cells = cells[(cells != "").any(axis=1)]
    names = [f"c{place}" for place in cells.columns]
    if header and len(cells):
        names = [cell or name for cell, name in zip(cells.iloc[0], names, strict=True)]
        cells = cells.iloc[1:]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInput(
            f"{path}: more than one column is named {repeated[0]!r}. Rename one, or, if the first "
            "line is not a header, set data.header to false."
        )
    if cells.empty:
        raise BadInput(f"{path}: the table has no rows.")
    return cells.set_axis(names, axis=1)


def _delimiter(sample: str) -> str:
    one_column = sample and not set(_DELIMITERS) & set(sample)
    return "," if one_column else csv.Sniffer().sniff(sample, delimiters=_DELIMITERS).delimiter


def read_bundled(name: str) -> pd.DataFrame:
    """One of scikit-learn's small sets. Its target column is `target`."""
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(as_frame=True).frame
