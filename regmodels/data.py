"""The rows that a stack trains and validates on."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from regmodels.input_kinds import InputKinds
from regmodels.tasks import Task, resolve_task

T = TypeVar("T")


@dataclass(frozen=True)
class Rows:
    """Holds inputs `x` and targets `y` [rows, ...], which are class numbers or values.

    `x` is [rows, inputs], or [rows, channels, height, width] for images. `auxiliary` [rows,
    columns] holds further targets, NaN where one is not known. `weight` [rows] says how much each
    row counts.
    """

    x: Tensor
    y: Tensor
    auxiliary: Tensor | None = None
    weight: Tensor | None = None
    is_streamed: ClassVar[bool] = False  # See `regmodels.streams`.

    def __post_init__(self) -> None:
        if self.x.ndim < 2 or self.y.shape[:1] != self.x.shape[:1] or not len(self.y):
            raise ValueError(
                "expected x [rows, ...] and y [rows] with at least one row, "
                f"got {list(self.x.shape)} and {list(self.y.shape)}"
            )

    def __len__(self) -> int:
        return len(self.y)

    def to(self, device: torch.device) -> "Rows":
        return self._each(lambda x: x.to(device))

    def take(self, indices: Tensor | slice) -> "Rows":
        return self._each(lambda x: x[indices])

    def joined(self, *others: "Rows") -> "Rows":
        names, every = (name for name, x in vars(self).items() if x is not None), (self, *others)
        return Rows(**{name: torch.cat([vars(rows)[name] for rows in every]) for name in names})

    def _each(self, change: Callable[[Tensor], Tensor]) -> "Rows":
        return Rows(**{name: change(x) for name, x in vars(self).items() if x is not None})


@dataclass(frozen=True)
class FoldRanges:
    """Says where each fold's rows start in the joined data, and how many it has."""

    starts: Tensor
    counts: Tensor

    def indices(self, folds: list[int], positions: Tensor) -> Tensor:
        """Turn `positions` within folds into indices of the joined data. They wrap around."""
        return self.starts[folds, None] + positions % self.counts[folds, None]


@dataclass(frozen=True, eq=False)
class Data:
    """Holds the training and validation rows. `classes` is 0 for regression.

    Training runs in the floating-point type of `train.x`. `task` defaults to that of `classes`.
    `unlabelled` are inputs without a target, `auxiliary_classes` has the classes of each further
    target, and `references` has the tensors of each model that `tie_to` may name.
    """

    train: Rows
    validation: Rows
    classes: int
    _: KW_ONLY
    task: Task = None  # type: ignore[assignment]  # `__post_init__` replaces None.
    unlabelled: Tensor | None = None
    auxiliary_classes: tuple[int, ...] = ()
    references: Mapping[str, Mapping[str, Tensor]] = field(default_factory=dict)
    # The rest is internal. `Folds` sets the first.
    folds: tuple[FoldRanges, FoldRanges] | None = field(default=None, repr=False)
    # The data on which encodings of the inputs stay fitted, when refitting or in rotating folds.
    origin: "Data | None" = field(default=None, repr=False)
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.task is None and self.train.y.ndim > 1:
            raise ValueError(f"expected y [rows], got {list(self.train.y.shape)}")
        object.__setattr__(self, "task", resolve_task(self.classes, self.task))

    @property
    def outputs(self) -> int:
        return self.task.outputs

    @property
    def input_shape(self) -> tuple[int, ...]:
        return tuple(self.train.x.shape[1:])

    @property
    def all_inputs(self) -> Tensor:
        """The training inputs, and after them the unlabelled ones."""
        if (unlabelled := self.unlabelled) is None:
            return self.train.x
        return self.derived("all inputs", lambda: torch.cat([self.train.x, unlabelled]))

    def input_kinds(self) -> InputKinds:
        if self.origin:
            return self.origin.input_kinds()
        if self.train.is_streamed:
            return InputKinds()
        return self.derived("input kinds", lambda: InputKinds.of(self.train.x))

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return `compute()`, cached under `key` for all stacks that train on this data."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]

    def to(self, device: torch.device) -> "Data":
        if (train := self.train.to(device)).x is self.train.x:
            return self
        unlabelled = None if self.unlabelled is None else self.unlabelled.to(device)
        return replace(
            self, train=train, validation=self.validation.to(device), unlabelled=unlabelled
        )

    def targets(self, y: Tensor) -> Tensor:
        return self.task.targets(y, self.train.x.dtype)
