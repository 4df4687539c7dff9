"""Reads `command`, and fills in a trial's values. No shell ever sees either."""

import itertools
import json
import math
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from sweeps.errors import BadKey, listing, suggestion
from sweeps.records import READOUTS
from sweeps.records.spec import SweepSpec
from sweeps.spec.secrets import hide_words

SCRIPTS = {".py", ".sh", ".r", ".jl", ".js", ".ts", ".rb", ".pl", ".lua"}
# {key} stands for a value, and {key?A:B} for A if that value is true and for B if it is false.
_PLACEHOLDER = re.compile(
    r"(?<!\$)\{([^\W\d][\w-]*(?:\.[\w-]+)*)(?:\?(?P<yes>[^{}:]*)(?::(?P<no>[^{}]*))?)?\}"
)
# Each of these passes all keys that the command does not name, unless it is itself a key.
GROUPS = ("args", "overrides", "config")
_NUMBER = re.compile(r"-\d+|-\d*\.\d+")
# The argument of one of these is a KEY=VALUE, so the flag belongs to that value.
_TAKES_A_SETTING = {"--cfg-options", "--opt", "--options", "--opts", "--override", "--set", "-o"}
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
    unquoted = spec.command.split()
    for_a_shell = [word for word in words if _FOR_A_SHELL.fullmatch(word) and word in unquoted]
    if re.match(r"\w+=", words[0]):
        for_a_shell.append(words[0])
    if for_a_shell:
        word = for_a_shell[0]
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


def placeholders(words: Sequence[str]) -> set[str]:
    return {found[1] for word in words for found in _PLACEHOLDER.finditer(word)}


def check_placeholders(words: Sequence[str], keys: Collection[str]) -> None:
    """Refuse a placeholder that is no key, and a key that is passed nowhere."""
    used = placeholders(words)
    known = [*dict.fromkeys([*keys, "seed", *GROUPS])]
    if unknown := used.difference(known):
        name = min(unknown)
        raise BadKey(
            "command",
            f"{{{name}}} is not in params.{suggestion(name, known)} It may use {listing(known)}.",
        )
    groups = used.intersection(GROUPS).difference(keys)
    for name in sorted(groups - {"config"}):
        if any(name in placeholders([word]) and word != f"{{{name}}}" for word in words):
            raise BadKey("command", f"{{{name}}} stands for several words, so it must stand alone.")
    if groups >= {"args", "overrides"}:
        raise BadKey("command", "{args} and {overrides} would pass each key twice. Remove one.")
    for key in keys:
        if key not in used and key not in READOUTS and not groups:
            raise BadKey(
                f"params.{key}",
                f"the command never passes it. Add --{key} {{{key}}} there, or {{args}} for all "
                "keys.",
            )


def override(key: str, value: object) -> str:
    """Write KEY=VALUE so that Hydra reads the same value, of the same type."""
    return f"{key}={_for_hydra(value)}"


def _for_hydra(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if not isinstance(value, str):
        return str(value) if isinstance(value, float) else json.dumps(value)
    is_word = re.fullmatch(r"(?a)[A-Za-z/][\w./-]*", value)
    if is_word and value.lower() not in ("true", "false", "null", "inf", "nan"):
        return value
    # Within quotes, only a quote and the backslashes that come before one are escaped.
    escaped = re.sub(r"(\\*)('|\Z)", lambda found: found[1] * 2 + (found[2] and "\\'"), value)
    return f"'{escaped}'"


def filled(words: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """Write the values into the words. A word that is only a list becomes one for each item.

    A value that is null, or that does not apply to the trial, drops its word and its own flag.
    """
    done: list[str] = []
    for place, word in enumerate(words):
        alone = _PLACEHOLDER.fullmatch(word)
        is_switch = alone is not None and alone["yes"] is not None
        is_optional = alone is not None and is_switch and alone["no"] is None
        given = [values.get(found[1]) for found in _PLACEHOLDER.finditer(word)]
        if None in given:
            if _follows_its_flag(words, place):
                done.pop()
        elif alone and isinstance(given[0], list):
            done += map(_text, given[0])
        elif not is_optional or given[0]:
            text = _PLACEHOLDER.sub(lambda found: _chosen(found, values[found[1]]), word)
            is_value = word.startswith("{") and not is_switch
            if is_value and _looks_like_a_flag(text) and _follows_its_flag(words, place):
                flag = done.pop()
                text = f"{flag}{text}" if len(flag) == 2 else f"{flag}={text}"
            done.append(text)
    return done


def _follows_its_flag(words: Sequence[str], place: int) -> bool:
    word = words[place]
    before = words[place - 1] if place else ""
    if not re.fullmatch(r"--?[^\W\d][\w.-]*", before) or word.startswith(("-", "+")):
        return False
    if "?" in word and word.startswith("{") and word.partition("?")[2].startswith("-"):
        return False
    if not re.match(r"[\w.@/-]+=", word):
        return True
    # A word such as lr={lr} has its own name, and the flag before it may be another matter.
    is_only_setting = place + 1 == len(words) or words[place + 1].startswith("-")
    return is_only_setting and (before in _TAKES_A_SETTING or words.count(before) > 1)


def _looks_like_a_flag(text: str) -> bool:
    return text.startswith("-") and len(text) > 1 and not _NUMBER.fullmatch(text)


def _chosen(found: re.Match[str], value: object) -> str:
    if found["yes"] is None:
        return _text(value)
    return found["yes"] if value else found["no"] or ""


def _text(value: object) -> str:
    if isinstance(value, float) and -math.inf < value < 0:
        # To argparse, -1e-05 would be a flag.
        digits = f"{Decimal(repr(value)):f}"
        return digits if "." in digits else f"{digits}.0"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
