"""What travels with a project, and what a cluster installs for it."""

import io
import shutil
import zipfile

from sweeps.spec.request import read_request
from sweeps.usercode.bundle import code_of
from sweeps.usercode.loading import imported
from sweeps.usercode.upload import SMALL_BYTES, upload_of

FILES = {
    ".gitignore": "*.log\n/cache/\n",
    ".env": "SECRET=1",
    "cache/big.txt": "",
    "run.log": "",
    "env/pyvenv.cfg": "",
    "env/lib.py": "",
    "regsweep-runs/sweeps/old/driver.lock": "",
    "data/.gitignore": "!keep.log\n",
    "data/keep.log": "7",
    "data/huge.bin": "x" * (SMALL_BYTES + 1),
    "pkg/helpers.py": "ONE = 1",
    "pkg/chosen.py": "TEN = 10",
    "pkg/train.py": "import importlib, pathlib\nfrom .helpers import ONE\n"
    "def f(params, seed):\n    data = pathlib.Path(__file__).parents[1] / 'data/keep.log'\n"
    "    return ONE + importlib.import_module('pkg.chosen').TEN + int(data.read_text())",
    "requirements.txt": "torch==2.1\nray[tune]\ntorchvision  # images\n-r more.txt\n-e .\n",
    "more.txt": "\ufefftransformers>=4\r\n",
    "s.yaml": "objective: pkg/train.py:f\nparams: {x: 1}",
}


def project(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "s.yaml"


def test_small_files_travel_unless_git_ignores_them_and_run_where_the_project_is_absent(tmp_path):
    folder = tmp_path / "project"
    request = read_request(project(folder))
    code = code_of(request)
    upload = upload_of(request, code, ())
    archive, (note,) = upload.zipped(folder), upload.warnings
    names = set(zipfile.ZipFile(io.BytesIO(archive)).namelist())
    assert names == {"data/keep.log", "requirements.txt", "more.txt", "s.yaml"} | {
        name for name in FILES if name.startswith("pkg/")
    }
    assert "data/huge.bin" in note
    shutil.rmtree(folder)
    with imported(code := code.model_copy(update={"project": archive})) as theirs:
        assert theirs.function()({}, 0) == 18
    assert "project" not in code.model_dump()
