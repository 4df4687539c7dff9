"""A kept model uses its own copies of the user's files, and carries none that is private."""

import json
import shutil

import pytest
import torch

from sweeps import BadInput, SweepFailed
from sweeps.api.in_process import run_in_process
from sweeps.driver.plan import make_plan
from sweeps.errors import DataWarning
from sweeps.model.carrying import is_outdated, model_files, public_card, write_model
from sweeps.model.files import is_whole
from sweeps.model.kept import KeptModel
from sweeps.spec.request import read_request
from tests.reading_projects import UNSEEN_WEIGHTS, before_build, write_project, write_weights

X = torch.eye(3)
SECRET = "hunter2-hunter2"
PRIVATE = {".gitignore": "local.py\n", "local.py": f"KEY = '{SECRET}'", ".env": f"A={SECRET}"}


def trained(file, *sets):
    run_in_process(file, file.parents[1] / "home", overrides=sets)
    return file.parents[1] / "home/sweeps/own/model"


def predicted(model, rows=X):
    return KeptModel.load(model).predict(rows)["prediction"].tolist()


def exported(model, folder):
    from sweeps.tracking.export import export_model

    export_model(model, folder)
    return folder / "artifacts/model"


def written_again(file, *sets):
    run_in_process(file, file.parents[1] / "home", overrides=sets)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def holds_secret(folder):
    return any(SECRET.encode() in content for content in contents(folder).values())


def as_format_2(model, project, opened):
    """Rewrite a model as the release before wrote it."""
    card = json.loads((model / "model.json").read_text())
    del card["code"]["needs"]
    card["code"]["files"] |= {x: (project / x).read_text() for x in card["code"].pop("withheld")}
    card["code"]["opened"] = opened
    (model / "model.json").write_text(json.dumps(card | {"format": 2}))
    shutil.rmtree(model / "project")
    (model / "project").mkdir()
    for name in opened:
        shutil.copy(project / name, model / "project")


@pytest.mark.parametrize("path", ['Path("vocab.json")', '(HERE / "vocab.json")', "Path({whole!r})"])
def test_the_model_uses_its_copies_whatever_happens_to_the_originals(tmp_path, path):
    opening = 'Path("vocab.json")', path.format(whole=str(tmp_path / "project/vocab.json"))
    file = write_project(tmp_path, opening)
    expected = predicted(model := trained(file))
    (file.parent / "vocab.json").write_text('{"scale": 9}')
    (tmp_path / "lib/helper.py").write_text("SHIFT = 9")
    write_weights(file.parent / "a.safetensors", first=9)
    assert predicted(model) == expected
    shutil.rmtree(file.parent)
    assert predicted(model) == expected


def test_an_export_has_the_files_of_the_kept_params_and_no_rows(tmp_path):
    opening = (
        "safetensors.torch.load_file(file)",
        "{'weight': safetensors.safe_open(str(file), 'pt').get_tensor('weight')}",
    )
    file = write_project(tmp_path, opening)
    expected = predicted(model := trained(file, "params.backbone=[a, b]"))
    card = public_card(model)
    backbone = f"{card.arguments['backbone']}.safetensors"
    assert model_files(card.code) == (["../lib/helper.py", backbone, "own.py", "vocab.json"], {})
    copy = exported(model, tmp_path / "out")
    shutil.rmtree(file.parent), shutil.rmtree(tmp_path / "lib")
    assert predicted(copy) == expected


def test_a_module_on_a_table_finds_its_relative_path_from_any_folder(tmp_path, monkeypatch):
    file = write_project(tmp_path, ('Path("vocab.json")', 'Path("project/vocab.json")'))
    (file.parent / "t.csv").write_text(
        "a,b,c,y\n" + "".join(f"{n % 7}.5,{n % 11}.5,{n % 13}.5,{n}.5\n" for n in range(99))
    )
    monkeypatch.chdir(tmp_path)
    model = trained(file, "data={source: t.csv, target: y}", "keep=best")
    expected = predicted(model, file.parent / "t.csv")
    (file.parent / "vocab.json").write_text('{"scale": 9}')
    monkeypatch.chdir(tmp_path / "lib")
    assert predicted(model, file.parent / "t.csv") == expected
    assert predicted(exported(model, tmp_path / "out"), file.parent / "t.csv") == expected


