"""What counts as a change to a sweep of a module or a Dataset, and what leaves a doubt."""

import shutil

import pytest
import torch

from sweeps.data.sources import row_samples
from sweeps.driver.plan import make_plan
from sweeps.records import Subject
from sweeps.spec.request import read_request
from sweeps.usercode.fingerprints import changes, doubts
from sweeps.usercode.sketches import sketch_of
from tests.reading_projects import (
    UNSEEN_WEIGHTS,
    before_build,
    write_project,
    write_rows,
    write_weights,
)

ROWS = "the rows that data.source returns have changed"
WEIGHTS = "the weights that the model's function loads have changed"
ITEM = "x = self.x[index]"


def subject(file, *sets):
    stored = make_plan(read_request(file, sets=sets)).header.subject.model_dump_json()
    return Subject.model_validate_json(stored)


def compared(then, file, *sets):
    now = subject(file, *sets)
    return changes(then, now), doubts(then, now)


def test_a_moved_project_with_new_comments_is_unchanged(tmp_path):
    then = subject(write_project(tmp_path / "old"))
    shutil.move(tmp_path / "old", tmp_path / "new")
    (tmp_path / "new/lib/helper.py").write_text("# A comment.\nSHIFT = (1)\n")
    (tmp_path / "new/project/notes.txt").write_text("Nothing opens this.")
    assert compared(then, tmp_path / "new/project/sweep.yaml") == ([], [])
    assert len(then.fingerprint.model_dump_json()) < 4000


@pytest.mark.parametrize(
    ("name", "text"), [("vocab.json", '{"scale": 3}'), ("../lib/helper.py", "SHIFT = 2\n")]
)
def test_a_changed_file_is_named(tmp_path, name, text):
    then = subject(file := write_project(tmp_path))
    (file.parent / name).write_text(text)
    assert compared(then, file) == ([f"{name} has changed"], [])


def test_a_module_on_the_python_path_counts_though_it_was_imported_before(tmp_path, monkeypatch):
    file = write_project(tmp_path, ("import helper", "import helper, earlier_helper"))
    (tmp_path / "earlier_helper.py").write_text("A = 1")
    monkeypatch.syspath_prepend(tmp_path)
    __import__("earlier_helper")
    then = subject(file)
    (tmp_path / "earlier_helper.py").write_text("A = 2")
    assert compared(then, file)[0] == ["../earlier_helper.py has changed"]


def test_a_file_that_only_the_loss_opens_counts_when_it_appears_or_changes(tmp_path):
    loss = (
        "def loss(outputs, targets):\n"
        "    power = int(open('power').read()) if Path('power').exists() else 2\n"
        "    return (outputs.flatten() - targets.flatten()).abs() ** power\n\n\ndef load("
    )
    file = write_project(tmp_path, ("def load(", loss))
    first = subject(file, "loss=own.py:loss")
    (file.parent / "power").write_text("1")
    second = subject(file, "loss=own.py:loss")
    assert changes(first, second) == ["power is read now, and was not before"]
    assert changes(second, first) == ["power is no longer read"]
    (file.parent / "power").write_text("3")
    assert compared(second, file, "loss=own.py:loss")[0] == ["power has changed"]


def test_one_changed_feature_in_a_parquet_file_is_a_change(tmp_path):
    then = subject(file := write_project(tmp_path))
    write_rows(file.parent, change=0.001)
    assert ROWS in compared(then, file)[0]


@pytest.mark.parametrize("is_frozen", [True, False])
def test_loaded_weights_count_though_their_file_is_not_seen(tmp_path, is_frozen):
    file = write_project(tmp_path, UNSEEN_WEIGHTS, ("grad_(False)", f"grad_({not is_frozen})"))
    then = subject(file)
    write_weights(file.parent / "a.safetensors", first=1.001)
    assert compared(then, file, "params.backbone=[b, a]") == ([WEIGHTS], [])


