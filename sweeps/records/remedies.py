"""A warning may end with a line of --set options, which is how to follow its advice."""

import json
import re
import shlex
from collections.abc import Callable, Sequence

_LAST_LINE = re.compile(r"\n  (--set .*)\Z")


def with_remedy(text: str, sets: Sequence[str]) -> str:
    """End a warning with the options for these KEY=VALUE settings, if there are any."""
    return f"{text}\n  {shlex.join(options(sets))}" if sets else text


def as_command(warning: str, start: Callable[[str], str]) -> str:
    """Complete a warning's options to a command. `start` writes its start, given the first key."""

    def completed(line: re.Match[str]) -> str:
        key = re.split(r"\+?=", shlex.split(line[1])[1])[0]
        return f"\n  {start(key)} {line[1]}"

    return _LAST_LINE.sub(completed, warning)


def options(sets: Sequence[str]) -> list[str]:
    return [word for text in sets for word in ("--set", text)]


def flow(value: object) -> str:
    """Write a value as YAML on one line, as people write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, float) and float(f"{value:g}") == value:
        return f"{value:g}"
    is_word = isinstance(value, str) and re.fullmatch(r"(?i)(?!(null|true|false)$)[a-z_]\w*", value)
    return str(value) if is_word else json.dumps(value, ensure_ascii=False)
