"""Encodes a column of labels, and notices values that the training rows did not have."""

import zlib
from collections import Counter
from typing import Literal

import numpy as np

from sweeps.data.arrays import Indices, Inputs
from sweeps.data.columns.cells import Cells
from sweeps.data.columns.gaps import are_too_many, gap_warning
from sweeps.data.reading.codes import refuse_rounded
from sweeps.data.spelling import alike, is_number, respell, value_key
from sweeps.errors import listing
from sweeps.records import Record
from sweeps.records.wording import counted

_LEVELS_THAT_LOOK_MISSING = ("none", "None", "NONE", "-")
_ENOUGH_GAPS = 10


def levels_of(cells: Cells) -> list[str]:
    """Return the level of each distinct cell. NA is a gap, but "none" is a level like any other."""
    found = cells.distinct
    return [
        "" if empty or (missing and label not in _LEVELS_THAT_LOOK_MISSING) else label
        for label, empty, missing in zip(cells.labels(), found.empty, found.missing, strict=True)
    ]


def checksum(level: str) -> int:
    return zlib.crc32(level.encode())


class CategoryEncoder(Record):
    """One-hot encodes `levels`, where "" is a gap. With `pools`, all others share one input."""

    kind: Literal["category"] = "category"
    name: str
    levels: list[str]
    pools: bool
    rare: list[int]  # Rare levels may be people's names, so only their checksums are kept.
    gap_share: float
    pooled_share: float

    @property
    def width(self) -> int:
        return len(self.levels) + 1 if self.pools else len(self.levels)

    def places(self, cells: Cells) -> Indices:
        """Return each row's place among the levels, or -1."""
        known = {level: place for place, level in enumerate(self.levels)}
        places = np.array([known.get(x, -1) for x in self._meant(cells)], np.intp)
        return places[cells.distinct.codes]

    def encode(self, cells: Cells, out: Inputs) -> None:
        places = self.places(cells)
        placed = np.flatnonzero((places >= 0) | self.pools)
        out[placed, places[placed]] = 1

    def warning(self, cells: Cells) -> str | None:
        """Warn of values that are unknown or may have lost their spelling, or of many gaps."""
        counts: Counter[str] = Counter()
        for level, rows in zip(self._meant(cells), np.bincount(cells.distinct.codes), strict=True):
            counts[level] += int(rows)
        usual_gaps = self.gap_share if "" in self.levels or self.pools else 0
        gaps = np.array([not level for level in levels_of(cells)], bool)[cells.distinct.codes]
        return (
            gap_warning(self.name, int(gaps.sum()), len(cells), usual_gaps)
            or self._unknown_warning(counts)
            or self._rare_warning(counts)
            or self._spelling_warning(counts)
        )

    def _meant(self, cells: Cells) -> list[str]:
        """Return each distinct cell's level, respelt where it can only mean one of `levels`."""
        given = levels_of(cells)
        rare = set(self.rare)
        # A rare word may be a slip of the hand, but a rare code, such as 01 beside 1, is its own.
        doubtful = (x for x in given if checksum(x) not in rare or (x and not is_number(x)))
        meant = respell(doubtful, self.levels)
        return [meant.get(level, level) for level in given]

    def refuse_rounded_codes(self, cells: Cells) -> None:
        """Refuse new rows whose codes have lost digits that the training rows had."""
        if any(level.isdecimal() for level in self.levels):
            known = {"", *self.levels}
            pairs = zip(cells.distinct.texts, self._meant(cells), strict=True)
            refuse_rounded(self.name, [text for text, level in pairs if level not in known])

    def _unknown_warning(self, counts: Counter[str]) -> str | None:
        known = {"", *self.levels}
        rare = set(self.rare)
        unknown = {
            x: n for x, n in counts.most_common() if x not in known and checksum(x) not in rare
        }
        if not unknown:
            return None
        values = listing((f"{level!r:.60} ({rows:,})" for level, rows in unknown.items()), 5)
        return (
            f"Column {self.name!r} has values that are unknown to the model, in "
            f"{sum(unknown.values()):,} of {counts.total():,} rows: {values}. It knows "
            f"{listing(map(repr, filter(None, self.levels)), 8)}."
        )

    def _rare_warning(self, counts: Counter[str]) -> str | None:
        rare = {x: n for x, n in counts.most_common() if x and x not in self.levels}
        if not are_too_many(sum(rare.values()), counts.total(), max(self.pooled_share, 0.05)):
            return None
        return (
            f"Column {self.name!r} has values that were rare in training, in "
            f"{sum(rare.values()):,} of {counts.total():,} rows: {listing(map(repr, rare), 5)}. "
            "The model cannot tell them apart."
        )

    def _spelling_warning(self, counts: Counter[str]) -> str | None:
        """Notice levels that pandas or a spreadsheet has merged, such as 01 with 1."""
        if "None" in self.levels and not counts["None"] and counts[""] >= _ENOUGH_GAPS:
            return (
                f"Column {self.name!r} has gaps, but never the level 'None' of the training rows. "
                "pandas reads that as a gap, unless it is given keep_default_na=False."
            )
        if any(value_key(level) != level for level in counts):
            return None
        for value, spellings in alike(self.levels, value_key).items():
            if len(spellings) > 1 and counts[value]:
                return (
                    f"Column {self.name!r} has {value!r} in {counted(counts[value], 'row')}, and "
                    f"the training rows told {listing(map(repr, spellings))} apart. If the column "
                    "has been read as numbers, that difference is lost. Keep it as text."
                )
        return None
