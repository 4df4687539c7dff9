"""This module collects the user's file and the local modules it imports, as text for workers."""

import ast
import importlib.util
import traceback
from collections.abc import Iterator
from pathlib import Path

from sweeps.errors import BadKey
from sweeps.records import Code
from sweeps.spec import limits
from sweeps.spec.request import Request
from sweeps.usercode.dependencies import imports_of


def code_of(request: Request) -> Code | None:
    """Collect the source files of the user's function or model. Return None if there is none."""
    if request.code or not (named := request.spec.function):
        return request.code
    key, written = named
    file, _, name = written.rpartition(":")
    if not (path := request.paths.find(file).resolve()).is_file():
        raise BadKey(key, f"{written!r}: there is no file at {path}. Correct the path.")
    if "." in path.stem:
        raise BadKey(key, f"Python cannot import {path.name}, with a dot in its name. Rename it.")
    root = _import_root(key, path)
    parts = path.relative_to(root).with_suffix("").parts
    files, pending, size = dict[str, str](), list(_module_files(root, parts)), 0
    while pending:
        if (relative := (found := pending.pop()).relative_to(root).as_posix()) in files:
            continue
        files[relative], tree = _read(key, found, before=size)
        size += found.stat().st_size
        package = found.relative_to(root).parent.parts
        pending += [
            file for parts in imports_of(tree, package) for file in _module_files(root, parts)
        ]
    return Code(written=written, module=".".join(parts), name=name, files=files, folder=str(root))


def _import_root(key: str, path: Path) -> Path:
    """Return the folder to import from: the file's own, unless it imports from its package."""
    top = path.parent
    while (top / "__init__.py").is_file() and top != top.parent:
        top = top.parent
    package = path.parent.relative_to(top).parts
    imports = imports_of(_read(key, path)[1], package)
    return top if any(parts[:1] == package[:1] for parts in imports) else path.parent


def _read(key: str, file: Path, before: int = 0) -> tuple[str, ast.Module]:
    size = before + file.stat().st_size
    limits.check(key, size, limits.CODE_BYTES, "bytes", "Install large libraries", exact=False)
    try:
        tree = ast.parse(saved := file.read_bytes(), file.name)
        return importlib.util.decode_source(saved), tree
    except (SyntaxError, ValueError, OSError) as error:
        shown = "".join(traceback.format_exception_only(error)).rstrip()
        raise BadKey(key, f"{file.name} cannot be read as Python:\n{shown}") from None


def changed_files(before: Code, now: Code) -> list[str]:
    """List the files whose code differs, ignoring comments and layout."""

    def syntax_tree(code: Code, name: str) -> str | None:
        return ast.dump(ast.parse(code.files[name])) if name in code.files else None

    names = sorted({*before.files, *now.files})
    return [name for name in names if syntax_tree(before, name) != syntax_tree(now, name)]


def _module_files(root: Path, parts: tuple[str, ...]) -> Iterator[Path]:
    """Yield the files under `root` that are run when this dotted name is imported."""
    for end in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:end])
        yield from filter(Path.is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py")))
