"""This module collects the user's file and the local modules it imports, as text for workers."""

import ast
import importlib.util
import itertools
import os
import traceback
from collections.abc import Iterable, Iterator
from pathlib import Path

from sweeps.errors import BadKey
from sweeps.records import Code
from sweeps.spec import limits
from sweeps.spec.command import scripts_of, words_of
from sweeps.spec.request import Request
from sweeps.usercode.dependencies import imports_of
from sweeps.usercode.extent import common_folder, is_installed
from sweeps.usercode.patterns import absolute


def code_of(request: Request) -> Code | None:
    """Collect the source files of the user's functions or script, or return None without any."""
    if request.code:
        return request.code
    if request.spec.command:
        return _script(request)
    written = request.spec.functions
    if not written:
        return None
    paths = {key: _file_of(key, text, request) for key, text in written.items()}
    root = Path(os.path.commonpath([_import_root(key, path) for key, path in paths.items()]))
    files, functions = dict[str, str](), dict[str, str]()
    for key, path in paths.items():
        parts = path.relative_to(root).with_suffix("").parts
        _collect(key, root, root, _module_files(root, parts), files)
        functions[key] = f"{'.'.join(parts)}:{written[key].rpartition(':')[2]}"
    main = next(iter(written))
    module, name = functions[main].split(":")
    return Code(
        written=written[main],
        module=module,
        name=name,
        files=files,
        folder=str(root),
        functions=functions,
    )


def _file_of(key: str, written: str, request: Request) -> Path:
    path = request.paths.find(written.rpartition(":")[0]).resolve()
    if not path.is_file():
        raise BadKey(key, f"{written!r}: there is no file at {path}. Correct the path.")
    if "." in path.stem:
        raise BadKey(key, f"Python cannot import {path.name}, with a dot in its name. Rename it.")
    return path


def _script(request: Request) -> Code:
    """Collect the scripts that a command names, and their imports."""
    folder, words = request.paths.folder.resolve(), words_of(request.spec)
    scripts = []
    for written in scripts_of(words):
        path = absolute(folder, written)
        if not path.is_file():
            raise BadKey("command", f"there is no file at {path}. Correct the path.")
        if not is_installed(path):
            scripts.append(path)
    root, files = common_folder([folder, *(path.parent for path in scripts)]), dict[str, str]()
    for path in scripts:
        if path.suffix == ".py":
            _collect("command", root, path.parent, [path], files)
        else:
            files[path.relative_to(root).as_posix()] = path.read_text("utf-8", "replace")
    for before, word in itertools.pairwise(words):
        if before == "-m":
            module = _module_files(folder, (*word.split("."), "__main__"))
            _collect("command", root, folder, module, files)
    return Code(written=" ".join(words), module="", name="", files=files, folder=str(root))


def _collect(
    key: str, root: Path, start: Path, first: Iterable[Path], files: dict[str, str]
) -> None:
    """Add these files to `files`, with all that they import from the folder `start`."""
    pending = list(first)
    while pending:
        found = pending.pop()
        relative = found.relative_to(root).as_posix()
        if relative in files:
            continue
        files[relative], tree = _read(key, found, before=sum(map(len, files.values())))
        package = found.relative_to(start).parent.parts
        pending += [
            file for parts in imports_of(tree, package) for file in _module_files(start, parts)
        ]


def _import_root(key: str, path: Path) -> Path:
    """Return the folder to import from: the file's own, unless it imports from its package."""
    top, tree = path.parent, _read(key, path)[1]
    # A relative import makes a package of a folder, even of one without `__init__.py`.
    levels = max((x.level for x in ast.walk(tree) if isinstance(x, ast.ImportFrom)), default=0)
    while top != top.parent and (
        (top / "__init__.py").is_file() or len(path.parent.relative_to(top).parts) < levels
    ):
        top = top.parent
    package = path.parent.relative_to(top).parts
    return top if any(x[:1] == package[:1] for x in imports_of(tree, package)) else path.parent


def _read(key: str, file: Path, before: int = 0) -> tuple[str, ast.Module]:
    size = before + file.stat().st_size
    limits.check(key, size, limits.CODE_BYTES, "bytes", "Install large libraries", exact=False)
    try:
        saved = file.read_bytes()
        tree = ast.parse(saved, file.name)
        return importlib.util.decode_source(saved), tree
    except (SyntaxError, ValueError, OSError) as error:
        shown = "".join(traceback.format_exception_only(error)).rstrip()
        raise BadKey(key, f"{file.name} cannot be read as Python:\n{shown}") from None


def changed_files(before: Code, now: Code) -> list[str]:
    """List the files whose code differs, ignoring comments and layout."""

    def syntax_tree(code: Code, name: str) -> str | None:
        text = code.files.get(name)
        return ast.dump(ast.parse(text)) if text is not None and name.endswith(".py") else text

    names = sorted({*before.files, *now.files} - {*before.withheld, *now.withheld})
    return [name for name in names if syntax_tree(before, name) != syntax_tree(now, name)]


def _module_files(root: Path, parts: tuple[str, ...]) -> Iterator[Path]:
    """Yield the files under `root` that are run when this dotted name is imported."""
    for end in range(1, len(parts) + 1):
        stem = root.joinpath(*parts[:end])
        yield from filter(Path.is_file, (stem / "__init__.py", stem.with_name(f"{stem.name}.py")))
