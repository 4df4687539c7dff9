"""What a sweep knows of the user's project: enough to copy it, and to tell what has changed."""

from typing import Literal

from pydantic import Field

from sweeps.records.values import Record

Private = Literal["secret", "hidden", "ignored"]


class Content(Record):
    """Identifies what a file or a whole folder holds."""

    checksum: str
    # It is made from sizes and times. While it is the same, the content need not be read again.
    stamp: str


class ProjectFile(Record):
    size: int
    mode: int
    modified: int  # In nanoseconds since 1970.
    private: Private | None = None
    counts: bool = True  # A change to a sweep file, or to an output of regsweep's, is no change.
    content: Content | None = None  # It is read when the snapshot is taken.
    meaning: str | None = (
        None  # The checksum of code without comments, or of settings without keys.
    )


class Project(Record):
    """The files of a script's or a function's project. Their names start at `folder`."""

    folder: str  # That of the sweep file.
    start: str  # The folder that a function's imports start at, or that a script starts in.
    roots: list[str]  # The folders and files that make up the project.
    files: dict[str, ProjectFile]
    folders: list[str]
    loops: dict[str, str] = {}  # Each link to a folder that it lies in, with that folder.
    environments: dict[str, str] = {}  # Each virtual environment, with a checksum of its packages.
    inputs: dict[str, Content | None] = {}
    ship: list[str] = []
    # What trials have read elsewhere, by its absolute path. None if the driver cannot see it.
    outside: dict[str, Content | None] = {}
    secrets: dict[str, str] = {}  # A slow checksum of each value that is hidden in the command.
    is_late: bool = False  # Some results are older than the snapshot.

    # These say where this start finds the files' content, and are never stored.
    store: str | None = Field(default=None, exclude=True)
    secret_store: str | None = Field(default=None, exclude=True)
    travelled: bytes | None = Field(default=None, exclude=True, repr=False)  # As a zip file.
