"""Reads the table that Lightning prints after `trainer.test` and `trainer.validate`.

With rich installed, `│` parts the columns. Without it, the cells are centred between spaces.
"""

import contextlib
import re
from collections.abc import Iterator

from sweeps.backends.function.curves import Report, Source

_WALL = re.compile(r"[│┃|]")
_HEADING = re.compile(
    r"[\s│┃|]*(?:Test|Validate|Runningstage\.\w+) metric(?:[\s│┃|]+DataLoader \d+)+[\s│┃|]*"
)
_LOADER = re.compile(r"DataLoader (\d+)")
_RULE = re.compile(r"[\u2500-\u257f+|=-]{10,}")
_PLAIN_VALUE = re.compile(r"(?<=\s)(?:-?\d[\d.]*(?:e[-+]\d+)?|nan|-?inf)(?!\S)")


class ResultTable:
    """Is given each printed line, and takes those that belong to a table."""

    def __init__(self) -> None:
        self._columns: dict[int, float] = {}  # The middle of each data loader's heading.
        self._rules = 0
        self._rows: list[tuple[str, dict[int, str]]] = []

    def take(self, line: str) -> list[Report] | None:
        """Return None for a line outside a table. A table's reports come with its last line."""
        if "DataLoader" in line and _HEADING.fullmatch(line):
            headings = _LOADER.finditer(line)
            self._columns = {int(found[1]): _middle(found) for found in headings}
            self._rules = 0
            self._rows = []
            return []
        if not self._columns:
            return None
        if _RULE.fullmatch(line.strip()):
            self._rules += 1
            return self._close() if self._rules == 2 else []
        if self._rules == 0:
            self._columns = {}
            return None
        is_walled = _WALL.match(line.lstrip())
        self._add_row(*(self._walled_row(line) if is_walled else self._plain_row(line)))
        return []

    def _walled_row(self, line: str) -> tuple[str, dict[int, str]]:
        name, *cells = (cell.strip() for cell in _WALL.split(line.strip())[1:])
        pairs = zip(self._columns, cells, strict=False)
        return name, {loader: cell for loader, cell in pairs if cell}

    def _plain_row(self, line: str) -> tuple[str, dict[int, str]]:
        """A cell may be empty, so each value goes to the heading that is nearest to it."""
        first_middle = min(self._columns.values())
        # The columns are equally wide, so that of the names ends at two thirds of this.
        values = [x for x in _PLAIN_VALUE.finditer(line) if _middle(x) > first_middle * 2 / 3]
        cells = {}
        for value in values:
            distances = {x: abs(middle - _middle(value)) for x, middle in self._columns.items()}
            cells[min(distances, key=distances.__getitem__)] = value[0]
        name = line[: values[0].start()] if values else line
        return name.strip(), cells

    def _add_row(self, name: str, cells: dict[int, str]) -> None:
        if cells:
            self._rows.append((name, cells))
        elif self._rows and name:
            # A long name goes on in the next line.
            start, cells = self._rows.pop()
            self._rows.append((f"{start} {name}", cells))

    def _close(self) -> list[Report]:
        reports = [report for row in self._rows for report in self._reports_in(*row)]
        self._columns = {}
        return reports

    def _reports_in(self, name: str, cells: dict[int, str]) -> Iterator[Report]:
        """The table leaves out the ending that Lightning gives a name with several data loaders."""
        for loader, cell in cells.items():
            names = [f"{name}/dataloader_idx_{loader}"]
            if len(cells) == 1:
                names.insert(0, name)
            with contextlib.suppress(ValueError):
                yield Report(names[0], float(cell), Source.TABLE, aliases=tuple(names[1:]))


def _middle(found: re.Match[str]) -> float:
    return (found.start() + found.end()) / 2
