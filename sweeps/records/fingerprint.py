"""What the results of a user's module or Dataset depend on, besides the stored code."""

from pydantic import JsonValue

from sweeps.records.project import Content
from sweeps.records.values import Record

# The checksum of each file, by its name from the sweep file's folder. Where there are many files,
# a name that ends with a slash stands for those in one folder.
Checksums = dict[str, str]

# This is some tens of units in the last place of a float32.
_ROUNDING = 4e-6


class Sketch(Record):
    """Stands for many numbers. Rounding changes it only a little, and one changed value a lot."""

    layout: str  # A digest of the names and shapes.
    exact: str  # A digest of all that is not a finite float.
    sums: list[float]  # Each adds up a share of the floats, with random weights.
    norms: list[float]  # The size of each share.

    def matches(self, other: "Sketch") -> bool:
        if (self.layout, self.exact) != (other.layout, other.exact):
            return False
        shares = zip(self.sums, other.sums, self.norms, strict=True)
        return all(abs(ours - theirs) <= _ROUNDING * norm for ours, theirs, norm in shares)


class RowSample(Record):
    """Evenly spaced rows of each part of a Dataset."""

    parts: dict[str, Sketch]
    files: Checksums  # Those that had been opened once these rows were read.


class RowsRead(Record):
    samples: list[RowSample] = []  # Each is larger than the one before.
    is_whole: bool = False  # The last sample has every row.
    is_from_inputs: bool = False  # The rows' own files lie in `project.inputs`.
    fault: str | None = None  # A clause that says why the rows cannot be compared.


class Build(Record):
    """What `build` loads for one choice among the listed values of its keys."""

    chosen: dict[str, JsonValue]
    ranges: dict[str, JsonValue]  # The ends of each of its other keys.
    files: list[str]
    tensors: Sketch | None


class Fingerprint(Record):
    code: Checksums  # Only those count that are too private to be stored.
    model_files: Checksums  # Opened by the module, the loss, the metrics or the collate function.
    data_files: Checksums
    written: list[str]  # The files that the code had just written, such as caches.
    inputs: dict[str, Content]
    builds: list[Build]
    rows: RowsRead | None
