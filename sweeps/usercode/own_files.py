"""Names the files that a module or a Dataset reads, and judges which of them may be stored."""

import functools
import glob
import os
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from sweeps.errors import listing
from sweeps.records import Checksums, Code, Content, NeededFile, Needs, Private
from sweeps.spec.request import Request
from sweeps.usercode.checksums import (
    SHORT_DIGITS,
    content_of,
    digest,
    plain_checksum,
    secret_checksum,
    stamp_of,
)
from sweeps.usercode.patterns import PathPatterns, absolute, has_wildcard
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.watching import Watched

_WHY = {
    "secret": "looks like a secret",
    "hidden": "is hidden",
    "ignored": "is ignored by git",
    "outside": "lies outside the project",
}


def with_private_marked(code: Code, privacy: Privacy) -> Code:
    """Mark the private modules, but never a file that the sweep file names. Their text stays."""
    named = {f"{x.partition(':')[0].replace('.', '/')}.py" for x in code.functions.values()}
    withheld: dict[str, Private] = dict(code.withheld)
    for name in sorted(code.files.keys() - named):
        why = privacy.why_private(Path(code.folder, name))
        if why:
            withheld[name] = why
    return code.model_copy(update={"withheld": withheld})


def without_private_text(code: Code, needs: Needs | None = None) -> Code:
    """Return the code as it may be stored."""
    files = {name: text for name, text in code.files.items() if name not in code.withheld}
    return code.model_copy(update={"files": files, "needs": needs or code.needs})


