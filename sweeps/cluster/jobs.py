"""This module wraps a cluster's Jobs API, and turns each of its failures into one message."""

import contextlib
import re
import shlex
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import requests
from ray.exceptions import AuthenticationError

from sweeps.errors import BadInput
from sweeps.system.environment import HASH_SEED, own_packages, user_name, variables
from sweeps.system.ray_internals import connect_job_client, dashboard_get

_NAME_KEY = "regsweep.name"
_POLL_SECONDS = 0.25
_PIP_REASON = re.compile(
    r"^ERROR: (?!ResolutionImpossible)|^\S+ \S+ depends on |^The user requested "
)
_JOB_VARIABLES = {"RAY_JOB_STOP_WAIT_TIME_S": "10", **HASH_SEED}


@dataclass(frozen=True)
class Job:
    id: str
    name: str | None  # of its sweep
    ended: bool
    status: int | None  # its exit status, if it ran and was not stopped
    failure: str | None  # as Ray puts it
    node: str | None = None  # that it runs on


class WrongToken(BadInput):
    """The cluster wants another token than this machine has."""


class Jobs:
    def __init__(self, address: str, token: str | None = None, label: str | None = None) -> None:
        """Without a `token`, Ray's client sends this machine's. A `label` stands for a tunnel."""
        self.address = address if "://" in address else f"http://{address}"
        self._label = label
        if not re.fullmatch(r"https?://[^@\s?#]+", self.address):
            raise BadInput(
                "--address: give the URL of Ray's dashboard, such as http://127.0.0.1:8265. "
                "A token goes in RAY_AUTH_TOKEN."
            )
        # Ray's client prefers this variable to its argument.
        with self._explaining_errors(), variables({"RAY_API_SERVER_ADDRESS": self.address}):
            try:
                version = self._connect(token)
            except AuthenticationError:
                # Ray's client wants a token even for a cluster that does not.
                version = self._connect("none")
        if version != ray.__version__:
            raise BadInput(
                f"the cluster at {self.address} runs Ray {version}, and regsweep needs "
                f"{ray.__version__}. Install that version on the cluster."
            )

    def _connect(self, token: str | None) -> str:
        headers = {"authorization": f"Bearer {token}"} if token else None
        self._client, version = connect_job_client(self.address, _timeout, headers=headers)
        return version

    def start(
        self,
        words: Sequence[str],
        name: str | None = None,
        files: Path | None = None,
        pip: Sequence[str] = (),
    ) -> str:
        """Run `regsweep head WORDS` on the head, with this machine's copy of the code."""
        settings = _JOB_VARIABLES | {"REGSWEEP_USER": user_name()}
        shipped = {"py_modules": [*map(str, own_packages())], "env_vars": settings}
        shipped |= {"pip": [*pip]} if pip else {}
        with self._explaining_errors():
            return self._client.submit_job(
                entrypoint=f"exec python -P -m sweeps head {shlex.join(words)}",
                submission_id=f"regsweep-{words[0]}-{uuid.uuid4().hex[:12]}",
                runtime_env=shipped | ({"working_dir": str(files)} if files else {}),
                metadata={_NAME_KEY: name} if name else {},
            )

    def latest(self) -> dict[str, Job]:
        """Return the most recent job of each sweep, by the sweep's name."""
        with self._explaining_errors():
            jobs = sorted(self._client.list_jobs(), key=lambda job: job.start_time or 0)
        submitted = (_job(job) for job in jobs if job.submission_id)
        return {job.name: job for job in submitted if job.name}

    def get(self, id_: str) -> Job:
        with self._explaining_errors():
            return _job(self._client.get_job_info(id_))

    def wait(self, id_: str) -> Job:
        job = self.get(id_)
        while not job.ended:
            time.sleep(_POLL_SECONDS)
            job = self.get(id_)
        return job

    def log(self, id_: str) -> str:
        """Return the job's log, without the lines that Ray puts first."""
        with self._explaining_errors():
            log = self._client.get_job_logs(id_)
        return re.sub(r"(?m)^(.*Runtime env is setting up\.|Running entrypoint for .*)\n", "", log)

    def chunks(self, node: str, name: str) -> Iterator[bytes]:
        """Yield the bytes of a file in a node's log folder."""
        query = {"node_id": node, "filename": name, "lines": "-1", "timeout": str(24 * 3600)}
        with self._explaining_errors(), self._get("/api/v0/logs/file", query) as reply:
            yield from reply.iter_content(1 << 20)

    def nodes(self) -> list[str]:
        """List the IP addresses of the nodes that are alive."""
        with self._explaining_errors(), self._get("/api/v0/nodes", {"limit": "10000"}) as reply:
            nodes = reply.json()["data"]["result"]["result"]
        return [node["node_ip"] for node in nodes if node["state"] == "ALIVE"]

    def _get(self, endpoint: str, query: dict[str, str]) -> requests.Response:
        reply = dashboard_get(self._client, endpoint, query, _timeout(endpoint))
        reply.raise_for_status()
        return reply

    def stop(self, id_: str) -> None:
        with self._explaining_errors():
            self._client.stop_job(id_)
        self.wait(id_)

    def forget(self, id_: str) -> None:
        with self._explaining_errors():
            self._client.delete_job(id_)

    @contextlib.contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise WrongToken(
                f"the cluster at {self.address} did not accept this machine's token. Put its token "
                "in RAY_AUTH_TOKEN, in the file RAY_AUTH_TOKEN_PATH or in ~/.ray/auth_token."
            ) from None
        except (ConnectionError, requests.ConnectionError, requests.Timeout):
            if self._label:
                raise BadInput(
                    f"Ray does not answer on the head of {self._label}. `regsweep cluster up` "
                    "starts it, and keeps the sweeps there."
                ) from None
            raise BadInput(
                f"nothing answers as Ray's Jobs API at {self.address}. Check the address, which "
                "is the dashboard's (port 8265), and any tunnel to it."
            ) from None
        except (RuntimeError, KeyError, requests.RequestException) as error:
            raise BadInput(
                f"{self.address} does not answer as Ray's Jobs API should: "
                f"{' '.join(str(error).split()):.300}"
            ) from None


def _timeout(endpoint: str) -> tuple[float, float]:
    """Return the seconds allowed to connect, and then to get an answer."""
    return 5, (5 if endpoint == "/api/version" else 300)


def explain_failure(message: str) -> str:
    """Shorten Ray's account of a failed installation to pip's reasons. Keep any other as it is."""
    if not (message.startswith("runtime_env setup failed") and "'pip', 'install'" in message):
        return message
    if "No module named pip" in message:
        return "requirements: the `python` of the nodes has no pip. Install pip on each of them."
    lines = [line.strip() for line in message.splitlines()]
    reasons = [line.removeprefix("ERROR: ") for line in lines if _PIP_REASON.search(line)]
    if not reasons:
        return message
    said = "; ".join(reason.rstrip(".") for reason in dict.fromkeys(reasons))
    advice = ""
    if re.search(r"\b(torch|ray)\b", said):
        advice = " Each node keeps its own torch and Ray, so allow releases that go with those."
    return f"requirements: pip could not install them on the cluster: {said:.600}.{advice}"


def _job(details: Any) -> Job:
    return Job(
        id=details.submission_id,
        name=(details.metadata or {}).get(_NAME_KEY),
        ended=details.status.is_terminal(),
        status=details.driver_exit_code,
        failure=explain_failure(details.message or "it failed")
        if details.status == "FAILED"
        else None,
        node=details.driver_node_id,
    )
