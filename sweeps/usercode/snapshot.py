"""Takes the snapshot from which every trial's folder is copied, and compares projects.

A snapshot is a folder in which each file is named by its checksum. Keys and credentials go into a
second, temporary folder, so that they are never stored with the sweep.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from sweeps.records import Content, Project, ProjectFile
from sweeps.spec.secrets import is_surely_secret, scrub, secrets_of_file
from sweeps.system.copying import copy_file
from sweeps.usercode.checksums import (
    code_checksum,
    content_of,
    file_checksum,
    secret_checksum,
    slow_checksum,
    stamp_of,
    still_holds,
)
from sweeps.usercode.patterns import PathPatterns

_PARTIAL = "partial"


def original(project: Project, name: str) -> Path:
    """Return the user's own file or folder of this name."""
    return Path(os.path.normpath(Path(project.folder, name)))


def source_of(project: Project, name: str) -> Path:
    """Return the file to copy for a trial. Without a snapshot, that is the user's own."""
    file = project.files[name]
    store = project.secret_store if file.private == "secret" else project.store
    return Path(store, file.content.checksum) if store and file.content else original(project, name)


def take(project: Project, store: Path) -> Project:
    """Copy the files into `store`, in place of what it held, and record their content."""
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir(mode=0o700, parents=True)
    files = {}
    for name, file in project.files.items():
        # Another program may remove its files at any moment.
        with contextlib.suppress(FileNotFoundError):
            files[name] = _taken(original(project, name), file, store)
    inputs = {name: content_of(original(project, name)) for name in project.inputs}
    return project.model_copy(update={"files": files, "inputs": inputs, "store": str(store)})


def _taken(path: Path, file: ProjectFile, store: Path) -> ProjectFile:
    stamp = stamp_of(path)
    if file.private == "secret":
        content = Content(checksum=secret_checksum(path, path.name), stamp=stamp)
        return file.model_copy(update={"content": content, "meaning": _apart_from_keys(path)})
    # The checksum is that of the copy, since the user may be saving the file just now.
    copy_file(path, store / _PARTIAL)
    content = Content(checksum=file_checksum(store / _PARTIAL), stamp=stamp)
    copy = (store / _PARTIAL).replace(store / content.checksum)
    read = {"content": content, "meaning": code_checksum(copy, path.suffix)}
    return file.model_copy(update=read | {"size": copy.stat().st_size})


def _apart_from_keys(file: Path) -> str:
    """Digest the settings in a file that holds keys, so that a renewed key is no change."""
    text = file.read_text(errors="replace")
    is_only_a_key = re.fullmatch(r"(?s)\s*(?:-----BEGIN .*|[^\s=:]{16,}=*\s*)", text)
    return slow_checksum("" if is_only_a_key else scrub(text, secrets_of_file(text)), file.name)


def with_secrets(project: Project, folder: Path) -> Project:
    """Copy the project's keys and credentials, as they are now, into a temporary `folder`."""
    project = project.model_copy(update={"secret_store": str(folder)})
    for name, file in project.files.items():
        if file.private == "secret":
            with contextlib.suppress(FileNotFoundError):
                copy_file(original(project, name), source_of(project, name))
    return project


def lost_files(project: Project) -> list[str]:
    """List the files that the snapshot should hold and does not."""
    lost = []
    for name, file in project.files.items():
        source = source_of(project, name)
        is_whole = source.is_file() and source.stat().st_size == file.size
        if file.private != "secret" and not is_whole:
            lost.append(name)
    return lost


def changed_since(then: Project, now: Project, exclude: Sequence[str]) -> list[str]:
    """Say of each file that differs between a snapshot and the user's project how it does.

    Inputs, and the paths that `exclude` names, are not compared.
    """
    excluded = PathPatterns(Path(now.folder), exclude)
    linked = PathPatterns(Path(now.folder), [*now.inputs])
    was_linked = PathPatterns(Path(now.folder), [*then.inputs])
    changes = []
    for name in sorted({*then.files, *now.files}):
        path, before, after = original(now, name), then.files.get(name), now.files.get(name)
        if not any(file.counts for file in (before, after) if file) or excluded.covers(path):
            continue
        if before is None:
            if not was_linked.covers(path):
                changes.append(f"{name} is new")
        elif not (after or (linked.covers(path) and path.is_file())):
            changes.append(f"{name} is now left out" if path.exists() else f"{name} is gone")
        elif not _is_unchanged(before, path):
            changes.append(
                f"{name}: its code has changed"
                if before.meaning and before.private != "secret"
                else f"{name} has changed"
            )
    new_inputs = [name for name in now.inputs if _has_new_files(then, now, name, was_linked)]
    return changes + [f"{name} is an input with new files" for name in new_inputs]


def changed_secrets(then: Project, now: Project) -> Iterator[str]:
    """Yield the changes to what the snapshot does not hold, and may be more than a key."""
    for name, file in then.files.items():
        path = original(now, name)
        is_compared = file.private == "secret" and file.counts and path.exists()
        if is_compared and not _is_unchanged(file, path):
            yield f"{name} has changed"
    for name, checksum in then.secrets.items():
        if now.secrets.get(name, checksum) != checksum and not is_surely_secret(name):
            yield f"the command's {name} has changed"


def changed_inputs(then: Project, folder: str) -> Iterator[str]:
    """Yield the names of the inputs that no longer hold what they held at the snapshot."""
    moved = then.model_copy(update={"folder": folder})
    for name, content in then.inputs.items():
        if content and not still_holds(original(moved, name), content):
            yield name


def _has_new_files(then: Project, now: Project, name: str, was_linked: PathPatterns) -> bool:
    """Look through a path that has become an input, and whose files were once copied."""
    path = original(now, name)
    if was_linked.covers(path):
        return False
    files = (file for file in (path, *path.rglob("*")) if file.is_file())
    return any(os.path.relpath(file, now.folder) not in then.files for file in files)


def _is_unchanged(file: ProjectFile, path: Path) -> bool:
    assert file.content
    if stamp_of(path) == file.content.stamp:
        return True
    try:
        if file.private == "secret":
            return _apart_from_keys(path) == file.meaning
        if path.stat().st_size == file.size and file_checksum(path) == file.content.checksum:
            return True
        return file.meaning is not None and code_checksum(path, path.suffix) == file.meaning
    except OSError:
        return False
