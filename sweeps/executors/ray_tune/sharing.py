"""Sweeps that run on one cluster at the same time divide its workers among themselves.

A sweep keeps its workers from pack to pack, so Ray alone would give a later sweep none.
"""

import uuid

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

_NAMESPACE = "regsweep"
# Workers that are left over go round. A turn is long, since a worker takes seconds to start.
_TURN_SECONDS = 60


class Presence:
    """Shows this sweep to the others, through a named actor that ends when its driver does."""

    def __init__(self) -> None:
        self._name = uuid.uuid4().hex
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        marker = ray.remote(num_cpus=0, scheduling_strategy=here)(type("Sweep", (), {}))
        self._actor = marker.options(name=self._name, namespace=_NAMESPACE).remote()

    def place(self) -> tuple[int, int]:
        """Return this sweep's rank among those that are running, and their number."""
        actors = ray.util.list_named_actors(all_namespaces=True)
        names = {self._name, *(x["name"] for x in actors if x["namespace"] == _NAMESPACE)}
        return sorted(names).index(self._name), len(names)

    def leave(self) -> None:
        ray.kill(self._actor)


def share_of(workers: int, rank: int, sweeps: int, now: float) -> int:
    """Return one sweep's share of the workers. With more sweeps than workers, it can be none."""
    turn = int(now // _TURN_SECONDS)
    share, left_over = divmod(workers, sweeps)
    return share + 1 if (rank + turn) % sweeps < left_over else share
