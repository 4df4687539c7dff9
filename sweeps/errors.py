"""These errors reach the user as one message. The functions help to word them."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator


class BadInput(ValueError):
    """The sweep file, the data or an argument cannot be used. Nothing was started or changed."""

    def __init__(self, message: str) -> None:
        # Messages quote what the user wrote, which may be a URI with a password.
        super().__init__(re.sub(r"(?<=\w://)[^/\s:]*:\S*@", "***@", message))


class BadKey(BadInput):
    """One key of the sweep file has a bad value. A caller that knows the file's name adds it."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key = key


class SweepFailed(RuntimeError):
    """The sweep started and gave no result. What it finished is in its ledger."""

    sweep: str | None = None  # Its name, if `sweeps.run` raised this.


class DataWarning(UserWarning):
    """Rows were predicted, and something about them may make the predictions wrong."""


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Prefix the message of any BadInput raised in the block with the data's `source`."""
    try:
        yield
    except BadKey:
        raise
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from None


def listing(names: Iterable[object], most: int = 30) -> str:
    """Join the first `most` names with commas, and say how many more there are."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def suggestion(given: str, known: Iterable[str]) -> str:
    """Return " Did you mean …?" with the closest known name, or "" if none is close."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(given.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""
