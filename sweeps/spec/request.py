"""A sweep as the user asked for it: a file, a dictionary or a table, and the --set options."""

import copy
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sweeps.errors import BadInput, BadKey
from sweeps.records import Code, Project
from sweeps.records.spec import Reading, SweepSpec
from sweeps.spec import limits
from sweeps.spec.command import without_secrets
from sweeps.spec.key_paths import key_parts
from sweeps.spec.paths import Paths
from sweeps.spec.secrets import hidden_names, scrub
from sweeps.spec.validation import validate
from sweeps.spec.yaml_text import parse_yaml

Source = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Origin:
    """Where each key was written, for error messages."""

    label: str
    set_keys: tuple[str, ...]

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except BadKey as error:
            was_set = any(f"{error.key}.".startswith(f"{key}.") for key in self.set_keys)
            raise BadInput(f"{self.label}{' with --set' if was_set else ''}: {error}") from None


@dataclass(frozen=True)
class Request:
    spec: SweepSpec
    paths: Paths
    origin: Origin
    command: str | None  # The command that repeats it, or None if it came as a dictionary.
    code: Code | None = None  # The user's code, if it is stored or came from another machine.
    is_submitted: bool = False  # It came to a cluster's head as a job.
    is_queued: bool = False  # It has waited in Slurm's queue, and keeps the snapshot from before.
    project: Project | None = None  # The stored snapshot, if the sweep goes on from that.
    # The values that `spec.command` holds only the names of, so that they are never stored.
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


def read_request(
    source: Source, target: str | None = None, name: str | None = None, sets: Sequence[str] = ()
) -> Request:
    """Read a sweep from a sweep file, from its content as a dictionary, or from the data itself."""
    if isinstance(source, Mapping):
        _check_depth("the sweep", source)
        return request_of(copy.deepcopy(dict(source)), Path.cwd(), "the sweep", target, name, sets)
    if is_sweep_file(source):
        path = Path(source)
        tree = _read_file(path)
        tree.setdefault("name", path.stem)
        request = request_of(tree, path.absolute().parent, str(path), target, name, sets)
    else:
        tree = {"data": {"source": str(source)}}
        request = request_of(tree, Path.cwd(), str(source), target, name, sets)
    shown = [scrub(text, request.secrets) for text in sets]
    return replace(request, command=command_of([source], target, name, shown))


def is_sweep_file(source: str | os.PathLike[str]) -> bool:
    return Path(source).suffix.lower() in (".yaml", ".yml")


def holds_a_sweep(file: Path) -> bool:
    """Tell a sweep file from a script's own settings, which may have some of the same keys."""
    if not is_sweep_file(file) or file.stat().st_size > limits.SWEEP_FILE_BYTES:
        return False
    text = file.read_bytes()
    if not re.search(rb"\b(command|objective|search|compare)\b|\.py:|\bauto\b", text):
        return False
    try:
        spec = read_request(file).spec
    except BadInput:
        return False
    return spec.trains_itself or spec.data is not None


def request_of(
    tree: dict[str, Any],
    folder: Path,
    label: str,
    target: str | None,
    name: str | None,
    sets: Sequence[str],
) -> Request:
    """Apply the options to a sweep file's content, whose paths start at `folder`, and check it."""
    # A section whose keys are all commented out reads as null.
    tree = {key: value for key, value in tree.items() if value is not None}
    if isinstance(tree.get("data"), str | os.PathLike):
        tree["data"] = {"source": tree["data"]}
    assignments = [_parse_assignment(text) for text in sets]
    origin = Origin(label, tuple(key.rstrip("+") for key, _ in assignments))
    flags = {"data.target": target, "name": name}
    assignments += [(key, value) for key, value in flags.items() if value is not None]
    with origin.named_in_errors():
        for key, value in assignments:
            _assign(tree, key, value)
            _check_depth(f"--set {key:.80}", tree)
        data = tree.get("data")
        if isinstance(data, Mapping):
            tree["data"] = {k: os.fspath(v) if isinstance(v, Path) else v for k, v in data.items()}
            file = (folder / str(data.get("source"))).resolve()
            tree.setdefault("name", file.name.partition(".")[0] or "sweep")
        else:
            tree.setdefault("name", "sweep")
        spec = validate(SweepSpec, tree)
    secrets: dict[str, str] = {}
    if spec.command:
        spec = spec.model_copy(update={"command": without_secrets(spec.command, secrets)})
    return Request(spec, Paths(folder), origin, None, secrets=inherited_secrets(spec) | secrets)


def inherited_secrets(spec: SweepSpec) -> dict[str, str]:
    """Take the values that the command hides from the environment, where that has them."""
    names = hidden_names(str(spec.command))
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _check_depth(label: str, tree: Mapping[str, Any]) -> None:
    """Refuse deep nesting before anything follows it by recursion."""
    level: list[Any] = [tree]
    depth = 0
    while level:
        depth += 1
        limits.check_depth(label, depth)
        inner: list[Any] = []
        for container in level:
            inner += container.values() if isinstance(container, Mapping) else container
        # A container that is reached in several ways is followed once.
        level = list({id(x): x for x in inner if isinstance(x, Mapping | list)}.values())


def command_of(
    start: Sequence[object], target: str | None, name: str | None, sets: Sequence[str]
) -> str:
    """Write the command for a request, without `tracking`, which may hold credentials."""
    options = [("--target", target), ("--name", name)]
    options += [("--set", text) for text in sets if not text.strip().startswith("tracking")]
    words = [word for flag, value in options if value is not None for word in (flag, value)]
    return shlex.join(["regsweep", "run", *map(str, start), *words])


def _read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            tree = parse_yaml(file.read(limits.SWEEP_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise BadInput(
            f"{path}: {error.strerror}. Check the path, or write one with `regsweep init`."
        ) from None
    if not isinstance(tree, dict):
        raise BadInput(f"{path}: a sweep file is a map of keys, with at least `data`.")
    return tree


def read_reading(sets: Sequence[str]) -> Reading:
    """Read the --set options of `predict`, which say how to read its file."""
    given = {key.removeprefix("data."): value for key, value in map(_parse_assignment, sets)}
    return validate(Reading, given, ("--set data",))


def _parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise BadInput(f"--set {text}: write KEY=VALUE, such as --set search.trials=64.")
    # A lone mark, as in data.decimal=, is not valid YAML.
    lone = len(value) == 1 and not value.isalnum()
    return key.strip(), value if lone else parse_yaml(value, f"--set {text:.80}")


def _assign(tree: dict[str, Any], key: str, value: Any) -> None:
    """Set a key. One that ends with + adds to the list that is there."""
    *sections, last = key_parts(key.rstrip("+"), tree.get("params"))
    if sections and sections[0] == "params" and "params" not in tree:
        sections[0] = "overrides"
    for section in sections:
        # A copy, since a YAML alias may share this map with another key.
        inner = dict(tree[section]) if isinstance(tree.get(section), Mapping) else {}
        tree[section] = inner
        tree = inner
    if key.endswith("+"):
        value = [*_listed(tree.get(last, [])), *_listed(value)]
    tree[last] = value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
