"""Chooses the files of a project that go to a cluster, and packs them."""

import io
import itertools
import os
import zipfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sweeps.errors import listing
from sweeps.records import Code, Private, Project
from sweeps.records.wording import bytes_text, counted
from sweeps.spec import limits
from sweeps.spec.request import Request
from sweeps.usercode.extent import common_folder, named_paths, roots_of
from sweeps.usercode.patterns import PathPatterns, matches
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.snapshot import original, source_of
from sweeps.usercode.walking import walk

# These limit the files that go along only because they lie in the project.
SMALL_BYTES = 10 << 20
_BYTES_IN_ALL = 50 << 20
_MOST_FILES = 5_000


@dataclass
class Upload:
    folder: Path  # That of the sweep file.
    top: Path  # The folder that holds all else.
    files: dict[Path, int] = field(default_factory=dict)  # With their sizes.
    private: dict[Path, Private] = field(default_factory=dict)
    too_large: list[Path] = field(default_factory=list)

    def names(self, paths: Iterable[Path]) -> list[str]:
        return [os.path.relpath(x, self.folder) + ("/" if x.is_dir() else "") for x in paths]

    def zipped(self, top: Path) -> bytes:
        """Pack the files that lie within `top`, by their names there."""
        return _zipped({path: path for path in self.files if path.is_relative_to(top)}, top)

    def lines(self, verb: str, most: int = 30) -> list[str]:
        """Say what leaves and what stays. `verb` opens the first sentence."""
        amount = f"{counted(len(self.files), 'file')}, {bytes_text(sum(self.files.values()))}"
        lines = [f"{verb} {amount}: {listing(self.names(self.files), most)}."]
        if self.private:
            named = zip(self.names(self.private), self.private.values(), strict=True)
            stay = listing((f"{name} ({reason})" for name, reason in named), most)
            lines.append(f"These stay on this machine, unless project.ship names them: {stay}.")
        return lines + self.warnings

    @property
    def warnings(self) -> list[str]:
        if not self.too_large:
            return []
        return [
            f"These are too large to travel: {listing(self.names(self.too_large), 5)}. If trials "
            "need them, name them in project.inputs. Inputs that are too large even then must be "
            "at the same path on each node."
        ]


def upload_of(
    request: Request, code: Code, own_places: Collection[Path], room: int = limits.PROJECT_BYTES
) -> Upload:
    """Choose the code, then the data that the sweep file names, then the small public files.

    `own_places` are where regsweep stores things. All files together take at most `room` bytes.
    """
    spec, folder = request.spec, request.paths.folder.resolve()
    roots = roots_of(request, code) if spec.trains_itself else [Path(code.folder)]
    upload = Upload(folder, common_folder([folder, *roots]))
    privacy = Privacy(folder, spec.project.ship, request.secrets.values())
    excluded = PathPatterns(folder, spec.project.exclude)
    for name, text in code.files.items():
        file = Path(code.folder, name)
        upload.files[file] = file.stat().st_size if file.exists() else len(text)

    def is_left_out(path: Path, is_folder: bool) -> bool:
        return excluded.covers(path) or (path in own_places and path not in roots)

    declared = [*spec.project.ship, *spec.project.inputs]
    named = [*(path for text in declared for path in matches(folder, text)), *named_paths(request)]
    for path in named:
        if any(map(path.is_relative_to, roots)) and not folder.is_relative_to(path):
            found = itertools.islice(walk([path], is_left_out), 50 * limits.PROJECT_FILES)
            sizes = {x.path: x.status.st_size for x in found if x.kind == "file"}
            _add_named(upload, path, sizes, privacy, room)

    def is_left_behind(path: Path, is_folder: bool) -> bool:
        if is_left_out(path, is_folder) or path in upload.too_large:
            return True
        if path in roots or path in named or path in upload.files:
            return False
        reason = privacy.why_private_folder(path) if is_folder else privacy.why_private(path)
        if reason:
            upload.private[path] = reason
        return bool(reason)

    others = (x for x in walk(roots, is_left_behind) if x.kind == "file")
    others = (x for x in others if x.path not in upload.files and x.path not in upload.private)
    room = min(room - sum(upload.files.values()), _BYTES_IN_ALL)
    for count, other in enumerate(itertools.islice(others, _MOST_FILES + 100)):
        if count < _MOST_FILES and other.status.st_size <= min(SMALL_BYTES, room):
            upload.files[other.path] = other.status.st_size
            room -= other.status.st_size
        else:
            upload.too_large.append(other.path)
    return upload


def _add_named(
    upload: Upload, path: Path, sizes: Mapping[Path, int], privacy: Privacy, room: int
) -> None:
    """Add a named path whole, or not at all. It travels even if git ignores it."""
    new = {file: size for file, size in sizes.items() if file not in upload.files}
    if sum(new.values()) + sum(upload.files.values()) > room:
        upload.too_large.append(path)
        return
    for file, size in new.items():
        reason = privacy.why_private_within(path, file)
        if reason:
            upload.private[file] = reason
        else:
            upload.files[file] = size


def for_other_machines(project: Project, upload: Upload) -> Project:
    """Add to a snapshot what workers need that cannot see it: its public files, and the upload."""
    inputs = PathPatterns(Path(project.folder), [*project.inputs])
    sources = {path: path for path in upload.files if inputs.covers(path)}
    for name, file in project.files.items():
        path = original(project, name)
        if path in upload.files or not file.private:
            sources[path] = source_of(project, name)
    top = common_folder(original(project, name) for name in (".", *project.roots))
    return project.model_copy(update={"travelled": _zipped(sources, top)})


def _zipped(sources: Mapping[Path, Path], top: Path) -> bytes:
    stored = io.BytesIO()
    with zipfile.ZipFile(
        stored, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        for path, source in sources.items():
            if source.exists():
                archive.write(source, os.fsencode(path.relative_to(top)).decode(errors="replace"))
    return stored.getvalue()
