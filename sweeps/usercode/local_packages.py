"""This module packs the local files that `requirements` names, for the nodes of a cluster."""

import hashlib
import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from sweeps.errors import BadKey
from sweeps.records.wording import bytes_text
from sweeps.spec.request import Request
from sweeps.usercode.patterns import PathPatterns
from sweeps.usercode.pip_lines import ARCHIVES
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.walking import walk

# They travel with the job, in which Ray allows 100 MiB, and the project needs room too.
MOST_BYTES = 64 << 20
# Ray sets this for pip, to the node's copy of the job's folder.
_JOB_FOLDER = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"


class LocalPackages:
    """Collects files for the job's folder. Each method returns the place that pip is to read."""

    def __init__(self, request: Request) -> None:
        self.files: dict[str, bytes] = {}  # By their names in the job's folder.
        self._request = request

    def add_package(self, path: Path) -> str:
        """Add an archive as it is, or the public files of a package's folder as a zip file."""
        if path.is_dir():
            return self.add_file("source.zip", self._zipped(path))
        self._check_size(path, [path])
        return self.add_file(path.name, path.read_bytes())

    def add_links(self, folder: Path) -> str:
        """Add the archives in a folder that `--find-links` names."""
        if not folder.is_dir():
            raise BadKey("requirements", f"--find-links {folder} must be a folder, or a URL.")
        archives = [file for file in sorted(folder.iterdir()) if file.name.endswith(ARCHIVES)]
        if not archives:
            raise BadKey("requirements", f"--find-links {folder} holds no wheel or other archive.")
        self._check_size(folder, archives)
        return self._add_folder({file.name: file.read_bytes() for file in archives})

    def add_file(self, name: str, content: bytes) -> str:
        return f"{self._add_folder({name: content})}/{name}"

    def _add_folder(self, contents: Mapping[str, bytes]) -> str:
        """Name the folder by its content, since Ray installs again only if a line has changed."""
        checksum = hashlib.sha256()
        for name, content in contents.items():
            checksum.update(name.encode())
            checksum.update(content)
        folder = f"requirements/{checksum.hexdigest()[:16]}"
        for name, content in contents.items():
            self.files[f"{folder}/{name}"] = content
        return f"{_JOB_FOLDER}/{folder}"

    def _zipped(self, folder: Path) -> bytes:
        if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise BadKey(
                "requirements",
                f"{folder} is no package, since it has no pyproject.toml or setup.py.",
            )
        # Judged as a project of its own, the package travels even if git ignores all of it.
        privacy = Privacy(folder, (), self._request.secrets.values())
        shipped = PathPatterns(
            self._request.paths.folder.resolve(), self._request.spec.project.ship
        )

        def is_private(path: Path, is_folder: bool) -> bool:
            if path == folder or shipped.names_exactly(path):
                return False
            reason = privacy.why_private_folder(path) if is_folder else privacy.why_private(path)
            return reason == "secret" or bool(reason and not shipped.covers(path))

        files = [found.path for found in walk([folder], is_private) if found.kind == "file"]
        self._check_size(folder, files)
        stored = io.BytesIO()
        with zipfile.ZipFile(stored, "w") as archive:
            for file in files:
                # An entry without the file's time leaves the checksum to the content.
                entry = zipfile.ZipInfo(f"source/{file.relative_to(folder).as_posix()}")
                entry.external_attr = file.stat().st_mode << 16
                archive.writestr(entry, file.read_bytes())
        return stored.getvalue()

    def _check_size(self, named: Path, files: Iterable[Path]) -> None:
        total = sum(map(len, self.files.values())) + sum(file.stat().st_size for file in files)
        if total > MOST_BYTES:
            raise BadKey(
                "requirements",
                f"{named} takes the local packages to {bytes_text(total)}, and "
                f"{bytes_text(MOST_BYTES)} can travel. Put it on each node, and write its "
                "absolute path there.",
            )
