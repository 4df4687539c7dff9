"""Keeps track of the files that trials read outside their copy of the project."""

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from sweeps.records import Content, Project
from sweeps.system.environment import own_packages
from sweeps.usercode import trial_site
from sweeps.usercode.checksums import code_checksum, content_of, secret_checksum, stamp_of
from sweeps.usercode.extent import is_installed
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.routes import Routes
from sweeps.usercode.snapshot import original
from sweeps.usercode.watching import python_source

# It stands in the record for all files past the most that are tracked.
_MORE = "more"
_OF_LIBRARIES = {
    ".",
    ".aws",
    ".cache",
    ".config",
    ".gitconfig",
    ".keras",
    ".matplotlib",
    ".netrc",
    ".nv",
    ".ray",
    ".triton",
    "Library",
}


class OutsideReads:
    """The worker's side. It fills the `folder` that every Python of a trial imports from."""

    def __init__(self, project: Project, routes: Routes, scratch: Path) -> None:
        self.folder, self._scratch, self._routes = routes.site, scratch, routes
        self._inputs = [original(project, name) for name in project.inputs]
        self._inputs += [path.resolve() for path in self._inputs]
        self._named: dict[Path, str] = {}
        self._written: set[str] = set()
        self.folder.mkdir()
        shutil.copyfile(trial_site.__file__, self.folder / "sitecustomize.py")
        kept = [*routes.kept, *own_packages()]
        settings = {
            "copies": {str(root): str(routes.copy_of(root)) for root in routes.roots},
            "kept": [str(path) for path in kept],
            "unlogged": [str(path) for path in (*kept, scratch, *self._inputs)],
        }
        (self.folder / trial_site.SETTINGS_FILE).write_text(json.dumps(settings))

    def watch(self, words: Iterable[str]) -> None:
        """Note the absolute paths that a trial is given, which it may read in any language."""
        values = {part for word in words for part in (word, word.partition("=")[2])}
        paths = [Path(os.path.expanduser(x)) for x in values if x.startswith(("/", "~/"))]  # noqa: PTH111
        self._named = {path: stamp_of(path) for path in paths if self._may_be_read(path)}

    def _may_be_read(self, path: Path) -> bool:
        if not os.path.exists(path) or is_installed(path):  # noqa: PTH110
            return False
        if any(place.is_relative_to(path) for place in (self._scratch, *self._routes.roots)):
            return False
        return not any(map(path.is_relative_to, (self._scratch, *self._inputs)))

    def take(self) -> list[str]:
        """Return what has been read since the last call, apart from what any trial has written.

        The name of a folder whose files were listed ends with a slash.
        """
        log, entries = self.folder / trial_site.LOG_FILE, []
        with contextlib.suppress(FileNotFoundError):
            entries = [os.fsdecode(entry) for entry in log.read_bytes().split(b"\0")]
            log.unlink()

        def of_kind(kind: str) -> set[str]:
            return {entry[1:] for entry in entries if entry.startswith(kind)}

        self._written |= of_kind(trial_site.WRITTEN)
        self._written |= {str(x) for x, stamp in self._named.items() if stamp_of(x) != stamp}
        read = {str(python_source(Path(path))) for path in of_kind(trial_site.READ)} - self._written
        read = {path for path in read if os.path.isfile(path) and not _is_a_setting(path)}  # noqa: PTH113
        listed = filter(os.path.isdir, of_kind(trial_site.LISTED))
        folders = {x for x in listed if self._may_be_read(Path(x)) and not _is_a_setting(f"{x}/")}
        folders -= {str(Path(path).parent) for path in self._written}
        read |= {f"{folder}/" for folder in folders}
        read |= {str(path) for path in self._named} - self._written
        return sorted(read | {_MORE}) if trial_site.TOO_MANY in entries else sorted(read)


def with_reads(project: Project, paths: Collection[str]) -> Project:
    """Record what these paths hold. Return the same record if it has all of them already."""
    if _MORE in project.outside or project.outside.keys() >= set(paths):
        return project
    new = [path for path in paths if path not in project.outside]
    if len(project.outside) + len(new) > trial_site.MOST_LOGGED:
        new = [_MORE]
    found = {path: _content(path) for path in new}
    return project.model_copy(update={"outside": project.outside | found})


def changed_reads(project: Project) -> list[str]:
    changed = []
    for path, then in project.outside.items():
        if then is None or (not path.endswith("/") and stamp_of(Path(path)) == then.stamp):
            continue
        now = _content(path)
        if now is None or now.checksum != then.checksum:
            changed.append(path)
    return changed


def unknown_reads(project: Project) -> list[str]:
    """Say, as clauses, why it cannot be known whether what the trials read is still the same."""
    if _MORE in project.outside:
        return [
            f"its trials read over {trial_site.MOST_LOGGED:,} files outside the project, which "
            "project.inputs does not name"
        ]
    unseen = [path for path, content in project.outside.items() if content is None]
    return [f"its trials read {path}, which is not on this machine" for path in unseen[:1]]


def _content(name: str) -> Content | None:
    path = Path(name)
    if name == _MORE:
        return None
    try:
        if name.endswith("/"):
            names = sorted({each.name for each in path.iterdir()} - {"__pycache__"})
            return Content(checksum=hashlib.sha256(ascii(names).encode()).hexdigest(), stamp="")
        if path.is_dir():
            return content_of(path)
        if Privacy(path.parent, ()).why_private(path) == "secret":
            return Content(checksum=secret_checksum(path, path.name), stamp=stamp_of(path))
        meaning = code_checksum(path, path.suffix)
        if meaning:
            return Content(checksum=meaning, stamp=stamp_of(path))
        return content_of(path) if path.exists() else None
    except OSError:
        return None


def _is_a_setting(path: str) -> bool:
    """Tell the settings and caches that libraries keep in the user's home, apart from models."""
    name = os.path.relpath(path, Path.home())
    is_model = name.startswith((".cache/huggingface/hub/", ".cache/torch/hub/"))
    return name.partition("/")[0] in _OF_LIBRARIES and not is_model
