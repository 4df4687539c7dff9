"""This module turns `requirements` into what pip must be given on each node of a cluster."""

import importlib.metadata
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweeps.errors import BadKey
from sweeps.spec.request import Request
from sweeps.usercode.local_packages import LocalPackages
from sweeps.usercode.pip_lines import Package, is_url, lines_of, local_path, options_of, package_of

# Each node has Ray, regsweep and torch with its GPU libraries, in the builds that suit it.
_PROVIDED = re.compile(
    r"ray|regsweep|torch|triton|cuda-(bindings|toolkit)"
    r"|nvidia-(cublas|cuda-(cupti|nvrtc|runtime)|cudnn|cufft|cufile|curand|cusolver|cusparse(lt)?"
    r"|nccl|nvjitlink|nvshmem|nvtx)(-cu\d+)?"
)
# Both are published only as wheels. So pip must keep the versions that a node has, whichever those
# are, and choose releases of the other packages that go with them.
_KEEP_PROVIDED = ("--no-binary torch,ray", "torch", "ray")


@dataclass(frozen=True)
class Requirements:
    packages: Sequence[Package] = ()  # As the user has asked for them.
    lines: Sequence[str] = ()  # For pip. There are none if there is nothing to install.
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # Those that lines name.

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def write_files(self, folder: Path) -> None:
        """Put the files that the lines name into the folder that Ray gives each node."""
        for name, content in self.files.items():
            file = folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def missing(self) -> list[str]:
        """List the packages that this process lacks, or cannot tell that it has."""
        return [package.line for package in self.packages if not _is_installed(package)]


def requirements_of(request: Request) -> Requirements:
    """Read `requirements`, or else requirements.txt. Raises BadKey for what could not work."""
    spec = request.spec
    given = spec.requirements
    if given is None:
        has_file = request.paths.find("requirements.txt").is_file()
        given = ["requirements.txt"] if has_file and (spec.functions or spec.command) else []
    reader = _Reader(request)
    for entry in filter(None, map(str.strip, given)):
        if entry.endswith(".txt") and not entry.startswith("-"):
            reader.read_file(request.paths.find(entry), constrains=False)
        else:
            reader.read_line(entry, request.paths.folder, constrains=False)
    return reader.result()


class _Reader:
    """A file that `constrains` is one that `-c` names: it limits versions, and installs nothing."""

    def __init__(self, request: Request) -> None:
        self._project = request.paths.folder.resolve()
        self._local = LocalPackages(request)
        self._packages: list[Package] = []
        self._lines: list[str] = []
        self._constraints: list[str] = []
        self._seen: set[tuple[Path, bool]] = set()

    def result(self) -> Requirements:
        if not self._packages:
            return Requirements()
        lines = list(self._lines)
        if self._constraints:
            text = "".join(f"{line}\n" for line in self._constraints)
            lines.append(f"--constraint {self._local.add_file('constraints.txt', text.encode())}")
        return Requirements(self._packages, [*lines, *_KEEP_PROVIDED], self._local.files)

    def read_file(self, file: Path, constrains: bool) -> None:
        key = (file.resolve(), constrains)
        if key in self._seen:
            return
        self._seen.add(key)
        for line in lines_of(file):
            self.read_line(line, file.parent, constrains)

    def read_line(self, line: str, folder: Path, constrains: bool) -> None:
        if not line.startswith("-"):
            self._read_package(package_of(line), folder, constrains)
            return
        editable = re.fullmatch(r"(?:-e|--editable)[\s=]*(.+)", line)
        if editable:
            self._read_editable(editable[1].strip("\"'"), folder)
            return
        for name, value in options_of(line):
            self._read_option(name, value, folder)

    def _read_editable(self, written: str, folder: Path) -> None:
        """Install a copy, since nobody edits it on a node."""
        is_bare_folder = "/" not in written and not written.startswith((".", "$"))
        package = package_of(f"./{written}" if is_bare_folder else written)
        self._read_package(package, folder, constrains=False)

    def _read_package(self, package: Package, folder: Path, constrains: bool) -> None:
        if package.name and _PROVIDED.fullmatch(package.name):
            return
        line = package.line
        written = local_path(package.place) if package.place else None
        if written:
            # pip reads such a path from where it is run, which is most often the project's top.
            path = _find(written, [self._project, folder])
            if self._project.is_relative_to(path):
                return  # This is the project itself, which travels in any case.
            if constrains:
                raise BadKey("requirements", f"{line!r} is a constraint, so it cannot be a path.")
            line = self._local.add_package(path) + package.suffix
        if constrains:
            self._constraints.append(line)
        else:
            self._packages.append(package)
            self._lines.append(line)

    def _read_option(self, name: str, value: str, folder: Path) -> None:
        written = local_path(value)
        if name == "--requirement":
            if is_url(value):
                raise BadKey("requirements", f"-r {value} is a URL. Put the file in the project.")
            self.read_file(folder / value, constrains=False)
        elif name == "--constraint" and (written or Path(value).is_file()):
            self.read_file(folder / (written or value), constrains=True)
        elif name == "--find-links" and written:
            links = self._local.add_links(_find(written, [folder, self._project]))
            self._lines.append(f"{name} {links}")
        elif name in ("--index-url", "--extra-index-url") and written:
            raise BadKey(
                "requirements",
                f"{name} {value} is on this machine, and an index cannot travel. Give a URL, or "
                "use --find-links with a folder of wheels.",
            )
        else:
            self._lines.append(shlex.join([name, value]) if value else name)


def _find(written: str, folders: Sequence[Path]) -> Path:
    for folder in folders:
        path = folder / Path(written).expanduser()
        if path.exists():
            return path.resolve() if path.is_dir() else path
    raise BadKey(
        "requirements",
        f"{written!r} is not in {folders[0]}. For a file that the nodes have, write its absolute "
        "path there.",
    )


def _is_installed(package: Package) -> bool:
    needed = package.needed
    if needed is None:
        return False
    if needed.marker and not needed.marker.evaluate():
        return True
    try:
        version = importlib.metadata.version(needed.name)
    except importlib.metadata.PackageNotFoundError:
        return False
    return needed.specifier.contains(version, prereleases=True)
