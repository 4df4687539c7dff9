"""Private files and secrets stay out of the home, of uploads and of storage."""

import io
import json
import zipfile
from dataclasses import replace

import pytest

from sweeps import BadInput
from sweeps.api.in_process import run_in_process
from sweeps.cluster import parcel
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.ledger.backup import Backup
from sweeps.ledger.database import Ledger
from sweeps.ledger.home import Home
from sweeps.report.project import project_lines
from sweeps.spec.command import without_secrets
from sweeps.spec.request import read_request
from sweeps.usercode.bundle import code_of
from sweeps.usercode.privacy import Privacy
from sweeps.usercode.trial_folder import TrialFolder
from sweeps.usercode.upload import upload_of
from tests.scripts import (
    interrupt_after_one_trial,
    run,
    stored_bytes,
    values,
    write_files,
    write_project,
)

KEY = "s3cr3t-0123456789"
FILES = {
    ".gitignore": "data/\n*.log\n!keep.log\nlocal.py\nbest.pt\n",
    ".env": f"API_KEY={KEY}",
    "id_rsa": KEY,
    "aws/credentials": KEY,
    "deploy": f"-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY}",
    "config.yaml": f"lr: 0.1\nwandb_api_key: {KEY}",
    "db.yaml": "password: correcthorse",
    ".notes/plan.txt": "hidden",
    "run.log": "ignored",
    "keep.log": "public",
    "data/rows.csv": "ignored",
    "data/other.csv": "ignored",
    "local.py": "N = 'ignored'",
    "vocab.json": '{"password": 1234, "token": 56789}',
    "tokenizer.json": '{"eos_token": "<|endoftext|>"}',
}
PUBLIC = {"keep.log", "vocab.json", "tokenizer.json", "train.py", "s.yaml"}


def test_each_kind_of_private_file_is_told_and_may_be_shipped_by_name(tmp_path):
    project = tmp_path / ".hidden/ignored/project"
    write_files(tmp_path, {".git/HEAD": "", ".gitignore": "ignored/"})
    write_files(project, FILES)
    (project / "innocent.txt").symlink_to(project / "id_rsa")

    def reasons(*ship):
        privacy = Privacy(project, ship)
        found = {name: privacy.why_private(project / name) for name in [*FILES, "innocent.txt"]}
        return {reason: {x for x in found if found[x] == reason} for reason in found.values()}

    assert reasons() == {
        "secret": {
            "db.yaml",
            ".env",
            "id_rsa",
            "aws/credentials",
            "deploy",
            "config.yaml",
            "innocent.txt",
        },
        "hidden": {".gitignore", ".notes/plan.txt"},
        "ignored": {"run.log", "data/rows.csv", "data/other.csv", "local.py"},
        None: {"keep.log", "vocab.json", "tokenizer.json"},
    }
    shipped = reasons("config.yaml", "aws/", ".notes", "data/*.csv")[None] - PUBLIC
    assert shipped == {"config.yaml", ".notes/plan.txt", "data/rows.csv", "data/other.csv"}


def test_trials_get_keys_that_the_home_never_holds(tmp_path):
    script = """
        import shutil
        key = Path(".env").read_text().partition("=")[2]
        print("Logging in with", key, len(Path("id_rsa").read_text()))
        shutil.copy("deploy", "copied")
        Path("args.json").write_text(f'{{"key": "{key}"}}')
        print("value =", x + len(key))
        """
    file = write_project(tmp_path, script, FILES)
    interrupt_after_one_trial(file)
    assert KEY.encode() not in stored_bytes(tmp_path / "regsweep-runs")
    result = run(file, report=True)
    assert values(result) == [18, 19, 20]
    assert KEY.encode() not in stored_bytes(tmp_path / "regsweep-runs")
    assert [each.name for each in result.files.iterdir()] == ["args.json"]
    assert json.loads((result.files / "args.json").read_text()) == {"key": "*" * len(KEY)}


@pytest.mark.parametrize(
    ("command", "secrets"),
    [
        ("env API_KEY=abc python t.py", {"API_KEY": "abc"}),
        ("env 'DB_PASSWORD=two words' python t.py", {"DB_PASSWORD": "two words"}),
        ("t --api-key abc --hf_token=def --lr {lr}", {"API_KEY": "abc", "HF_TOKEN": "def"}),
        ("t logger.wandb.key=0123456789abcdef", {"LOGGER_WANDB_KEY": "0123456789abcdef"}),
        ("t --db postgres://me:hunter2@host/db", {"PASSWORD": "hunter2"}),
        (f"t --login hf_{'a1' * 17}", {"SECRET": f"hf_{'a1' * 17}"}),
        ("sh -c 'GITHUB_TOKEN=abc make'", {"GITHUB_TOKEN": "abc"}),
        ("t --pad_token x --max_tokens 5 --sort_key len --key acc --use_auth_token true", {}),
        ("env CACHE_KEY=v1 t --n_pass 3 --token word --auth basic --key attention_layer12", {}),
        ("env OMP_NUM_THREADS=1 t --token {token} --secret_file ./key.json", {}),
    ],
)
def test_what_looks_secret_in_a_command(command, secrets):
    found = {}
    hidden = without_secrets(command, found)
    assert found == secrets and not any(value in hidden for value in secrets.values())
    assert without_secrets(hidden, {}) == hidden and (secrets or hidden == command)


