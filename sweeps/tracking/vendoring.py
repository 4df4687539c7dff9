"""This module copies the code that an exported model needs, and no more, into a package of its own.

The package is named after its content. So it neither hides an installed regsweep nor is hidden by
one, and models of different releases load side by side.
"""

import ast
import functools
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from sweeps.system.environment import own_packages

_OUR_IMPORT = re.compile(r"^(\s*from )(?=(?:sweeps|regmodels)\b)", re.MULTILINE)


@functools.cache
def sources_for(script: Path) -> dict[Path, str]:
    """Read all of our modules that `script` imports, directly or not."""
    roots = {package.name: package for package in own_packages()}
    # The two packages' own `__init__` would import the rest of the product.
    sources = {Path(name, "__init__.py"): "" for name in roots}
    waiting = [*_imports(ast.parse(script.read_bytes()))]
    while waiting:
        first, *rest = waiting.pop().split(".")
        if first not in roots or not rest:
            continue
        waiting.append(".".join([first, *rest[:-1]]))
        for inner in (Path(*rest).with_suffix(".py"), Path(*rest, "__init__.py")):
            file = roots[first] / inner
            if first / inner not in sources and file.is_file():
                sources[first / inner] = file.read_text(encoding="utf-8")
                waiting += _imports(ast.parse(sources[first / inner]))
    return sources


def vendor(script: Path, folder: Path) -> tuple[Path, Path]:
    """Write `script` and all that it imports into `folder`. Return the script and the package."""
    sources = sources_for(script)
    digest = hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()
    package = folder / f"regsweep_model_{digest[:10]}"
    files = {package / path: text for path, text in {Path("__init__.py"): "", **sources}.items()}
    for path, text in (files | {folder / script.name: script.read_text(encoding="utf-8")}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_OUR_IMPORT.sub(rf"\1{package.name}.", text), encoding="utf-8")
    return folder / script.name, package


def _imports(node: ast.AST) -> Iterator[str]:
    """List the names that may be modules which run when this code does."""
    if isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _imports(child)
