"""This module watches the workers that a cluster has or can start, while a sweep runs on it."""

import math
import time
from collections.abc import Callable

import ray

from sweeps.errors import SweepFailed
from sweeps.executors.ray_tune.autoscaler import possible_nodes, size_of
from sweeps.executors.ray_tune.sharing import Presence, share_of
from sweeps.executors.resources import Size, Workers, gpu_bytes, machines_text, worker_size
from sweeps.records.spec import ResourcesSpec
from sweeps.records.wording import duration_text

_DEFAULT_WAIT_SECONDS = 15 * 60
_POLL_SECONDS = 2
_SECONDS_TO_GROW = 5 * 60
# Packs that wait for a worker, to show the demand to an autoscaler whose limits are unknown.
_SPARE_PACKS = 16
_HEAD_RESOURCE = "node:__internal_head__"


class Fleet:
    def __init__(
        self,
        asked: ResourcesSpec,
        per_gpu: int,
        presence: Presence | None,
        say: Callable[[str], None],
    ) -> None:
        """Without a `presence`, the Ray is this sweep's alone, and has all its nodes."""
        self._presence = presence
        self._say = say
        self._wait = asked.wait or _DEFAULT_WAIT_SECONDS
        possible = possible_nodes(_is_on_head()) if presence else []
        present = _present_nodes()
        self._possible = possible or []
        self._spare = _SPARE_PACKS if possible is None else 0
        self._each = worker_size(asked, [*present, *self._possible], per_gpu)
        self._count = 0
        self._seen = (0, 1)  # The room for workers, and the number of sweeps.
        self._changed = time.monotonic()
        self._looked = -math.inf
        self._lacking_since: float | None = None
        if possible == [] and not self._room(present) and not (asked.wait and presence):
            raise SweepFailed(self._lack(present, "no node can hold a worker"))

    def workers(self) -> Workers:
        """Describe the workers. With GPUs this waits for a node, whose device sizes the packs."""
        memory = None
        if self._each.gpus:
            task = ray.remote(num_cpus=self._each.cpus, num_gpus=self._each.gpus, max_calls=1)
            probe = task(gpu_bytes).remote()
            while not ray.wait([probe], timeout=_POLL_SECONDS)[0]:
                self.count()
            memory = ray.get(probe)
            if memory is None:
                self._say(
                    "warning: the cluster declares GPUs that torch cannot use there, so the "
                    "workers train on CPUs. Check the nodes' driver and their build of torch."
                )
        return Workers(max(self.count(), 1), self._each, memory)

    def count(self) -> int:
        """Count the packs to keep in flight. Raises SweepFailed after too long without a node."""
        now = time.monotonic()
        if now - self._looked < _POLL_SECONDS:
            return self._count
        present = _present_nodes()
        room = self._room(present)
        self._looked = now
        self._count = max(room + self._spare, self._room(self._possible), 1)
        if room:
            self._count = self._share(room, now)
            self._lacking_since = None
        elif self._lacking_since is None:
            self._lacking_since = now
            self._say(
                f"Waiting up to {duration_text(self._wait)} (resources.wait) for a node with "
                f"{self._each}."
            )
        elif now - self._lacking_since > self._wait:
            raise SweepFailed(self._lack(present, f"no node came in {duration_text(self._wait)}"))
        return self._count

    def _share(self, room: int, now: float) -> int:
        """Lower the count to this sweep's share, while other sweeps are running."""
        rank, sweeps = self._presence.place() if self._presence else (0, 1)
        if sweeps > self._seen[1]:
            self._say(f"The cluster's workers are now shared by {sweeps} sweeps.")
        if (room, sweeps) != self._seen:
            self._seen = (room, sweeps)
            self._changed = now
        if sweeps == 1:
            return self._count
        # Packs that wait make a cluster grow. If it does not, they only keep the others waiting.
        may_grow = now - self._changed < _SECONDS_TO_GROW
        most = max(room, self._room(self._possible)) if may_grow else room
        return share_of(most, rank, sweeps, time.time())

    def _room(self, nodes: list[Size]) -> int:
        return sum(node.holds(self._each) for node in nodes)

    def _lack(self, present: list[Size], what: str) -> str:
        growth = f", and can grow to {machines_text(self._possible)}" if self._possible else ""
        mend = "give nodes time with resources.wait" if self._presence else "ask Slurm for more"
        with_room = [node for node in present if self._presence or node.cpus]
        return (
            f"{what}. Each needs {self._each}. The cluster has {machines_text(with_room)}{growth}"
            f". Lower resources.cpus or resources.gpus, or {mend}."
        )


def _is_on_head() -> bool:
    here = ray.get_runtime_context().get_node_id()
    heads = (node for node in ray.nodes() if _HEAD_RESOURCE in node["Resources"])
    return any(node["NodeID"] == here for node in heads)


def _present_nodes() -> list[Size]:
    return [size_of(node["Resources"]) for node in ray.nodes() if node["Alive"]]
