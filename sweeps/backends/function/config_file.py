"""Writes a copy of a script's YAML or JSON settings, with a trial's values at their dotted keys."""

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
            self._content = file.read_bytes()
            self._tree = self._parsed()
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
        return [key for key, _, _ in _entries(self._tree)]

    @property
    def seed_key(self) -> str | None:
        """Find the seed of the training. One that chooses the rows should stay as it is."""
        seeds = [key for key in self.keys if key.rpartition(".")[2] in _SEEDS]
        seeds = [key for key in seeds if "data" not in key and "split" not in key]
        return min(seeds, key=lambda key: key.count("."), default=None)

    def with_values(self, values: Mapping[str, Any]) -> bytes:
        tree = self._parsed()
        for key, value in values.items():
            self._set(tree, key, value if self._is_json else _quoted(value))
        if self._is_json:
            return json.dumps(tree, indent=2).encode()
        written = io.BytesIO()
        _yaml().dump(tree, written)
        return written.getvalue()

    def _parsed(self) -> Any:
        return json.loads(self._content) if self._is_json else _yaml().load(self._content)

    def _set(self, tree: Any, key: str, value: Any) -> None:
        """Set a value as an editor would. One that is set at an anchor reaches its aliases."""
        # The first place of a value in the file is where it is defined.
        defined_at: dict[int, str] = {}
        for name, section, place in _entries(tree):
            defined_at.setdefault(id(section[place]), name)
        section, rest = tree, key
        while True:
            place, inner = self._place_in(section, rest, key)
            old = section[place] if isinstance(section, list) else section.get(place)
            is_defined_here = defined_at.get(id(old)) == key.removesuffix(f".{inner}")
            if not inner:
                break
            if old is None or not is_defined_here:
                section[place] = _unshared(old)
            section, rest = section[place], inner
        if is_defined_here and getattr(getattr(old, "anchor", None), "value", None):
            for _, other, alias in [*_entries(tree)]:
                if other[alias] is old:
                    other[alias] = value
        section[place] = value

    def _place_in(self, section: Any, rest: str, key: str) -> tuple[Any, str]:
        """Find the entry of a section that `rest` starts with, and return it with what remains."""
        for place in sorted(_places(section), key=lambda place: -len(str(place))):
            if f"{rest}.".startswith(f"{place}."):
                return place, rest[len(str(place)) + 1 :]
        first, _, inner = rest.partition(".")
        if not isinstance(section, dict):
            above = key.removesuffix(f".{rest}")
            raise BadKey(f"params.{key}", f"{above} in {self._name} has no place for {first}.")
        return first, inner


def _unshared(section: Any) -> Any:
    if isinstance(section, dict | list):
        return dict(section) if isinstance(section, dict) else list(section)
    return {} if section is None else section


def _quoted(value: Any) -> Any:
    """Quote text, since YAML 1.1 would read a word such as `no` as false."""
    if isinstance(value, list):
        return [*map(_quoted, value)]
    return DoubleQuotedScalarString(value) if isinstance(value, str) else value


def _places(section: Any) -> list[Any]:
    if isinstance(section, list):
        return [*range(len(section))]
    return [*section] if isinstance(section, dict) else []


def _entries(section: Any) -> Iterator[tuple[str, Any, Any]]:
    """Yield the dotted key of each value, with the section that holds it and its place there."""
    for place in _places(section):
        yield str(place), section, place
        for key, inner, inner_place in _entries(section[place]):
            yield f"{place}.{key}", inner, inner_place
