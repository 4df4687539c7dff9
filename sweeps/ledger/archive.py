"""Packs a sweep into one zip file: its ledger and, once it has finished, its results."""

import contextlib
import io
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from sweeps.errors import BadInput
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import SweepFolder
from sweeps.model.files import FILES_FOLDER, PROJECT_FOLDER, ROWS_FILE
from sweeps.records import Confirmation, Trial
from sweeps.system.files import write_whole

_LEDGER = "ledger.sqlite"
_RESULTS = ("model/model.json", "model/weights.safetensors", "report.html", ROWS_FILE)
_FOLDERS = (f"{FILES_FOLDER}/", f"model/{PROJECT_FOLDER}/")


def archive(folder: SweepFolder) -> bytes:
    """Return the sweep as a zip file. This is safe while the sweep runs."""
    with tempfile.TemporaryDirectory() as scratch, Ledger(folder.ledger) as ledger:
        while True:
            status, packed = ledger.status(), io.BytesIO()
            ledger.copy_to(copy := Path(scratch, _LEDGER))
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
                files.write(copy, _LEDGER)
                inner = (x for name in _FOLDERS for x in (folder.path / name).rglob("*"))
                left = (x.relative_to(folder.path).as_posix() for x in inner)
                for name in (*_RESULTS, *left) if status.conclusion else ():
                    if (folder.path / name).is_file():
                        files.write(folder.path / name, name)
            # Otherwise the sweep finished or was extended meanwhile, and the model is another's.
            if ledger.status().conclusion == status.conclusion:
                return packed.getvalue()


def install(packed: bytes, folder: SweepFolder, origin: str) -> bool:
    """Unpack an archive into `folder`, whose lock the caller holds.

    Returns False, and changes nothing, if the sweep there has results that the archive lacks.
    """
    with _opened(packed, origin) as (files, theirs):
        if folder.ledger.exists():
            with Ledger(folder.ledger) as ours:
                if ours.header.id != theirs.header.id:
                    raise BadInput(
                        f"{origin} and {folder.home.path} hold different sweeps named "
                        f"{folder.name!r}, and both are left as they are. Use another --home."
                    )
                if _work(ours) - _work(theirs) or ours.status().looks > theirs.status().looks:
                    return False
        for name in set(_RESULTS) & set(files.namelist()):
            write_whole(folder.path / name, files.read(name))
        shutil.rmtree(folder.files, ignore_errors=True)
        files.extractall(folder.path, [x for x in files.namelist() if x.startswith(_FOLDERS)])
        if folder.ledger.exists():
            theirs.copy_to(folder.ledger)
        else:
            Ledger.clear(folder.ledger)
            write_whole(folder.ledger, files.read(_LEDGER))
    return True


@contextlib.contextmanager
def _opened(packed: bytes, origin: str) -> Iterator[tuple[zipfile.ZipFile, Ledger]]:
    with tempfile.TemporaryDirectory() as scratch:
        try:
            files = zipfile.ZipFile(io.BytesIO(packed))
            copy = Path(files.extract(_LEDGER, scratch))
        except (zipfile.BadZipFile, KeyError) as error:
            raise BadInput(f"the copy in {origin} is damaged ({error}).") from None
        with Ledger(copy, origin) as ledger:
            ledger.verify()
            yield files, ledger


def _work(ledger: Ledger) -> set[tuple[str, int]]:
    """List the records that have a result. Failed ones may still be run again."""
    records: list[Trial | Confirmation] = [*ledger.trials(), *ledger.confirmations()]
    return {(type(r).__name__, r.number) for r in records if r.state not in ("pending", "failed")}
