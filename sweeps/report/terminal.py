"""The pieces that all terminal output shares."""

from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from sweeps.records import DataSummary

_PIPED_WIDTH = 140


def plain_console(file: TextIO) -> Console:
    """A console on which users' text is never markup."""
    width = None if file.isatty() else _PIPED_WIDTH
    return Console(file=file, markup=False, emoji=False, highlight=False, width=width)


def table(*headings: str) -> Table:
    """A heading that starts with ">" makes a column of figures."""
    made = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        if heading.startswith(">"):
            made.add_column(heading[1:], justify="right", no_wrap=True)
        else:
            made.add_column(heading, overflow="fold")
    return made


def data_line(data: DataSummary) -> str:
    task = f"classification into {len(data.classes)} classes" if data.classes else data.task
    if len(data.input_shape) == 3:
        task += f" from images of {' × '.join(map(str, data.input_shape))}"
    task += f"; {data.unlabelled:,} unlabelled rows" * bool(data.unlabelled)
    return (
        f"{data.source}: {data.target}, {task}; {data.rows['train']:,} training, "
        f"{data.rows['validation']:,} validation and {data.rows['test']:,} test rows."
    )
