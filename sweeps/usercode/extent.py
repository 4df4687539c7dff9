"""Settles which folders make up the project of a script or a function."""

import contextlib
import itertools
import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sweeps.records import Code
from sweeps.records.spec import SweepSpec
from sweeps.spec.command import scripts_of, words_of
from sweeps.spec.request import Request
from sweeps.system.environment import own_packages
from sweeps.usercode.dependencies import imported_names
from sweeps.usercode.editable import is_environment, source_trees
from sweeps.usercode.patterns import absolute, matches


def roots_of(request: Request, code: Code) -> list[Path]:
    """List the folders and files of the project, none of which lies within another.

    The first is the sweep file's folder, widened to hold a script or a function that is named by
    a relative path. Code that lies elsewhere adds its own folder, and so does a relative path
    that the command or the params name.
    """
    spec, folder = request.spec, request.paths.folder.resolve()
    words = _all_words(spec)
    if spec.objective:
        roots, files = [Path(code.folder)], [spec.objective.rpartition(":")[0]]
    else:
        roots, files = [folder], scripts_of(words)
    for written in files:
        file = absolute(folder, written)
        if not os.path.exists(file) or is_installed(file):  # noqa: PTH110
            continue
        if _is_relative(written):
            roots.append(common_folder([folder, file.parent]))
        else:
            roots.append(file.parent.resolve())
    roots += named_paths(request)
    roots += nearby_inputs(request)
    roots += source_trees(folder, words, _not_its_own(code, words))
    return outermost(roots)


def named_paths(request: Request) -> list[Path]:
    """List what the command's words and the params would name, if they were relative paths."""
    folder = request.paths.folder.resolve()
    spec = request.spec
    texts = [*_all_words(spec), *_texts(spec.written_params), spec.config or ""]
    values = {part for text in texts for part in (text, text.partition("=")[2])}
    paths = [absolute(folder, x) for x in sorted(values) if x and _is_relative(x)]
    return [path for path in paths if os.path.exists(path) and not is_installed(path)]  # noqa: PTH110


def nearby_inputs(request: Request) -> list[Path]:
    """List the inputs with a relative path, which trials must find at the same place."""
    folder, written = request.paths.folder.resolve(), request.spec.project.inputs
    return [path for text in filter(_is_relative, written) for path in matches(folder, text)]


def common_folder(paths: Iterable[Path]) -> Path:
    return Path(os.path.commonpath([*paths]))


def is_installed(path: Path) -> bool:
    """Say whether a path belongs to Python, to a virtual environment or to regsweep."""
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    ours = [Path(os.__file__).parent, Path(sys.executable).parent, *own_packages()]
    if any(path.is_relative_to(folder) for folder in ours):
        return True
    return any(map(is_environment, (path, *path.parents)))


def _is_relative(written: str) -> bool:
    return not written.startswith(("/", "~")) and "\0" not in written


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _not_its_own(code: Code, words: Sequence[str]) -> set[str]:
    """List the top-level modules that the code or the command imports, and the code lacks."""
    run = {word.partition(".")[0] for before, word in itertools.pairwise(words) if before == "-m"}
    local = {part.removesuffix(".py") for name in code.files for part in Path(name).parts}
    return {*filter(str.isidentifier, imported_names(code) | run)} - local - sys.stdlib_module_names


def _all_words(spec: SweepSpec) -> list[str]:
    """List the command's words, with those of a command that it hands to a shell."""
    words = words_of(spec)
    for before, word in [*itertools.pairwise(words)]:
        if before in ("-c", "-lc", "-ec"):
            with contextlib.suppress(ValueError):
                words += shlex.split(word)
    return words


def outermost(paths: list[Path]) -> list[Path]:
    outermost: list[Path] = []
    for path in sorted(paths):
        if not any(path.is_relative_to(other) for other in outermost):
            outermost.append(path)
    return outermost
