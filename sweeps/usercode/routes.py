"""Turns the paths that lead into the user's project into paths within a trial's copy of it."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sweeps.records import Project
from sweeps.usercode.extent import common_folder
from sweeps.usercode.snapshot import original

# The copy lies so many folders deep, so that a path such as ../results stays within its area.
_DEPTH = 4
_ABSOLUTE_PATH = re.compile(r"(?:^|(?<=[=:,]))(?:~(?=/|$)|/)[^=:,]*")


class Routes:
    """Maps the project onto its copy, which lies in the folder `area`."""

    def __init__(self, project: Project, area: Path) -> None:
        self.roots = [original(project, name) for name in project.roots]
        self._top = common_folder([Path(project.folder), *self.roots])
        self.area, self.top_copy = area, area.joinpath(*["_"] * (_DEPTH - 1), self._top.name)
        self.site = area.with_name("site")  # It must come first in a trial's PYTHONPATH.
        self._environments = [original(project, name) for name in project.environments]
        # These are used where they are, even if they lie within the project.
        kept = [*self._environments, Path(sys.prefix), area.parent]
        self.kept = [path for path in kept if not any(x.is_relative_to(path) for x in self.roots)]
        start = rf"(?:(?<![\w./~-])|(?<=//))(?!{_any_of(self.kept)})"
        self._within_a_text = re.compile(f"{start}{_any_of(self.roots)}")

    def copy_of(self, path: Path) -> Path:
        return self.top_copy / path.relative_to(self._top)

    def original_of(self, copy: Path) -> Path:
        return Path(os.path.normpath(self._top / os.path.relpath(copy, self.top_copy)))

    def is_in_project(self, path: Path) -> bool:
        if any(map(path.is_relative_to, self.kept)):
            return False
        return any(map(path.is_relative_to, self.roots))

    def rewrite(self, text: str) -> str:
        """Replace each absolute path into the project, however it is spelled."""
        text = self._within_a_text.sub(self._copy_of_root, text)
        return _ABSOLUTE_PATH.sub(lambda found: self._through_links(found[0]), text)

    def _copy_of_root(self, found: re.Match[str]) -> str:
        """A space may end the path, or belong to the name of another folder beside the project."""
        rest = found.string[found.end() :].partition("/")[0]
        is_another = rest and os.path.exists(found[0] + rest)  # noqa: PTH110
        return found[0] if is_another else str(self.copy_of(Path(found[0])))

    def rewrite_value(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(map(self.rewrite_value, value))
        return self.rewrite(value) if isinstance(value, str) else value

    def variables(self, folder: Path) -> dict[str, str]:
        """Return this process's environment, for a trial that starts in `folder`."""
        variables = {name: self.rewrite(value) for name, value in os.environ.items()}
        variables["PWD"] = str(folder)
        variables.pop("OLDPWD", None)
        return variables | self._for_uv(variables)

    def _for_uv(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Have `uv run` use the project's environment as it is. It would install the copy there."""
        usual = [path for path in self._environments if path.name == ".venv"]
        chosen = variables.get("UV_PROJECT_ENVIRONMENT") or (usual and str(usual[0]))
        return {"UV_PROJECT_ENVIRONMENT": chosen, "UV_NO_SYNC": "1"} if chosen else {}

    def _through_links(self, written: str) -> str:
        if "\0" in written:
            return written
        path = Path(os.path.expanduser(written))  # noqa: PTH111
        for prefix in (*reversed(path.parents), path):
            real = Path(os.path.realpath(prefix))
            whole = Path(os.path.normpath(real / path.relative_to(prefix)))
            if self.is_in_project(real) and self.is_in_project(whole):
                return str(self.copy_of(whole))
        return written


def _any_of(paths: list[Path]) -> str:
    """Match one of these paths, but not the start of a longer name."""
    return rf"(?:{'|'.join(re.escape(str(path)) for path in paths)})(?![^/\s:,;\"')\]])"