@pytest.mark.parametrize("by_option", [False, True])
def test_a_secret_in_the_command_is_never_stored_and_a_resume_finds_it_again(
    tmp_path, monkeypatch, by_option
):
    script = "print(os.environ['API_KEY'])\nprint('value =', x + len(os.environ['API_KEY']))"
    command, home = f"env API_KEY={KEY} python train.py {{x}}", tmp_path / "regsweep-runs"
    file = write_project(tmp_path, script, **({} if by_option else {"command": command}))
    interrupt_after_one_trial(file, *([f"command={command}"] if by_option else []))
    assert KEY.encode() not in stored_bytes(home)
    if by_option:
        with pytest.raises(BadInput, match="Set the variable API_KEY"):
            run_in_process("s", home)
        monkeypatch.setenv("API_KEY", KEY)
    result = run_in_process("s", home, report=True)
    assert values(result) == [18, 19, 20] and KEY.encode() not in stored_bytes(home)
    assert "API_KEY=[hidden:API_KEY]" in result.settings()


def uploaded(file, *sets):
    request = read_request(file, sets=sets)
    return upload_of(request, code_of(request), ())


def test_an_upload_has_public_files_named_data_and_imported_modules(tmp_path):
    command = "python train.py {x} --rows=data/rows.csv --key-file id_rsa"
    file = write_project(tmp_path, "import local", FILES, command=command)
    upload = uploaded(file)
    names = set(zipfile.ZipFile(io.BytesIO(upload.zipped(tmp_path))).namelist())
    assert names == PUBLIC | {"data/rows.csv", "local.py"}
    leaves, stays = project_lines(None, upload)
    assert all(name in leaves for name in names) and "id_rsa (secret)" in stays
    more = uploaded(file, "project.inputs=data", "project.ship=[.env]")
    assert set(more.names(more.files)) - names == {"data/other.csv", ".env"}


def test_a_submitted_project_is_rebuilt_on_the_head_without_any_secret(tmp_path, monkeypatch):
    command = f"env API_KEY={KEY} python ../train.py {{x}}"
    file = write_project(tmp_path / "mine", files=FILES, command=command)
    (tmp_path / "mine/sweeps").mkdir()
    request = read_request(file.rename(tmp_path / "mine/sweeps/s.yaml"))
    request = replace(request, code=code_of(request))
    (tmp_path / "sent").mkdir()
    parcel.pack(request, tmp_path / "sent", upload_of(request, request.code, ()))
    (tmp_path / "mine").rename(tmp_path / "gone")
    monkeypatch.setenv("API_KEY", "the head's own")
    with parcel.unpacked(tmp_path / "sent", Home(tmp_path / "head")) as there:
        assert there.secrets == {"API_KEY": "the head's own"}
        assert "../vocab.json" in make_plan(there).project.files
    assert KEY.encode() not in stored_bytes(tmp_path / "head") + stored_bytes(tmp_path / "sent")


def test_a_worker_that_cannot_see_the_project_gets_what_may_travel(tmp_path):
    file = write_project(tmp_path / "mine", "import local", FILES, project={"inputs": "data"})
    request, home = read_request(file), Home(tmp_path / "mine/home")
    planned = make_plan(request, home, None, "cluster")
    with opened(request, planned, home.sweep("s"), None) as (plan, _):
        project = plan.hand_over().project
    (tmp_path / "mine").rename(tmp_path / "gone")
    copy = TrialFolder(project, tmp_path).path(".")
    files = {each.name for each in copy.iterdir() if each.is_file()}
    assert files == PUBLIC | {"local.py"} and (copy / "data/other.csv").read_text() == "ignored"


def test_a_folder_of_data_travels_without_its_hidden_files_and_keys(tmp_path):
    files = {
        "images/a/1.png": "",
        "images/.env": KEY,
        "images/.cache/x": "",
        ".gitignore": "images",
    }
    write_files(tmp_path, files | {"s.yaml": "data: images", "sent/x": ""})
    parcel.pack(read_request(tmp_path / "s.yaml"), tmp_path / "sent")
    (name,) = zipfile.ZipFile(tmp_path / "sent/files.zip").namelist()
    assert name.endswith("images/a/1.png")


def test_storage_lacks_ignored_files_and_never_replaces_the_homes_own(tmp_path):
    script = "import local\nPath('best.pt').write_text(local.N + ' weights')\n"
    script += "Path('scores.txt').write_text('')\nprint('value =', x)"
    result = run(write_project(tmp_path / "mine", script, FILES))
    folder, storage = result._sweep.folder, (tmp_path / "bucket").as_uri()
    for _ in range(2):
        backup = Backup(storage, folder, print)
        backup.restore()
        backup.copy()
    with zipfile.ZipFile(tmp_path / "bucket/s.zip") as copy:
        content = b"".join(map(copy.read, copy.namelist()))
    assert b"scores.txt" in content and b"ignored weights" not in content
    assert b"N = 'ignored'" not in content
    assert (result.files / "best.pt").read_text() == "ignored weights"
    with Ledger(folder.ledger) as ledger:
        assert b"ignored weights" in ledger.weights(result.best.number)
