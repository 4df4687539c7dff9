"""These protocols stand between the driver and the place where packs run."""

from contextlib import AbstractContextManager
from typing import Protocol

from sweeps.backends.base import Workload
from sweeps.backends.packs import Interim, Pack, PackResult
from sweeps.executors.resources import Workers


class Packs(Protocol):
    """An executor sees the work of a sweep through this protocol."""

    @property
    def finished(self) -> bool:
        """Nothing is running, and nothing more will be handed out."""

    def next_pack(self) -> Pack | None:
        """Hand out a pack, or None if there is none until a running one returns."""

    def record(self, pack: Pack, result: PackResult) -> None: ...

    def note(self, pack: Pack, interim: Interim) -> None:
        """Take what a running pack has sent."""

    def lost(self, pack: Pack, cause: str) -> None:
        """Note that the worker which had this pack has died."""


class Executor(Protocol):
    """Runs packs. A pack's result must not depend on the executor."""

    def started(self) -> AbstractContextManager[Workers]:
        """Get the workers ready. The other methods are called within the block, in order."""

    def share(self, workload: Workload) -> None:
        """Give all workers what every pack needs."""

    def run(self, packs: Packs) -> None:
        """Run packs until they are finished. An error from `packs` is raised here as it is."""