def test_weights_from_an_unseen_file_come_from_the_project_unless_they_changed(tmp_path):
    model = trained(file := write_project(tmp_path, UNSEEN_WEIGHTS))
    with pytest.warns(DataWarning, match="not stored with it"):
        predicted(model)
    write_weights(file.parent / "a.safetensors", first=1.0005)
    with pytest.raises(BadInput, match="frozen weights"):
        predicted(model)


@pytest.mark.filterwarnings("ignore::sweeps.errors.DataWarning")
@pytest.mark.parametrize("replacements", [(), (UNSEEN_WEIGHTS,)])
def test_predicting_writes_neither_to_the_project_nor_to_the_copies(tmp_path, replacements):
    writing = before_build(
        "torch.save(random.Random().random(), HERE / 'last.pt')",
        "with open('logs/old.txt', 'a') as log: log.write('built')",
        f"with open({str(tmp_path / 'project/whole.txt')!r}, 'a') as log: log.write('built')",
    )
    file = write_project(tmp_path, writing, *replacements, files={"logs/old.txt": ""})
    model = trained(file)
    before = contents(tmp_path)
    predicted(model)
    assert contents(tmp_path) == before


def test_a_lost_copy_is_written_again_only_from_the_same_file(tmp_path):
    expected = predicted(model := trained(file := write_project(tmp_path)))
    (model / "project/vocab.json").unlink()
    assert not is_whole(model)
    (file.parent / "vocab.json").write_text('{"scale": 9}')
    with pytest.raises(BadInput, match=r"vocab\.json has changed"):
        written_again(file)
    (file.parent / "vocab.json").write_text('{"scale": 2}')
    written_again(file)
    assert predicted(model) == expected


def test_private_files_stay_out_until_they_are_shipped(tmp_path):
    file = write_project(tmp_path, before_build("import local", "open('.env')"), files=PRIVATE)
    subject = make_plan(read_request(file)).header.subject
    assert subject.warnings[-1].endswith("project: {ship: [.env, local.py]}")
    assert model_files(subject.code).staying == {".env": "secret", "local.py": "ignored"}
    expected = predicted(model := trained(file))
    copy = exported(model, tmp_path / "out")
    assert not holds_secret(tmp_path / "home") and not holds_secret(tmp_path / "out")
    with pytest.raises(BadInput, match=r"needs local\.py"):
        predicted(copy)

    (file.parent / ".env").write_text("A=renewed")
    assert predicted(model) == expected
    (file.parent / "local.py").write_text("KEY = 1")
    with pytest.raises(BadInput, match=r"local\.py has changed"):
        predicted(model)
    for name in ("local.py", ".env"):
        (file.parent / name).write_text(PRIVATE[name])

    assert is_outdated(model, ["local.py"]) and not is_outdated(model, [])
    written_again(file, "project.ship=[local.py]")
    (file.parent / ".env").unlink()
    with pytest.raises(SweepFailed, match=r"It lacks \.env"):
        predicted(model)
    assert model_files(public_card(model).code).staying == {".env": "secret"}


def test_a_file_that_the_sweep_file_names_is_stored_though_git_ignores_it(tmp_path):
    file = write_project(tmp_path, files={".gitignore": "own.py"})
    assert "own.py" in make_plan(read_request(file)).header.subject.code.files


@pytest.mark.filterwarnings("ignore::sweeps.errors.DataWarning")
def test_a_model_of_format_2_uses_its_copies_and_exports_no_secret(tmp_path):
    file = write_project(tmp_path, before_build("import local", "open('.env')"), files=PRIVATE)
    expected = predicted(model := trained(file))
    as_format_2(model, file.parent, [".env", "vocab.json"])
    (file.parent / "vocab.json").write_text('{"scale": 9}')
    assert predicted(model) == expected
    assert holds_secret(model) and is_outdated(model, [])
    exported(model, tmp_path / "out")
    assert not holds_secret(tmp_path / "out")
    (file.parent / "vocab.json").write_text('{"scale": 2}')
    written_again(file)
    assert not holds_secret(model) and not is_outdated(model, [])


def test_the_copies_in_a_model_of_format_2_are_not_replaced_by_changed_files(tmp_path):
    file = write_project(tmp_path)
    code = public_card(model := trained(file)).code
    as_format_2(model, file.parent, ["vocab.json"])
    (model / "project/vocab.json").write_text('{"scale": 9}')
    with pytest.raises(BadInput, match=r"vocab\.json changed after the sweep began"):
        write_model({}, code, model)
