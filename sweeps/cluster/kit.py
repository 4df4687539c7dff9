"""The kit is an installable copy of regsweep for a cluster, pinned to this machine's versions."""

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
    """Write the kit into `folder`, from the installed package. No clone is needed."""
    for package in own_packages():
        shutil.copytree(
            package, folder / package.name, ignore=shutil.ignore_patterns("__pycache__")
        )
    direct = [str(need) for need in _dependencies(Requirement("regsweep"))]
    # Ray installs a sweep's `requirements` with the environment's own pip, which uv leaves out.
    direct.append("pip")
    project = _PROJECT.format(version=__version__, dependencies=json.dumps(direct))
    (folder / "pyproject.toml").write_text(project, encoding="utf-8")
    (folder / "constraints.txt").write_text("".join(f"{pin}\n" for pin in _pinned_versions()))
    (folder / "python-version").write_text("{}.{}".format(*sys.version_info))


def _dependencies(wanted: Requirement) -> list[Requirement]:
    needs = map(Requirement, importlib.metadata.requires(wanted.name) or ())
    return [
        need
        for need in needs
        if not need.marker or any(need.marker.evaluate({"extra": x}) for x in ("", *wanted.extras))
    ]


def _pinned_versions() -> list[str]:
    """Pin every dependency, but leave each node the build of torch that suits its hardware.

    So a tag such as +cpu is dropped, with the libraries that only torch needs, such as CUDA's.
    """
    seen: set[tuple[str, frozenset[str]]] = set()
    pending = _dependencies(Requirement("regsweep"))
    while pending:
        need = pending.pop()
        name = canonicalize_name(need.name)
        key = (name, frozenset(need.extras))
        if key not in seen and name != "torch":
            pending += _dependencies(need)
        seen.add(key)
    names = sorted({name for name, _ in seen})
    return [f"{name}=={importlib.metadata.version(name).partition('+')[0]}" for name in names]
