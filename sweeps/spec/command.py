"""Reads `command`, and fills in a trial's values. No shell ever sees either."""

import itertools
import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeps.errors import BadKey, listing, suggestion
from sweeps.spec.schema import SweepSpec
from sweeps.spec.secrets import hide_words

SCRIPTS = {".py", ".sh", ".r", ".jl", ".js", ".ts", ".rb", ".pl", ".lua"}
_PLACEHOLDER = re.compile(r"(?<!\$)\{([^\W\d][\w-]*)\}")
_FOR_A_SHELL = re.compile(r"\|\|?|&&?|;|\d?>.*|<.*")


def words_of(spec: SweepSpec) -> list[str]:
    if not isinstance(spec.command, str):
        return [*(spec.command or ())]
    try:
        words = shlex.split(spec.command.replace("\\\n", " "))
    except ValueError as error:
        raise BadKey("command", f"{str(error).lower()}. Correct its quotes.") from None
    if not words:
        raise BadKey("command", "it is empty. Write the command that trains once.")
    unquoted = [
        word for word in words if _FOR_A_SHELL.fullmatch(word) and word in spec.command.split()
    ]
    for word in [*unquoted, *(word for word in words[:1] if re.match(r"\w+=", word))]:
        raise BadKey(
            "command",
            f"{word!r} needs a shell, and the command is run without one. Put that part in a "
            "script, or set a variable with `env NAME=VALUE` at the start.",
        )
    return words


def without_secrets(command: str | list[str], secrets: dict[str, str]) -> str | list[str]:
    """Hide the command's secret-looking values, and add them to `secrets`."""
    if not isinstance(command, str):
        return hide_words(command, secrets)
    try:
        words = shlex.split(command.replace("\\\n", " "))
    except ValueError:
        return command  # `words_of` refuses it, before anything is stored.
    hidden = hide_words(words, secrets)
    if hidden == words:
        return command
    unquoted = command.split()
    pairs = zip(words, hidden, strict=True)
    return " ".join(new if old in unquoted else shlex.quote(new) for old, new in pairs)


def scripts_of(words: Sequence[str]) -> list[str]:
    """List the words that name a file of code."""
    scripts = []
    for before, word in itertools.pairwise(["", *words]):
        if before == "-m" or word.startswith("-") or "{" in word or re.match(r"[\w.]+=", word):
            continue
        if Path(word).suffix.lower() in SCRIPTS and before != "-c":
            scripts.append(word)
    return scripts


def check_placeholders(words: Sequence[str], keys: Collection[str]) -> set[str]:
    """Refuse a placeholder that is no key and a key that is passed nowhere. Return those used."""
    used = {found[1] for word in words for found in _PLACEHOLDER.finditer(word)}
    for name in sorted(used - {*keys, "seed"}):
        known = [*keys, "seed"]
        raise BadKey(
            "command",
            f"{{{name}}} is not in params.{suggestion(name, known)} It may use {listing(known)}.",
        )
    for key in keys:
        if key not in used:
            raise BadKey(
                f"params.{key}", f"the command never passes it. Add --{key} {{{key}}} there."
            )
    return used


def filled(words: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """Write the values into the words. A word that is only a list becomes one for each item.

    A value that is null, or that does not apply to the trial, drops its word and its flag.
    """
    done: list[str] = []
    for before, word in zip(["", *words], words, strict=False):
        given = [values.get(found[1]) for found in _PLACEHOLDER.finditer(word)]
        if None in given:
            if before.startswith("-") and "=" not in before and not word.startswith("-"):
                done.pop()
        elif _PLACEHOLDER.fullmatch(word) and isinstance(given[0], list):
            done += map(_text, given[0])
        else:
            done.append(_PLACEHOLDER.sub(lambda found: _text(values[found[1]]), word))
    return done


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
