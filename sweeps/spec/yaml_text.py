"""Parses YAML 1.2 into plain values, within the limits. Version 1.1 would read 1e-4 as text."""

from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from sweeps.errors import BadInput
from sweeps.spec import limits


@dataclass
class _OpenCollection:
    anchor: str | None
    values_before: int
    height: int = 0  # The levels of nesting below it, so far.


def parse_yaml(text: str | bytes, label: str) -> Any:
    limits.check(
        label, len(text), limits.SWEEP_FILE_BYTES, "bytes", "Use ranges for long lists", exact=False
    )
    try:
        _check_events(text, label)
        return YAML(typ="safe", pure=True).load(text)
    except BadInput:
        raise
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        if "\u00a0" in (text if isinstance(text, str) else text.decode(errors="ignore")):
            hint = "; it has no-break spaces, so type its spaces again"
        raise BadInput(f"{label}{where}: not valid YAML: {problem}{hint}.") from None


def _check_events(text: str | bytes, label: str) -> None:
    """Count values and depth as if each alias were written out, before anything is built."""
    values = 0
    anchored: dict[str, tuple[int, int]] = {}  # The values and the height that each anchor names.
    opened: list[_OpenCollection] = []
    for event in YAML(typ="safe", pure=True).parse(text):
        height = 0
        if isinstance(event, CollectionEndEvent):
            closed = opened.pop()
            height = closed.height + 1
            anchored[closed.anchor or ""] = (values - closed.values_before, height)
        elif isinstance(event, AliasEvent):
            if any(event.anchor == collection.anchor for collection in opened):
                raise BadInput(
                    f"{label}: the alias *{event.anchor} lies inside what it names. Write it out."
                )
            size, height = anchored.get(event.anchor, (1, 0))
            values += size
        elif isinstance(event, CollectionStartEvent):
            opened.append(_OpenCollection(event.anchor, values))
        values += 1
        if opened:
            opened[-1].height = max(opened[-1].height, height)
        unit = "values, counting aliases"
        limits.check(label, values, limits.SWEEP_FILE_VALUES, unit, "Use ranges", exact=False)
        limits.check_depth(label, len(opened) + height)
