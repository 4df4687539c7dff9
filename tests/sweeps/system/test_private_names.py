"""Only modules named `*_internals.py` may import the private parts of other libraries."""

import ast

import pytest

from sweeps.system.environment import own_packages

OURS = {package.name for package in own_packages()}


def private_imports(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [name for name in names if name.split(".")[0] not in OURS and is_private(name)]


def is_private(name):
    return any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def sources():
    return {file: file.read_text() for package in own_packages() for file in package.rglob("*.py")}


def test_only_internals_modules_import_private_names():
    found = [
        f"{file}: {name}"
        for file, source in sources().items()
        if not file.name.endswith("_internals.py")
        for name in private_imports(source)
    ]
    assert found == []


def test_the_source_does_not_use_unittest():
    assert [file for file, source in sources().items() if "unittest" in source] == []


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("import ray._private.node", True),
        ("from ray._private import utils", True),
        ("def f():\n    from mlflow.store.db.utils import _initialize_tables as create", True),
        ("from __future__ import annotations", False),
        ("from ray import __version__, tune as _tune", False),
        ("from sweeps.errors import _own", False),
    ],
)
def test_a_private_import_is_recognized(source, is_found):
    assert bool(private_imports(source)) == is_found
