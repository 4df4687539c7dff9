"""Lists the files of a script's or a function's project, and refuses one that is too large."""

import contextlib
import hashlib
import itertools
import os
import stat
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeps.errors import BadInput, BadKey
from sweeps.records import Code, Project, ProjectFile
from sweeps.records.remedies import flow
from sweeps.records.wording import bytes_text, counted
from sweeps.spec import limits
from sweeps.spec.request import Request, holds_a_sweep
from sweeps.usercode.checksums import slow_checksum
from sweeps.usercode.extent import named_paths, nearby_inputs, outermost, roots_of
from sweeps.usercode.patterns import PathPatterns, absolute, matches
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.walking import Found, walk

# Past the limit, the walk goes on only far enough to tell which paths are the large ones.
_MOST_LOOKED_AT = 3 * limits.PROJECT_FILES
_MOST_LISTED = 8


@dataclass(frozen=True)
class Ours:
    """What belongs to regsweep, though it may lie within the project."""

    places: Collection[Path]  # Where it stores things.
    is_output: Callable[[Path], bool]  # It tells the files that its commands have written.


def survey(request: Request, code: Code, ours: Ours) -> Project:
    """List the project as it is now, without reading its large files."""
    folder, roots = request.paths.folder.resolve(), roots_of(request, code)
    inputs = inputs_of(request)
    _check_code_is_copied(code, PathPatterns(folder, request.spec.project.exclude), inputs)
    found = _found(request, roots, inputs, ours)
    _check_size(request, code, roots, found)
    start = Path(code.folder) if request.spec.objective else folder
    return _project(request, start, roots, inputs, found, ours)


def survey_again(request: Request, then: Project, ours: Ours) -> Project:
    """List a stored sweep's project, to compare it. It may have grown, or lost its code."""
    folder, inputs = request.paths.folder.resolve(), inputs_of(request)
    roots = outermost([*(absolute(folder, name) for name in then.roots), *nearby_inputs(request)])
    found = _found(request, roots, inputs, ours)
    return _project(request, absolute(folder, then.start), roots, inputs, found, ours)


def _found(request: Request, roots: list[Path], inputs: list[Path], ours: Ours) -> list[Found]:
    """Walk the project. A link to one of the `inputs` is added to them."""
    excluded = PathPatterns(request.paths.folder.resolve(), request.spec.project.exclude)
    declared, linked = set(inputs), {path.resolve() for path in inputs}

    def is_left_out(path: Path, is_folder: bool) -> bool:
        if path in declared or excluded.covers(path) or (path in ours.places and path not in roots):
            return True
        if linked and path.is_symlink() and any(map(path.resolve().is_relative_to, linked)):
            inputs.append(path)
            return True
        return False

    return [*itertools.islice(walk(roots, is_left_out), _MOST_LOOKED_AT)]


def _project(
    request: Request,
    start: Path,
    roots: list[Path],
    inputs: list[Path],
    found: list[Found],
    ours: Ours,
) -> Project:
    folder, spec = request.paths.folder.resolve(), request.spec.project
    privacy = Privacy(folder, spec.ship, request.secrets.values())
    named = set(named_paths(request))

    def name(path: Path) -> str:
        return os.path.relpath(path, folder)

    def described(file: Found) -> ProjectFile:
        is_ours = ours.is_output(file.path) or (file.path not in named and holds_a_sweep(file.path))
        return ProjectFile(
            size=file.status.st_size,
            mode=stat.S_IMODE(file.status.st_mode),
            modified=file.status.st_mtime_ns,
            private=privacy.why_private(file.path),
            counts=not is_ours,
        )

    return Project(
        folder=str(folder),
        start=name(start),
        roots=[name(root) for root in roots],
        files={name(x.path): described(x) for x in found if x.kind == "file"},
        folders=[name(x.path) for x in found if x.kind == "folder"],
        loops={name(x.path): name(x.leads_to) for x in found if x.leads_to},
        environments={name(x.path): _packages(x.path) for x in found if x.kind == "environment"},
        inputs=dict.fromkeys(map(name, inputs)),
        ship=spec.ship,
        secrets={key: slow_checksum(x, key) for key, x in request.secrets.items()},
    )


