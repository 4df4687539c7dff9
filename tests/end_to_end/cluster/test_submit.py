"""From `submit` to a prediction, with nothing but the Jobs API in between."""

import json

import pytest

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
from tests.end_to_end.test_tutorials import play
from tests.manual import lines

pytestmark = pytest.mark.cluster

NAME = "it's $(touch owned) `touch owned`; -x"
SWEEP = ("project/sweep.yaml", "--name", NAME, "--set", "search.trials=96")


def test_a_submitted_sweep_is_followed_stopped_resumed_and_pulled(project, cluster):
    cluster.start_head(1)
    cluster.add_node()
    said = []

    def remote(*words, status=0):
        done = regsweep(project, *words, *cluster.flags, env=cluster.client_env, status=status)
        said.append(done.stdout + done.stderr)
        return done

    alone = as_json(project, "run", *SWEEP, "--home", "alone")
    assert "regsweep logs" in remote("submit", *SWEEP).stdout
    (project / "project/customers.csv").rename(project / "rows.csv")

    follower = start(project, "logs", NAME, "--follow", *cluster.flags, env=cluster.client_env)
    first = wait_for(lambda: ended(cluster.folder, NAME))
    assert "Stopped" in remote("stop", NAME).stdout
    assert "2 workers" in finish(follower).stdout
    stopped = json.loads(remote("show", NAME, "--json").stdout)
    assert stopped["state"] == "interrupted" and len(ended(cluster.folder, NAME)) < 96
    remote("pull", NAME)
    assert as_json(project, "show", NAME)["trials"] == stopped["trials"]

    remote("submit", *SWEEP)
    assert "is running" in remote("submit", *SWEEP, status=2).stderr
    remote("pull", NAME)
    assert "error" not in remote("logs", NAME, "--follow").stdout
    assert [s["state"] for s in json.loads(remote("list", "--json").stdout)] == ["finished"]
    remote("pull", NAME)

    pulled = as_json(project, "show", NAME)
    assert outcome(pulled) == outcome(alone) and first.items() <= ended(project, NAME).items()
    assert_one_run_for_each_trial(pulled)
    here, there = (
        regsweep(project, "predict", NAME, "rows.csv", *home) for home in ([], ["--home", "alone"])
    )
    assert here.stdout == there.stdout
    regsweep(project, "report", NAME, "-o", "report.html")

    changed = remote("submit", *SWEEP, "--set", "seed=1", "--follow", status=2)
    assert "seed" in changed.stderr and "differs" in changed.stderr
    remote("delete", NAME, "--yes")
    assert "has no sweep" in remote("show", NAME, status=2).stderr

    token = cluster.client_env["RAY_AUTH_TOKEN"]
    stored = b"".join(f.read_bytes() for f in project.rglob("*") if f.is_file())
    assert token not in "".join(said) and token.encode() not in stored
    assert list(cluster.folder.rglob("owned")) == []


def test_workers_need_no_shared_disk_and_a_lost_node_loses_nothing(project, plain, cluster):
    cluster.start_head(0)
    lost = cluster.add_node(hidden=[project])
    submit = ("submit", "project/sweep.yaml", "--follow", "--json", *cluster.flags)
    client = start(project, *submit, env=cluster.client_env)
    before = wait_for(lambda: ended(cluster.folder))
    lost.kill()
    other = cluster.add_node(hidden=[project])

    assert outcome(json.loads(finish(client).stdout)) == outcome(plain.result)
    assert before.items() <= ended(cluster.folder).items()
    trials = read_sweep(Home(cluster.folder / "regsweep-runs").sweep("churn")).trials
    assert {trial.worker.partition("node ")[2] for trial in trials} == {lost.id, other.id}


def test_a_function_and_a_module_travel_with_the_modules_beside_them(tmp_path, cluster):
    (code := tmp_path / "code").mkdir()
    (code / "parts.py").write_text("from torch import nn\nCENTRE = 2")
    (code / "own.py").write_text(
        "from parts import CENTRE, nn\n"
        "def build(params, shape, outputs): return nn.Linear(shape[0], outputs)\n"
        "def train(params, seed): return abs(params['x'] - CENTRE)\n"
    )
    (code / "f.yaml").write_text("objective: own.py:train\nparams: {x: [1, 2, 3]}")
    (code / "m.yaml").write_text("data: wine\nmodel: own.py:build\nparams: {lr: [0.03]}")
    cluster.start_head(0)
    cluster.add_node(hidden=[tmp_path])
    function, module = (
        as_json(tmp_path, "submit", file, "--follow", *cluster.flags, env=cluster.client_env)
        for file in ("code/f.yaml", "code/m.yaml")
    )
    assert function["best"]["params"] == {"x": 2} and module["best"]["test"]["accuracy"] > 0.8
    regsweep(tmp_path, "pull", "f", *cluster.flags, env=cluster.client_env)
    assert outcome(as_json(tmp_path, "show", "f")) == outcome(function)


def test_each_way_of_missing_a_cluster_gets_one_message(project, cluster):
    cluster.start_head(1)

    def refusal(*words, **env):
        done = regsweep(project, *words, *cluster.flags, env=cluster.client_env | env, status=2)
        (line,) = done.stderr.splitlines()
        return line

    wrong = refusal("list", RAY_AUTH_TOKEN="not-this-one")
    assert "did not accept" in wrong and "not-this-one" not in wrong
    for verb in ("show", "logs", "stop", "pull"):
        assert "has no sweep 'nope'" in refusal(verb, "nope")


def test_the_tutorials_last_part_and_carrying_on_by_name(tmp_path, cluster):
    """The cluster is the tests' own, with another port."""
    cluster.start_head(2)
    commands, env = lines("tutorial.md"), cluster.client_env
    first = [words[0] for words in commands].index("ray")
    play(tmp_path, [commands[0], next(words for words in commands if words[0] == "python")])
    file = tmp_path / "first.yaml"
    small = file.read_text().replace("trials: 16", "trials: 2").replace("seeds: 10", "seeds: 2")
    file.write_text(small.replace("max_epochs: 100", "max_epochs: 2"))
    for _, *words in commands[first + 1 :]:
        done = regsweep(tmp_path, *(cluster.url if "://" in x else x for x in words), env=env)
    assert len(done.stdout.splitlines()) == 6

    file.unlink()
    flags = "--follow", *cluster.flags, "--home", "elsewhere"
    longer = as_json(tmp_path, "submit", "remote", "--set", "search.trials=3", *flags, env=env)
    assert longer["budget"]["trials"] == 3
    assert all(" submit " in x["command"] for x in longer["decision"] if x["command"])
    copy = as_json(tmp_path, "submit", "copy", "--from", "remote", *flags, env=env)
    assert all(trial["reused"] for trial in copy["trials"])
    regsweep(tmp_path, "pull", "copy", *flags[1:], env=env)
    assert (tmp_path / "elsewhere/sweeps/copy/model").is_dir()
