import os
import subprocess

import boto3
import pytest

from tests.end_to_end.cluster.machines import BIN, new_cluster
from tests.end_to_end.commands import free_port, wait_for


@pytest.fixture
def cluster():
    """With no node yet."""
    with new_cluster() as made:
        yield made


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """Moto's server in place of AWS, for this process and those that it starts."""
    port = free_port()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    (user := tmp_path / "user").mkdir()
    for name, value in {
        "HOME": str(user),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-west-2",
        "AWS_EC2_METADATA_DISABLED": "true",
        "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
    }.items():
        monkeypatch.setenv(name, value)
    log = tmp_path / "moto.log"
    with (
        log.open("w") as file,
        subprocess.Popen([BIN / "moto_server", "-H127.0.0.1", f"-p{port}"], stderr=file) as server,
    ):
        try:
            wait_for(lambda: "Running on" in log.read_text())
            yield boto3.Session()
        finally:
            server.terminate()
