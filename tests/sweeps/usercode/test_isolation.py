"""No trial changes the user's files, or sees those of another trial."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweeps import BadInput, SweepFailed, load
from sweeps.driver.plan import make_plan
from sweeps.spec.request import read_request
from sweeps.system.scratch import remove_abandoned, scratch_folder
from tests.scripts import (
    after_each_trial,
    checksums,
    interrupt_after_one_trial,
    run,
    values,
    write_files,
    write_function,
    write_project,
)

OVERWRITES = (
    "old = Path({0!r}).stat().st_size\nPath({0!r}).write_text('new')\nprint('value =', x + old)"
)


def test_a_large_checkpoint_that_the_script_saves_to_is_untouched(tmp_path):
    name = "model_best.pth.tar"
    file = write_project(tmp_path, OVERWRITES.format(name), {name: bytes(40_000_000)})
    before = checksums(tmp_path)
    result = run(file)
    assert values(result) == [40_000_001, 40_000_002, 40_000_003]
    assert checksums(tmp_path) == before and (result.files / name).read_text() == "new"


def test_a_small_file_is_untouched_beside_thousands_of_others(tmp_path):
    files = {f"data/{n}.txt": "" for n in range(2_100)} | {"outputs/best.pt": "mine"}
    file = write_project(tmp_path, OVERWRITES.format("outputs/best.pt"), files)
    assert values(run(file)) == [5, 6, 7] and (tmp_path / "outputs/best.pt").read_text() == "mine"


@pytest.mark.parametrize("on_import", ["", "(HERE / 'log.txt').write_text('')"])
def test_a_function_writes_beside_its_copy_even_while_it_is_imported(tmp_path, on_import):
    code = f"""
        HERE = Path(__file__).parent
        (HERE / "out").mkdir()
        {on_import}

        def train(params, seed):
            assert not (HERE / "out/model.pt").exists()
            (HERE / "out/model.pt").write_text(str(params["x"]))
            return params["x"]
        """
    file = write_function(tmp_path, code)
    before = checksums(tmp_path)
    result = run(file)
    assert values(result) == [1, 2, 3] and checksums(tmp_path) == before
    assert (result.files / "out/model.pt").read_text() == "1"


def test_a_function_in_a_subfolder_finds_the_data_above_it(tmp_path):
    code = "from pathlib import Path\nTOP = Path(__file__).parents[1]\n"
    code += "def train(params, seed):\n    (TOP / 'made.txt').write_text('')\n"
    code += "    return params['x'] + int((TOP / 'data/n.txt').read_text())"
    files = {"src/fit.py": code, "data/n.txt": "10"}
    result = run(write_function(tmp_path, "", files, objective="src/fit.py:train"))
    assert values(result) == [11, 12, 13] and not (tmp_path / "made.txt").exists()
    assert (result.files / "made.txt").exists()


def test_eight_trials_that_agree_stop_the_sweep_until_the_cause_is_mended(tmp_path):
    script = "old = Path('last.ckpt')\nprint('value =', old.read_text() if old.exists() else x)"
    file = write_project(tmp_path, script, {"last.ckpt": "0.5"}, params={"x": [*range(10)]})
    with pytest.raises(SweepFailed, match=r"(?s)8 trials .* same numbers.*such as last\.ckpt"):
        run(file)
    assert load("s", tmp_path / "regsweep-runs").best is None
    assert values(run(file, "project.exclude=[last.ckpt]")) == [*range(10)]


def test_trials_that_differ_in_any_number_go_on(tmp_path):
    code = "def train(params, seed):\n    return {'value': 1, 'other': params['x']}"
    assert values(run(write_function(tmp_path, code, params={"x": [*range(9)]}))) == [1] * 9


LEAVES_A_CHILD = """
    import subprocess, time
    def train(params, seed):
        time.sleep(0.2)
        assert not Path("late.txt").exists()
        loop = "while true; do sleep 0.1; echo value = -1; echo > late.txt; done"
        child = subprocess.Popen(["sh", "-c", loop], start_new_session=params["x"] == 2)
        print("child", child.pid)
        return params["x"]
    if __name__ == "__main__":
        print("value =", train({"x": float(sys.argv[1])}, 0), flush=True)
        os._exit(0)
    """


@pytest.mark.parametrize("changes", [{}, {"command": "python train.py {x}", "objective": None}])
def test_a_child_that_is_left_running_ends_with_its_trial(tmp_path, changes):
    result = run(write_function(tmp_path, LEAVES_A_CHILD, **changes))
    assert values(result) == [1, 2, 3]
    for trial in result._sweep.trials:
        pid = int(trial.outcome.output.split()[1])
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_thread_that_is_left_running_ends_with_its_trial(tmp_path):
    code = """
        import threading, time
        def late():
            time.sleep(0.1)
            Path("late.txt").write_text("")
        def train(params, seed):
            time.sleep(0.2)
            assert not Path("late.txt").exists()
            threading.Thread(target=late).start()
            return params["x"]
        """
    assert values(run(write_function(tmp_path, code))) == [1, 2, 3]


def test_a_script_and_data_above_the_sweep_file_are_copied_too(tmp_path):
    script = "import helper\nPath(__file__).with_name('best.pt').write_text('new')\n"
    script += "print('value =', x + helper.TEN + int(Path(sys.argv[2]).read_text()))"
    files = {"helper.py": "TEN = 10", "best.pt": "mine", "../data/n.txt": "100"}
    project = tmp_path / "project"
    file = write_project(project, script, files, command="python ../train.py {x} ../../data/n.txt")
    (project / "sweeps").mkdir()
    file = file.rename(project / "sweeps/s.yaml")
    result = run(file)
    assert values(result) == [111, 112, 113] and (project / "best.pt").read_text() == "mine"
    assert (result.files / "best.pt").read_text() == "new"


def test_absolute_paths_in_the_command_the_params_and_the_environment_lead_to_the_copy(
    tmp_path, monkeypatch
):
    project = tmp_path / "my project"
    (tmp_path / "alias").symlink_to(project)
    monkeypatch.setenv("OUT", f"{project}/c.txt")
    script = """
        for path in (sys.argv[2][len("--out="):], sys.argv[3], sys.argv[4], os.environ["OUT"]):
            Path(path).write_text("new")
        Path(__file__).with_name("d.txt").write_text("new")
        print("value =", x)
        """
    command = ["python", f"{project}/train.py", "{x}", f"--out={project}/a.txt", "{to}"]
    command.append(f"{tmp_path}/alias/e.txt")
    params = {"x": [1], "to": f"{project}/b.txt"}
    file = write_project(project, script, command=command, params=params)
    before = checksums(project)
    result = run(file)
    assert checksums(project) == before
    assert sorted(each.stem for each in result.files.iterdir()) == [*"abcde"]


FINDER = """
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "found":
            return importlib.util.spec_from_file_location(name, {0!r})
