"""Packs a sweep into one zip file: its ledger and, once it has finished, its results."""

import contextlib
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from sweeps.errors import BadInput
from sweeps.ledger.database import PAYLOADS_FOLDER, Ledger
from sweeps.ledger.home import ARTIFACTS_FOLDER, SweepFolder
from sweeps.model.files import FILES_FOLDER, PROJECT_FOLDER, ROWS_FILE
from sweeps.records import Run, Trial
from sweeps.system.files import write_whole
from sweeps.system.scratch import locked_folder
from sweeps.usercode.products import copy_public

_LEDGER = "ledger.sqlite"
_RESULTS = ("model/model.json", "model/weights.safetensors", "report.html", ROWS_FILE)
_FOLDERS = (f"{FILES_FOLDER}/", f"{ARTIFACTS_FOLDER}/", f"model/{PROJECT_FOLDER}/")


def archive(folder: SweepFolder, packed: Path, for_its_owner: bool) -> None:
    """Write the sweep as a zip file, whose comment is its id. This is safe while the sweep runs.

    Unless it goes to its owner's machine, it lacks the private files that a trial has written.
    """
    with scratch_in(folder) as scratch, Ledger(folder.ledger) as ledger:
        is_filtered = not for_its_owner and ledger.project() is not None
        # A start writes `files/` again from the ledger.
        folders = () if is_filtered else _FOLDERS
        while True:
            status = ledger.status()
            copy = scratch / _LEDGER
            ledger.copy_to(copy)
            if is_filtered:
                with Ledger(copy) as copied:
                    copied.rewrite_files(copy_public)
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
                files.comment = ledger.header.id.encode()
                files.write(copy, _LEDGER)
                for file in scratch.glob(f"{PAYLOADS_FOLDER}/*"):
                    files.write(file, file.relative_to(scratch), zipfile.ZIP_STORED)
                inner = (x for name in folders for x in (folder.path / name).rglob("*"))
                left = (x.relative_to(folder.path).as_posix() for x in inner)
                for name in (*_RESULTS, *left) if status.conclusion else ():
                    if (folder.path / name).is_file():
                        files.write(folder.path / name, name)
            # Otherwise the sweep finished or was extended meanwhile, and the model is another's.
            if ledger.status().conclusion == status.conclusion:
                return


def install(packed: Path, folder: SweepFolder, origin: str, is_whole: bool) -> bool:
    """Unpack an archive into `folder`, whose lock the caller holds.

    Returns False, and changes nothing, if the sweep there has results that the archive lacks.
    Unless the archive `is_whole`, it may lack private files, and so must have more results.
    """
    with scratch_in(folder) as scratch:
        try:
            with zipfile.ZipFile(packed) as files:
                files.getinfo(_LEDGER)
                files.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise BadInput(f"the copy in {origin} is damaged ({error}).") from None
        with Ledger(scratch / _LEDGER, origin) as theirs:
            theirs.verify()
            if folder.ledger.exists() and not _may_replace(folder, theirs, origin, is_whole):
                return False
            shutil.rmtree(folder.files, ignore_errors=True)
            for file in sorted(filter(Path.is_file, scratch.rglob("*"))):
                name = file.relative_to(scratch).as_posix()
                if name in _RESULTS or name.startswith(_FOLDERS):
                    with file.open("rb") as content:
                        write_whole(folder.path / name, content)
            if folder.ledger.exists():
                theirs.copy_to(folder.ledger)
                return True
            theirs.copy_payloads(folder.path)
        Ledger.clear(folder.ledger)
        with (scratch / _LEDGER).open("rb") as content:
            write_whole(folder.ledger, content)
    return True


@contextlib.contextmanager
def scratch_in(folder: SweepFolder) -> Iterator[Path]:
    """Yield a temporary folder on the sweep's own disk, since the system's may be in memory."""
    folder.home.path.mkdir(parents=True, exist_ok=True)
    with locked_folder(folder.home.path) as scratch:
        yield scratch


def _may_replace(folder: SweepFolder, theirs: Ledger, origin: str, is_whole: bool) -> bool:
    with Ledger(folder.ledger) as ours:
        if ours.header.id != theirs.header.id:
            raise BadInput(
                f"{origin} and {folder.home.path} hold different sweeps named "
                f"{folder.name!r}, and both are left as they are. Use another --home."
            )
        if not is_whole and theirs.project() and _work(ours) == _work(theirs):
            return False
        return not _work(ours) - _work(theirs) and ours.status().looks <= theirs.status().looks


def _work(ledger: Ledger) -> set[tuple[str, int]]:
    """List the records that have a result. Failed ones may still be run again."""
    records: list[Trial | Run] = [*ledger.trials(), *ledger.runs()]
    return {(type(r).__name__, r.number) for r in records if r.state not in ("pending", "failed")}
