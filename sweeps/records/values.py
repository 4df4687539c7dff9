"""The base class of all records, and the types of the values in them."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Scalar = bool | int | float | str | None
# Only a key of the user's own takes a list as its value.
Value = Scalar | tuple[Scalar | tuple[Scalar, ...], ...]
Params = dict[str, Value]
Scores = dict[str, float]
Point = dict[str, float]
Direction = Literal["min", "max"]
CurvePoint = Literal["best", "last"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


def identity(params: Params) -> str:
    """Return a key that is equal for equal params. 1, 1.0 and true stay apart."""
    return repr(sorted(params.items()))


def plain(params: Mapping[str, Value]) -> dict[str, Any]:
    return {key: listed(value) for key, value in params.items()}


def listed(value: Value) -> Any:
    """Turn tuples back into the lists that the user wrote."""
    return [*map(listed, value)] if isinstance(value, tuple) else value
