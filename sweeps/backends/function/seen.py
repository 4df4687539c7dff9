"""Remembers the name of every number that a trial reports, to list if the sweep's is missing."""

import difflib
from collections.abc import Sequence
from pathlib import PurePath

from sweeps.backends.function.names import key_of
from sweeps.errors import listing, suggestion
from sweeps.verdict.directions import usual_direction

_MOST_REMEMBERED = 5000
_MOST_SCORES_LISTED = 100
_MOST_OTHERS_LISTED = 40


class SeenNames:
    def __init__(self) -> None:
        # The folders of the event files that have each name. Other sources have the folder "".
        self._folders: dict[str, dict[str, None]] = {}
        self._scores: set[str] = set()

    def add(self, name: str, folder: str, is_incidental: bool) -> None:
        if name not in self._folders and len(self._folders) >= _MOST_REMEMBERED:
            return
        self._folders.setdefault(name, {})[folder] = None
        if not is_incidental or usual_direction(name):
            self._scores.add(name)

    def explain(self, lacking: Sequence[str], key: str, is_script: bool) -> str:
        """Say which names a trial gave, and that the sweep file's `key` asks for others."""
        scores, others = self._names()
        if not scores:
            scores, others = others, []
        given = _listed(scores, lacking[0], _MOST_SCORES_LISTED) or "nothing"
        hint = suggestion(lacking[0], [*scores, *others])
        text = f"it gave {given}, and {key} asks for {listing(lacking)}.{hint}"
        if others:
            text += f" Its other numbers are {_listed(others, lacking[0], _MOST_OTHERS_LISTED)}."
        if is_script:
            start = "Name one of those, or have" if scores else "Have"
            text += f" {start} it log the metric or print a line such as `{lacking[0]}=0.41`."
        return text

    def _names(self) -> tuple[list[str], list[str]]:
        """List the scores and the other numbers, each in the first of its spellings."""
        scores: dict[str, str] = {}
        others: dict[str, str] = {}
        for name, folders in self._folders.items():
            spellings = [name]
            if len(folders) > 1 and "" not in folders:
                spellings = [f"{PurePath(folder).name}/{name}" for folder in folders]
            for spelling in spellings:
                group = scores if name in self._scores else others
                group.setdefault(key_of(spelling), spelling)
        return [*scores.values()], [name for key, name in others.items() if key not in scores]


def _listed(names: list[str], asked: str, most: int) -> str:
    """List names as they came. If there are too many, those most like `asked` come first."""
    if len(names) > most:
        names = difflib.get_close_matches(asked, names, n=len(names), cutoff=0)
    return listing(names, most)
