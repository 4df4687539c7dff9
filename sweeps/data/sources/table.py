"""Defines the data source whose inputs are the columns of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sweeps.data.arrays import Indices, Inputs, Split
from sweeps.data.columns import checks
from sweeps.data.columns.cells import Cells
from sweeps.data.columns.encoders import TableEncoder
from sweeps.data.columns.inference import fit_column
from sweeps.data.interfaces import ColumnSummaries
from sweeps.data.reading.dtypes import is_text
from sweeps.data.reading.table import Table
from sweeps.data.targets import Target
from sweeps.errors import BadInput, listing
from sweeps.records.spec import DataSpec
from sweeps.spec import limits

# Beyond `MAX_LEVELS`: the levels that one column may add, and the values that all of them may.
_FURTHER_LEVELS = 1000
_FURTHER_VALUES = 10**8


@dataclass(frozen=True)
class TableSource:
    table: Table
    names: list[str]  # of the columns that may be inputs
    excluded: ColumnSummaries  # the others, apart from the target
    spec: DataSpec
    many_levels: bool = False  # The network embeds rare levels, so it can take more of them.

    def fit(self, train: Indices) -> tuple[TableEncoder, ColumnSummaries]:
        table = self.table.cells
        columns = []
        summaries = dict(self.excluded)
        declared = [name for name in self.table.categorical if Cells(table[name]).are_numbers]
        categorical = [*self.spec.categorical, *declared, *self.table.codes]
        spec = self.spec.model_copy(update={"categorical": categorical})
        further = 0
        if spec.max_levels is None:
            texts = sum(is_text(table[x]) or x in categorical for x in self.names)
            further = min(_FURTHER_LEVELS, _FURTHER_VALUES // (len(table) * max(texts, 1)))
        for name in self.names:
            unit = self.table.units.get(name, "")
            is_code = name in self.table.likely_codes
            more = further if self.many_levels or is_code else 0
            column, summaries[name] = fit_column(
                self._cells(name), train, spec, unit, more, is_code
            )
            if column:
                columns.append(column)
        if not columns:
            dropped = listing(f"{name} ({summary.why})" for name, summary in summaries.items())
            raise BadInput(
                f"no column is left to predict from. Dropped: {dropped or 'none'}. See data.keep."
            )
        encoder = TableEncoder(columns=columns, missing=spec.missing)
        values = len(table) * len(encoder.input_names)
        mend = "Lower data.max_levels, or drop columns"
        limits.check("encoded", values, limits.INPUT_VALUES, "values", mend)
        return encoder, {name: summaries[name] for name in table.columns if name in summaries}

    def encode(self, encoder: TableEncoder, indices: Indices) -> Inputs:
        return encoder.encode_table(self.table.cells, indices)

    def warnings(
        self,
        split: Split,
        encoder: TableEncoder,
        columns: ColumnSummaries,
        target: Target,
        cells: Sequence[Cells],
    ) -> Iterator[str]:
        yield from checks.duplicates(split.train, split.test)
        yield from target.leak_warnings(split.train.x, split.train.y, encoder.input_names)
        numbers = [self._cells(name) for name, column in columns.items() if column.kind == "number"]
        yield from checks.sentinels([*target.sentinel_columns(cells[0]), *numbers])
        yield from checks.serial_dates(numbers)
        if not (self.spec.split.group or self.spec.split.time):
            yield from checks.repeated_identifiers(self._cells(name) for name in columns)
        for name, column in columns.items():
            if column.kind == "category":
                yield from checks.similar_levels(name, self._cells(name).distinct.texts[:1000])
            is_label = name in (*self.spec.categorical, *self.table.likely_codes, *self.excluded)
            if column.kind in ("category", "dropped") and not is_label:
                yield from checks.unread_amounts(self._cells(name))

    def _cells(self, name: str) -> Cells:
        return Cells(self.table.cells[name], self.spec.missing)
