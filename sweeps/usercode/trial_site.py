"""Every Python that a trial starts runs a copy of this file first, as its `sitecustomize`.

It has imports find the trial's copy of the project, where an editable install would lead to the
user's own. It also logs the files that are opened outside the copy, since the results depend on
those too. The user's Python may be an old one, so this keeps to the standard library of 3.8.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

SETTINGS_FILE = "settings.json"
CALLBACKS = "regsweep_callbacks"  # Only a script's trials have this module.
LOG_FILE = "opened.log"
# Past so many files, the log only says that there were more.
MOST_LOGGED = 2_000
READ, WRITTEN, LISTED, TOO_MANY = "r", "w", "l", "+"

_HERE = os.path.dirname(__file__)
_SYSTEM = ("/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr", "/var/run", "/System")


def _is_within(path: str, folders: list[str]) -> bool:
    return any(path == folder or path.startswith(folder + "/") for folder in folders)


def _in_copy(path: str, settings: dict[str, Any]) -> str:
    real = os.path.realpath(path)
    if not _is_within(real, settings["kept"]):
        for root, copy in settings["copies"].items():
            if _is_within(real, [root]):
                return copy + real[len(root) :]
    return path


class _RedirectedFinder:
    """Stands before an editable install's finder, and moves what it finds in the project."""

    def __init__(self, finder: Any, settings: dict[str, Any]) -> None:
        self._finder, self._settings = finder, settings

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        found = self._finder.find_spec(name, path, target)
        if not (found and found.origin and found.has_location):
            return None
        copy = _in_copy(found.origin, self._settings)
        return None if copy == found.origin else importlib.util.spec_from_file_location(name, copy)


def _redirect_imports(settings: dict[str, Any]) -> None:
    sys.path[:] = [
        _in_copy(entry, settings) if os.path.isabs(entry) else entry for entry in sys.path
    ]
    for finder in list(sys.meta_path):
        if "editable" in getattr(finder, "__module__", ""):
            sys.meta_path.insert(sys.meta_path.index(finder), _RedirectedFinder(finder, settings))
            # This is where setuptools keeps the folders of packages without an __init__.py.
            for folders in getattr(sys.modules[finder.__module__], "NAMESPACES", {}).values():
                folders[:] = [_in_copy(folder, settings) for folder in folders]
            mapping = getattr(sys.modules[finder.__module__], "MAPPING", {})
            mapping.update({name: _in_copy(place, settings) for name, place in mapping.items()})


def _log_opened_files(settings: dict[str, Any]) -> None:
    libraries = [sys.prefix, sys.base_prefix]
    apart = [x for x in libraries if not any(_is_within(root, [x]) for root in settings["copies"])]
    unlogged = tuple(folder + "/" for folder in (*settings["unlogged"], *apart, *_SYSTEM))
    logged: set[tuple[str, str]] = set()

    def log(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_writing = arguments[2] & (os.O_WRONLY | os.O_RDWR)
            kind = WRITTEN if is_writing else READ
        elif event in ("os.listdir", "os.scandir"):
            kind = LISTED
        else:
            return
        if len(logged) > MOST_LOGGED or not isinstance(arguments[0], (str, bytes, os.PathLike)):
            return
        with contextlib.suppress(OSError):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            is_library = "/site-packages/" in path + "/" or "/dist-packages/" in path + "/"
            is_import_path = kind == LISTED and path in sys.path
            if (
                is_import_path
                or is_library
                or (path + "/").startswith(unlogged)
                or (kind, path) in logged
            ):
                return
            logged.add((kind, path))
            entry = TOO_MANY if len(logged) > MOST_LOGGED else kind + path
            with open(os.path.join(_HERE, LOG_FILE), "ab") as file:
                file.write(os.fsencode(entry) + b"\0")

    sys.addaudithook(log)


class _TransformersFinder:
    """Adds our callback once the script imports Transformers' `Trainer`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "transformers.trainer" or not importlib.util.find_spec(CALLBACKS):
            return None
        found: Any = importlib.machinery.PathFinder.find_spec(name, path)
        run_module = found.loader.exec_module

        def exec_module(module: Any) -> None:
            run_module(module)
            importlib.import_module(CALLBACKS).add_to_transformers(module)

        found.loader.exec_module = exec_module
        return found


def _run_other_sitecustomize() -> None:
    """Run the module of this name that this one hides, if there is one."""
    elsewhere = [entry for entry in sys.path if entry != _HERE]
    found = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if found and found.loader:
        found.loader.exec_module(importlib.util.module_from_spec(found))


if __name__ == "sitecustomize":
    with open(os.path.join(_HERE, SETTINGS_FILE)) as _file:
        _settings = json.load(_file)
    _redirect_imports(_settings)
    sys.meta_path.insert(0, _TransformersFinder())
    _run_other_sitecustomize()
    _log_opened_files(_settings)
