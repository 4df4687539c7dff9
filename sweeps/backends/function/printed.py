"""Reads the scores in what a script prints: its lines, JSON, progress bars and tables."""

import contextlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sweeps.backends.function.curves import Report, Source
from sweeps.backends.function.names import NO_SCORE, PART, key_of, names_a_part
from sweeps.backends.function.numbers import Unreadable, read_value
from sweeps.backends.function.result_table import ResultTable
from sweeps.verdict.directions import usual_direction

_LONGEST_LINE = 1 << 16
_COLOURS = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")
_TQDM = re.compile(
    r"(?:\| *(?P<done>[\d.]+)[kMG]?/(?P<total>\S+)|(?<![\w.])(?P<count>\d+)[a-z]+)"
    r" \[\d+:\d\d(?:[^\[\]]|\[[^\[\]]*\])*\]"
)
_START = r"(?<![\w./@-])(?<!best )(?<!max )(?<!num )"
_AFTER = r"""["']?\s*[=:#]?\s*["'\[(]?\s*"""
_EPOCH = re.compile(
    rf"(?i){_START}(?:(?:train|trainer)[/.])?epoch{_AFTER}(\d+(?:\.\d+)?)(?![\d.]*[a-z%])"
)
_STEP = re.compile(rf"(?i){_START}(?:global_step|step|iter|iteration|batch){_AFTER}(\d[\d,]*)")
_FRACTION = re.compile(r"[\[(]\s*(\d+)\s*/\s*\d+")
_BEST = re.compile(
    r"(?i)\b(?:best|min|max|minimum|maximum|lowest|highest|prev|previous|old|target)\b"
    r"(?:[^|,;()\[\]\d]|(?<=epoch )\d+|(?<=epoch)=\d+)*$"
)
# A number after a space, which is read only if the sweep asks for its name.
_BARE = re.compile(r"(?<![\w./@-])([^\W\d][\w/@-]{0,80}) +[-+]?\d*\.\d")


class Ambiguous(Exception):
    """A line names a metric that the sweep needs, and its value is in doubt."""

    def __init__(self, problem: str, line: str) -> None:
        super().__init__(f"{problem}:\n  {line.strip():.300}")


