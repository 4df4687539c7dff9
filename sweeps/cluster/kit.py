"""This project as a folder that a cluster installs, at the versions that this machine has."""

import importlib.metadata
import json
import shutil
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from sweeps import __version__
from sweeps.system.environment import own_packages

MOUNT = "~/regsweep-kit"

_PROJECT = """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "regsweep"
version = "{version}"
dependencies = {dependencies}
scripts = {{ regsweep = "sweeps.cli.main:main" }}

[tool.setuptools]
packages.find.include = ["sweeps*", "regmodels*"]
package-data."*" = ["*.html", "*.css", "*.js"]
"""


def write_kit(folder: Path) -> None:
    """Needs no clone: an installed regsweep has all that goes into it."""
    for package in own_packages():
        shutil.copytree(
            package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    direct = [str(need) for need in _needs(Requirement("regsweep"))]
    project = _PROJECT.format(version=__version__, dependencies=json.dumps(direct))
    (folder / "pyproject.toml").write_text(project, encoding="utf-8")
    (folder / "constraints.txt").write_text("".join(f"{pin}\n" for pin in _pins()))
    (folder / "python-version").write_text("{}.{}".format(*sys.version_info))


def _needs(wanted: Requirement) -> list[Requirement]:
    needs = map(Requirement, importlib.metadata.requires(wanted.name) or ())
    return [
        need
        for need in needs
        if not need.marker or any(need.marker.evaluate({"extra": x}) for x in ("", *wanted.extras))
    ]


def _pins() -> list[str]:
    """Without build tags such as +cpu, so that the cluster gets torch's build for CUDA."""
    seen, due = set[tuple[str, frozenset[str]]](), _needs(Requirement("regsweep"))
    while due:
        need = due.pop()
        if (key := (canonicalize_name(need.name), frozenset(need.extras))) not in seen:
            seen.add(key)
            due += _needs(need)
    names = sorted({name for name, _ in seen})
    return [f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in names]
