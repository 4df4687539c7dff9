"""The one movable folder that holds everything."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from sweeps.errors import BadInput, listing, suggestion

# `show` takes the lock for an instant to see whether anyone holds it.
_LOCK_WAIT_SECONDS = 2


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None) -> "Home":
        chosen = given or os.environ.get("REGSWEEP_HOME") or "regsweep-runs"
        return cls(Path(chosen).expanduser().absolute())

    @property
    def mlflow(self) -> Path:
        """The embedded MLflow store, which all sweeps of this home share."""
        return self.path / "mlflow"

    def names(self) -> list[str]:
        return sorted(ledger.parent.name for ledger in self.path.glob("sweeps/*/ledger.sqlite"))

    def sweep(self, name: str) -> "SweepFolder":
        return SweepFolder(self, name)

    def existing(self, name: str) -> "SweepFolder":
        if name not in (names := self.names()):
            others = f"Its sweeps are {listing(names)}." if names else "It has none; see --home."
            raise BadInput(f"{self.path} has no sweep {name!r}.{suggestion(name, names)} {others}")
        return self.sweep(name)


@dataclass(frozen=True)
class SweepFolder:
    home: Home
    name: str

    @property
    def path(self) -> Path:
        return self.home.path / "sweeps" / self.name

    @property
    def ledger(self) -> Path:
        return self.path / "ledger.sqlite"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @contextlib.contextmanager
    def driving(self) -> Iterator[None]:
        """Be the one process that writes this sweep's ledger."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = self._lock().acquire(timeout=_LOCK_WAIT_SECONDS)
        except Timeout:
            raise BadInput(
                f"the sweep {self.name!r} is running in another process. Follow it with "
                "`regsweep show`, or start another with --name."
            ) from None
        except OSError as error:
            raise BadInput(f"{self.path}: {error.strerror}. Choose another --home.") from None
        with held:
            yield

    def is_driven(self) -> bool:
        """The system frees the lock when its process dies, however it dies."""
        try:
            with self._lock().acquire(timeout=0.2):
                return False
        except Timeout:
            return True

    def _lock(self) -> FileLock:
        return FileLock(self.path / "driver.lock")


def write_whole(path: Path, content: bytes) -> None:
    """Readers, and a later start after a kill, see the old file or the new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    path.parent.mkdir(exist_ok=True)
    partial.write_bytes(content)
    partial.replace(path)
