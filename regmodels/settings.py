"""How a key is declared: its domain, its off value, its default range and its role in packing."""

import dataclasses
import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from regmodels.input_kinds import InputKinds
from regmodels.tasks import Task, resolve_task
from regmodels.tasks.other import OtherTask

Value = float | int | bool | str | None
Params = Mapping[str, Value]

T = TypeVar("T")
_UNSET: Any = object()


class Role(enum.StrEnum):
    """Says what two trials need when they differ in a setting."""

    SHAPE = "shape"  # different packs
    MEMBER = "member"  # different members of one pack
    READOUT = "readout"  # nothing: one training serves both


class Cost(enum.StrEnum):
    """Says what a method adds to training. Those above `SLIGHT` get packs of their own."""

    SLIGHT = "little or nothing"
    LOW = "less than a plain step"
    HIGH = "a plain step or more"
    TRAININGS = "further trainings"


@dataclass(frozen=True)
class Span:
    """Describes a default search range."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class Need:
    """A setting has an effect only while `holds` is true of `key`, or of one of `others`."""

    key: str
    holds: Callable[[Any], bool]
    text: str
    others: tuple[str, ...] = ()

    @property
    def keys(self) -> tuple[str, ...]:
        return (self.key, *self.others)


def is_on(key: str, *others: str) -> Need:
    """Require that one of these methods is on. Their off values must be 0, false or null."""
    return Need(key, bool, f"{' or '.join((key, *others))} is on", others)


@dataclass(frozen=True)
class Problem:
    """Holds the facts about the model and the data that decide whether a method applies."""

    model: str
    classes: int
    input_shape: tuple[int, ...]
    auxiliary: bool
    task: Task | None = None  # It defaults to that of `classes`.
    kinds: InputKinds = dataclasses.field(default_factory=InputKinds)
    has_floats: bool = True  # A batch's inputs are one tensor of floats.
    access: Literal["memory", "by index", "in order"] = "memory"  # How the rows can be read.

    @property
    def outputs(self) -> int:
        return resolve_task(self.classes, self.task).outputs

    @property
    def has_any_shape(self) -> bool:
        """Whether outputs and targets may have any shape, whose meaning only the user knows."""
        return isinstance(self.task, OtherTask)


@dataclass(frozen=True)
class Requirement:
    """States a condition on the problem for a setting, or only for its value `of`."""

    holds: Callable[[Problem], bool]
    text: str
    of: Value = None


IMAGES = Requirement(lambda problem: problem.has_floats and len(problem.input_shape) == 3, "images")
TABLE = Requirement(lambda problem: problem.has_floats and len(problem.input_shape) == 1, "a table")
FLOATS = Requirement(
    lambda problem: problem.has_floats,
    "inputs that are one tensor of floats, not tokens or several",
)
IN_MEMORY = Requirement(lambda problem: problem.access == "memory", "a file of rows, not a Dataset")
INDEXED = Requirement(
    lambda problem: problem.access != "in order", "a Dataset with indices, not an IterableDataset"
)
CLASSES = Requirement(lambda problem: problem.classes > 0, "a classification")
ROW_TARGETS = Requirement(
    lambda problem: not problem.has_any_shape, "a class or numbers for each row, not task: other"
)
MLP = Requirement(lambda problem: problem.model != "cnn", "model: mlp")


@dataclass(frozen=True)
class Setting:
    """Describes one key. If `has_off` is true it is a method, and `default` is its off value."""

    key: str
    meaning: str
    role: Role
    kind: type
    default: Value
    has_off: bool
    at_least: float | None = None
    above: float | None = None
    below: float | None = None
    at_most: float | None = None
    choices: tuple[str, ...] = ()
    search: Span | tuple[Value, ...] | None = None
    needs: tuple[Need, ...] = ()
    requires: tuple[Requirement, ...] = ()
    # A method's entry on the reference page.
    formula: str = ""
    advice: str = ""
    cost: Cost = Cost.LOW
    source: str = ""
    passes: float = 0.0  # through the network, forward and back, that it adds to each step
    reads_rows: bool = False  # beyond those of its batch, so that folds cannot share a stack
    by_name_only: bool = False  # left out of a sweep of all methods
    listed: bool = True  # among the params of a sweep that does not name it

    @property
    def domain(self) -> str:
        """The allowed values, in words."""
        if self.choices:
            choices = (*self.choices, "null") if self.default is None else self.choices
            return "one of " + ", ".join(choices)
        bounds = {
            "at least": self.at_least,
            "above": self.above,
            "below": self.below,
            "at most": self.at_most,
        }
        limits = " and ".join(f"{word} {x:g}" for word, x in bounds.items() if x is not None)
        kind = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}
        text = f"{kind[self.kind]}, {limits}" if limits else kind[self.kind]
        return f"{text}, or null" if self.default is None else text

    def clean(self, value: object) -> Value:
        """Convert `value` to this setting's type. Raises ValueError outside the domain."""
        if value is None and self.default is None:
            return None
        if isinstance(value, bool | str):
            if type(value) is self.kind and (not self.choices or value in self.choices):
                return value
        elif isinstance(value, int | float) and self._admits(value):
            return self.kind(value)
        raise ValueError(f"must be {self.domain}")

    def _admits(self, x: float) -> bool:
        return (
            abs(x) < 1e300
            and (self.kind is float or (self.kind is int and x == int(x)))
            and (self.at_least is None or x >= self.at_least)
            and (self.above is None or x > self.above)
            and (self.below is None or x < self.below)
            and (self.at_most is None or x <= self.at_most)
        )


def setting(
    meaning: str,
    *,
    off: Value = _UNSET,
    default: Value = _UNSET,
    role: Role = Role.MEMBER,
    kind: type | None = None,
    **rest: Any,
) -> Any:
    """Declare a dataclass field as a key of the same name. Give either `off` or `default`."""
    value = default if off is _UNSET else off
    declare = functools.partial(
        Setting,
        meaning=meaning,
        role=role,
        kind=kind or type(value),
        default=value,
        has_off=off is not _UNSET,
        **rest,
    )
    return dataclasses.field(default=value, metadata={"setting": declare})


def settings_of(owner: type) -> tuple[Setting, ...]:
    """Return the settings that a dataclass declares, in order."""
    return _declared(owner)


@functools.cache
def _declared(owner: type) -> tuple[Setting, ...]:
    fields = dataclasses.fields(owner)
    return tuple(f.metadata["setting"](f.name) for f in fields if "setting" in f.metadata)


def read(owner: type[T], params: Params) -> T:
    """Build an instance of `owner` with its settings taken from `params`."""
    return owner(**{s.key: params.get(s.key, s.default) for s in settings_of(owner)})


def values_of(owner: type, key: str, params: Iterable[Params]) -> list[Any]:
    """Read one of `owner`'s settings for a whole pack."""
    default = getattr(owner, key)
    return [each.get(key, default) for each in params]
