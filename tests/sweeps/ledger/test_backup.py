import shutil
import zipfile

import pytest

from sweeps.ledger import backup, buckets
from sweeps.ledger.backup import Backup
from sweeps.ledger.database import Ledger
from sweeps.ledger.snapshot import read_sweep
from tests.small_sweeps import run


def finished(folder):
    folder.mkdir()
    return run(folder, "compare=false")[2].folder


def copied(uri, folder, said):
    (made := Backup(uri, folder, said.append)).restore()
    made.copy()
    return made


def change(folder):
    with Ledger(folder.ledger) as ledger:
        ledger.set_status(ledger.status().now())


@pytest.mark.parametrize("name", ["é [1] #2", "a?b=c", "50%", "a+b"])
def test_a_sweep_comes_back_from_a_folder_of_any_name(tmp_path, name):
    folder, said = finished(tmp_path / "one"), []
    before = read_sweep(folder)
    copied(uri := f"file://{tmp_path}/{name}", folder, said)
    assert [file.name for file in (tmp_path / name).iterdir()] == ["small.zip"] and not said
    shutil.rmtree(folder.home.path)
    copied(uri, folder, said)
    assert read_sweep(folder) == before and folder.model.exists()


def test_a_key_is_taken_as_written_if_it_exists_and_is_otherwise_decoded(tmp_path):
    uri = f"file://{tmp_path}/my%20rows.csv"
    assert buckets.file_system(uri)[1] == f"{tmp_path}/my rows.csv"
    (tmp_path / "my%20rows.csv").touch()
    assert buckets.file_system(uri)[1] == f"{tmp_path}/my%20rows.csv"


def test_a_renewal_that_is_cut_short_leaves_the_old_copy(tmp_path, monkeypatch):
    def cut_short(file, system, path):
        with system.open_output_stream(path) as sink:
            sink.write(file.read_bytes()[:100])
        raise OSError("the connection was lost")

    folder, said = finished(tmp_path / "one"), []
    made = copied(f"file://{tmp_path}/copies", folder, said)
    old = (copy := tmp_path / "copies/small.zip").read_bytes()
    change(folder)
    monkeypatch.setattr(backup, "upload", cut_short)
    made.copy()
    assert copy.read_bytes() == old and "is behind" in said[0]
    monkeypatch.undo()
    made.copy()
    assert copy.read_bytes() != old and list(copy.parent.iterdir()) == [copy]


def test_of_two_sweeps_that_begin_under_one_name_the_second_leaves_the_firsts_copy(tmp_path):
    folders, said = [finished(tmp_path / name) for name in ("one", "two")], []
    backups = [Backup(f"file://{tmp_path}/copies", folder, said.append) for folder in folders]
    for step in (Backup.restore, Backup.copy):
        for each in backups:
            step(each)
    comment = zipfile.ZipFile(tmp_path / "copies/small.zip").comment.decode()
    assert comment == read_sweep(folders[0]).header.id and "another sweep" in said[0]
