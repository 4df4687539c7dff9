"""Reads the scores that a script reports: in the lines that it prints, or through MLflow."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sweeps.records import Scores

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)"
# A number may be printed as a tensor or one of NumPy's, or in quotes.
_VALUE = rf"""["']?\s*[=:]\s*["'\[]?(?:[\w.]+\(\[?)?({_NUMBER})(?![\w:/]|\.\d)"""
_COLOURS = re.compile(r"\x1b\[[\d;]*[a-zA-Z]")
_LONGEST_LINE = 1 << 16


class PrintedReports:
    """Finds `name=0.41`, `name: 0.41` and lines of JSON. Only `wanted` names may have spaces."""

    def __init__(self, wanted: Sequence[str]) -> None:
        names = "|".join(
            [*map(re.escape, sorted(wanted, key=len, reverse=True)), r"[^\W\d][\w/-]*"]
        )
        self._pair = re.compile(rf"(?<![\w./-])({names}){_VALUE}", re.IGNORECASE)
        self._rest = b""

    def read(self, more: bytes) -> Iterator[Scores]:
        """Yield the scores in each line that is now whole."""
        *lines, rest = re.split(rb"[\r\n]", self._rest + more)
        self._rest = rest[-_LONGEST_LINE:]
        texts = (_COLOURS.sub("", line[-_LONGEST_LINE:].decode(errors="replace")) for line in lines)
        return filter(None, map(self._scores, texts))

    def _scores(self, line: str) -> Scores:
        try:
            return dict(_numbers(json.loads(line).items()))
        except (ValueError, AttributeError, RecursionError):
            return {name: float(x) for name, x in self._pair.findall(line)}


def _numbers(pairs: Iterable[tuple[str, object]]) -> Iterator[tuple[str, float]]:
    for name, x in pairs:
        if isinstance(x, dict):
            yield from _numbers((f"{name}.{inner}", each) for inner, each in x.items())
        elif isinstance(x, int | float) and not isinstance(x, bool):
            yield name, float(x)


class LoggedReports:
    """Has the script's MLflow write to a folder, whose files can be read without importing MLflow.

    Each metric is a file there, with a line of the time, the value and the step for each point.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._read = folder, dict[Path, int]()
        self.variables = {
            "MLFLOW_TRACKING_URI": folder.as_uri(),
            "MLFLOW_ALLOW_FILE_STORE": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }

    def read(self) -> Iterator[Scores]:
        """Yield each point that is new since the last call, in the order of their times."""
        points = []
        for metrics in self._folder.glob("*/*/metrics"):
            for file in filter(Path.is_file, metrics.rglob("*")):
                *lines, _ = file.read_text().split("\n")
                name = file.relative_to(metrics).as_posix()
                for time, value, *_ in map(str.split, lines[self._read.get(file, 0) :]):
                    points.append((int(time), {name: float(value)}))
                self._read[file] = len(lines)
        return (scores for _, scores in sorted(points, key=lambda point: point[0]))
