"""Gives each trial a real copy of the project, from which no path leads to the user's files."""

import contextlib
import io
import os
import shlex
import shutil
import stat
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from sweeps.records import Project, ProjectFile
from sweeps.system.copying import copy_file
from sweeps.system.scratch_janitor import stamp as stamp_of
from sweeps.usercode.routes import Routes
from sweeps.usercode.snapshot import original, source_of

_Stamp = tuple[int, ...]


class TrialFolder:
    """The copy is made once for a worker, in `scratch`. `reset` undoes what a trial did to it."""

    def __init__(self, project: Project, scratch: Path) -> None:
        self._project, self.routes = project, Routes(project, scratch / "trial")
        self._travelled = scratch / "travelled"
        if project.travelled:
            with zipfile.ZipFile(io.BytesIO(project.travelled)) as archive:
                archive.extractall(self._travelled)
        self._makers = dict(self._planned())
        self.stamps: dict[str, _Stamp] = {}
        self.reset()

    def path(self, name: str) -> Path:
        """Return the copy of a file or folder, whose name starts at the sweep file's folder."""
        return self.routes.copy_of(original(self._project, name))

    def place_of_input(self, name: str) -> Path:
        """Return where this machine has an input: the user's own, or one that has travelled."""
        path, top = original(self._project, name), self.routes.original_of(self.routes.top_copy)
        if path.exists() or not path.is_relative_to(top):
            return path
        return self._as_travelled(self.path(name))

    def written(self) -> list[Path]:
        """List what has been made or changed since the last reset."""
        changed = (x for x, stamp in self._survey().items() if stamp != self.stamps.get(x))
        return sorted(path for path in map(Path, changed) if "__pycache__" not in path.parts)

    def keep_folders(self, folders: list[Path]) -> None:
        """Make these part of what every trial starts with."""
        self._makers |= {str(folder): _make_folder for folder in folders}

    def reset(self) -> None:
        stamps = self._survey()
        for path, stamp in [*stamps.items()]:
            is_folder = stat.S_ISDIR(stamp[0])
            if is_folder and self._makers.get(path) is _make_folder:
                continue
            if stamp != self.stamps.get(path):
                del stamps[path]
                _remove(Path(path), is_folder)
        for path, make in self._makers.items():
            if path not in stamps:
                make(Path(path))
                with contextlib.suppress(FileNotFoundError):
                    stamps[path] = stamp_of(os.lstat(path))
        self.stamps = stamps

    def _planned(self) -> Iterator[tuple[str, Callable[[Path], None]]]:
        """Yield each path of the copy with the function that makes it. Folders come first."""
        project, makers = self._project, dict[Path, Callable[[Path], None]]()
        for name, file in project.files.items():
            makers[self.path(name)] = partial(self._copy, name, file)
        for name, folder in project.loops.items():
            makers[self.path(name)] = partial(Path.symlink_to, target=self.path(folder))
        top = self.routes.original_of(self.routes.top_copy)
        for name in project.inputs:
            if original(project, name).is_relative_to(top):
                makers[self.path(name)] = partial(Path.symlink_to, target=self.place_of_input(name))
        for name in project.environments:
            for program in original(project, name).glob("bin/*"):
                makers[self.routes.copy_of(program)] = partial(
                    write_stand_in, program, self.routes.site
                )
        folders = {*map(self.path, [".", *project.folders]), *(path.parent for path in makers)}
        folders |= {parent for folder in folders for parent in folder.parents}
        for path in sorted(x for x in folders if x.is_relative_to(self.routes.area)):
            yield str(path), _make_folder
        yield from ((str(path), make) for path, make in makers.items())

    def _copy(self, name: str, file: ProjectFile, target: Path) -> None:
        source = source_of(self._project, name)
        if self._project.travelled and not os.access(source, os.R_OK):
            source = self._as_travelled(target)
        elif file.private == "secret" and not os.access(source, os.R_OK):
            # Keys wait in the driver's temporary folder, which other nodes of Slurm cannot see.
            source = original(self._project, name)
        # Private files do not reach other machines, and the user may have removed a key.
        if file.private and not os.access(source, os.R_OK):
            return
        copy_file(source, target)
        target.chmod(file.mode | stat.S_IRUSR)
        os.utime(target, ns=(file.modified, file.modified))

    def _as_travelled(self, copy: Path) -> Path:
        return self._travelled / copy.relative_to(self.routes.top_copy)

    def _survey(self) -> dict[str, _Stamp]:
        """Stamp all that the area holds. Links are not followed."""
        stamps = {}
        waiting = [str(self.routes.area)]
        while waiting:
            path = waiting.pop()
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(path)
                stamps[path] = stamp_of(status)
                if stat.S_ISDIR(status.st_mode):
                    # A trial may have closed a folder, which could then not be emptied.
                    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                        Path(path).chmod(status.st_mode | stat.S_IRWXU)
                    waiting += [f"{path}/{name}" for name in os.listdir(path)]  # noqa: PTH208
        return stamps


def _make_folder(path: Path) -> None:
    path.mkdir()


def _remove(path: Path, is_folder: bool) -> None:
    if is_folder:
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def write_stand_in(program: Path, site: Path, target: Path) -> None:
    """Write a script that runs a program of a Python environment, with `site` on its path.

    So a script may use its environment by a relative path, and may set PYTHONPATH for itself.
    """
    if program.name.lower().startswith("activate"):
        copy_file(program, target)
        if program.name == "activate":
            with target.open("a") as file:
                file.write(f'\nPATH={shlex.quote(str(target.parent))}:"$PATH"\n')
        return
    path = f'PYTHONPATH={shlex.quote(str(site))}"${{PYTHONPATH:+:$PYTHONPATH}}"'
    target.write_text(f'#!/bin/sh\nexport {path}\nexec {shlex.quote(str(program))} "$@"\n')
    target.chmod(0o755)
