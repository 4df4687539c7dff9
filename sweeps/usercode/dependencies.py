"""This module finds what the user's code imports, without running it."""

import ast
import functools
import importlib.metadata
import sys
from collections.abc import Iterator
from pathlib import Path

from sweeps.records import Code


def imported_names(code: Code) -> set[str]:
    """Return the top-level modules that are imported anywhere in the code's files."""
    return {
        parts[0]
        for name, text in code.files.items()
        if name.endswith(".py")
        for parts in imports_of(ast.parse(text), Path(name).parent.parts)
    }


def libraries(code: Code) -> set[str]:
    """Return the installed distributions that the code imports from."""
    names = imported_names(code) - sys.stdlib_module_names
    installed = _distributions() if names else {}
    return {each for name in names for each in installed.get(name, ())} - {"regsweep"}


_distributions = functools.cache(importlib.metadata.packages_distributions)


def imports_of(tree: ast.Module, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the parts of each imported dotted name. Relative imports start from `package`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else ()
            middle = node.module.split(".") if node.module else ()
            yield from ((*start, *middle, alias.name) for alias in node.names)
