"""These tests fail when a private name of Ray changes. None of them starts a cluster."""

import http.server
import inspect
import json
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import ray
import requests
from ray._private import ray_constants, services, utils, worker
from ray._private.node import Node

from sweeps.spec.yaml_text import parse_yaml
from sweeps.system import ray_internals


def test_tunes_controller_has_what_keeping_and_ending_workers_use():
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.tune.execution.tune_controller import TrialRunnerWrapper, TuneController
    from ray.tune.utils.object_cache import _ObjectCache

    source = inspect.getsource(TuneController)
    for use in (
        "self._maybe_reuse_cached_actor(trial)",
        "self._actor_cache = _ObjectCache(",
        "self._actor_manager = RayActorManager(",
        "self._trial_to_actor[trial] =",
        "self._resetting_trials.add(trial)",
    ):
        assert use in source
    assert "by" in inspect.signature(_ObjectCache.increase_max).parameters
    assert callable(RayActorManager.is_actor_started)
    assert callable(TuneController._remove_actor) and "self._actor_to_trial" in source
    assert {"_cached_objects", "num_cached_objects", "pop_cached_object"} <= {*dir(_ObjectCache())}
    assert "self._tune_controller = " in inspect.getsource(TrialRunnerWrapper)


@pytest.mark.parametrize("keep_log_monitor", [False, True])
def test_a_minimal_node_skips_its_extra_processes_and_stays_on_loopback(
    monkeypatch, keep_log_monitor
):
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda _: "not loopback")
    before = dict(vars(Node))
    with ray_internals.minimal_local_node(keep_log_monitor, 1):
        replaced = {name for name in before if vars(Node)[name] is not before[name]}
        assert services.get_node_ip_address() == "127.0.0.1"
    assert dict(vars(Node)) == before
    assert replaced - {"start_log_monitor"} == {"start_api_server", "start_monitor"}
    assert ("start_log_monitor" in replaced) != keep_log_monitor
    assert all(f"self.{name}(" in inspect.getsource(Node) for name in replaced)


def test_the_raylet_has_the_flags_that_replace_its_agents():
    program, source = Path(services.RAYLET_EXECUTABLE).read_bytes(), inspect.getsource(services)
    command = ray_internals._without_agents(["raylet", "--metrics-agent-port=0", "--other=1"], 3)
    flags = dict(word.removeprefix("--").split("=", 1) for word in command[1:])
    assert len(flags) == len(command) - 1 and flags.pop("other") == "1"
    for flag in flags:
        assert flag.replace("-", "_").encode() in program
    assert "--num_prestart_python_workers=" in source and "start_ray_process(" in source


def test_lean_tune_counts_no_callbacks_and_asks_for_no_runtime_environment():
    from ray.air._internal import usage
    from ray.tune.execution.class_cache import _ActorClassCache

    assert "air_usage.tag_callbacks(" in inspect.getsource(sys.modules["ray.tune.tune"])
    trainable = type("Trainable", (), {})
    with ray_internals.lean_tune(is_local=True):
        assert usage.tag_callbacks([]) is None
        assert not _ActorClassCache().get(trainable)._default_options.get("runtime_env")
    assert _ActorClassCache().get(trainable)._default_options["runtime_env"]


def test_ray_init_installs_no_signal_handler():
    before = signal.getsignal(signal.SIGTERM)
    with ray_internals.keeping_signal_handlers():
        utils.set_sigterm_handler(print)
        assert signal.getsignal(signal.SIGTERM) is before
        assert ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER
    assert "ray._private.utils.set_sigterm_handler(" in inspect.getsource(worker.init)
    assert b"RAY_DISABLE_FAILURE_SIGNAL_HANDLER" in Path(ray._raylet.__file__).read_bytes()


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
        with ray_internals.stream_log_file(client, "node", "file", (30, 30)) as reply:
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

    assert "_should_create_new_head(" in inspect.getsource(commands.get_or_create_head_node)
    refusals = []
    for head, is_outdated in (None, True), ("head", False), ("head", True):
        monkeypatch.setattr(commands, "_should_create_new_head", lambda *_, x=is_outdated: x)
        with ray_internals.guarding_head(lambda head=head: refusals.append(head)):
            assert commands._should_create_new_head(head, "hash") == is_outdated
    assert refusals == ["head"]


def test_importing_the_module_does_not_import_ray():
    check = "import sys, sweeps.system.ray_internals; assert 'ray' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
