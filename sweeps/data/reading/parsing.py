"""Decides which columns of text hold numbers, dates or codes, and converts them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd
import pyarrow as pa

from sweeps.data.reading import codes, dates, numbers, units
from sweeps.data.reading.dtypes import frame_of, is_text, texts_of, typed_columns, with_texts
from sweeps.data.reading.expected import Expected
from sweeps.data.reading.table import Notation, Table
from sweeps.data.spelling import TRUTH, is_missing
from sweeps.errors import BadInput
from sweeps.records.remedies import flow, with_remedy
from sweeps.records.spec import Reading

_SAMPLE = 2000
_FEW_VALUES = 10
_FEW_CLASSES = 20


@dataclass(frozen=True)
class ParseRules:
    """Names the columns that are not parsed as usual, and the values that count as missing."""

    unparsed: Collection[str] = ()  # These stay as they are spelt.
    targets: Collection[str] = ()  # These stay text, but with their numbers made plain.
    missing: Collection[str] = ()
    task: str | None = None  # That of the targets, if the user has named it.
    expected: Mapping[str, Expected] = field(default_factory=dict)  # for new rows
    by_value: Collection[str] = ()  # No unit or code is looked for in these.
    numeric: Collection[str] = ()  # These are never codes.
    codes: Collection[str] = ()  # These are codes, whatever they hold.
    may_be_codes: Collection[str] = ()  # These are codes if their name or their digits say so.
    zoned: Mapping[str, bool] | None = None  # Whether times must name a zone, once that is settled.


def parse_table(table: Table, reading: Reading, rules: ParseRules, earlier: Notation) -> Table:
    """Convert columns of text to numbers and dates. `earlier` decides what is ambiguous here."""
    parser = _Parser(typed_columns(table.cells), rules)
    parser.find_codes()
    parser.find_likely_codes()
    parser.strip_units()
    money = [name for name, unit in parser.units.items() if units.is_currency(unit)]
    decimal = reading.decimal or numbers.find_decimal_mark(
        parser.samples, earlier.decimal, table.delimiter, money
    )
    parser.parse_numbers(decimal or ".")
    day_first = parser.parse_dates(reading.day_first, earlier.day_first)
    parser.conform()
    return replace(
        table,
        cells=frame_of(parser.columns, table.cells.index),
        warnings=[*table.warnings, *parser.warnings],
        notation=Notation(decimal=decimal, day_first=day_first, zoned=parser.zoned),
        units=parser.units,
        codes=parser.codes,
        likely_codes=parser.likely_codes,
    )


class _Parser:
    """Converts `columns` in place. `samples` holds some cells of each that is still undecided."""

    def __init__(self, columns: dict[str, pd.Series], rules: ParseRules) -> None:
        self.columns = columns
        self._rules = rules
        self.units: dict[str, str] = {}
        self.codes: list[str] = []
        self.likely_codes: list[str] = []
        self.zoned: dict[str, bool] = {}
        self.warnings: list[str] = []
        self._as_written = dict(columns)
        unparsed = set(rules.unparsed)
        texts = [name for name in columns if is_text(columns[name]) and name not in unparsed]
        samples = {name: self._sample(columns[name]) for name in texts}
        self.samples = {name: sample for name, sample in samples.items() if sample}

    def find_codes(self) -> None:
        for name in list(self.samples):
            if self._must_be_numbers(name) or name in self._rules.by_value:
                continue
            if numbers.are_codes(self.samples[name]):
                self.codes.append(name)
                del self.samples[name]
            elif merged := numbers.merged_decimals(self.samples[name]):
                warning = (
                    f"{name!r} is read as numbers, so {merged[0]!r} and {merged[1]!r} are the "
                    "same. If they are labels, read them as such:"
                )
                self.warnings.append(with_remedy(warning, [f"data.categorical+={flow(name)}"]))

    def find_likely_codes(self) -> None:
        """Keep codes as text, also where the file has stored them as numbers."""
        rules = self._rules
        for name, column in self.columns.items():
            if name in self.codes or self._must_be_numbers(name) or column.dtype.kind == "M":
                continue
            if name in rules.codes or (name in rules.may_be_codes and self._are_codes(name)):
                self.columns[name] = column if is_text(column) else codes.as_written(column)
                codes.refuse_rounded(name, self.columns[name].unique().tolist())
                self.likely_codes.append(name)
                self.samples.pop(name, None)

    def _are_codes(self, name: str) -> bool:
        column = self.columns[name]
        if not is_text(column):
            column = codes.as_written(column.iloc[:: len(column) // _SAMPLE + 1])
        sample = self._sample(column)
        return not numbers.mostly_match(sample, dates.DATE) and codes.look_like_codes(name, sample)

    def strip_units(self) -> None:
        for name in [name for name in self.samples if self._has_units(name)]:
            encoded = texts_of(self.columns[name]).dictionary_encode()
            texts = encoded.dictionary.to_pylist()
            expected = self._rules.expected.get(name)
            if expected and expected.takes_booleans:
                texts = [TRUTH.get(text.lower(), text) for text in texts]
            bare_fits = bool(expected and expected.unit and expected.unit != "%")
            bare, unit = units.strip_unit(name, texts, self._rules.missing, bare_fits)
            cells = pa.array(bare, pa.large_string()).take(encoded.indices)
            self.columns[name] = with_texts(self.columns[name], cells)
            self.samples[name] = self._sample(self.columns[name])
            if unit:
                self.units[name] = unit

    def parse_numbers(self, mark: str) -> None:
        """Convert the columns of numbers. One with any other cell stays text until encoding."""
        pattern = numbers.NUMBERS[mark]
        names = [name for name in self.samples if numbers.mostly_match(self.samples[name], pattern)]
        rest = []
        for name in names:
            if mark != "." or not self._convert(name, texts_of(self.columns[name])):
                rest.append(name)
        missing = self._rules.missing
        plain = numbers.made_plain([texts_of(self.columns[name]) for name in rest], mark, missing)
        for name, texts in zip(rest, plain, strict=True):
            if self._convert(name, texts):
                continue
            # With so few values it is a category, which new rows will spell as the file does.
            few = len(texts.unique()) <= _FEW_VALUES and name not in self._rules.by_value
            if few and name not in self._rules.targets and name not in self._rules.expected:
                self.columns[name] = self._as_written[name]
                self.units.pop(name, None)
            else:
                self.columns[name] = with_texts(self.columns[name], texts)
        # What had a unit and is no number, such as 5'10", is a label.
        for name in self.units.keys() - names - self._rules.expected.keys():
            self.columns[name] = self._as_written[name]
            del self.units[name], self.samples[name]
        for name in names:
            del self.samples[name]

    def parse_dates(self, day_first: bool | None, earlier: bool | None) -> bool | None:
        """Convert the columns of dates, and return whether the day comes first."""
        names = [
            name
            for name, sample in self.samples.items()
            if name not in self._rules.targets and numbers.mostly_match(sample, dates.DATE)
        ]
        year_last = [x for x in names if numbers.mostly_match(self.samples[x], dates.YEAR_LAST)]
        if day_first is None:
            day_first = dates.find_day_first({x: self.columns[x] for x in year_last}, earlier)
        for name, column in self.columns.items():
            if column.dtype.kind == "M":
                if self._checks_zone(name) and column.notna().any():
                    self._settle_zone(name, column.dt.tz is not None)
                self.columns[name] = column.dt.tz_localize(None)
        for name in names:
            has_day_first = bool(day_first) and name in year_last
            column = self.columns[name].rename(name)
            if self._checks_zone(name):
                column = dates.with_plain_offsets(column)
            self.columns[name] = dates.parse_dates(column, has_day_first, self._rules.missing)
            if self._checks_zone(name):
                self._settle_zone(name, dates.have_zones(column, self._rules.missing))
        return day_first

    def _checks_zone(self, name: str) -> bool:
        zoned = self._rules.zoned
        return name not in self._rules.unparsed if zoned is None else name in zoned

    def _settle_zone(self, name: str, is_zoned: bool) -> None:
        """Refuse to compare instants with times on a clock whose zone is not known."""
        self.zoned[name] = is_zoned
        if self._rules.zoned is None or self._rules.zoned[name] == is_zoned:
            return
        if is_zoned:
            raise BadInput(
                f"column {name!r} names a time zone, and the training rows did not. Write the "
                "times as the clock of the training rows would show them, without an offset."
            )
        raise BadInput(
            f"column {name!r} names no time zone, and the training rows did. Give each time its "
            "offset, as in 2024-12-31 09:30+01:00."
        )

    def conform(self) -> None:
        """Give the expected columns their kind and unit, and warn of each guess."""
        for name, expected in self._rules.expected.items():
            if name in self.columns:
                unit = self.units.get(name, "")
                zoned = (self._rules.zoned or {}).get(name, False)
                self.columns[name], warning = expected.conform(
                    name, self.columns[name], unit, zoned
                )
                if warning:
                    self.warnings.append(warning)

    def _sample(self, column: pd.Series) -> list[str]:
        texts = texts_of(column)
        missing = self._rules.missing
        step = len(texts) // _SAMPLE + 1
        if step > 1:
            if sample := [x for x in texts[::step].to_pylist() if not is_missing(x, missing)]:
                return sample
            texts = texts.unique()[:_SAMPLE]
        return [text for text in texts.to_pylist() if not is_missing(text, missing)]

    def _must_be_numbers(self, name: str) -> bool:
        rules = self._rules
        is_quantity = name in rules.targets and rules.task == "regression"
        return is_quantity or name in rules.expected or name in rules.numeric

    def _has_units(self, name: str) -> bool:
        sample = self.samples[name]
        rules = self._rules
        if name in rules.by_value:
            return False
        if any(all(map(pattern.fullmatch, sample)) for pattern in numbers.NUMBERS.values()):
            return False
        if expected := rules.expected.get(name):
            return not expected.is_date
        if name in rules.targets and rules.task != "regression":
            # A few values that repeat, such as "36 months", are classes.
            few = len(set(sample)) <= min(_FEW_CLASSES, len(sample) / 3)
            if rules.task or few:
                return False
        return units.have_units(sample)

    def _convert(self, name: str, texts: pa.Array) -> bool:
        """Make a column numbers, if all its cells are plain ones and it is no target."""
        if name in self._rules.targets:
            return False
        values = numbers.to_floats(texts, self._rules.missing)
        if values is None:
            return False
        self.columns[name] = pd.Series(values, self.columns[name].index, name=name, copy=False)
        return True
