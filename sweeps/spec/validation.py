"""Checks a part of a sweep file against its section, and words the first fault for the user."""

import re
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from sweeps.errors import BadKey, listing, suggestion
from sweeps.records.spec import Section

S = TypeVar("S", bound=Section)


def validate(section: type[S], given: object, at: tuple[str, ...] = ()) -> S:
    """Validate `given` as a `section`. Raises its first fault as a BadKey below the keys `at`."""
    try:
        return section.model_validate(given)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the better clue.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    # Pydantic also names each alternative of a union, as in "constrained-int" or "list[str]".
    parts = [part for part in fault["loc"] if isinstance(part, str)]
    is_key = fault["type"] == "extra_forbidden"
    path = tuple(x for x in parts if is_key or not re.match(r"constrained-|list\[", x))
    value = f"{fault['input']!r:.80}"
    match fault["type"]:
        case "extra_forbidden":
            known = _keys(section, path[:-1])
            problem = f"unknown key.{suggestion(path[-1], known)} The keys are {listing(known)}."
        case "missing":
            problem = "missing; add this key."
        case "model_type":
            known = _keys(section, path)
            problem = f"{value} is not a map. Write its keys below it: {listing(known)}."
        case "value_error":
            problem = f"{value} {fault['ctx']['error']}."
        case _:
            problem = f"{value} is not allowed: {fault['msg'].replace('Input should', 'it must')}."
    raise BadKey(".".join((*at, *path)), problem)


def _keys(section: Any, path: tuple[str, ...]) -> list[str]:
    for key in path:
        annotation = section.model_fields[key].annotation
        section = (get_args(annotation) or [annotation])[0]
    fields = section.model_fields.items()
    return [field.alias or name for name, field in fields if name != "overrides"]
