"""This module finds what the user's code imports, without running it."""

import ast
import functools
import importlib.metadata
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from sweeps.records import Code

_CPU_LIBRARIES = {"joblib", "matplotlib", "numpy", "pandas", "scipy", "sklearn", "statsmodels"}
# With these, code can run what its imports do not show.
_INDIRECT = {"ctypes", "importlib", "runpy", "subprocess"}


def imported_names(code: Code) -> set[str]:
    """Return the top-level modules that are imported anywhere in the code's files."""
    return {
        parts[0]
        for name, text in code.files.items()
        if name.endswith(".py")
        for parts in imports_of(ast.parse(text), Path(name).parent.parts)
    }


def may_use_gpu(code: Code) -> bool:
    """Return False only if the code imports nothing but libraries that never use a GPU."""
    if not code.files or not all(name.endswith(".py") for name in code.files):
        return True
    own = {part.removesuffix(".py") for name in code.files for part in Path(name).parts}
    harmless = own | _CPU_LIBRARIES | (sys.stdlib_module_names - _INDIRECT)
    runs_more = any(re.search(r"\b(system|popen|exec\w*)\(", x) for x in code.files.values())
    return runs_more or not imported_names(code) <= harmless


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