sys.meta_path.append(Finder)
"""


def test_editable_installs_in_the_projects_environment_lead_to_the_copy(tmp_path):
    venv.create(tmp_path / ".venv", symlinks=True)
    (packages,) = tmp_path.glob(".venv/lib/*/site-packages")
    writes = "import pathlib\npathlib.Path(__file__).with_name('made.txt').write_text('')"
    files = {"src/listed/__init__.py": writes, "lib/found/__init__.py": writes}
    files |= {"run.sh": '.venv/bin/python train.py "$1"'}
    write_files(
        packages,
        {
            "listed.pth": f"{tmp_path}/src\nimport __editable___found_finder",
            "__editable___found_finder.py": FINDER.format(f"{tmp_path}/lib/found/__init__.py"),
        },
    )
    script = "import listed, found\nassert not Path('.venv/lib').exists()\nprint('value =', x)"
    for name, command in enumerate([".venv/bin/python train.py {x}", "sh run.sh {x}"]):
        result = run(write_project(tmp_path, script, files, command=command, name=f"s{name}"))
        assert values(result) == [1, 2, 3]
        assert len([*result.files.rglob("made.txt")]) == 2
    assert not [x for folder in ("src", "lib") for x in (tmp_path / folder).rglob("made.txt")]


@pytest.mark.parametrize(
    "command",
    ["../.venv/bin/python -m pkg.fit {x}", "sh -c 'PYTHONPATH=. ../.venv/bin/python ../t.py {x}'"],
)
def test_an_editable_project_above_the_sweep_file_is_copied(tmp_path, command):
    venv.create(tmp_path / ".venv", symlinks=True)
    write_files(next(tmp_path.glob(".venv/lib/*/site-packages")), {"a.pth": f"{tmp_path}/src"})
    fit = "import sys\nopen(__file__ + '.pt', 'w')\nprint('value =', sys.argv[1])"
    write_files(tmp_path, {"src/pkg/fit.py": fit, "t.py": "import pkg.fit"})
    assert values(run(write_project(tmp_path / "sweeps", command=command))) == [1, 2, 3]
    assert not (tmp_path / "src/pkg/fit.py.pt").exists()


def test_folders_that_only_resemble_the_project_or_a_trackers_are_left_alone(tmp_path):
    files = {"../p data/n": "10", "conf/wandb/default.yaml": "100"}
    script = "print('value =', x + sum(int(Path(name).read_text()) for name in sys.argv[2:]))"
    command = ["python", "train.py", "{x}", f"{tmp_path}/p data/n", "conf/wandb/default.yaml"]
    file = write_project(tmp_path / "p", script, files, command=command)
    assert values(run(file)) == [111, 112, 113]


def test_each_trial_of_a_function_gets_its_own_log_file(tmp_path):
    code = """
        import logging
        def train(params, seed):
            logging.basicConfig(filename="train.log")
            logging.warning(params["x"])
            return -params["x"]
        """
    assert (run(write_function(tmp_path, code)).files / "train.log").read_text().endswith(":3\n")


def test_code_that_is_imported_through_pythonpath_is_copied(tmp_path, monkeypatch):
    writes = "import pathlib\npathlib.Path(__file__).with_name('made.txt').write_text('')"
    write_files(tmp_path, {"lib/our_library.py": writes})
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}/lib", prepend=os.pathsep)
    file = write_project(tmp_path / "project", "import our_library\nprint('value =', x)")
    assert values(run(file)) == [1, 2, 3] and not (tmp_path / "lib/made.txt").exists()


def test_version_control_homes_and_trackers_folders_are_not_copied(tmp_path):
    names = [".git/HEAD", "wandb/run", "mlruns/0", "other/sweeps/old/driver.lock", "env/pyvenv.cfg"]
    script = "print(sorted(os.listdir()))\nprint('value =', x)"
    file = write_project(tmp_path, script, dict.fromkeys([*names, ".hidden/kept", "a/b"], ""))
    output = run(file)._sweep.trials[0].outcome.output
    assert output.startswith("['.hidden', 'a', 's.yaml', 'train.py']")


def sparse(file, size):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as opened:
        opened.truncate(size)


def test_a_project_past_the_limit_is_refused_with_lines_that_mend_it(tmp_path):
    file = write_project(tmp_path / "p", command="python src/t.py {x}", files={"src/t.py": ""})
    sparse(tmp_path / "elsewhere/big.npy", 900 << 20)
    sparse(tmp_path / "p/src/old runs/last.pt", 1200 << 20)
    (tmp_path / "p/data").symlink_to(tmp_path / "elsewhere")
    sparse(tmp_path / "p/more.bin", 200 << 20)
    with pytest.raises(BadInput, match=r"2\.2 GB") as caught:
        run(file)
    lines = str(caught.value).splitlines()
    assert lines[-1] == '  exclude: ["src/old runs/", "data/"]'
    assert not (tmp_path / "p/regsweep-runs").exists()
    for line in (lines[-1], lines[-4]):
        key, paths = line.split(":")
        plan = make_plan(read_request(file, sets=[f"project.{key.strip()}={paths}"]))
        assert {*plan.project.files} == {"more.bin", "s.yaml", "src/t.py", "train.py"}


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.spec.limits.PROJECT_FILES", 20)
    file = write_project(tmp_path, files={f"images/{n % 3}/{n}.png": "" for n in range(19)})
    with pytest.raises(BadInput, match=r'inputs: \["images/"\]'):
        run(file)
    (tmp_path / "images/0/0.png").unlink()
    assert values(run(file)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"inputs": "absent/"}, "project.inputs: there is nothing at"),
        ({"inputs": "."}, "holds the whole project"),
        ({"exclude": "*.py"}, "covers train.py"),
    ],
)
def test_a_project_section_that_cannot_work_is_refused(tmp_path, section, message):
    with pytest.raises(BadInput, match=message):
        run(write_project(tmp_path, project=section))


@pytest.mark.parametrize(
    "change", ["write_text('2')", "unlink()", "with_name('n.txt.cache').write_text('')"]
)
def test_an_input_is_linked_and_a_trial_that_changes_it_stops_the_sweep(tmp_path, change):
    script = f"""
        assert Path("data").is_symlink()
        if x == 2 and "SPOIL" in os.environ:
            Path("data/n.txt").{change}
        print("value =", x)
        """
    file = write_project(tmp_path, script, {"data/n.txt": "1"}, project={"inputs": ["data/"]})
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SweepFailed, match=r"data/n\.txt"):
        patch.setenv("SPOIL", "1")
        run(file)
    with pytest.raises(BadInput, match="data has changed"):
        run(file)
    (tmp_path / "data/n.txt").write_text("1")
    (tmp_path / "data/n.txt.cache").unlink(missing_ok=True)
    assert values(run(file)) == [1, 2, 3]


def test_editing_the_project_changes_neither_a_running_sweep_nor_its_resume(tmp_path):
    script = "n = int(Path('n.txt').read_text())\nPath('n.txt').unlink()\nprint('value =', x + n)"
    file = write_project(tmp_path, script, {"n.txt": "10"})
    interrupt_after_one_trial(file)
    write_files(tmp_path, {"train.py": "def broken(:"})
    with after_each_trial(lambda: write_files(tmp_path, {"n.txt": "20"})):
        assert values(run(file)) == [11, 12, 13]
    assert not (tmp_path / "regsweep-runs/sweeps/s/snapshot").exists()


KILLED = """
import os, subprocess
from sweeps.system.scratch import scratch_folder
with scratch_folder() as folder:
    child = subprocess.Popen(
        ["sleep", "60"], env={"REGSWEEP_TRIAL": str(folder)}, start_new_session=True
    )
    print(folder, child.pid, flush=True)
    os.kill(os.getpid(), 9)
