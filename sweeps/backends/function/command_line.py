"""Settles how each key reaches a script, and writes the command of one run."""

import difflib
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sweeps.backends.function.config_file import ConfigFile
from sweeps.backends.function.options import Option, declared
from sweeps.backends.function.switches import with_switches
from sweeps.errors import BadKey, listing
from sweeps.records import Axis
from sweeps.spec.command import filled, override, placeholders

# A key that is so much like one of the config's is taken for a misspelling of it.
_MISSPELT = 0.85


@dataclass(frozen=True)
class CommandLine:
    words: Sequence[str]  # In these, `{args}` has been written out.
    overrides: Sequence[str] | None = None  # The keys that `{overrides}` stands for.
    config: str | None = None  # The file that `{config}` stands for a copy of.
    # The key of each value that is set in that copy, by its place there.
    in_config: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def passes_seed(self) -> bool:
        passed = [*placeholders(self.words), *(self.overrides or ()), *self.in_config.values()]
        return "seed" in passed

    @property
    def config_copy(self) -> Path:
        """It lies beside the original, so that the relative paths in it lead to the same files."""
        original = Path(self.config or "")
        return original.parent / f"{original.stem}.trial{original.suffix}"

    def config_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {place: values[key] for place, key in self.in_config.items() if key in values}

    def filled(
        self, values: Mapping[str, Any], config_copy: Path, edit: Callable[[str], str] = str
    ) -> list[str]:
        """Write the values into the words, each of which is first given to `edit`."""
        groups: dict[str, Any] = {}
        if self.overrides is not None:
            keys = [key for key in self.overrides if key in values]
            groups["overrides"] = [override(key, values[key]) for key in keys]
        if self.config:
            groups["config"] = str(config_copy)
        return filled([*map(edit, self.words)], {**values, **groups})

    def shown(self, values: Mapping[str, Any]) -> Iterator[str]:
        yield shlex.join(self.filled(values, self.config_copy))
        if self.config:
            changes = self.config_values(values).items()
            settings = " ".join(override(place, value) for place, value in changes)
            yield f"{self.config_copy} is {self.config} with {settings or 'no changes'}"


def command_line(
    words: Sequence[str],
    axes: Mapping[str, Axis],
    options: Sequence[Option],
    config: tuple[str, ConfigFile] | None,
) -> CommandLine:
    """Deal the keys that the words do not name to `{config}`, `{args}` and `{overrides}`."""
    named = placeholders(words)
    groups = named.difference(axes)
    rest = [key for key, axis in axes.items() if axis.own and key not in named]
    line = CommandLine(words)
    if config:
        takes_all = groups.isdisjoint({"args", "overrides"})
        line = _with_config(line, *config, axes, rest if takes_all else [])
        rest = [key for key in rest if key not in line.in_config]
    if "overrides" in groups:
        line = replace(line, overrides=rest)
    written = []
    for word in words:
        if word == "{args}" and "args" in groups:
            written += [part for key in rest for part in _argument(key, axes[key], options)]
        else:
            written.append(word)
    return replace(line, words=with_switches(written, axes, options))


def _argument(key: str, axis: Axis, options: Sequence[Option]) -> list[str]:
    """Write the words that pass one key, with its flag spelled as the script declares it."""
    flag, dashed = f"--{key}", f"--{key.replace('_', '-')}"
    if not declared(flag, options) and declared(dashed, options):
        flag = dashed
    option = declared(flag, options)
    has_lists = any(isinstance(value, tuple) for value in axis.values)
    if has_lists and option and "nargs" in option.settings:
        return [flag, f"{{{key}}}"]
    return [f"{flag}={{{key}}}"]


def _with_config(
    line: CommandLine, name: str, file: ConfigFile, axes: Mapping[str, Axis], needed: Sequence[str]
) -> CommandLine:
    """Set the keys that the file has, and add to it those of the `needed` ones that it lacks."""
    known = file.keys
    added = [key for key in needed if key not in known]
    for key in added:
        nested = [other for other in known if other.endswith(f".{key}")]
        if close := nested or difflib.get_close_matches(key, known, 1, _MISSPELT):
            raise BadKey(
                f"params.{key}",
                f"{name} has no such setting. Did you mean {close[0]!r}? If the script does read "
                f"{key}, add it to that file.",
            )
    in_config = {key: key for key, axis in axes.items() if axis.own and key in (*known, *added)}
    file.with_values(dict.fromkeys(in_config, 0))
    notes = []
    if added:
        notes.append(f"{name} lacks {listing(added)}, so make sure that the script reads it there.")
    if file.seed_key and file.seed_key not in axes:
        in_config[file.seed_key] = "seed"
    return replace(line, config=name, in_config=in_config, notes=notes)