@pytest.mark.parametrize("replacements", [(), (UNSEEN_WEIGHTS,)])
def test_wider_params_are_no_change(tmp_path, replacements):
    file = write_project(tmp_path, *replacements)
    then = subject(file, "params.size={min: 3, max: 5, integer: true}")
    wider = "params.size={min: 2, max: 9, integer: true}", "params.backbone=[b, a]"
    assert compared(then, file, *wider) == ([], [])
    assert compared(subject(file), file, "params.size=[2, 4]", "params.lr=[0.1, 1]") == ([], [])


def test_a_cache_or_a_log_that_the_code_writes_is_no_change(tmp_path):
    caching = before_build(
        "if not Path('cache.pt').exists(): torch.save(open('raw').read(), 'cache.pt')",
        "torch.load('cache.pt')",
        "with open('log', 'a') as log: log.write('built')",
    )
    then = subject(file := write_project(tmp_path, caching, files={"raw": "text"}))
    assert compared(then, file) == ([], [])


def test_random_augmentation_compares_equal_unless_it_cannot_be_seeded(tmp_path):
    given = '{"train": Rows()}', '{"train": Rows(), "validation": Rows(), "test": Rows()}'
    noise = "torch.rand(3) * random.random()"
    seeded = write_project(tmp_path / "a", given, (ITEM, f"{ITEM} + {noise}"))
    assert compared(subject(seeded), seeded) == ([], [])
    free = write_project(tmp_path / "b", given, (ITEM, f"{ITEM} + random.Random().random()"))
    found, (doubt,) = compared(subject(free), free)
    assert not found and "differ from one reading to the next" in doubt


def test_a_slow_dataset_leaves_a_doubt_unless_its_inputs_are_declared(tmp_path, monkeypatch):
    file, declared = write_project(tmp_path), "project.inputs=[rows.parquet]"
    whole, with_inputs = subject(file), subject(file, declared)
    monkeypatch.setattr(row_samples, "SECONDS", 0)
    found, (doubt,) = compared(whole, file)
    assert not found and "project.inputs" in doubt
    assert compared(with_inputs, file, declared) == ([], [])
    write_rows(file.parent, change=1)
    assert "rows.parquet has changed" in compared(with_inputs, file, declared)[0]


def test_many_files_keep_the_fingerprint_small(tmp_path):
    files = {f"rows/{n}.txt": "0" for n in range(200)}
    reading = ITEM, f"{ITEM} + len(open(f'rows/{{index}}.txt').read())"
    then = subject(file := write_project(tmp_path, reading, files=files))
    assert len(then.fingerprint.model_dump_json()) < 5000
    (file.parent / "rows/101.txt").write_text("1")
    assert compared(then, file)[0] == ["files in rows/ have changed"]


def test_private_files_count_and_their_text_is_not_stored(tmp_path):
    files = {".gitignore": "local.py", "local.py": "KEY = 'hunter2'", ".env": "A=hunter2"}
    file = write_project(tmp_path, before_build("import local", "open('.env').read()"), files=files)
    then = subject(file)
    assert "hunter2" not in then.model_dump_json()
    assert compared(then, file, "project.ship=[local.py, .env]") == ([], [])
    (file.parent / "local.py").write_text("KEY = 2")
    (file.parent / ".env").write_text("A=2")
    assert compared(then, file)[0] == ["local.py has changed", ".env has changed"]


def test_only_a_sweep_of_own_code_without_a_fingerprint_leaves_a_doubt(tmp_path):
    now = subject(write_project(tmp_path))
    older = now.model_copy(update={"fingerprint": None})
    assert not changes(older, now) and "no record" in doubts(older, now)[0]
    plain = Subject(backend="networks")
    assert changes(plain, plain) == doubts(plain, plain) == []


def test_a_sketch_ignores_rounding_and_notices_one_value_among_a_million():
    source = torch.Generator().manual_seed(0)
    x = torch.randn(250_000, 4, generator=source) * torch.tensor([1, 1, 1e3, 1e9])
    sketch = sketch_of(x)
    assert sketch.matches(sketch_of(x.nextafter(torch.tensor(torch.inf))))
    assert not sketch.matches(sketch_of(x.flip(0)))
    x[1234, 1] += 0.02
    assert not sketch.matches(sketch_of(x))
