"""A provider tells the launcher what it needs to know about a kind of machines."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from sweeps.cluster.ssh import Ssh


@dataclass(frozen=True)
class Provider(ABC):
    written: dict[str, Any]  # The cluster's file.
    filled: dict[str, Any]  # The same, with Ray's defaults.

    keys: ClassVar[tuple[str, ...]]  # Those that `provider` may have.
    required: ClassVar[dict[str, type]]
    # The machines are billed, and their disks end with them.
    is_rented: ClassVar[bool]
    launcher_variables: ClassVar[dict[str, str]] = {}  # The environment of Ray's launcher.

    @abstractmethod
    def mistakes(self) -> Iterator[str]:
        """List what is wrong in the file, without any network."""

    @abstractmethod
    def machines(self) -> list[str]:
        """Describe the machines, with a heading and one line for each kind."""

    @abstractmethod
    def blanks(self) -> list[str]:
        """List what the user must still fill in before the cluster can start."""

    @abstractmethod
    def needs(self) -> list[str]:
        """List what the user must have besides the file."""

    @abstractmethod
    def head(self) -> Ssh | None:
        """Return the way to the head's machine, or None if there is no such machine."""

    @abstractmethod
    def standing_workers(self) -> list[str]:
        """List the workers that join as soon as the head is up."""

    @abstractmethod
    def end(self) -> list[str]:
        """End the cluster, and return a warning for each machine that could not be reached."""
