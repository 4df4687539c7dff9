"""An old result of the user's code is given again only if it still holds."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from sweeps import BadInput, load
from sweeps.driver.project import carried_on, changes_to_warn_of
from sweeps.spec.request import read_request
from tests import reading_projects
from tests.scripts import (
    START,
    interrupt_after_one_trial,
    run,
    values,
    write_files,
    write_function,
    write_project,
)

READS = "print('value =', x + int(Path({!r}).read_text()))"
IMPORTS = "sys.path.insert(0, {!r})\nimport offsets\nprint('value =', x + offsets.N)"
# Each has a script, the file that it depends on, and more keys of the sweep file.
CASES = {
    "a config": (READS.format("config.yaml"), "project/config.yaml", {}),
    "a hidden file": (READS.format(".env"), "project/.env", {}),
    "an input": (READS.format("data/n"), "project/data/n", {"project": {"inputs": ["data"]}}),
    "a module in a subfolder": (IMPORTS.format("lib"), "project/lib/offsets.py", {}),
    "a module elsewhere": (IMPORTS.format("TOP/lib"), "lib/offsets.py", {}),
    "a file elsewhere": (READS.format("TOP/data/n"), "data/n", {}),
    "a file that the command names": (
        "print('value =', x + int(os.popen('cat ' + sys.argv[2]).read()))",
        "data/n",
        {"command": "python train.py {x} TOP/data/n"},
    ),
}


def again(file, name="new", old="s"):
    result = run(file, name=name, start_from=old)
    return result, [trial.reused for trial in result._sweep.trials]


@pytest.mark.parametrize("case", CASES)
def test_a_change_to_anything_that_trials_read_is_named_and_trained_again(tmp_path, case):
    script, name, changes = json.loads(json.dumps(CASES[case]).replace("TOP", str(tmp_path)))
    start = "N = " if name.endswith(".py") else ""
    write_files(tmp_path, {name: f"{start}10"})
    file = write_project(tmp_path / "project", script, **changes)
    assert values(run(file)) == values(run(file)) == [11, 12, 13]
    assert all(again(file, "same")[1])

    # The size and the time stay as they were.
    then = (tmp_path / name).stat()
    write_files(tmp_path, {name: f"{start}20"})
    os.utime(tmp_path / name, ns=(then.st_atime_ns, then.st_mtime_ns))
    shutil.rmtree(tmp_path / "lib/__pycache__", ignore_errors=True)
    named = "data" if case == "an input" else name.removeprefix("project/")
    for sets in ([], ["search.trials=5"]):
        with pytest.raises(BadInput, match=f"(?s){named}.* changed.*--from s"):
            run(file, *sets)
    result, reused = again(file, old="same")
    assert values(result) == [21, 22, 23] and not any(reused)
    assert named in result.to_dict()["notes"][-1]


def test_sweep_files_outputs_comments_and_layout_do_not_count(tmp_path):
    files = {"run.sh": 'python train.py "$1"\n'}
    file = write_project(tmp_path, files=files, command="sh run.sh {x}")
    result = run(file)
    result.report(tmp_path / "report.html")
    write_project(tmp_path, "print( 'value =',\n  x)  # A comment.", command="sh run.sh {x}")
    write_files(tmp_path, {"run.sh": f"# Train.\n\n{files['run.sh']}", "wandb/run": ""})
    shutil.copy(file, tmp_path / "wider.yaml")
    assert changes_to_warn_of(run(file)._sweep) is None
    wider = run(tmp_path / "wider.yaml", "params.x=[1, 2, 3, 4]", name="new", start_from="s")
    assert [trial.reused for trial in wider._sweep.trials] == [True, True, True, False]


def test_a_scripts_own_settings_are_not_taken_for_a_sweep_file(tmp_path):
    settings = "data: rows.csv\nmodel: mlp\nseed: 1\nparams: {lr: 0.1}\n"
    file = write_project(tmp_path, files={"config.yaml": settings})
    sweep = run(file)._sweep
    write_files(tmp_path, {"config.yaml": settings.replace("0.1", "0.2"), "new.txt": ""})
    assert "config.yaml has changed, new.txt is new" in changes_to_warn_of(sweep)
    assert not any(again(file)[1])


def test_results_that_saw_a_file_are_not_reused_without_it(tmp_path):
    file = write_project(tmp_path, files={"last.ckpt": ""})
    run(file)
    result = run(file, "project.exclude=last.ckpt", name="new", start_from="s")
    assert "last.ckpt is now left out" in result.to_dict()["notes"][-1]


def test_a_log_that_tee_writes_into_the_project_does_not_count(tmp_path):
    file = write_project(tmp_path)
    sweep = run(file)._sweep
    command = f"'{sys.executable}' -m sweeps show s 2>&1 | tee log.txt"
    shown = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert "finished" in shown.stdout and "as it was" not in shown.stdout
    assert changes_to_warn_of(sweep) is None


def test_a_resume_lists_what_has_changed_and_may_gain_project_keys(tmp_path):
    file = write_project(tmp_path, READS.format("n.txt"), {"n.txt": "10", "gone.txt": ""})
    interrupt_after_one_trial(file)
    (tmp_path / "gone.txt").unlink()
    write_files(tmp_path, {"n.txt": "20", "logs/a": "", "train.py": START})
    sets = ["project.exclude=[logs/]"]
    said = []
    sweep = load("s", tmp_path / "regsweep-runs")._sweep
    carried_on(read_request(file, sets=sets), sweep, said.append)
    listed = ["gone.txt is gone", "n.txt has changed", "train.py: its code has changed"]
    assert [line.strip() for line in said[0].splitlines()[1:]] == listed
    assert values(run(file, *sets)) == [11, 12, 13]


def test_a_key_may_be_renewed_and_a_setting_beside_it_or_like_it_may_not(tmp_path):
    command = "env API_KEY={} SHARD_KEY={} python train.py {{x}}"
    config = "scale: {}\npassword: {}"

    def write(scale, shard, key):
        files = {"config.yaml": config.format(scale, key)}
        return write_project(tmp_path, files=files, command=command.format(key, shard))

    interrupt_after_one_trial(write(1, "north-1", "old-key"))
    with pytest.raises(BadInput, match=r"config\.yaml has changed"):
        run(write(2, "north-1", "old-key"))
    with pytest.raises(BadInput, match="SHARD_KEY has changed"):
        run(write(1, "south-1", "old-key"))
    file = write(1, "north-1", "new-key")
    assert values(run(file)) == values(run(file)) == [1, 2, 3]


def test_a_lost_snapshot_is_taken_again_only_from_the_same_project(tmp_path):
    file = write_project(tmp_path, READS.format("n.txt"), {"n.txt": "10"})
    interrupt_after_one_trial(file)
    shutil.rmtree(tmp_path / "regsweep-runs/sweeps/s/snapshot")
    write_files(tmp_path, {"n.txt": "20"})
    with pytest.raises(BadInput, match="snapshot is not on this machine"):
        run(file)
    write_files(tmp_path, {"n.txt": "10"})
    assert values(run(file)) == [11, 12, 13]


def test_a_project_may_move_with_its_home(tmp_path):
    code = "def train(params, seed):\n    return params['x'] + int(Path('data/n').read_text())"
    file = write_function(tmp_path / "old", code, {"data/n": "10"}, project={"inputs": "data"})
    interrupt_after_one_trial(file)
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    shutil.rmtree(tmp_path / "old")
    assert values(run(tmp_path / "new/s.yaml")) == [11, 12, 13]
    assert all(again(tmp_path / "new/s.yaml")[1])


def test_a_sweep_without_results_takes_the_mended_project(tmp_path):
    file = write_project(tmp_path, READS.format("n.txt"), {"n.txt": "ten"})
    interrupt_after_one_trial(file)
    write_files(tmp_path, {"n.txt": "10"})
    assert values(run(file)) == [11, 12, 13]


def test_a_name_that_is_not_utf8_is_copied_and_stored(tmp_path):
    name = os.fsdecode(b"caf\xe9.txt")
    file = write_project(tmp_path, "print('value =', x + len(os.listdir()))", {name: ""})
    assert values(run(file)) == values(run(file)) == [4, 5, 6]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda folder: reading_projects.write_rows(folder, change=1), "rows"),
        (
            lambda folder: reading_projects.write_weights(folder / "a.safetensors", 2),
            "a.safetensors",
        ),
    ],
)
def test_changed_features_or_frozen_weights_are_named_and_trained_again(tmp_path, change, named):
    file = reading_projects.write_project(tmp_path)
    before = run(file).best.value
    assert run(file).best.value == before and again(file, "same", "own")[1] == [True]
    change(file.parent)
    with pytest.raises(BadInput, match=f"(?s){named}.* changed.*--from own"):
        run(file)
    result, reused = again(file, old="own")
    assert reused == [False] and any(named in note for note in result.to_dict()["notes"])
