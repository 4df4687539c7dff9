"""Sweeps under a real Slurm. Each also shows that its job leaves nothing behind."""

import json
import signal
import subprocess
import sys

import psutil
import pytest
import requests

from sweeps.api.in_process import run_in_process
from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from tests.end_to_end.commands import (
    as_json,
    assert_one_run_for_each_trial,
    ended,
    finish,
    outcome,
    regsweep,
    start,
    wait_for,
)
from tests.end_to_end.slurm.bed import jobs, slurm
from tests.scripts import stored_bytes, write_project

pytestmark = pytest.mark.slurm

# It resumes from its own checkpoint, and waits in its third epoch while the file `hold` exists.
SCRIPT = """
import json, random, time
shared = Path(os.environ["SHARED"])
random.seed(sys.argv[2])
noise = random.gauss(0, 0.01)
first = int(Path("last").read_text()) if Path("last").exists() else 0
seen = {"x": x, "first": first, "key": Path(".env").read_text(), **os.environ}
with (shared / "starts").open("a") as starts:
    starts.write(json.dumps(seen) + "\\n")
for epoch in range(first, 4):
    while epoch == 2 and x == 0.2 and (shared / "hold").exists():
        (shared / "held").touch()
        time.sleep(0.1)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    print(f"epoch {epoch} value={abs(x - 0.3) + noise + 1 / (epoch + 1)}")
    Path("last").write_text(str(epoch + 1))
"""
SWEEP = {
    "command": "python train.py {x} {seed}",
    "params": {"x": {"values": [0.1, 0.2, 0.3, 0.4], "off": 0}},
    "compare": {"seeds": 3},
    "files": {".env": "API_KEY=abcdefgh12345678"},
}
TABLE = ["wine", "--set=search.trials=4", "--set=compare.seeds=4", "--set=resources.pack_size=4"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARED", str(tmp_path))
    return write_project(tmp_path / "my project", SCRIPT, **SWEEP).parent


@pytest.fixture
def unbroken(project, tmp_path):
    result = run_in_process(project / "s.yaml", tmp_path / "elsewhere").to_dict()
    (tmp_path / "starts").unlink()
    return comparable(result)


def comparable(result):
    return outcome(result | {"best": result["best"] | {"files": None}})


def submit(folder, options, *arguments, **more):
    return as_json(folder, "submit", *(arguments or ["s.yaml"]), "--slurm", options, **more)["job"]


def home_of(project):
    return "--home", str(project / "regsweep-runs")


def starts(tmp_path):
    return [json.loads(line) for line in (tmp_path / "starts").read_text().splitlines()]


def hold(project, options):
    """Submit the script, and return its job once one trial waits in its third epoch."""
    (project.parent / "hold").touch()
    job = submit(project, options)
    wait_for(lambda: (project.parent / "held").exists() and ended(project, "s"))
    return job


def wait_for_end():
    wait_for(lambda: not jobs(), 280)


def test_a_table_trains_on_both_nodes_and_is_read_from_the_login_node(tmp_path):
    job = submit(tmp_path, "--nodes=2 --hold", *TABLE)
    shown = as_json(tmp_path, "show", "wine")
    assert (shown["state"], shown["slurm"]["reason"]) == ("waiting", "JobHeldUser")
    assert "waiting in Slurm job" in regsweep(tmp_path, "run", *TABLE, status=2).stderr
    slurm("scontrol", "release", job)
    wait_for(lambda: ended(tmp_path, "wine"))
    assert as_json(tmp_path, "list")[0]["state"] == "running"
    server = start(tmp_path, "ui", "wine")
    page = server.stdout.readline().partition("/#")[0]
    query = {"experiment_name": "wine"}
    assert requests.get(f"{page}/api/2.0/mlflow/experiments/get-by-name", query, timeout=30).ok
    server.send_signal(signal.SIGINT)
    finish(server, status=130)
    assert "Up to 2 workers" in regsweep(tmp_path, "logs", "wine", "--follow").stdout
    result = as_json(tmp_path, "show", "wine")
    sweep = read_sweep(Home(tmp_path / "regsweep-runs").sweep("wine"))
    assert result["state"] == "finished" and "#SBATCH" in sweep.folder.batch.script.read_text()
    assert {trial.worker.partition(",")[0] for trial in sweep.trials} == {"n1", "n2"}
    assert_one_run_for_each_trial(result)
    regsweep(tmp_path, "report", "wine")
    assert as_json(tmp_path, "submit", *TABLE, "--slurm=")["state"] == "finished" and not jobs()


def test_a_script_runs_as_it_was_submitted_on_the_gpus_of_both_nodes(project, unbroken, tmp_path):
    options = "--nodes=2 --ntasks-per-node=2 --gres=gpu:2 --hold"
    job = submit(project, options, env={"PAUSE": "0.3"})
    (project / "train.py").write_text("raise SystemExit('edited while it waited')")
    slurm("scontrol", "release", job)
    wait_for_end()
    assert comparable(as_json(project, "show", "s")) == unbroken
    places = {(run["SLURMD_NODENAME"], run["CUDA_VISIBLE_DEVICES"]) for run in starts(tmp_path)}
    assert places == {("n1", "0"), ("n1", "1"), ("n2", "0"), ("n2", "1")}
    assert {run["key"] for run in starts(tmp_path)} == {SWEEP["files"][".env"]}
    assert {"SLURM_NTASKS", "SLURM_PROCID"}.isdisjoint(*starts(tmp_path)[:1])
    assert b"abcdefgh12345678" not in stored_bytes(project / "regsweep-runs")


@pytest.mark.parametrize(
    ("launcher", "workers"),
    [("salloc --nodes=2 --ntasks=3", 3), ("srun --nodes=2", 2), ("srun --cpus-per-task=1", 1)],
)
def test_run_uses_exactly_its_allocation(project, unbroken, tmp_path, launcher, workers):
    done = regsweep(
        project, "run", "s.yaml", "--json", before=launcher.split(), env={"PAUSE": "0.1"}
    )
    assert comparable(json.loads(done.stdout)) == unbroken
    assert f"Up to {workers} worker" in done.stderr
    assert {run["CUDA_VISIBLE_DEVICES"] for run in starts(tmp_path)} == {""}


def test_a_warning_and_a_preemption_requeue_it_to_the_same_result(project, unbroken, tmp_path):
    job = hold(project, "--nodes=2")
    slurm("scancel", "--batch", "--signal=USR1", job)
    wait_for(lambda: jobs()[job] == "PENDING")
    (tmp_path / "held").unlink()
    wait_for((tmp_path / "held").exists)
    slurm(
        "sbatch",
        "--partition=urgent",
        "--nodes=2",
        "--ntasks=4",
        "--output=/dev/null",
        "--wrap=true",
    )
    wait_for(lambda: jobs()[job] == "PENDING")
    (tmp_path / "hold").unlink()
    wait_for_end()
    assert comparable(as_json(project, "show", "s")) == unbroken
    assert [run["first"] for run in starts(tmp_path) if run["x"] == 0.2][:4] == [0, 2, 2, 0]
    assert "Allocation 3 of" in regsweep(tmp_path, "logs", "s", *home_of(project)).stdout


def test_a_job_that_reaches_its_time_limit_without_progress_is_given_up(project, tmp_path):
    (tmp_path / "hold").touch()
    job = submit(project, "--time=1", "s.yaml", "--set=params.x=0.2")
    # The first allocation ends by its limit, and the others by the same signal, sooner.
    wait_for(lambda: jobs()[job] == "RUNNING")
    wait_for(lambda: jobs()[job] == "PENDING")
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=10")
    for _ in range(2):
        (tmp_path / "held").unlink(missing_ok=True)
        wait_for((tmp_path / "held").exists)
        slurm("scancel", "--batch", "--signal=USR1", job)
        wait_for(lambda: jobs().get(job) in ("PENDING", None))
    wait_for_end()
    shown = as_json(project, "show", "s")
    assert shown["state"] == "failed" and "3 allocations in a row" in shown["error"]


def test_scancel_and_stop_end_it_for_good_and_it_resumes(project, unbroken, tmp_path):
    job = hold(project, "--nodes=2")
    slurm("scancel", job)
    wait_for_end()
    printed = regsweep(project, "show", "s").stdout
    assert "interrupted" in printed and f"Slurm job {job} has ended (cancelled)" in printed
    assert "regsweep submit s --slurm --nodes=2" in printed
    (tmp_path / "held").unlink()
    hold(project, "")
    assert "Stopped s" in regsweep(project, "stop", "s").stdout and not jobs()
    (tmp_path / "hold").unlink()
    assert comparable(as_json(project, "submit", "s", "--slurm=", "--follow")) == unbroken


def test_two_sweeps_share_a_node_and_each_keeps_to_itself(project, unbroken, temporary_folders):
    first = hold(project, "--nodes=2")
    ports = {x.laddr.port for x in psutil.net_connections() if x.status == "LISTEN"}
    assert 6379 not in ports and 8265 not in ports
    for folder in temporary_folders[1:]:
        assert {path.stat().st_mode & 0o077 for path in folder.glob("r*")} == {0}
    (server,) = [x for x in psutil.process_iter() if x.name() == "gcs_server"]
    (address,) = {x.laddr for x in server.net_connections() if x.status == "LISTEN"}
    code = f"import ray; ray._raylet.GcsClient('10.99.0.2:{address.port}').get_all_node_info(5)"
    refused = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert refused.returncode and "token" in refused.stderr.lower()

    second = submit(project, "--nodes=2", "s.yaml", "--name=second")
    wait_for(lambda: ended(project, "second"))
    assert jobs() == {first: "RUNNING", second: "RUNNING"}
    regsweep(project.parent, "stop", "s", *home_of(project))
    (project.parent / "hold").unlink()
    wait_for_end()
    result = as_json(project, "show", "second")
    assert comparable(result) == unbroken
    assert_one_run_for_each_trial(result)


def test_torchrun_gets_both_gpus_of_its_worker(tmp_path):
    script = """
    import torch.distributed
    torch.distributed.init_process_group("gloo")
    gpus = torch.tensor(len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")))
    torch.distributed.all_reduce(gpus)
    if torch.distributed.get_rank() == 0:
        print("value =", gpus.item())
    """
    sweep = {"command": "torchrun --nproc-per-node=2 train.py {x}", "resources": {"gpus": 2}}
    write_project(tmp_path, script, params={"x": 1}, **sweep)
    result = as_json(tmp_path, "submit", "s.yaml", "--slurm=--gres=gpu:2", "--follow")
    assert result["best"]["value"] == 4


def test_an_option_that_sbatch_refuses_is_passed_on_and_leaves_nothing(project):
    refused = regsweep(project, "submit", "s.yaml", "--slurm", "--partition=nowhere", status=2)
    assert "invalid partition" in refused.stderr.lower()
    assert not (project / "regsweep-runs/sweeps/s").exists() and not jobs()


def test_an_allocation_that_holds_no_worker_fails_with_the_reason(project):
    arguments = ["s.yaml", "--set=resources.gpus=1", "--slurm=", "--follow"]
    assert "ask Slurm for more" in regsweep(project, "submit", *arguments, status=1).stdout
