"""Writes a copy of a script's YAML or JSON settings, with a trial's values at their dotted keys."""

import copy
import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from sweeps.errors import BadKey

_SEEDS = ("seed", "seed_everything", "random_seed", "manual_seed")


class _Representer(RoundTripRepresenter):
    """Most scripts read YAML 1.1, to which 1e-05 is text and 1.0e-05 is a number."""

    def represent_float(self, data: float) -> Any:
        node = super().represent_float(data)
        if "." not in node.value:
            node.value = node.value.replace("e", ".0e")
        return node


_Representer.add_representer(float, _Representer.represent_float)


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    return yaml


class ConfigFile:
    """What is not set stays as it was written, with its tags and its comments."""

    def __init__(self, file: Path, name: str) -> None:
        """`name` is what the sweep file calls it. Raises BadKey if it cannot be read."""
        self._name = name
        suffix = Path(name).suffix.lower()
        if suffix not in (".yaml", ".yml", ".json"):
            raise BadKey("config", f"{name!r} must be a .yaml, .yml or .json file.")
        self._is_json = suffix == ".json"
        try:
            content = file.read_bytes()
            self._tree = json.loads(content) if self._is_json else _yaml().load(content)
        except OSError as error:
            raise BadKey("config", f"{name}: {error.strerror}. Correct the path.") from None
        except (YAMLError, ValueError, RecursionError) as error:
            cause = " ".join(str(error).split())
            raise BadKey("config", f"{name} cannot be read: {cause:.300}") from None
        if not isinstance(self._tree, dict):
            raise BadKey("config", f"{name} must hold a map of settings.")

    @property
    def keys(self) -> list[str]:
        """List the dotted key of each setting and each section."""
        return [*_keys(self._tree)]

    @property
    def seed_key(self) -> str | None:
        """Find the seed of the training. One that chooses the rows should stay as it is."""
        seeds = [key for key in self.keys if key.rpartition(".")[2] in _SEEDS]
        seeds = [key for key in seeds if "data" not in key and "split" not in key]
        return min(seeds, key=lambda key: key.count("."), default=None)

    def with_values(self, values: Mapping[str, Any]) -> bytes:
        tree = self._tree
        for key, value in values.items():
            tree = self._with_value(tree, key, value if self._is_json else _quoted(value), key)
        if self._is_json:
            return json.dumps(tree, indent=2).encode()
        written = io.BytesIO()
        _yaml().dump(tree, written)
        return written.getvalue()

    def _with_value(self, section: Any, rest: str, value: Any, key: str) -> Any:
        """Return a copy of the section, since a YAML alias may share it with another key."""
        first, _, inner = rest.partition(".")
        changed = {} if section is None else copy.copy(section)
        place: Any = first
        if isinstance(changed, list) and first.isdecimal() and int(first) < len(changed):
            place = int(first)
            below = changed[place]
        elif not isinstance(changed, dict):
            above = key.removesuffix(f".{rest}")
            raise BadKey(f"params.{key}", f"{above} in {self._name} has no place for {first}.")
        elif rest in changed:
            place, inner, below = rest, "", None
        else:
            below = changed.get(first)
        changed[place] = self._with_value(below, inner, value, key) if inner else value
        return changed


def _quoted(value: Any) -> Any:
    """Quote text, since YAML 1.1 would read a word such as `no` as false."""
    if isinstance(value, list):
        return [*map(_quoted, value)]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value


def _keys(section: Any) -> Iterator[str]:
    if isinstance(section, dict | list):
        for name, inner in section.items() if isinstance(section, dict) else enumerate(section):
            yield str(name)
            yield from (f"{name}.{key}" for key in _keys(inner))
