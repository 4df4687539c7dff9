"""Defines what a kept model must know of its training data to read new rows."""

from typing import Annotated

from pydantic import Field

from sweeps.data.collated import Collated
from sweeps.data.columns.encoders import TableEncoder
from sweeps.data.images.pixels import PixelEncoder
from sweeps.data.reading.table import Notation
from sweeps.data.targets import AnyTarget
from sweeps.errors import BadInput
from sweeps.records import Record


class Preprocessing(Record):
    """Holds all that was fitted to one split's training rows. Its fields are stored keys."""

    features: Annotated[TableEncoder | PixelEncoder | Collated, Field(discriminator="kind")]
    target: AnyTarget
    unnamed_columns: list[str] | None  # all columns in order, if the table had no header
    habits: Notation
    encoding: str | None

    @property
    def encoder(self) -> TableEncoder | PixelEncoder:
        """The features, for code that reads rows from tables and images."""
        if isinstance(self.features, Collated):
            raise BadInput(
                "that cannot be done with a model whose inputs come from your collate function."
            )
        return self.features
