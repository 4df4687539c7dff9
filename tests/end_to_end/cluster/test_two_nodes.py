"""The one test on a cluster that is short enough for `make test`, so it has no `cluster` mark."""

from sweeps.ledger.home import Home
from sweeps.ledger.snapshot import read_sweep
from tests.end_to_end.commands import as_json, outcome


def test_a_sweep_submitted_to_two_nodes_gives_the_local_result(project, plain, cluster):
    cluster.start_head(cpus=0)
    node = cluster.add_node()
    submit = ("submit", "project/sweep.yaml", "--follow", *cluster.flags)

    assert outcome(as_json(project, *submit, env=cluster.client_env)) == outcome(plain.result)
    trials = read_sweep(Home(cluster.folder / "regsweep-runs").sweep("churn")).trials
    assert {trial.worker.partition("node ")[2] for trial in trials} == {node.id}
