"""Splits the key of a --set option into the names that lead to its value."""

import re

# These describe the values of a swept key.
SWEPT_FIELDS = ("min", "max", "log", "integer", "step", "or", "values", "off", "when")
_WITHIN_PARAMS = re.compile(
    rf"params\.(?P<key>.{{1,100}}?)(?:\.(?P<when>when)\.(?P<other>.+)|\.(?P<field>{'|'.join(SWEPT_FIELDS)}))?"
)
# The keys of these maps are the user's own names.
_WITHIN_SEARCH = re.compile(r"(search)\.(first|within)\.(.+)")


def key_parts(key: str, params: object = None) -> list[str]:
    """Split a key at its dots, apart from those within the name of a param, as in `optim.lr`.

    `params` are those written so far. One of them may be named like a field, as `lr.step` is.
    """
    name = key.removeprefix("params.")
    if name != key and isinstance(params, dict) and name in params:
        return ["params", name]
    if found := _WITHIN_PARAMS.fullmatch(key):
        whole, _, last = found["key"].rpartition(".")
        is_written = isinstance(params, dict) and whole in params and found["key"] not in params
        # After a param that is written already, any word but a layer is meant as one of its fields.
        if is_written and not re.fullmatch(r"layer\d+", last):
            return ["params", whole, last]
        return ["params", *filter(None, found.groups())]
    if found := _WITHIN_SEARCH.fullmatch(key):
        return [*found.groups()]
    return key.split(".")
