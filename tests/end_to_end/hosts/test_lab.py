"""The shipped commands, over real SSH. The tests share one cluster, and the last one ends it."""

import functools
import importlib.metadata
import json
import signal
import time

import numpy as np
import pytest
import requests

from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from tests.end_to_end.commands import as_json, ended, finish, outcome, regsweep, start, wait_for
from tests.wheels import write_wheel

pytestmark = pytest.mark.hosts
SWEEP = "project/sweep.yaml"

SLOW = """
import time

def train(params, seed):
    time.sleep(0.5)
    return params["x"]
"""

NEEDS_PACKAGES = """
import importlib.metadata, socket, sys
import helper, seeing
assert socket.gethostname().startswith("worker")
assert importlib.metadata.version("torch") == sys.argv[2]
print("value =", 100 * seeing.VERSION + 10 * helper.VERSION + float(sys.argv[1]))
"""

# It prints each page that the head serves to a stranger, on any port that the head listens on.
VISITOR = """
import socket, sys, urllib.request
paths = ["/", "/api/jobs/", "/api/job_agent/jobs/x/logs", "/logs/", "/logs/raylet.out",
         "/api/v0/logs?node_ip=HEAD", "/api/2.0/mlflow/experiments/get?experiment_id=0"]
for port in map(int, sys.argv[1:]):
    for path in paths:
        try:
            page = urllib.request.urlopen(f"http://HEAD:{port}{path}", timeout=2).read()
            print(port, path, "metrics" if page.startswith(b"# HELP") else page[:80])
        except urllib.error.HTTPError as error:
            print(port, path, error.code)
        except Exception:
            break
"""


@pytest.fixture
def ada(lab, project):
    return person(lab, project, "ada")


def person(lab, project, name):
    def run(*words, wait=True, status=0):
        process = start(project, *words, "--cluster", lab.file, env=lab.laptop(name))
        return finish(process, status) if wait else process

    return run


def nodes_of(lab, name):
    trials = read_sweep(Home(lab.head.home / "regsweep-runs").sweep(name)).trials
    return {trial.worker.partition("node ")[2] for trial in trials if trial.ended}


def test_a_sweep_goes_from_submit_to_a_prediction_as_on_one_machine(lab, project, plain, ada):
    ada("submit", SWEEP)
    assert "2 workers" in ada("logs", "churn", "--follow").stdout
    assert len(nodes_of(lab, "churn")) == 2
    assert "Pulling" in ada("pull", "churn").stderr
    assert outcome(as_json(project, "show", "churn")) == outcome(plain.result)
    rows = project / "project/customers.csv"
    here, there = (regsweep(f, "predict", "churn", rows).stdout for f in (project, plain.folder))
    assert here == there and not list(lab.head.folder.glob("tmp/ray/*/logs/*.zip"))

    ui = ada("ui", "churn", wait=False)
    server = ui.stdout.readline().partition("/#")[0]
    wanted = f"{server}/api/2.0/mlflow/experiments/get-by-name?experiment_name=churn"
    assert requests.get(wanted, timeout=30).json()["experiment"]["name"] == "churn"
    ui.send_signal(signal.SIGINT)
    finish(ui, status=130)


def test_hosts_that_share_a_home_each_run_their_own_torch(lab):
    assert lab.head.home == lab.workers[0].home
    find = "python -c \"import importlib.util as x; print(x.find_spec('torch').origin)\""
    for host in lab.hosts:
        environment = f"/home/lab/regsweep-nodes/{host.name}/venv/"
        assert host.run(find).stdout.startswith(environment)
        assert host.runs(environment)


def test_requirements_are_installed_beside_the_hosts_own_torch(lab, tmp_path):
    torch = importlib.metadata.version("torch")
    links = tmp_path / "links"
    write_wheel(links, "torch", 99)
    write_wheel(links, "seeing", 1, f"torch=={torch.partition('+')[0]}")
    write_wheel(links, "seeing", 2, "torch==99")
    for version in (3, 4):
        write_wheel(links, "helper", version)
    (tmp_path / "own").mkdir()
    (tmp_path / "own/pyproject.toml").write_text(
        '[project]\nname = "own"\nversion = "1"\ndependencies = ["helper"]\n'
    )
    (tmp_path / "pins.txt").write_text("helper==3\ntorch==99\n")
    (tmp_path / "requirements.txt").write_text("-f ./links\n-c pins.txt\n-e ./own\nseeing\n")
    (tmp_path / "train.py").write_text(NEEDS_PACKAGES)
    sweep = {"command": f"python train.py {{x}} {torch}", "params": {"x": [0.5]}}
    (tmp_path / "needy.yaml").write_text(json.dumps(sweep))

    ada = person(lab, tmp_path, "ada")
    result = json.loads(ada("submit", "needy.yaml", "--follow", "--json").stdout)
    assert result["best"]["value"] == 130.5

    clash = "requirements=[-f links, seeing==2]"
    said = ada("submit", "needy.yaml", "--name", "clash", "--set", clash, "--follow", status=1)
    assert "depends on torch==99" in said.stderr and "keeps its own torch" in said.stderr


