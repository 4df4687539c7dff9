"""Defines the data source whose inputs are images."""

from dataclasses import dataclass

from sweeps.data.arrays import Indices, Inputs
from sweeps.data.images.files import Array
from sweeps.data.images.pixels import PixelEncoder
from sweeps.data.interfaces import ColumnSummaries
from sweeps.data.reading.table import Table


@dataclass(frozen=True)
class ImageSource:
    table: Table
    pixels: Array  # [rows, ...]
    names: list[str]  # of the pixels' columns, if they came from the table
    excluded: ColumnSummaries  # the other columns, apart from the target
    shape: list[int] | None  # `data.shape`

    def fit(self, train: Indices) -> tuple[PixelEncoder, ColumnSummaries]:
        return PixelEncoder.fit(self.pixels[train], self.shape, self.names or None), self.excluded

    def encode(self, encoder: PixelEncoder, indices: Indices) -> Inputs:
        return encoder.encode_array(self.pixels[indices].reshape(-1, *encoder.given_shape))