class UserFiles:
    """Make it before the user's code runs, so that it can tell which files that has written."""

    def __init__(self, request: Request, code: Code) -> None:
        self._began = time.time()
        self._settings = request.spec.project
        self._code_folder = Path(code.folder)
        # On a cluster's head there is no sweep file, and only the code's folder has travelled.
        main_file = request.paths.find(code.written.rpartition(":")[0]).resolve()
        is_here = main_file.is_relative_to(self._code_folder)
        self.folder = request.paths.folder.resolve() if is_here else self._code_folder
        self._privacy = Privacy(self.folder, self._settings.ship)
        self._unshipped = Privacy(self.folder, ())
        self._shipped = PathPatterns(self.folder, self._settings.ship)
        self._inputs = PathPatterns(self.folder, self._settings.inputs)
        self._remembered = functools.cache(self.checksum)
        self.code = with_private_marked(code, self._privacy)
        self._code_files = {name: self._code_folder / name for name in code.files}

    def name(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.folder)).as_posix()

    def read_in(self, watched: Watched) -> set[Path]:
        return watched.files(self._code_folder)

    def besides_code(self, watched: Watched) -> set[Path]:
        return self.read_in(watched).difference(self._code_files.values())

    def is_just_written(self, file: Path) -> bool:
        return self._began <= file.stat().st_mtime <= time.time()

    def are_inputs(self, files: Collection[Path]) -> bool:
        return bool(self._settings.inputs) and all(map(self._inputs.covers, files))

    def checksum(self, file: Path) -> str:
        if self._unshipped.why_private(file) == "secret":
            return secret_checksum(file, file.name)[:SHORT_DIGITS]
        return plain_checksum(file)

    def code_checksums(self) -> Checksums:
        return {name: self.checksum(x) for name, x in self._code_files.items() if x.is_file()}

    def checksums(self, files: Collection[Path], most: int) -> Checksums:
        """Digest the files that the code has not written. Past `most`, folders stand for theirs."""
        groups = {file: [file] for file in files if not self.is_just_written(file)}
        while len(groups) > most:
            _join_fullest_folder(groups)
        checksums = {}
        for place, members in sorted(groups.items()):
            if members == [place]:
                checksums[self.name(place)] = self._remembered(place)
            else:
                each = sorted((str(x.relative_to(place)), self._remembered(x)) for x in members)
                checksums[f"{self.name(place)}/"] = digest(each)[:SHORT_DIGITS]
        return checksums

    def inputs(self, known: Mapping[str, Content]) -> dict[str, Content]:
        """Identify each entry of `project.inputs`. One with a `known` stamp is not read again."""
        contents = {}
        for written in self._settings.inputs:
            path = absolute(self.folder, written)
            name = self.name(path)
            if has_wildcard(written):
                contents[name] = self._matches(path)
            elif name in known and known[name].stamp == stamp_of(path):
                contents[name] = known[name]
            else:
                contents[name] = content_of(path)
        return contents

    def _matches(self, pattern: Path) -> Content:
        found = glob.glob(str(pattern).replace("[", "[[]"), recursive=True, include_hidden=True)  # noqa: PTH207
        each = [(self.name(path), content_of(path).checksum) for path in sorted(map(Path, found))]
        return Content(checksum=digest(each), stamp="")

    def needs(self, watched: Watched) -> Needs:
        """Settle which of the files that a model has read it may carry."""
        read = self.read_in(watched)
        files = {}
        for file in sorted(read):
            name = self._from_code(file)
            if name in self.code.files and name not in self.code.withheld:
                continue
            # The model makes such a file for itself, from others that it reads.
            if watched.began <= file.stat().st_mtime <= time.time():
                continue
            files[name] = self._needed(file, name)
        is_relative = any(str(file) in watched.relative for file in read)
        # The functions of a Dataset always run in their own folder.
        start = self._code_folder if "data.source" in self.code.functions else Path.cwd()
        return Needs(
            files=files,
            modules={name: self._from_code(x) for name, x in sorted(watched.modules.items())},
            start=self._from_code(start) if is_relative else None,
            ship=self._settings.ship,
        )

    def _needed(self, file: Path, name: str) -> NeededFile:
        why = self.code.withheld.get(name) or self._privacy.why_private(file)
        if why == "secret":
            return NeededFile(stays=why)
        is_inside = file.is_relative_to(self.folder) or file.is_relative_to(self._code_folder)
        if not (why or is_inside or file.suffix == ".py" or self._shipped.covers(file)):
            return NeededFile(checksum=plain_checksum(file), stays="outside")
        return NeededFile(checksum=plain_checksum(file), stays=why)

    def _from_code(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._code_folder)).as_posix()

    def path_of(self, needed: str) -> Path:
        return Path(os.path.normpath(self._code_folder / needed))

    def warnings(self, needs: Needs) -> Iterator[str]:
        """Name the files that the model will not carry, with the line that would ship them."""
        staying = {self.name(self.path_of(n)): x.stays for n, x in needs.files.items() if x.stays}
        if not staying:
            return
        reasons = listing((f"{name} ({_WHY[why]})" for name, why in staying.items()), 10)
        shipped = ", ".join(map(_as_yaml, [*self._settings.ship, *staying]))
        yield (
            f"The kept model needs files that will not be stored with it: {reasons}. It reads "
            "them from their place on this machine, and an export lacks them. To let them leave, "
            f"add this line to the sweep file: project: {{ship: [{shipped}]}}"
        )


def _as_yaml(name: str) -> str:
    is_plain = all(letter.isalnum() or letter in "._-/" for letter in name)
    return name if is_plain else "'" + name.replace("'", "''") + "'"


def _join_fullest_folder(groups: dict[Path, list[Path]]) -> None:
    """Join the groups in the folders that hold the most of them, or else move the deepest up."""
    by_folder: dict[Path, list[Path]] = {}
    for place in groups:
        by_folder.setdefault(place.parent, []).append(place)

    def rank(folder: Path) -> tuple[int, int]:
        return len(by_folder[folder]), len(folder.parts)

    highest = max(map(rank, by_folder))
    for folder in sorted(x for x in by_folder if rank(x) == highest):
        members = [file for place in by_folder[folder] for file in groups.pop(place)]
        groups.setdefault(folder, []).extend(members)
