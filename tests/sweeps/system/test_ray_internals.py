"""Each use of Ray's private names does its job.

Keeping and ending workers, and refusing to replace a head, are tested in `tests/end_to_end`.
"""

import http.server
import json
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
import ray
import requests

from sweeps.executors.ray_tune.local import LocalRay
from sweeps.spec.yaml_text import parse_yaml
from sweeps.system import ray_internals
from tests.end_to_end.commands import alive, descendants, wait_for

# A program with a private Ray and a busy worker. It prints Ray's folder, and each SIGTERM.
DRIVER = """
import signal, sys, time
from sweeps.executors.ray_tune.local import LocalRay

def handler(number, frame):
    print("handled", file=sys.__stdout__, flush=True)

signal.signal(signal.SIGTERM, handler)
with LocalRay(1, (), verbose=False) as local, local.started(1) as scratch:
    import ray

    class Busy:
        def work(self, seconds):
            time.sleep(seconds)

    worker = ray.remote(Busy).remote()
    ray.get(worker.work.remote(0))
    worker.work.remote(600)
    print(scratch, file=sys.__stdout__, flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_private_ray_is_minimal_stays_on_loopback_and_ends_with_its_driver(is_killed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", DRIVER], **pipes) as driver:
        scratch = Path(driver.stdout.readline().strip())
        started = alive(descendants(driver))
        commands = [" ".join(process.cmdline()) for process in started]
        scripts = [command for command in commands if not command.split()[0].endswith("raylet")]
        assert not [x for x in scripts if re.search(r"(dashboard|agent|monitor|main)\.py", x)]
        sockets = [x for process in started for x in process.net_connections("tcp")]
        hosts = {x.laddr.ip for x in sockets if x.status == psutil.CONN_LISTEN}
        assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
        driver.terminate()
        assert driver.stdout.readline() == "handled\n"
        if is_killed:
            driver.kill()
    assert driver.returncode == (-9 if is_killed else 0)
    wait_for(lambda: not alive(started) and not scratch.exists(), 10)


def test_a_start_that_fails_leaves_no_server(monkeypatch):
    def interrupt(*arguments, **options):
        started.update(psutil.Process().children())
        raise KeyboardInterrupt

    started = set()
    before = set(psutil.Process().children())
    monkeypatch.setattr("ray._private.node.Node.start_raylet", interrupt)
    with pytest.raises(KeyboardInterrupt), LocalRay(1, (), False) as local, local.started(1):
        pass
    assert len(started - before) >= 2 and not alive(started - before)


def test_the_job_client_gives_up_on_a_server_that_never_answers(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        address = f"http://127.0.0.1:{frozen.getsockname()[1]}"
        monkeypatch.setenv("RAY_API_SERVER_ADDRESS", address)
        # Closing the server ends the wait with another error, should the time-out be lost.
        (closing := threading.Timer(10, frozen.shutdown, [socket.SHUT_RDWR])).start()
        with pytest.raises(requests.Timeout):
            ray_internals.connect_job_client(
                address, lambda _: (0.1, 0.1), headers={"authorization": "Bearer none"}
            )
        closing.cancel()


def test_a_log_file_is_requested_with_the_token_and_is_not_read_ahead(monkeypatch):
    class Head(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = {"version": "4", "ray_version": ray.__version__, **self.headers}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Head) as head:
        threading.Thread(target=head.serve_forever, daemon=True).start()
        monkeypatch.setenv("RAY_API_SERVER_ADDRESS", url := f"http://127.0.0.1:{head.server_port}")
        token = {"authorization": "Bearer secret"}
        client, _ = ray_internals.connect_job_client(url, lambda _: (30, 30), headers=token)
        with ray_internals.dashboard_get(client, "/api/v0/logs/file", {}, (30, 30)) as reply:
            assert reply.raw.tell() == 0 and "Bearer secret" in reply.text
        head.shutdown()


def test_a_cluster_file_gets_rays_defaults_and_checks():
    shipped = Path(__file__).parents[3] / "cluster.yaml"
    written = parse_yaml(shipped.read_bytes(), shipped.name)
    assert "cluster_synced_files" in ray_internals.validated_cluster_config(written)
    with pytest.raises(ValueError, match="head_node_type"):
        ray_internals.validated_cluster_config(written | {"head_node_type": "nope"})


def test_only_a_running_head_that_would_be_replaced_is_refused(monkeypatch):
    from ray.autoscaler._private import commands

    refusals = []
    for head, is_outdated in (None, True), ("head", False), ("head", True):
        monkeypatch.setattr(commands, "_should_create_new_head", lambda *_, x=is_outdated: x)
        with ray_internals.guarding_head(lambda head=head: refusals.append(head)):
            assert commands._should_create_new_head(head, "hash") == is_outdated
    assert refusals == ["head"]


def test_importing_the_module_does_not_import_ray():
    check = "import sys, sweeps.system.ray_internals; assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
