"""This module holds every use of Ray's private names, each with the reason for it.

Ray's version is pinned, and each use is tested by what it does. Ray is imported inside the
functions, because it reads its settings on import and is slow to import.
"""

import contextlib
import functools
import logging
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any


def keep_workers(tune_controller: Any, trial: Any) -> None:
    """Stop Tune from ending idle workers. Call this from a scheduler's `on_trial_add`.

    Tune has no setting for this, and a worker takes seconds to start again. Without it,
    `benchmarks/tpe.yaml` cut to 6 epochs started 6 workers, not 2, and took 51% more CPU time.
    """
    controller = tune_controller._tune_controller
    if not isinstance(controller._maybe_reuse_cached_actor, _ReuseUnlessStarted):
        controller._maybe_reuse_cached_actor = _ReuseUnlessStarted(controller)
        # Tune would end all idle workers but one, whenever they wait for a wave.
        controller._actor_cache.increase_max(trial.placement_group_factory, by=sys.maxsize)


def end_idle_workers(tune_controller: Any, most: int) -> None:
    """End idle workers until Tune has no more than `most`, so that other sweeps get their room."""
    controller = tune_controller._tune_controller
    cache = controller._actor_cache
    for key in [*cache._cached_objects]:
        while len(controller._actor_to_trial) + cache.num_cached_objects > most:
            actor = cache.pop_cached_object(key)
            if actor is None:
                break
            actor.set_on_stop(None)
            actor.set_on_error(None)
            controller._remove_actor(actor)


def release_results(tune_controller: Any) -> None:
    """Let Ray's object store free the results that Tune has read.

    Tune keeps a reference to each until its trial ends, so every checkpoint of a long pack would
    stay in memory.
    """
    manager = tune_controller._tune_controller._actor_manager
    awaited = manager._actor_task_events.get_futures()
    for futures in manager._tracked_actors_to_task_futures.values():
        futures.intersection_update(awaited)


class _ReuseUnlessStarted:
    """Gives a trial an idle worker only if no worker of its own has been started.

    Tune would end the trial's own worker while that is still importing. With packs shorter than a
    worker's start, a second worker would then never get to run.
    """

    def __init__(self, controller: Any) -> None:
        self._controller = controller
        self._reuse = controller._maybe_reuse_cached_actor

    def __call__(self, trial: Any) -> bool:
        actor = self._controller._trial_to_actor.get(trial)
        if actor is not None and self._controller._actor_manager.is_actor_started(actor):
            return trial in self._controller._resetting_trials
        return self._reuse(trial)

    def __getstate__(self) -> dict[str, Any]:
        return {}


@contextlib.contextmanager
def minimal_local_node(
    keep_log_monitor: bool, first_workers: int, launcher: Sequence[str] = ()
) -> Iterator[None]:
    """Make `ray.init` stay on loopback, and start only its two servers and so many workers.

    `ray.init` has no switch for the dashboard, the autoscaler, the log monitor or a node's two
    agents: even `include_dashboard=False` starts the dashboard's process, which asks the cloud
    metadata addresses where it runs. The five take 6 s of CPU time to start, and hold 300 MB.
    A `launcher` runs the workers' script in place of Python. Ray's servers end with this process,
    and those that a failed start has left end with the block.
    """
    import ray
    from ray._private import ray_constants, services
    from ray._private.node import Node
    from ray.tune.execution.class_cache import _ActorClassCache

    start_process = services.start_ray_process
    servers = []

    def start(command: list[str], *more: Any, **options: Any) -> Any:
        if command[0] == services.RAYLET_EXECUTABLE:
            command = _raylet_command(command, first_workers, launcher)
        started = start_process(command, *more, **options)
        servers.append(started.process)
        return started

    # Its environment variable is read on import, and the calling program may have imported Ray.
    ray_constants.ENABLE_RAY_CLUSTER = False
    try:
        with (
            _replaced(services, "start_ray_process", start),
            _replaced(Node, "start_api_server"),
            _replaced(Node, "start_monitor"),
            contextlib.nullcontext() if keep_log_monitor else _replaced(Node, "start_log_monitor"),
            # Tune would ask for a runtime environment, which only an agent can set up.
            _replaced(_ActorClassCache, "get", staticmethod(functools.cache(ray.remote))),
        ):
            yield
    finally:
        for server in servers:
            server.kill()
            server.wait()


def join_as_node(head: str, options: dict[str, Any]) -> None:
    """Start a node of the Ray at `head` on free ports. Call this within `minimal_local_node`.

    The only public route is `ray start`, whose servers outlive it, and end only with `ray stop`.
    That would end every Ray of this user on the machine.
    """
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    ports = {"node_manager_port": 0, "min_worker_port": 0, "max_worker_port": 0}
    # Naming a dashboard keeps the node from waiting for the head to have one.
    params = RayParams(gcs_address=head, webui="", **ports, **options)
    Node(params, head=False, shutdown_at_exit=False)


