"""Encodes images, or a table's rows of pixels, as [rows, channels, height, width] in [0, 1]."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.data.arrays import Inputs
from sweeps.data.columns.cells import Cells
from sweeps.data.columns.encoders import require_columns
from sweeps.data.reading.parsing import ParseRules
from sweeps.errors import BadInput
from sweeps.records import Record

_CHANNEL_COUNTS = (1, 2, 3, 4)


def channels_first(images: NDArray[Any]) -> NDArray[Any]:
    """Put the channels of [rows, height, width] first, whether they are absent, first or last."""
    if images.ndim == 3:
        return images[:, None]
    if images.ndim != 4 or images.shape[1] in _CHANNEL_COUNTS:
        return images
    return images.transpose(0, 3, 1, 2) if images.shape[3] in _CHANNEL_COUNTS else images


def pixel_values(table: pd.DataFrame, columns: list[str]) -> NDArray[np.float64]:
    require_columns(table, columns)
    values = [Cells(table[name]).numbers("Every pixel must be a number") for name in columns]
    return np.stack(values, 1)


class PixelEncoder(Record):
    """Scales pixels by the range of the training rows, or by 255 if bytes there reach 128."""

    takes_pictures: ClassVar[bool] = True
    parse_rules: ClassVar[ParseRules] = ParseRules()

    kind: Literal["pixels"] = "pixels"
    shape: tuple[int, int, int]
    low: float
    span: float
    columns: list[str] | None  # if the images are a table's rows
    given_shape: tuple[int, ...]  # of one image, and its type, as the source had them
    given_type: str

    @classmethod
    def fit(cls, train: NDArray[Any], shape: list[int] | None, columns: list[str] | None) -> Self:
        given_shape = tuple(shape or train.shape[1:])
        full = channels_first(np.empty((0, *given_shape))).shape[1:]
        if math.prod(full) != math.prod(train.shape[1:]):
            raise BadInput(
                f"data.shape {shape} has {math.prod(full)} values, and a row has "
                f"{math.prod(train.shape[1:])}. Correct it, or list other columns in data.drop."
            )
        low, high = np.nanmin(train), np.nanmax(train)
        if train.dtype == np.uint8 and high >= 128:
            low, high = 0, 255
        return cls(
            shape=full,
            low=float(low),
            span=float(high) - float(low) or 1.0,
            columns=columns,
            given_shape=given_shape,
            given_type=train.dtype.newbyteorder("=").name,
        )

    @property
    def column_names(self) -> list[str]:
        return self.columns or []

    @property
    def input_names(self) -> list[str]:
        return self.column_names

    @property
    def array_layout(self) -> tuple[str, tuple[int, ...]] | None:
        return None if self.columns else (self.given_type, self.given_shape)

    def encode_table(self, table: pd.DataFrame) -> Inputs:
        rows = pixel_values(table, self.columns) if self.columns else table.to_numpy(np.float64)
        return self.encode_array(rows)

    def encode_array(self, rows: NDArray[Any]) -> Inputs:
        if rows.ndim == 2 and rows.shape[1] == math.prod(self.shape):
            rows = rows.reshape(len(rows), *self.given_shape)
        images = channels_first(rows)
        if images.shape[1:] != self.shape:
            raise BadInput(
                f"the images have the shape {list(rows.shape)}, and the model takes "
                f"[rows, {', '.join(map(str, self.given_shape))}]."
            )
        scaled = (images.astype(np.float32) - self.low) / self.span
        if not np.isfinite(scaled).all():
            raise BadInput("an image has a pixel that is empty or not finite. Fill it in.")
        return np.ascontiguousarray(scaled, np.float32)

    def warnings(self, table: pd.DataFrame, inputs: Inputs) -> Iterator[str]:
        low, high = (inputs.min(), inputs.max()) if inputs.size else (0, 0)
        if low < -0.5 or high > 1.5 or 0 < high - low < 0.01:
            yield (
                f"The pixels run from {low * self.span + self.low:.4g} to "
                f"{high * self.span + self.low:.4g}, and those of the training rows from "
                f"{self.low:.4g} to {self.low + self.span:.4g}. Scale them alike."
            )
