"""The one movable folder that holds everything."""

import contextlib
import errno
import os
import shlex
import shutil
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from sweeps.errors import BadInput, SweepFailed, listing, suggestion
from sweeps.ledger.batch import Batch
from sweeps.model.files import FILES_FOLDER, ROWS_FILE
from sweeps.records import Start
from sweeps.spec.request import is_sweep_file
from sweeps.system.lease import Lease, Taken

ARTIFACTS_FOLDER = "artifacts"
# `show` takes the lock for an instant to see whether anyone holds it.
_LOCK_WAIT_SECONDS = 2
_NO_ROOM_BYTES = 1 << 17


def sqlite_uri(file: Path) -> str:
    return "sqlite:///" + quote(str(file), safe="/: ")


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None) -> "Home":
        chosen = given or os.environ.get("REGSWEEP_HOME") or "regsweep-runs"
        return cls(Path(chosen).expanduser().absolute())

    @property
    def flags(self) -> list[str]:
        """What a command needs in order to find this home."""
        return [] if self == Home.find(None) else ["--home", str(self.path)]

    @property
    def mlflow_database(self) -> Path:
        """The embedded MLflow store, which all sweeps of this home share."""
        return self.path / "mlflow" / "mlflow.db"

    def project_folders(self, start: Start) -> list[Path]:
        """List where a sweep's paths start: as recorded, and if that has moved with this home."""
        words = shlex.split(start.command)
        if words[1:2] == ["submit"]:
            # The recorded folder is on the cluster's head, so the command says where ours is.
            return [Path(words[2]).absolute().parent if is_sweep_file(words[2]) else Path.cwd()]
        moved = Path(os.path.normpath(self.path.resolve() / start.folder_from_home))
        return [Path(start.folder), moved] if start.folder else [moved]

    def names(self) -> list[str]:
        return sorted(ledger.parent.name for ledger in self.path.glob("sweeps/*/ledger.sqlite"))

    def sweep(self, name: str) -> "SweepFolder":
        return SweepFolder(self, name)

    def existing(self, name: str) -> "SweepFolder":
        names = self.names()
        if name not in names:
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
    def rows(self) -> Path:
        return self.path / ROWS_FILE

    @property
    def files(self) -> Path:
        return self.path / FILES_FOLDER

    @property
    def artifacts(self) -> Path:
        """It has a folder for each trial or run of a script that has logged artifacts to MLflow."""
        return self.path / ARTIFACTS_FOLDER

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def snapshot(self) -> Path:
        return self.path / "snapshot"

    @property
    def batch(self) -> Batch:
        return Batch(self.path / "slurm")

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @contextlib.contextmanager
    def driving(self) -> Iterator[None]:
        """Be the one process that writes this sweep's ledger."""
        self.batch.refuse_other_job()
        with contextlib.ExitStack() as held:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                held.enter_context(self._lock().acquire(timeout=_LOCK_WAIT_SECONDS))
                held.enter_context(Lease(self.path).held(_LOCK_WAIT_SECONDS))
            except (Timeout, Taken) as error:
                where = f" {error.holder}" if isinstance(error, Taken) else ""
                raise BadInput(
                    f"the sweep {self.name!r} is running in another process{where}. Follow it with "
                    "`regsweep show`, or start another with --name."
                ) from None
            except OSError as error:
                self.name_full_disk(error)
                raise BadInput(f"{self.path}: {error.strerror}. Choose another --home.") from None
            yield

    def name_full_disk(self, error: Exception) -> None:
        """Raise SweepFailed if that is the cause. SQLite may call it just an I/O error."""
        if not isinstance(error, OSError | sqlite3.OperationalError):
            return
        existing = next(filter(Path.exists, (self.path, *self.path.parents)))
        if (
            getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
            or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
            or shutil.disk_usage(existing).free < _NO_ROOM_BYTES
        ):
            raise SweepFailed(
                f"there is no space left on the disk of {self.home.path}. Finished trials are "
                "kept: make room, or move the folder, and run the same command to resume."
            ) from None

    def is_driven(self) -> bool:
        """The system frees the lock when its process dies. Other machines go by the lease."""
        if Lease(self.path).holder():
            return True
        try:
            with self._lock().acquire(timeout=0.2):
                return False
        except Timeout:
            return True
        except OSError:
            return _is_locked_by_another(Path(self._lock().lock_file))

    def _lock(self) -> FileLock:
        return FileLock(self.path / "driver.lock")


def _is_locked_by_another(file: Path) -> bool:
    """Test a lock in a read-only folder, where FileLock could not open it."""
    import fcntl

    try:
        with file.open("rb") as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