def _raylet_command(command: list[str], first_workers: int, launcher: Sequence[str]) -> list[str]:
    """Give the raylet, which insists on two living agents, two that only wait for its end."""
    if launcher:
        start = "--python_worker_command=" + subprocess.list2cmdline(launcher)
        usual_start = re.compile(r'^--python_worker_command=.*setup_worker\.py"?')
        command = [usual_start.sub(lambda _: start, word) for word in command]
    idle = subprocess.list2cmdline([sys.executable, "-IS", "-c", "open(0).read()"])
    flags = {
        "dashboard_agent_command": idle,
        "runtime_env_agent_command": idle,
        # With -1 for a port, it does not wait for an agent to report one.
        "dashboard_agent_listen_port": -1,
        "runtime_env_agent_port": -1,
        "metrics_export_port": -1,
        "metrics-agent-port": -1,
        "num_prestart_python_workers": first_workers,
    }
    kept = [word for word in command if re.sub("^--|=.*", "", word) not in flags]
    return [*kept, *(f"--{flag}={value}" for flag, value in flags.items())]


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Stop `ray.init` from installing its signal handlers, which skip our cleanup and exit status.

    There is no public route. Putting our SIGTERM handler back afterwards would leave Ray's in
    charge while Ray starts, and the variable that switches off the native one is read on import.
    """
    from ray._private import ray_constants, utils

    with (
        _replaced(utils, "set_sigterm_handler"),
        _replaced(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        yield


@functools.cache
def make_shutdown_safe() -> None:
    """Make every later `ray.shutdown` of this process safe while other threads run.

    An `ObjectRef` that is freed calls `global_worker.core_worker`, if there is one. `ray.shutdown`
    first destroys the core worker, letting other threads run, and only then removes the attribute.
    A call in between ends the process with status 1, often without a message. Tune leaves
    references in cycles, which the garbage collector frees on whichever thread is allocating.

    There is no public route to take the two steps in the other order. Pausing the collector would
    not stop another thread from dropping a reference. The change lasts, since a program that has
    its own Ray shuts it down after the sweep, when Tune's references may still be there.
    """
    from ray._private import worker

    def disconnect_and_end_core_worker(*arguments: Any, **options: Any) -> None:
        disconnect(*arguments, **options)
        driver = worker.global_worker
        if driver.mode == worker.SCRIPT_MODE and hasattr(driver, "core_worker"):
            core_worker = driver.core_worker
            del driver.core_worker
            core_worker.shutdown_driver()

    disconnect = worker.disconnect
    worker.disconnect = disconnect_and_end_core_worker


def connect_job_client(
    address: str, timeout: Callable[[str], tuple[float, float]], **options: Any
) -> tuple[Any, str]:
    """Return a quiet `JobSubmissionClient` that uses `timeout(endpoint)`, and the cluster's Ray.

    There is no public route. Ray's client has no time-out, so it waits for ever on a frozen
    cluster, and its `get_version` gives the version of the Jobs API, not that of Ray.
    """
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, method: str, endpoint: str, **request: Any) -> Any:
            return super()._do_request(method, endpoint, timeout=timeout(endpoint), **request)

    for name in ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging"):
        logging.getLogger(name).setLevel(logging.ERROR)
    client = Client(address, **options)
    return client, client._server_ray_version


def dashboard_get(
    client: Any, endpoint: str, query: dict[str, str], timeout: tuple[float, float]
) -> Any:
    """Ask the dashboard with a job client's token, and return the response without reading it.

    Ray's own `get_log` decodes a file as text, and takes no time-out between its chunks. The
    client's `_do_request` reads the whole response into memory.
    """
    import requests

    login = {"headers": client._headers, "cookies": client._cookies, "verify": client._verify}
    return requests.get(client._address + endpoint, query, stream=True, timeout=timeout, **login)


@contextlib.contextmanager
def guarding_head(refuse: Callable[[], None]) -> Iterator[None]:
    """Call `refuse` before Ray's launcher would terminate a running head to start another.

    Its public function answers yes to that question, and the answer rests on a private hash.
    """
    from ray.autoscaler._private import commands

    def is_new_head_needed(head: str | None, *more: Any) -> bool:
        is_needed = decide(head, *more)
        if is_needed and head:
            refuse()
        return is_needed

    decide = commands._should_create_new_head
    with _replaced(commands, "_should_create_new_head", is_new_head_needed):
        yield


def validated_cluster_config(config: dict[str, Any]) -> dict[str, Any]:
    """Fill in Ray's defaults for a cluster's file, and check the result as `ray up` would.

    There is no public route that works offline: `sdk.bootstrap_config` also creates AWS roles and
    keys, and `sdk.fillout_defaults` checks nothing.
    """
    from ray.autoscaler._private.util import prepare_config, validate_config

    logging.getLogger(prepare_config.__module__).setLevel(logging.ERROR)
    filled = prepare_config(config)
    validate_config(filled)
    return filled


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object = lambda *_, **__: None) -> Iterator[None]:
    """Replace an existing attribute within the block, by default with a no-op function."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
