import io

import pytest
from rich.console import Console

from sweeps.report.terminal import whole_cells

HEADINGS = [
    "arm",
    "best at",
    ">test loss",
    ">gain",
    ">95% interval",
    "verdict",
    ">train",
    ">predict",
]
ROWS = [
    ("ensemble_size", "0.218", "0.3256", "-0.120", "-0.428 to +0.188", "unclear", "0.73×", "8×"),
    ("all", "see below", "0.1684", "+0.037", "-0.025 to +0.129", "helps", "3.8×", "4×"),
]


def printed(width):
    console = Console(file=io.StringIO(), width=width)
    console.print(whole_cells(width, HEADINGS, ROWS))
    return console.file.getvalue().splitlines()


@pytest.mark.parametrize("width", [30, 40, 60, 78, 79, 80, 85, 86, 140])
def test_every_cell_stands_whole_beside_its_arm(width):
    lines = printed(width)
    for arm, *cells in ROWS:
        own = "\n".join(line for line in lines if line.startswith(arm))
        assert all(cell in own for cell in cells)


def test_the_default_verdict_is_one_table_in_eighty_columns():
    assert len(printed(80)) == 2 + len(ROWS)
