"""A sweep on a cluster's head belongs to whoever first submitted it."""

from sweeps.errors import BadInput
from sweeps.ledger.home import SweepFolder
from sweeps.system.environment import user_name
from sweeps.system.files import write_whole

_FILE = "owner"


def check_owner(folder: SweepFolder) -> None:
    """Raise BadInput if the sweep is another person's. This guards against mistakes only."""
    file = folder.path / _FILE
    if not (file.exists() and (folder.ledger.exists() or folder.is_driven())):
        return
    owner = file.read_text("utf-8")
    if owner != user_name():
        raise BadInput(
            f"the sweep {folder.name!r} belongs to {owner}, and is left as it is. Give yours "
            f"another --name. To act for them, set REGSWEEP_USER={owner}."
        )


def claim(folder: SweepFolder) -> None:
    check_owner(folder)
    write_whole(folder.path / _FILE, user_name().encode())