def inputs_of(request: Request) -> list[Path]:
    """Find the paths that `project.inputs` names, apart from those within another of them."""
    folder, inputs = request.paths.folder.resolve(), list[Path]()
    for written in request.spec.project.inputs:
        found = matches(folder, written)
        if not found:
            raise BadKey(
                "project.inputs",
                f"there is nothing at {absolute(folder, written)}. Correct the path.",
            )
        if any(folder.is_relative_to(path) for path in found):
            raise BadKey(
                "project.inputs", f"{written!r} holds the whole project. Name the data within it."
            )
        inputs += found
    declared = set(inputs)
    return sorted(path for path in declared if declared.isdisjoint(path.parents))


def _packages(environment: Path) -> str:
    """Digest the names and versions of what a virtual environment has installed."""
    names = sorted(path.name for path in environment.glob("lib/*/site-packages/*.dist-info"))
    return hashlib.sha256(ascii(names).encode()).hexdigest()


def _check_code_is_copied(code: Code, excluded: PathPatterns, inputs: Sequence[Path]) -> None:
    for name in code.files:
        file = Path(code.folder, name)
        if excluded.covers(file):
            raise BadKey("project.exclude", f"it covers {name}, which the trials run. Narrow it.")
        if name.endswith(".py") and any(map(file.is_relative_to, inputs)):
            raise BadKey(
                "project.inputs",
                f"it covers {name}, which the trials run, and code may write beside itself. "
                "Name only the data.",
            )


def _check_size(request: Request, code: Code, roots: list[Path], found: list[Found]) -> None:
    files = [x for x in found if x.kind == "file"]
    size, is_partial = sum(x.status.st_size for x in files), len(found) == _MOST_LOOKED_AT
    if size <= limits.PROJECT_BYTES and len(files) <= limits.PROJECT_FILES and not is_partial:
        return
    folder, spec = request.paths.folder.resolve(), request.spec.project
    least = "at least " if is_partial else ""
    lines = [
        f"{request.origin.label}: each trial gets its own copy of the project, which may have up "
        f"to {bytes_text(limits.PROJECT_BYTES)} and {limits.PROJECT_FILES:,} files. {roots[0]} has "
        f"{least}{bytes_text(size)} in {counted(len(files), 'file')}. Its largest paths are:"
    ]
    names = []
    for path, path_bytes, count in _largest(code, roots, found, is_partial):
        names.append(os.path.relpath(path, folder) + ("/" if path.is_dir() else ""))
        inside = f" in {least}{counted(count, 'file')}" if path.is_dir() else ""
        lines.append(f"  {names[-1]}  {bytes_text(path_bytes)}{inside}")
    lines += [
        "Add them to the sweep file. What trials only read is linked, and not copied:",
        "project:",
        f"  inputs: {flow([*spec.inputs, *names])}",
        "What trials do not need, or write anew, is left out:",
        "project:",
        f"  exclude: {flow([*spec.exclude, *names])}",
    ]
    raise BadInput("\n".join(lines))


def _largest(
    code: Code, roots: list[Path], found: list[Found], is_partial: bool
) -> list[tuple[Path, int, int]]:
    """Choose the paths without which the project would fit, each with its bytes and files.

    A folder that holds the code is never chosen whole, but the paths within it are.
    """
    code_files = {Path(code.folder, name) for name in code.files}
    kept = {*code_files, *(parent for file in code_files for parent in file.parents)}
    kept |= {Path(code.folder), *Path(code.folder).parents}
    kept |= {root for root in roots if root.is_dir() and len(roots) == 1}
    sizes, counts = Counter[Path](), Counter[Path]()
    owners: dict[Path, Path] = {}
    for each in found:
        if each.path not in kept:
            owner = owners[each.path] = owners.get(each.path.parent, each.path)
            sizes[owner] += each.status.st_size if each.kind == "file" else 0
            counts[owner] += 1 if each.kind == "file" or is_partial else 0
    size, count = sizes.total(), counts.total()
    chosen: list[Path] = []
    with contextlib.suppress(ValueError):  # Nothing is left to choose.
        while len(chosen) < _MOST_LISTED:
            measure = sizes if size > limits.PROJECT_BYTES else counts
            if chosen and measure is counts and count <= limits.PROJECT_FILES:
                break
            chosen.append(max(measure.keys() - {*chosen}, key=lambda x: (measure[x], x)))
            size -= sizes[chosen[-1]]
            count -= counts[chosen[-1]]
    return [(path, sizes[path], counts[path]) for path in chosen]
