"""The place where a worker's trials run: a copy of the project, and processes of their own."""

import contextlib
import fnmatch
import glob
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from sweeps.backends.function.artifacts import gather_artifacts
from sweeps.errors import listing
from sweeps.records import Private, Project
from sweeps.spec.secrets import is_secret, scrub, secrets_of_file
from sweeps.system.environment import HASH_SEED
from sweeps.system.scratch import scratch_folder
from sweeps.system.scratch_janitor import MARK, end_processes, files_in, marked_processes, remove
from sweeps.usercode.checksums import stamps, still_holds
from sweeps.usercode.outside import OutsideReads
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.products import Packer, Products
from sweeps.usercode.trial_folder import TrialFolder

_MOST_SEARCHED_BYTES = 100_000
_SHORTEST_IN_THE_ENVIRONMENT = 8


class Sandbox:
    """It guards against accidents, and is no defence against code that means harm."""

    def __init__(
        self,
        project: Project,
        secrets: Mapping[str, str],
        scratch: Path,
        variables: Mapping[str, str],
    ) -> None:
        """Every trial gets these environment `variables`."""
        self._project, self.scratch, self._variables = project, scratch, variables
        self.logs = scratch / "logs"  # A script's trackers write here.
        self.logs.mkdir()
        self.folder = TrialFolder(project, scratch)
        self.routes = self.folder.routes
        # A function's code has a folder of its own, and a script starts beside the sweep file.
        self.base = self.folder.path(project.start)
        self.reads = OutsideReads(project, self.routes, scratch)
        self._privacy = Privacy(Path(project.folder), project.ship)
        self._secrets = {**self._other_secrets(), **secrets}
        self._inputs = {name: stamps(self.folder.place_of_input(name)) for name in project.inputs}
        for name, recorded in project.inputs.items():
            # A trial may have changed it and then taken its worker down.
            place = self.folder.place_of_input(name)
            if recorded and not project.travelled and not still_holds(place, recorded):
                self._inputs[name] = {}
        self._older: list[int] = []

    def start(
        self, words: Sequence[str], variables: Mapping[str, str], output: int, *passed: int
    ) -> "subprocess.Popen[bytes]":
        """Start a process in a session of its own. It inherits the descriptors `passed`."""
        self._older = psutil.pids()
        return subprocess.Popen(
            words,
            cwd=self.base,
            env={**variables, **self._variables, **HASH_SEED, MARK: str(self.scratch)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=passed,
            start_new_session=True,
        )

    def variables(self) -> dict[str, str]:
        variables = self.routes.variables(self.base)
        inherited = [x for x in os.environ.get("PYTHONPATH", "").split(os.pathsep) if x]
        # A relative entry was meant for the folder that regsweep was started in.
        entries = [self.routes.rewrite(str(Path(x).absolute())) for x in inherited]
        entries += [x for x in inherited if not Path(x).is_absolute()]
        return variables | {"PYTHONPATH": self.python_path(entries)}

    def python_path(self, entries: Iterable[str]) -> str:
        return os.pathsep.join([str(self.reads.folder), *entries])

    def has_leftovers(self, process: "subprocess.Popen[bytes]") -> bool:
        """Say whether a process has left another running, or a file that it wrote open."""
        newer = set(psutil.pids()) - {*self._older, process.pid}
        if marked_processes(str(self.scratch), newer, process.pid):
            return True
        try:
            opened = {Path(file.path) for file in psutil.Process(process.pid).open_files()}
        except psutil.Error:
            return True
        ours = {path for path in opened if path.is_relative_to(self.routes.area)}
        return bool(ours) and not ours.isdisjoint(self.folder.written())

    def end(self, process: "subprocess.Popen[bytes]") -> int:
        """End a process with all that it has started, and return its exit status."""
        end_processes(str(self.scratch), self._older, process.pid)
        return process.wait()

    @property
    def secrets(self) -> list[str]:
        return [x for x in self._secrets.values() if len(x) >= _SHORTEST_IN_THE_ENVIRONMENT]

    def reset(self) -> None:
        """Undo all that a trial has done."""
        self.folder.reset()
        remove(str(self.logs))
        self.logs.mkdir()

    def written_as(self, pattern: str) -> list[Path]:
        """List the files that a trial has written at this path, which may hold wildcards."""
        wanted = os.path.normpath(Path(glob.escape(str(self.base)), self.routes.rewrite(pattern)))
        return [file for file in self._written_files() if fnmatch.fnmatchcase(str(file), wanted)]

    def written_text(self) -> str:
        names = [os.path.relpath(file, self.base) for file in self._written_files()]
        return listing(names, 10) or "no file"

    @contextlib.contextmanager
    def products(self) -> Iterator[Products]:
        """Yield a zip file of what a trial has written."""

        def why_private(file: Path) -> Private | None:
            return self._privacy.why_by_name(self.routes.original_of(file))

        with self._packed(self._written_files(), self.base, why_private) as products:
            yield products

    @contextlib.contextmanager
    def artifacts(self) -> Iterator[Products]:
        """Yield a zip file of the artifacts that a trial has logged to MLflow."""
        folder = gather_artifacts(self.logs)
        files = [file for file in files_in(folder) if not file.is_symlink()]

        def why_private(file: Path) -> Private | None:
            return self._privacy.why_by_name(Path(self._project.folder) / file.relative_to(folder))

        with self._packed(files, folder, why_private) as artifacts:
            yield artifacts

    @contextlib.contextmanager
    def _packed(
        self, files: list[Path], base: Path, why_private: Callable[[Path], Private | None]
    ) -> Iterator[Products]:
        packed = self.scratch / "packed.zip"
        yield Packer(self._privacy, self._secrets).pack(files, base, why_private, packed)
        packed.unlink(missing_ok=True)

    def _written_files(self) -> list[Path]:
        # The trial may have made a link to anything.
        files = filter(Path.is_file, self.folder.written())
        return [file for file in files if file.resolve().is_relative_to(self.routes.area)]

    def shown(self, text: str) -> str:
        """Prepare what a trial has printed for storing: no secrets, and no temporary paths."""
        return scrub(text, self._secrets).replace(f"{self.base}/", "")

    def changed_input(self) -> str | None:
        """Name an input that no longer holds what it did, with the files in it that differ."""
        for name, before in self._inputs.items():
            place, recorded = self.folder.place_of_input(name), self._project.inputs[name]
            now = stamps(place)
            if now == before:
                continue
            if recorded and still_holds(place, recorded):
                self._inputs[name] = now
                continue
            differing = sorted(x for x in {*before, *now} if before.get(x) != now.get(x))
            return listing([Path(name, inner) for inner in differing], 5)
        return None

    def _other_secrets(self) -> dict[str, str]:
        """Find the secrets that a trial could print, from its environment and its files."""
        secrets = {
            name: value
            for name, value in os.environ.items()
            if len(value) >= _SHORTEST_IN_THE_ENVIRONMENT
            and is_secret(name, value)
            and not value.startswith("/")
        }
        for name, file in self._project.files.items():
            if file.private == "secret" and file.size <= _MOST_SEARCHED_BYTES:
                with contextlib.suppress(FileNotFoundError):
                    secrets |= secrets_of_file(self.folder.path(name).read_text(errors="replace"))
        return secrets


@contextlib.contextmanager
def sandbox_for(
    project: Project, secrets: Mapping[str, str], variables: Mapping[str, str]
) -> Iterator[Sandbox]:
    with scratch_folder() as scratch:
        yield Sandbox(project, secrets, scratch, variables)
