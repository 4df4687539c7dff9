"""The interface that hides whether a sweep's rows are in a file or in the user's `Dataset`."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from regmodels import Rows
from regmodels.streams import StreamedRows
from sweeps.data.arrays import Part, SplitOf, Targets
from sweeps.verdict.scores import Truth

if TYPE_CHECKING:
    from regmodels.settings import Problem
    from regmodels.tasks import Task
    from sweeps.data.preprocessing import Preprocessing
    from sweeps.records import DataSummary
    from sweeps.usercode.loading import Imported


class Feed(Protocol):
    """Gives a process its rows. A worker gets one, and imports nothing that reads files."""

    def open(self, theirs: Imported | None) -> OpenRows:
        """Return the rows. They can be read while `theirs`, the user's code, stays imported."""


class DataSource(Feed, Protocol):
    """A sweep's rows, as the driver has them. The members stand in the order of their use."""

    @property
    def summary(self) -> DataSummary: ...

    def problem(self, model: str) -> Problem:
        """Describe the rows to this kind of model. Raises BadKey if it cannot take them."""

    def for_model(self, model: ModelFacts) -> DataSource:
        """Return the source with all settled that depends on the checked model."""

    def truths(self) -> list[list[Truth]]:
        """List the test targets of each split's scored folds. The first are the kept model's."""

    def hand_over(self, with_test_targets: bool) -> Feed:
        """Return the workers' feed. After this, `open` need not give the training inputs."""

    @property
    def preprocessing(self) -> Preprocessing: ...

    @property
    def test_identity(self) -> object:
        """A value that tells these test rows from any others."""

    def known_truth(self) -> Truth:
        """Return the targets that a prediction without any input is fitted to."""


@dataclass(frozen=True)
class ModelFacts:
    output_shape: tuple[int, ...]  # The shape of one row's outputs, as the module gives them.
    is_users: bool
    is_tied: bool  # It is tied to a saved model.


@dataclass(frozen=True)
class StreamedPart:
    """The training, validation or test rows of a `Dataset`."""

    rows: StreamedRows
    weight: None = None

    @property
    def y(self) -> Targets:
        return self.rows.y.numpy()


AnyPart = Part | StreamedPart
AnySplit = SplitOf[AnyPart]


@dataclass(frozen=True)
class OpenRows:
    splits: Sequence[AnySplit]
    stream: StreamedRows | None = None  # The training rows, if the user's code makes them.
    is_steady: bool = False  # That code is known to make the same validation rows each time.

    def example(self, rows: int) -> Any:
        """Return a batch of the stream's inputs to examine a module on."""
        assert self.stream is not None
        return self.stream.first(rows)[0]


def truth_of(task: Task, *parts: AnyPart) -> Truth:
    """Gather the targets and the weights of these parts of a split."""
    weights = [part.weight for part in parts if part.weight is not None]
    y = np.concatenate([part.y for part in parts])
    return Truth(task, y, weights=np.concatenate(weights) if weights else None)


def rows_on(device: str, part: AnyPart) -> Rows:
    if isinstance(part, StreamedPart):
        return part.rows.to(torch.device(device))
    return Rows(**{name: tensor_on(device, x) for name, x in vars(part).items() if x is not None})


def inputs_on(device: str, part: AnyPart) -> torch.Tensor:
    """Return the inputs alone, which a part has even without its targets."""
    if isinstance(part, StreamedPart):
        return rows_on(device, part).x
    return tensor_on(device, part.x)


def tensor_on(device: str, array: NDArray[Any]) -> torch.Tensor:
    # The object store's arrays are read-only, and training never writes to them.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array).to(device)


@dataclass(frozen=True)
class ArrayFeed:
    """Carries encoded rows to the workers."""

    splits: Sequence[AnySplit]

    def open(self, theirs: Imported | None) -> OpenRows:
        return OpenRows(self.splits)
