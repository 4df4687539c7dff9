"""The pieces that all terminal output shares."""

from collections.abc import Sequence
from typing import TextIO

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

_PIPED_WIDTH = 140


def plain_console(file: TextIO) -> Console:
    """Make a console on which users' text is never markup."""
    width = None if file.isatty() else _PIPED_WIDTH
    return Console(file=file, markup=False, emoji=False, highlight=False, width=width)


def table(*headings: str) -> Table:
    """Start a table. A heading that starts with ">" makes a column of figures."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        if heading.startswith(">"):
            made.add_column(heading[1:], justify="right", no_wrap=True)
        else:
            made.add_column(heading, overflow="fold")
    return made


def whole_cells(width: int, headings: Sequence[str], rows: Sequence[Sequence[str | Text]]) -> Group:
    """Lay out a table that never folds or cuts a figure.

    In a narrow terminal its columns move closer, and those that still do not fit go on in another
    table, which repeats the first column.
    """
    names = [heading.removeprefix(">") for heading in headings]
    widths = [max(map(len, column)) for column in zip(names, *rows, strict=True)]
    parts = [[0]]
    for column in range(1, len(widths)):
        if len(parts[-1]) > 1 and sum(widths[i] + 1 for i in parts[-1]) + widths[column] > width:
            parts.append([0])
        parts[-1].append(column)
    tables = []
    for part in parts:
        made = table(*(headings[i] for i in part))
        tables.append(made)
        if sum(widths[i] + 2 for i in part) - 2 > width:
            made.padding = 0
        for row in rows:
            made.add_row(*(row[i] for i in part))
    return Group(*tables)
