"""A project travels whole, with its requirements, and its winner's files come back."""

import json
import os
import shutil
import subprocess

import pytest

from tests.end_to_end.cluster.machines import BIN
from tests.end_to_end.commands import as_json, regsweep
from tests.projects import example
from tests.wheels import write_wheel

pytestmark = pytest.mark.cluster

SCRIPT = """
import pathlib, sys, only_here
assert not pathlib.Path("secret.txt").exists()
print("value =", only_here.VERSION + int(open("data/two.txt").read()) + float(sys.argv[1]))
open("best.pt", "w").write(sys.argv[1])
"""


def test_projects_run_on_a_cluster_that_lacks_their_folders(tmp_path, cluster):
    cluster.start_head(0)
    # With the head's folder in sight, this node would install the requirements over the head's.
    (nothing := tmp_path / "nothing").mkdir()
    cluster.add_node(hidden=[nothing])

    def remote(*words):
        return regsweep(tmp_path, *words, *cluster.flags, env=cluster.client_env)

    (script := tmp_path / "script" / "data").mkdir(parents=True)
    sweep = {"command": "python train.py {x}", "params": {"x": [0.5, 0.25]}}
    files = {"train.py": SCRIPT, "data/two.txt": "2", "secret.txt": "", ".gitignore": "secret.txt"}
    wheel = write_wheel(script.parent, "only_here", 1)
    files |= {
        "requirements.txt": f"--no-index\n./{wheel.name}",
        "script.yaml": json.dumps(sweep),
    }
    for name, text in files.items():
        (script.parent / name).write_text(text)
    for file, *sets in (
        [script.parent / "script.yaml"],
        [example("text", tmp_path), "--set=search.trials=2", "--set=compare=false"],
    ):
        remote("submit", file, *sets)
        shutil.rmtree(file.parent)
        log = remote("logs", file.parent.name, "--follow").stdout
        assert "finished" in log, log
        remote("pull", file.parent.name)

    assert as_json(tmp_path, "show", "script")["best"]["value"] == 3.25
    assert (tmp_path / "regsweep-runs/sweeps/script/files/best.pt").read_text() == "0.25"
    (tmp_path / "new.csv").write_text("text\nwho moon\n")
    assert "\nHUM," in regsweep(tmp_path, "predict", "text", "new.csv").stdout


def test_run_installs_requirements_on_a_cluster_but_a_foreign_job_is_refused(tmp_path, cluster):
    cluster.start_head(1)
    wheel = write_wheel(tmp_path, "only_here", 3)
    (tmp_path / "requirements.txt").write_text(f"--no-index\n./{wheel.name}")
    (tmp_path / "train.py").write_text("import only_here\nprint('value =', only_here.VERSION)")
    (tmp_path / "s.yaml").write_text("command: python train.py {x}\nparams: {x: [1]}")

    # This is how KubeRay starts a RayJob.
    submit = [BIN / "ray", "job", "submit", *cluster.flags, "--"]
    entrypoint = ["regsweep", "run", tmp_path / "s.yaml", "--home", tmp_path / "job"]
    env = os.environ | cluster.client_env
    job = subprocess.run([*submit, *entrypoint], env=env, capture_output=True, text=True)
    assert job.returncode and "environment of this Ray job" in " ".join(job.stdout.split())

    joining = cluster.client_env | {"RAY_ADDRESS": cluster.gcs}
    assert as_json(tmp_path, "run", "s.yaml", env=joining)["best"]["value"] == 3
