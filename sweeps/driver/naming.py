"""This module reads a request that may name a stored sweep, to resume it or to start from it."""

import contextlib
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweeps.data.reading.sources import BUNDLED
from sweeps.errors import BadInput, listing, suggestion
from sweeps.ledger.home import Home, SweepFolder
from sweeps.ledger.snapshot import Snapshot, read_sweep
from sweeps.records import Header
from sweeps.spec.axis import as_written
from sweeps.spec.changes import differences, fixed_tree, latest_tree
from sweeps.spec.key_paths import key_parts
from sweeps.spec.request import (
    Request,
    Source,
    command_of,
    is_sweep_file,
    read_request,
    request_of,
)
from sweeps.spec.secrets import hidden_names, scrub


@dataclass(frozen=True)
class Asked:
    """`run`, `check` and `submit` share these arguments."""

    source: Source
    target: str | None = None
    name: str | None = None
    sets: Sequence[str] = ()
    start_from: str | None = None
    arm: str | None = None


def find_request(
    asked: Asked, home: Home, elsewhere: Callable[[str], Snapshot | None] = lambda _: None
) -> Request:
    """Read a request. A stored sweep is looked for `elsewhere`, and then in the home."""

    def stored(name: str) -> Snapshot | None:
        return elsewhere(name) or (read_sweep(home.sweep(name)) if name in home.names() else None)

    source = asked.source
    start = asked.start_from
    if asked.arm and not start:
        raise BadInput("--arm needs --from, which names the sweep that has this arm.")
    word = source if isinstance(source, str) and not is_sweep_file(source) else None
    if start and word and not Path(word).is_file():
        old = stored(start) or read_sweep(home.existing(start))
        return _from_stored(replace(asked, name=asked.name or word), old, home)
    if asked.arm:
        raise BadInput("--arm takes all its settings from --from. Give a new name, and no file.")
    sets = [*asked.sets, *([f"search.reuse={start!r}"] if start else [])]
    named = stored(word) if word and not Path(word).is_file() else None
    if word and named:
        # The name of a folder or of a bundled table is also data, and counts as that if it can.
        is_data = word in BUNDLED or Path(word).is_dir()
        if not (is_data and _stands_alone(asked, named)):
            return _from_stored(replace(asked, name=asked.name or word), named, home)
    return read_request(source, asked.target, asked.name, sets)


def queued_request(folder: SweepFolder) -> Request:
    """Read the request of a sweep that `submit` has stored for a batch job."""
    asked = Asked(folder.name, name=folder.name)
    return replace(_from_stored(asked, read_sweep(folder), folder.home), is_queued=True)


def _stands_alone(asked: Asked, named: Snapshot) -> bool:
    """Say whether the request, read as data, is another sweep or the stored one as it is."""
    spec = read_request(asked.source, asked.target, asked.name, asked.sets).spec
    then = named.header.spec
    is_same = then.data == spec.data and not differences(then, spec)
    return is_same or spec.name != named.folder.name


def _from_stored(asked: Asked, old: Snapshot, home: Home) -> Request:
    status = old.status
    name = old.folder.name
    is_new = asked.name != name
    tree = latest_tree(status)
    if asked.arm:
        tree = _tree_of_arm(asked.arm, old) | {"resources": tree["resources"]}
    tracking = {"uri": status.start.tracking_uri}
    if is_new:
        tree["search"].pop("warm_start", None)
        tree["search"]["reuse"] = name
    else:
        tracking["register"] = status.start.register_as
    tree["tracking"] = {key: x for key, x in tracking.items() if x}
    _write_out_ranges(tree, old.header, asked.sets)
    folders = home.project_folders(status.start)
    folder = next((path for path in folders if os.access(path, os.X_OK)), Path.cwd())
    request = request_of(tree, folder, str(asked.name), asked.target, asked.name, asked.sets)
    sets = [scrub(text, request.secrets) for text in asked.sets]
    if is_new:
        start = [asked.name, "--from", name, *(["--arm", asked.arm] if asked.arm else [])]
        command = command_of(start, asked.target, None, sets)
    else:
        command = _extended(status.start.command, sets)
    secrets = {**request.secrets}
    if not any(text.strip().startswith("command") for text in asked.sets):
        secrets |= _secrets_in_file(old, folder)
    return replace(request, command=command, secrets=secrets)


def _secrets_in_file(old: Snapshot, folder: Path) -> Mapping[str, str]:
    """Read the values that the stored command hides from its sweep file, if that is still there."""
    file = next(iter(_words(old.status.start.command)), "")
    if is_sweep_file(file) and hidden_names(str(old.header.spec.command)):
        with contextlib.suppress(BadInput):
            return read_request(folder / Path(file).name).secrets
    return {}


def _tree_of_arm(arm: str, old: Snapshot) -> dict[str, Any]:
    results = old.conclusion.arms if old.conclusion else []
    winners = {result.arm.name: result.params for result in results if result.state == "complete"}
    if arm not in winners:
        known = f"Those are {listing(winners)}." if winners else "It has no verdict."
        raise BadInput(
            f"--arm {arm}: this is not among the arms of {old.folder.name!r} that have a score."
            f"{suggestion(arm, winners)} {known}"
        )
    return fixed_tree(old.header, winners[arm])


def _extended(command: str, sets: Sequence[str]) -> str:
    """Add --set options to a stored command, in place of those that it has for the same keys."""
    keys = {text.partition("=")[0] for text in sets}
    words = iter(_words(command))
    start = []
    kept = []
    for word in words:
        if word != "--set":
            start.append(word)
            continue
        text = next(words, "")
        if text.partition("=")[0] not in keys:
            kept.append(text)
    return command_of(start, None, None, [*kept, *sets])


def _words(command: str) -> list[str]:
    """Return the arguments of a stored `run` or `submit`, without the flags for its cluster."""
    words = shlex.split(command)[2:]
    return words[:-2] if words[-2:-1] in (["--address"], ["--cluster"]) else words


def _write_out_ranges(tree: dict[str, Any], header: Header, sets: Sequence[str]) -> None:
    """Let `params.lr.max=1` or `params.width+=512` change values that were left to a default."""
    section = tree["params" if "params" in tree else "overrides"]
    for key in (text.partition("=")[0].strip() for text in sets):
        first, *rest = key_parts(key.rstrip("+"), section)
        is_partial = first == "params" and rest and (rest[1:] or key.endswith("+"))
        axis = header.design.axes.get(rest[0]) if is_partial else None
        if axis and section.get(rest[0], "auto") == "auto":
            section[rest[0]] = as_written(axis)