"""


def test_a_kill_leaves_no_copy_and_no_process_and_a_folder_in_use_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    # The child holds the pipe open, so this returns only once the janitor has ended it.
    done = subprocess.run([sys.executable, "-c", KILLED], stdout=subprocess.PIPE, timeout=50)
    assert done.returncode == -9
    write_files(tmp_path, {"regsweep-scratch-old/in-use": "", "regsweep-scratch-old/trial/a": ""})
    with scratch_folder() as folder:
        remove_abandoned(tmp_path)
        assert [*tmp_path.iterdir()] == [folder]
    assert not [*tmp_path.iterdir()]


NAMES = st.sampled_from(["a", "b", ".h", "data", "out put", "é", "best.pt"])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
PLACES = st.tuples(st.sampled_from(["", "", "", "../", "../project/"]), PATHS).map("".join)
ENTRIES = st.one_of(
    st.tuples(st.just("file"), PATHS, st.sampled_from([0, 5, 70_000, 11 << 20])),
    st.tuples(st.sampled_from(["link", "absolute link", "hard link"]), PATHS, PLACES),
    st.tuples(st.just("link"), PATHS, st.sampled_from([".", "..", "../outside"])),
)
ACTIONS = st.sampled_from(["write", "append", "rename", "delete", "link", "chmod", "folder"])
VANDAL = """
    import contextlib, hashlib, json, shutil

    def act(action, path, other):
        if action in ("write", "append"):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open(action[0]) as file:
                file.write("ours")
        elif action == "rename":
            path.replace(other)
        elif action == "delete":
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        elif action == "link":
            other.symlink_to(path.absolute())
        elif action == "chmod":
            path.chmod(0o500)
        else:
            path.mkdir(parents=True)

    seen = []
    for top, inner, names in os.walk(".."):
        for path in (Path(top, name) for name in (*inner, *names)):
            content = path.read_bytes() if path.is_file() else b""
            mode = path.stat().st_mode if path.is_file() else 0
            seen.append((str(path), hashlib.md5(content).hexdigest(), mode))
    print(hashlib.md5(ascii(sorted(seen)).encode()).hexdigest())
    everything = [Path(name) for name, *_ in seen if not name.endswith((".py", ".json"))]
    for action, path, other in json.loads(Path("actions.json").read_text()):
        with contextlib.suppress(OSError):
            act(action, Path(path), Path(other))
    for path in everything if x == 1 else ():
        with contextlib.suppress(OSError):
            act("append", path, path)
    print("value =", x)
    """


def plant(project, kind, name, detail):
    path = project / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "file":
        sparse(path, detail)
    elif kind == "hard link":
        path.hardlink_to(project / detail)
    else:
        path.symlink_to(project / detail if kind == "absolute link" else detail)


@settings(max_examples=15)
@given(st.lists(ENTRIES, max_size=10), st.lists(st.tuples(ACTIONS, PLACES, PLACES), max_size=8))
def test_whatever_trials_do_the_originals_stay_and_each_trial_starts_alike(entries, actions):
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, "top")
        files = {"actions.json": json.dumps(actions), "../outside/a": "a", "../b": "b"}
        file = write_project(top / "project", VANDAL, files)
        for entry in entries:
            try:
                plant(top / "project", *entry)
            except OSError:
                continue
        before = checksums(top)
        result = run(file)
        assert values(result) == [1, 2, 3] and checksums(top) == before
        assert len({trial.outcome.output.split()[0] for trial in result._sweep.trials}) == 1
