"""Where workers go. The GPUs are only declared, so torch trains on CPUs."""

import json

import pytest

from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from tests.end_to_end.commands import finish, outcome, regsweep, start, wait_for

pytestmark = pytest.mark.cluster

RUN = ("run", "project/sweep.yaml")


def places(folder, name="churn"):
    trials = read_sweep(Home(folder / "regsweep-runs").sweep(name)).trials
    return {trial.worker.partition("node ")[2] for trial in trials}


@pytest.mark.parametrize(("gpus", "has", "workers"), [("auto", 2, 2), ("0.5", 1, 2), ("1", 1, 1)])
def test_workers_get_whole_gpus_or_share_one(project, cluster, gpus, has, workers):
    cluster.start_head(1)
    node = cluster.add_node(cpus=3, gpus=has)
    env = cluster.env | {"RAY_ADDRESS": cluster.gcs}
    sets = ("--set", f"resources.gpus={gpus}", "--set", "search.trials=128")
    said = regsweep(project, *RUN, *sets, env=env).stderr
    assert f"Up to {workers} worker" in said and "train on CPUs" in said
    assert places(project) == {f"{node.id}, GPU {number} (unused)" for number in range(has)}


def test_a_request_that_no_node_can_meet_fails_with_both_sides(project, cluster):
    cluster.start_head(1)
    env = cluster.env | {"RAY_ADDRESS": cluster.gcs}
    said = regsweep(project, *RUN, "--set", "resources.gpus=1", env=env, status=1).stderr
    assert "needs 1 CPU and 1 GPU. The cluster has 1 node of 1 CPU and 0 GPUs" in said


def test_an_autoscaler_starts_workers_from_zero_and_ends_them(project, plain, cluster):
    cluster.autoscale(most=2)
    submit = ("submit", "project/sweep.yaml", "--follow", "--json", *cluster.flags)
    assert len(cluster.nodes()) == 1
    client = start(project, *submit, env=cluster.client_env)
    wait_for(lambda: len(cluster.nodes()) == 3)
    assert outcome(json.loads(finish(client).stdout)) == outcome(plain.result)
    assert all("GPU 0" in place for place in places(cluster.folder))
    wait_for(lambda: len(cluster.nodes()) == 1)

    greedy = ("--name", "greedy", "--set", "resources={gpus: 2, wait: 5s}")
    said = regsweep(project, *submit, *greedy, env=cluster.client_env, status=1).stderr
    assert "no node came in 5" in said and "2 nodes of 1 CPU and 1 GPU" in said