def test_from_a_worker_the_head_serves_nothing_without_the_token(lab):
    listening = lab.head.run("ss -Hltn | awk '{print $4}'").stdout.split()
    ports = " ".join({address.rpartition(":")[2] for address in listening} - {"22"})
    assert {"5000", "6379", "8265"} <= set(ports.split())
    script = VISITOR.replace("HEAD", lab.head.address)
    seen = lab.workers[0].run(f"python - {ports} <<'END'\n{script}\nEND").stdout.splitlines()
    answers = {line.split(maxsplit=2)[2] for line in seen}
    assert "401" in answers and answers <= {"401", "403", "404", "405", "metrics"}, seen
    assert not [line for line in seen if line.startswith(("5000 ", "8265 "))]

    join = f"ray.init(address='{lab.head.address}:6379')"
    stranger = f'RAY_AUTH_MODE=token RAY_AUTH_TOKEN=wrong timeout 60 python -c "import ray; {join}"'
    assert "token" in lab.workers[0].run(stranger).stderr.lower()


def test_two_people_both_make_progress_and_neither_overwrites_the_other(lab, project, ada):
    (project / "slow.py").write_text(SLOW)
    (project / "f.yaml").write_text("objective: slow.py:train\nparams: {x: {min: 0, max: 1}}")
    grace = person(lab, project, "grace")
    ada("submit", "f.yaml", "--name", "long", "--set", "search.trials=5000")
    wait_for(lambda: ended(lab.head.home, "long") and len(nodes_of(lab, "long")) == 2)
    before = len(ended(lab.head.home, "long"))
    short = grace("submit", "f.yaml", "--set", "search.trials=8", "--follow", "--json")
    assert json.loads(short.stdout)["state"] == "finished" and "shared by 2" in short.stderr
    assert len(ended(lab.head.home, "long")) > before + 8
    ada("stop", "long")

    kept = ended(lab.head.home, "f")
    for words in (("submit", "f.yaml", "--set", "search.trials=9"), ("delete", "f", "--yes")):
        assert "belongs to grace" in ada(*words, status=2).stderr
    assert ended(lab.head.home, "f") == kept


def test_data_beyond_rays_limit_goes_over_ssh(lab, project, ada):
    np.savez(project / "big one.npz", x=np.zeros((30_000, 32, 32), "f"), y=np.arange(30_000) % 2)
    (project / "big.yaml").write_text(
        "data: {source: big one.npz}\nparams: {width: 2, max_epochs: 1, lr: [0.01]}\ncompare: false"
    )
    assert (project / "big one.npz").stat().st_size > 110 << 20
    assert "finished" in ada("submit", "big.yaml", "--follow").stdout
    assert list((lab.head.home / ".regsweep-uploads").iterdir()) == []


def disturbed(lab, project, ada, name, fault, repair):
    """Submit the sweep, cause the fault while both workers are in it, and return its result."""
    ada("submit", SWEEP, "--name", name)
    wait_for(lambda: ended(lab.head.home, name) and len(nodes_of(lab, name)) == 2)
    with lab.training_paused():  # Otherwise the sweep could end before the fault.
        fault()
        before = ended(lab.head.home, name)
    assert len(before) < 48
    repair()
    ada("logs", name, "--follow")
    assert before.items() <= ended(lab.head.home, name).items()
    return outcome(json.loads(ada("show", name, "--json").stdout))


def wait_until_both_train(lab, ada, name):
    """Keep a sweep running until the worker that was lost has trained for it.

    A worker that has restarted must fetch the code and compile it again. The other could finish
    a short sweep alone in that time, so the next test would never see both at work.
    """
    ada("submit", SWEEP, "--name", name, "--set", "search.trials=100000")
    deadline = time.monotonic() + 300
    while not (ended(lab.head.home, name) and len(nodes_of(lab, name)) == 2):
        assert time.monotonic() < deadline, "the worker did not join again"
        time.sleep(2)
    ada("stop", name)


def test_a_link_that_is_cut_for_a_minute_changes_nothing(lab, project, plain, ada):
    def reconnect():
        time.sleep(60)
        lab.workers[0].link("up")

    cut = functools.partial(lab.workers[0].link, "down")
    assert disturbed(lab, project, ada, "cut", cut, reconnect) == outcome(plain.result)
    wait_until_both_train(lab, ada, "reconnected")


def test_a_worker_that_restarts_changes_nothing_and_rejoins(lab, project, plain, ada):
    host = lab.workers[1]
    result = disturbed(lab, project, ada, "restarted", host.power_off, host.boot)
    assert result == outcome(plain.result)
    wait_until_both_train(lab, ada, "rejoined")


def test_after_the_heads_ray_restarts_the_same_submission_resumes(lab, project, plain, ada):
    def restart():
        assert "cluster up" in ada("list", status=2).stderr
        # From a second laptop, which has another token and no record of the cluster.
        regsweep(project, "cluster", "up", lab.file, "--yes", env=lab.laptop("grace"))
        ada("submit", SWEEP, "--name", "resumed")

    stop = functools.partial(lab.head.run, "ray stop --force")
    assert disturbed(lab, project, ada, "resumed", stop, restart) == outcome(plain.result)


def test_down_stops_everything_and_leaves_the_sweeps(lab, project, ada):
    ada("submit", SWEEP, "--name", "left", "--set", "search.trials=4", "--follow")
    assert lab.head.runs("mlflow") and all(host.runs("/venv/") for host in lab.hosts)
    said = regsweep(project, "cluster", "down", lab.file, "--yes", env=lab.laptop("ada")).stderr
    assert "left" in said and "stay on its disk" in said and len(ended(lab.head.home, "left")) == 4
    wait_for(lambda: not any(host.runs("/venv/") for host in lab.hosts), 30)
