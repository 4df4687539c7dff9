"""This module joins a running Ray: the job's, the one at RAY_ADDRESS, or the calling program's."""

import contextlib
import json
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sweeps.errors import BadInput, BadKey, listing
from sweeps.executors.ray_tune.settings import WORKER_VARIABLES, ray_settings
from sweeps.executors.ray_tune.shutdown import shut_down_ray
from sweeps.spec.request import Request
from sweeps.system.environment import own_packages
from sweeps.system.ray_internals import keeping_signal_handlers
from sweeps.usercode.requirements import Requirements, requirements_of

_SECONDS_TO_CONNECT = 5
_JOB_CONFIG = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def joins_a_ray() -> bool:
    """Return whether a sweep would join a running Ray instead of starting its own."""
    return _is_connected() or os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def _is_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def check_address() -> None:
    """Raise BadInput if nothing answers at RAY_ADDRESS, which Ray would retry for minutes."""
    address = os.environ.get("RAY_ADDRESS", "auto")
    if _is_connected() or address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdecimal():
        raise BadInput(
            f"RAY_ADDRESS: {address!r} is not a head's HOST:PORT. From outside a cluster, use "
            "`regsweep submit`; to run on this machine, unset the variable."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    except (OSError, OverflowError):
        raise BadInput(
            f"RAY_ADDRESS: nothing answers at {address}. Correct it, or unset it to run here."
        ) from None


def requirements_to_install(request: Request) -> Requirements | None:
    """Return what Ray must install when this process joins it.

    A job or a calling program has settled its environment before regsweep starts. There, raise
    BadKey if that environment lacks a requirement.
    """
    if request.is_submitted:  # `submit` has made them the job's environment.
        return None
    requirements = requirements_of(request)
    if _JOB_CONFIG in os.environ:
        owner = "this Ray job"
        mend = "Put them in the image, or under `pip` in the job's runtime environment"
    elif _is_connected():
        owner = "the program that called ray.init"
        mend = "Install them here and on each node"
    else:
        return requirements
    missing = requirements.missing()
    if missing:
        raise BadKey(
            "requirements",
            f"{listing(missing, 5)} cannot be found in the environment of {owner}, to which "
            f"regsweep cannot add. {mend}. To run without this check, set `requirements: []`.",
        )
    return None


@contextlib.contextmanager
def joined_ray(verbose: bool, requirements: Requirements | None = None) -> Iterator[Path]:
    """Connect to the running Ray, and yield a scratch folder that only the driver uses."""
    with ray_settings(verbose), contextlib.ExitStack() as joined:
        import ray

        if not ray.is_initialized():
            joined.callback(shut_down_ray)
            environment: dict[str, object] = {}
            job = json.loads(os.environ.get(_JOB_CONFIG, "{}"))
            # Ray refuses a variable that the job has set, even with the same value.
            taken = job.get("runtime_env", {}).get("env_vars", {})
            environment["env_vars"] = {k: x for k, x in WORKER_VARIABLES.items() if k not in taken}
            # A job's workers have its driver's code already.
            if not job:
                environment["py_modules"] = [str(package) for package in own_packages()]
            if requirements and requirements.lines:
                environment["pip"] = list(requirements.lines)
            if requirements and requirements.files:
                folder = joined.enter_context(tempfile.TemporaryDirectory())
                requirements.write_files(Path(folder))
                environment["working_dir"] = folder
            try:
                with keeping_signal_handlers():
                    ray.init(log_to_driver=verbose, runtime_env=environment)
            except (ConnectionError, RuntimeError, ray.exceptions.AuthenticationError) as error:
                cause = " ".join(str(error).split())
                raise BadInput(f"RAY_ADDRESS: the cluster cannot be joined: {cause:.400}") from None
        yield Path(joined.enter_context(tempfile.TemporaryDirectory()))
