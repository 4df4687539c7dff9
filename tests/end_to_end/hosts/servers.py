"""A team's servers on loopback: PostgreSQL, SeaweedFS as an S3 store, and MLflow over both."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import boto3
import botocore.config
import requests

from sweeps.cluster.ssh import listens
from tests.end_to_end.commands import free_port, wait_for

PASSWORD = "hunter2"


@contextlib.contextmanager
def running(command, port, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*map(str, command)], process_group=0, **quiet, **options) as server:
        try:
            wait_for(lambda: listens(port) or server.poll() is not None)
            assert server.poll() is None, command
            yield
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@contextlib.contextmanager
def postgres():
    """Yield a function that creates a database, and returns its URI."""
    import psycopg

    port, programs = free_port(), max(Path("/usr/lib/postgresql").glob("*/bin"))
    # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        shutil.chown(folder, "nobody")
        Path(folder, "password").write_text(PASSWORD)
        account = {"user": "nobody", "cwd": folder}
        login = ["--username=team", "--auth=scram-sha-256", "--pwfile=password"]
        initdb = [programs / "initdb", "--no-sync", "--encoding=UTF8", *login, "data"]
        subprocess.run(initdb, check=True, capture_output=True, **account)
        serve = [programs / "postgres", "-Ddata", "-F", f"-p{port}", "-h127.0.0.1", f"-k{folder}"]
        with running(serve, port, **account):
            server = f"postgresql://team:{PASSWORD}@127.0.0.1:{port}"
            wait_for(lambda: not subprocess.call([programs / "pg_isready", "-qd", server]))

            def create(name):
                with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
                    connection.execute(f"CREATE DATABASE {name}")
                return f"{server}/{name}"

            yield create


@contextlib.contextmanager
def s3(folder):
    """Yield the environment that reaches the store, and its bucket `team`."""
    keys = {"accessKey": "team", "secretKey": PASSWORD}
    identity = {
        "name": "team",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    env = {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
        "AWS_ACCESS_KEY_ID": "team",
        "AWS_SECRET_ACCESS_KEY": PASSWORD,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    flags = [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-volume.max=30",
        "-master.volumeSizeLimitMB=256",
    ]
    command = ["weed", "server", f"-dir={folder}", *flags, "-s3", "-s3.config=s3.json"]
    with running(command, 8333, cwd=folder):
        session = boto3.Session("team", PASSWORD, region_name="us-east-1")
        patient = botocore.config.Config(retries={"max_attempts": 8})
        store = session.resource("s3", endpoint_url=env["AWS_ENDPOINT_URL"], config=patient)
        yield env, store.create_bucket(Bucket="team")


@contextlib.contextmanager
def mlflow_server(database, env, folder):
    port = free_port()
    flags = [f"--backend-store-uri={database}", "--artifacts-destination=s3://team/artifacts"]
    command = [sys.executable, "-m", "mlflow", "server", *flags, f"--port={port}", "--workers=1"]
    env = os.environ | env | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running(command, port, env=env, cwd=folder):
        server = f"http://127.0.0.1:{port}"
        # It listens before it has opened its store, and a sweep's first request is impatient.
        first = f"{server}/api/2.0/mlflow/experiments/get?experiment_id=0"
        requests.get(first, timeout=120).raise_for_status()
        yield server
