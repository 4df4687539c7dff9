"""Finds the source trees outside site-packages that a trial's Python would import from."""

import contextlib
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from sweeps.system.environment import own_packages
from sweeps.usercode.patterns import absolute


def is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110


def source_trees(folder: Path, words: Sequence[str], imported: Collection[str]) -> Iterator[Path]:
    """Yield each tree that has an `imported` name, and each installed one that holds `folder`."""
    inherited = [Path(x).resolve() for x in os.environ.get("PYTHONPATH", "").split(os.pathsep) if x]
    installed = [tree for packages in _site_packages(folder, words) for tree in _linked(packages)]
    ours = {package.parent for package in own_packages()}
    for entry in (*inherited, *installed):
        tree = entry.parent if entry.name == "src" else entry
        places = [place / name for name in imported for place in (entry, entry / "src")]
        is_imported = any(x.is_dir() or x.with_suffix(".py").is_file() for x in places)
        if tree not in ours and (
            is_imported or (entry in installed and folder.is_relative_to(tree))
        ):
            yield tree


def _site_packages(folder: Path, words: Sequence[str]) -> set[Path]:
    """List those of each environment that the command may use."""
    programs = [absolute(folder, word) for word in words if "/bin/" in word]
    programs += [Path(x) for x in map(shutil.which, ("python", *words[:1])) if x]
    environments = {Path(sys.prefix), *(program.parent.parent for program in programs)}
    environments |= {
        place / name for place in (folder, folder.parent) for name in (".venv", "venv")
    }
    return {found for place in environments for found in place.glob("lib/*/site-packages")}


def _linked(packages: Path) -> Iterator[Path]:
    for file in packages.glob("*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError):
            origin = json.loads(file.read_bytes())
            if origin.get("dir_info", {}).get("editable"):
                yield Path(unquote(origin["url"].removeprefix("file://"))).resolve()
    for file in packages.glob("*.pth"):
        for line in file.read_text(errors="replace").splitlines():
            if line.startswith("/") and "-packages" not in line and Path(line).is_dir():
                yield Path(line).resolve()
