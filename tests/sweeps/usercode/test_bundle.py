import shutil
import sys

import pytest

from sweeps import BadInput
from sweeps.usercode.bundle import changed_files, code_of
from sweeps.usercode.dependencies import libraries
from sweeps.usercode.loading import imported

SWEEP = "objective: {}\nparams: {{x: 1}}"
FILES = {
    "train": """
        import numpy, helper
        from tools.deep import value

        def train(params, seed):
            import late
            return helper.ONE + value + late.FOUR
        """,
    "helper": "ONE = 1",
    "late": "FOUR = 4",
    "unrelated": "this is not Python",
    "tools/__init__": "",
    "tools/deep": "from . import inner\nvalue = inner.TWO",
    "tools/inner": "TWO = 2",
}


def call(code):
    with imported(code) as theirs:
        return theirs.function()({}, 0)


def test_what_it_imports_travels_with_it_and_runs_where_the_folder_is_not(project, tmp_path):
    code = code_of(project(SWEEP.format("train.py:train"), **FILES))
    assert set(code.files) == {f"{name}.py" for name in FILES} - {"unrelated.py"}
    assert libraries(code) == {"numpy"}
    assert call(code) == 7 and not list(tmp_path.rglob("__pycache__"))
    shutil.rmtree(tmp_path)
    assert call(code) == 7 and not {"train", "helper", "tools.inner"} & set(sys.modules)


def test_the_recorded_code_runs_after_an_edit_and_still_finds_the_files_beside_it(
    project, tmp_path
):
    reads = "import pathlib\nf = lambda *a: pathlib.Path(__file__).with_name('n.txt').read_text()"
    (tmp_path / "n.txt").write_text("beside")
    before = code_of(project(SWEEP.format("a.py:f"), a=reads))
    assert (
        changed_files(before, code_of(project(SWEEP.format("a.py:f"), a=f"# new\n{reads}"))) == []
    )
    after = code_of(project(SWEEP.format("a.py:f"), a="f = lambda *a: 'edited'"))
    assert (call(before), call(after), changed_files(before, after)) == (
        "beside",
        "edited",
        ["a.py"],
    )


def test_a_function_inside_a_package_may_import_relatively(project):
    files = FILES | {"tools/deep": "from .inner import TWO\nf = lambda *a: TWO"}
    assert call(code_of(project(SWEEP.format("tools/deep.py:f"), **files))) == 2


@pytest.mark.parametrize(
    "saved",
    [
        "\ufefff = lambda *a: 'é'\r\n".encode(),
        "# coding: latin-1\nf = lambda *a: 'é'".encode("latin-1"),
    ],
)
def test_a_file_is_read_as_python_reads_it(project, tmp_path, saved):
    (tmp_path / "my file.py").write_bytes(saved)
    code = code_of(project(SWEEP.format("my file.py:f")))
    (tmp_path / "my file.py").unlink()
    assert call(code) == "é"


@pytest.mark.parametrize(
    ("written", "text", "message"),
    [
        ("b.py:f", "", "there is no file at"),
        ("a.py", "", "write FILE.py:FUNCTION"),
        ("a.py:f", "x = 1\ndef f(:", 'File "a.py", line 2'),
        ("a.py:f", "#" * 6_000_000, "the limit is 5,000,000"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_used_is_refused(project, written, text, message):
    with pytest.raises(BadInput, match=message):
        code_of(project(SWEEP.format(written), a=text))


def test_a_script_in_a_package_imports_its_neighbours_by_their_own_names(project):
    files = FILES | {"tools/deep": "from inner import TWO\nf = lambda *a: TWO"}
    assert call(code_of(project(SWEEP.format("tools/deep.py:f"), **files))) == 2
