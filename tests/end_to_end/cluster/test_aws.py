"""S3 and EC2, against moto's server."""

import contextlib
import io
import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.end_to_end.cluster.machines import BIN
from tests.end_to_end.commands import as_json, ended, finish, outcome, regsweep, start, wait_for

pytestmark = pytest.mark.cluster

SHIPPED = Path(__file__).parents[3] / "cluster.yaml"
IN_S3 = ("--set", "data.source=s3://data/my rows.csv", "--set", "storage=s3://data/sweeps")
RUN = ("run", "project/sweep.yaml", *IN_S3)

# Forwards its local port to the test's cluster, in place of the head's.
SSH = f"""#!{BIN}/python
import asyncio, os, sys

async def copy(source, sink):
    while chunk := await source.read(1 << 16):
        sink.write(chunk)
    sink.close()

async def forward(reader, writer):
    answers, questions = await asyncio.open_connection("127.0.0.1", os.environ["HEAD_PORT"])
    await asyncio.gather(copy(reader, questions), copy(answers, writer))

async def serve():
    port = sys.argv[sys.argv.index("-L") + 1].split(":")[1]
    await (await asyncio.start_server(forward, "127.0.0.1", port)).serve_forever()

asyncio.run(serve())
"""


def test_data_comes_from_s3_and_a_sweep_outlives_its_home(project, plain, aws):
    bucket = aws.resource("s3", region_name="us-east-1").create_bucket(Bucket="data")
    assert "data.source" in regsweep(project, *RUN, status=2).stderr
    bucket.upload_file(project / "project/customers.csv", "my rows.csv")
    (project / "project/customers.csv").unlink()

    driver = start(project, *RUN)
    wait_for(lambda: ended(project))
    driver.send_signal(signal.SIGTERM)
    finish(driver, status=143)
    before = ended(project)
    shutil.rmtree(project / "regsweep-runs")
    assert outcome(as_json(project, *RUN)) == outcome(plain.result)
    assert 0 < len(before) < 48 and before.items() <= ended(project).items()

    after = ended(project)
    shutil.rmtree(project / "regsweep-runs")
    assert "is restored from s3://data/sweeps" in regsweep(project, *RUN).stderr
    assert ended(project) == after
    rows = plain.folder / "project/customers.csv"
    here, there = (regsweep(f, "predict", "churn", rows).stdout for f in (project, plain.folder))
    assert here == there


def launch(path):
    """Ray's bootstrap and a node of each type: all that `up` does short of ssh."""
    from ray.autoscaler import sdk
    from ray.autoscaler._private.aws.utils import client_cache, resource_cache
    from ray.autoscaler._private.providers import _get_node_provider

    from sweeps.cluster.config import ClusterFile
    from sweeps.cluster.launcher import launch_config

    # Ray remembers its connections, and each test has its own server.
    resource_cache.cache_clear()
    client_cache.cache_clear()
    with launch_config(ClusterFile.read(path)) as config, contextlib.redirect_stdout(io.StringIO()):
        config = sdk.bootstrap_config(config, no_config_cache=True)
        provider = _get_node_provider(config["provider"], config["cluster_name"], use_cache=False)
        for name, kind in config["available_node_types"].items():
            tags = {"ray-node-type": "head" if name == "head" else "worker"}
            provider.create_node(kind["node_config"], tags | {"ray-user-node-type": name}, 1)


def shipped_file(project, aws):
    image = next(iter(aws.resource("ec2").images.filter(Owners=["amazon"]))).id
    (file := project / "cluster.yaml").write_text(SHIPPED.read_text().replace("YOUR_AMI", image))
    return file


def test_the_head_is_found_where_rays_launcher_put_it(project, aws):
    from sweeps.cluster.config import ClusterFile

    file = ClusterFile.read(shipped_file(project, aws))
    assert file.provider.head_address() is None
    launch(file.path)
    (head,) = (i for i in aws.resource("ec2").instances.all() if not i.instance_lifecycle)
    assert file.provider.head_address() == head.public_ip_address
    file.provider.filled["provider"]["use_internal_ips"] = True
    assert file.provider.head_address() == head.private_ip_address
    head.terminate()
    assert file.provider.head_address() is None


def test_the_shipped_file_launches_is_reached_and_warns_before_it_ends(project, aws, cluster):
    ec2, file = aws.resource("ec2"), shipped_file(project, aws)
    assert "is not up" in regsweep(project, "list", "--cluster", file, status=2).stderr
    declined = regsweep(project, "cluster", "up", status=1)
    assert "0 to 4 spot g5.xlarge" in declined.stderr and list(ec2.instances.all()) == []

    launch(file)
    started = {i.instance_type: i for i in ec2.instances.all()}
    assert {type_: i.instance_lifecycle for type_, i in started.items()} == {
        "m6i.xlarge": None,
        "g5.xlarge": "spot",
    }
    rules = ec2.SecurityGroup(started["m6i.xlarge"].security_groups[0]["GroupId"]).ip_permissions
    assert [rule["FromPort"] for rule in rules if rule["IpRanges"]] == [22]

    cluster.start_head(1)
    (ssh := project / "user/ssh").write_text(SSH)
    ssh.chmod(0o755)
    env = cluster.client_env | {
        "PATH": f"{ssh.parent}{os.pathsep}{os.environ['PATH']}",
        "HEAD_PORT": cluster.url.rpartition(":")[2],
    }
    submit = ("submit", "project/sweep.yaml", "--set", "search.trials=8", "--follow")
    assert "finished" in regsweep(project, *submit, "--cluster", file, env=env).stdout
    assert "not pulled" in regsweep(project, "cluster", "down", env=env, status=1).stderr
    regsweep(project, "pull", "churn", "--cluster", file, env=env)
    assert "warning" not in regsweep(project, "cluster", "down", "--yes", env=env).stderr
    assert {i.state["Name"] for i in ec2.instances.all()} == {"terminated"}


@pytest.mark.parametrize("laptop", ["the same", "another"])
def test_up_never_replaces_a_running_head(project, aws, laptop):
    launch(file := shipped_file(project, aws))
    if laptop == "another":
        shutil.rmtree(project / "user/.ssh")
    else:
        file.write_text(file.read_text().replace("m6i.xlarge", "m6i.2xlarge"))
    # No ssh may leave for the mock's addresses.
    (ssh := project / "user/ssh").write_text("#!/bin/sh\nexit 255")
    ssh.chmod(0o755)
    env = {"PATH": f"{ssh.parent}{os.pathsep}{os.environ['PATH']}"}
    said = regsweep(project, "cluster", "up", "--yes", env=env, status=2).stderr
    assert "lose every sweep on it" in said
    assert [i.state["Name"] for i in aws.resource("ec2").instances.all()] == ["running"] * 2
