"""Parses YAML 1.2 into plain values, within the limits. Version 1.1 would read 1e-4 as text."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

from sweeps.errors import BadInput
from sweeps.spec import limits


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
    values, anchored, opened = 0, dict[str, tuple[int, int]](), list[tuple[str | None, int, int]]()
    for event in YAML(typ="safe", pure=True).parse(text):
        height = 0
        if isinstance(event, CollectionEndEvent):
            anchor, before, height = opened.pop()
            anchored[anchor or ""] = (values - before, height := height + 1)
        elif isinstance(event, AliasEvent):
            if any(event.anchor == anchor for anchor, _, _ in opened):
                raise BadInput(
                    f"{label}: the alias *{event.anchor} lies inside what it names. Write it out."
                )
            size, height = anchored.get(event.anchor, (1, 0))
            values += size
        elif isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, values, 0))
        values += 1
        if opened:
            opened[-1] = (*opened[-1][:2], max(opened[-1][2], height))
        limits.check(
            label, values, limits.SWEEP_FILE_VALUES, "values, counting aliases", "Use ranges", False
        )
        limits.check(
            label,
            len(opened) + height,
            limits.SWEEP_FILE_DEPTH,
            "levels of nesting",
            "Flatten it",
            False,
        )