class PrintedReports:
    """Finds reports such as `val_loss=0.41`. The `wanted` names may be spelled `Val loss` too."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = {key_of(name): name for name in wanted}
        # A name may follow the word for its rows at some distance, as in "[val] epoch 3 loss=0.4".
        endings = {re.sub(r"^(?:train|val|test|dev|eval)_", "", key) for key in self._wanted}
        keys = sorted({*self._wanted, *endings}, key=len, reverse=True)
        spelled = "|".join(re.escape(key).replace("_", "[ _/.-]") for key in keys)
        literal = "|".join(map(re.escape, sorted(wanted, key=len, reverse=True)))
        self._named = re.compile(
            rf"""(?i)(?<![\w./@-])(?:(?P<name>{literal}|{spelled}|[^\W\d][\w/@-]{{0,80}})"""
            rf"""["']?\s*[=:](?!=)\s*|(?P<bare>{literal}|{spelled}) +(?=[-+−]?[\d,]*\.\d|nan\b))"""
        )
        self._rest, self._follows_return = b"", False
        self._epoch: float | None = None
        self._step: int | None = None
        self._bars, self._bar_state = 0, (0.0, "")
        self._has_decimal_points = False
        self._table = ResultTable()
        # For each wanted name, the longer names that it has been printed within, with a line.
        self.longer_names: dict[str, dict[str, str]] = {name: {} for name in wanted}

    def read(self, more: bytes) -> Iterator[Report]:
        """Yield the reports in each line that is now whole. Raises Ambiguous."""
        # A carriage return at the very end may yet turn out to be the start of a line's end.
        *pieces, rest = re.split(rb"(\r\n|\n|\r(?=[^\n]))", self._rest + more)
        self._rest = rest[-_LONGEST_LINE:]
        for raw, ending in zip(pieces[::2], pieces[1::2], strict=True):
            line = _COLOURS.sub("", raw[-_LONGEST_LINE:].decode(errors="replace"))
            was_redrawn = self._follows_return
            self._follows_return = ending == b"\r" and bool(line.strip() or not was_redrawn)
            bar = _TQDM.search(line)
            in_table = None if bar else self._table.take(line)
            if in_table is not None:
                yield from in_table
            elif bar:
                yield from self._in_bar(line[: bar.end()], bar)
                yield from self._in_line(line[bar.end() :])
                # What tqdm prints after it has wiped a bar is an ordinary line.
                self._follows_return = False
            elif ending == b"\r" and line.strip():
                yield from self._in_bar(line, None)
            elif was_redrawn and self._bar_state[1] == "by hand" and line.strip():
                yield from self._in_bar(line, None)
                self._bar_state = (math.inf, "by hand")
            else:
                yield from self._in_line(line)

    def _in_bar(self, line: str, bar: re.Match[str] | None) -> Iterator[Report]:
        found = [*self._in_line(line, is_bar=True)]
        yield from (report for report in found if report.is_incidental)
        reports = [report for report in found if not report.is_incidental]
        if not reports:
            return
        done = float(bar["done"] or bar["count"]) if bar else 0.0
        state = done, (bar["total"] or "") if bar else "by hand"
        if done < self._bar_state[0] or state[1] != self._bar_state[1]:
            self._bars += 1
        self._bar_state = state
        for report in reports:
            if report.source != Source.BEST_SO_FAR:
                epoch = report.epoch if report.is_numbered else None
                yield replace(
                    report, source=Source.BAR, epoch=epoch, step=int(done), bar=self._bars
                )

    def _in_line(self, line: str, is_bar: bool = False) -> Iterator[Report]:
        if not line.strip():
            return
        self._has_decimal_points |= bool(re.search(r"[=:\s]-?\d+\.\d+(?![\d.])", line))
        is_numbered = self._note_place(line, is_bar)
        values = self._values_in_json(line) or self._values(line)
        has_wanted = any(name in self.longer_names for name, _ in values)
        for (name, source), (value, is_whole) in values.items():
            is_score = not is_whole and (usual_direction(name) or has_wanted)
            is_longer = any(name in names for names in self.longer_names.values())
            is_kept = name in self.longer_names or is_longer
            is_kept |= bool(is_score and not NO_SCORE.search(name))
            report = Report(name, value, source, self._epoch, self._step, not is_numbered)
            yield replace(report, is_incidental=not is_kept)
        yield from self._other_bare_scores(line)

    def _other_bare_scores(self, line: str) -> Iterator[Report]:
        """Yield the names in a line such as "val loss 0.4", to list if the sweep's is missing."""
        for found in _BARE.finditer(line):
            name = self._full_name(found[1], line[: found.start()][-200:])
            if name not in self.longer_names and usual_direction(name):
                yield Report(name, math.nan, Source.BARE_LINE, is_incidental=True)

    def _note_place(self, line: str, is_bar: bool) -> bool:
        """Note the epoch and the step that a line names, and say whether it names either."""
        epoch = _EPOCH.search(line)
        step = _STEP.search(line) or (epoch and _FRACTION.search(line, epoch.end()))
        if epoch:
            self._epoch, self._step = float(epoch[1]), None
        if step and not is_bar:
            self._step = int(step[1].replace(",", ""))
        return bool(epoch or (step and not is_bar))

    def _values_in_json(self, line: str) -> dict[tuple[str, Source], tuple[float, bool]]:
        values = {}
        with contextlib.suppress(ValueError, RecursionError):
            tree = json.loads(line) if line.lstrip().startswith("{") else {}
            for name, value in _leaves(tree):
                name = self._wanted.get(key_of(name), name)
                if isinstance(value, float):
                    values[name, Source.LINE] = value, False
                elif name in self.longer_names:
                    read = self._read(json.dumps(value), name, line)
                    values[name, Source.LINE] = read[0] if read else math.nan, False
        return values

    def _values(self, line: str) -> dict[tuple[str, Source], tuple[float, bool]]:
        """Map each name and source to its value, and to whether that is written as an integer."""
        values: dict[tuple[str, Source], tuple[float, bool]] = {}
        for found in self._named.finditer(line):
            before, written = line[: found.start()][-200:], found["name"] or found["bare"]
            name = self._full_name(written, before)
            source = Source.LINE if found["name"] else Source.BARE_LINE
            if _BEST.search(before):
                source = Source.BEST_SO_FAR
            rest = line[found.end() : found.end() + 200]
            is_heading = not rest and "=" not in found[0]
            is_needed = source == Source.LINE and key_of(written) in self._wanted
            try:
                read = None if is_heading else self._read(rest, name, line)
            except Ambiguous:
                if is_needed or (source == Source.LINE and name in self.longer_names):
                    raise
                continue
            if read is None:
                continue
            if key_of(written) in self._wanted and name not in self.longer_names:
                self.longer_names[self._wanted[key_of(written)]][name] = line
            first = values.setdefault((name, source), (read[0], read[1].lstrip("+-").isdecimal()))
            is_other = first[0] != read[0] and not math.isnan(first[0] + read[0])
            if is_other and name in self.longer_names and source != Source.BEST_SO_FAR:
                raise Ambiguous(f"it printed two values of {name} in one line", line)
        return values

    def _full_name(self, written: str, before: str) -> str:
        """Put the word for the rows before a name that lacks one, as `val` in "val loss 0.4"."""
        key, parts = key_of(written), PART.findall(before)
        part = key_of(parts[-1]) if parts else ""
        if part and (not names_a_part(key) or (part == "test" and key.startswith("eval"))):
            key = written = f"{part}_{key}"
        return self._wanted.get(key, written)

    def _read(self, text: str, name: str, line: str) -> tuple[float, str] | None:
        try:
            return read_value(text, self._has_decimal_points)
        except Unreadable as error:
            problem = f"it printed {error} for {name}, which is not clearly one number"
            raise Ambiguous(f"{problem}. Print it as in 1204.25. The line was", line) from None


def _leaves(tree: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in tree.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", leaf) for inner, leaf in _leaves(value))
        else:
            yield name, value
