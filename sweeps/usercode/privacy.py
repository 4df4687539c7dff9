"""Tells which of a project's files are private, and so may not leave this machine."""

import contextlib
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from sweeps.records import Private
from sweeps.spec.secrets import holds_secret
from sweeps.usercode.patterns import PathPatterns

_SECRET_FILE = re.compile(
    r"\.env(?:[._-].*|rc)?|.*\.env"
    r"|[._]netrc|\.pgpass|\.pypirc|\.npmrc|\.htpasswd|\.git-credentials|\.boto|\.s3cfg"
    r"|id_(?:rsa|dsa|ecdsa|ed25519).*|kaggle\.json|kubeconfig|rclone\.conf"
    r"|.*\.(?:pem|key|p12|pfx|ppk|jks|keystore|keytab|kdbx|tfvars)"
    r"|(?:.*[._-])?(?:credentials?|creds|secrets?|passwords?|api[_-]?keys?|access[_-]?keys?|token"
    r"|service[_-]?account(?:[_-]?key)?)(?:\.(?:json|ya?ml|toml|ini|cfg|conf|txt|pickle))?"
    r"|(?:client_secrets?|service[_-]account)[._-].*\.json|(?:credentials|secrets)\.(?:csv|py)"
    r"|.*accesskeys\.csv",
    re.IGNORECASE,
)
_SECRET_FOLDERS = {".aws", ".azure", ".docker", ".gnupg", ".kube", ".secrets", ".ssh", "secrets"}
# Keys and settings are small files, and searching all of a project's data would take long.
_SEARCHED_BYTES = 32_000
_SEARCHED_BYTES_OF = dict.fromkeys((".ipynb", ".md", ".sh", ".toml", ".yaml", ".yml"), 2_000_000)
# Code and data may hold anything that looks like a key, and the trials cannot do without them.
_NOT_SEARCHED = {".csv", ".jsonl", ".py", ".tsv"}

_Rules = list[tuple[Path, GitIgnoreSpec]]


class Privacy:
    """Judges the files in and around `folder`, which is that of the sweep file.

    `ship` is `project.ship`. A file that holds one of the `secrets` counts as a secret itself.
    """

    def __init__(self, folder: Path, ship: Sequence[str], secrets: Collection[str] = ()) -> None:
        self._folder = folder.resolve()
        self._ship = PathPatterns(self._folder, ship)
        self._secrets = [secret.encode() for secret in secrets if len(secret) >= 6]
        self._rules: dict[Path, _Rules] = {}
        self._ignored_folders: dict[Path, bool] = {}

    def why_private(self, path: Path) -> Private | None:
        """Say why a file stays on this machine, or return None if it may leave.

        A link is as private as the file that it points to.
        """
        if self._ship.names_exactly(path):
            return None
        target = path.resolve()
        if self._is_secret(path, target):
            return "secret"
        if self._ship.covers(path):
            return None
        return self.why_by_name(path) or self.why_by_name(target)

    def why_by_name(self, path: Path) -> Private | None:
        """Judge a path without reading it, so that it need not exist here."""
        if self._ship.names_exactly(path):
            return None
        if self._has_secret_name(path):
            return "secret"
        if self._ship.covers(path):
            return None
        if any(part.startswith(".") for part in self._own_parts(path)):
            return "hidden"
        if self._is_ignored(path, is_folder=False):
            return "ignored"
        return None

    def why_private_folder(self, folder: Path) -> Private | None:
        if self._ship.covers(folder):
            return None
        if folder.name in _SECRET_FOLDERS:
            return "secret"
        if folder.name.startswith("."):
            return "hidden"
        return "ignored" if self._is_ignored(folder, is_folder=True) else None

    def why_private_within(self, named: Path, file: Path) -> Private | None:
        """Judge a file in data that the sweep file names, which travels even if git ignores it."""
        reason = self.why_private(file)
        is_hidden_within = any(part.startswith(".") for part in file.relative_to(named).parts)
        return reason if reason == "secret" or (reason and is_hidden_within) else None

    def has_secret_content(self, file: Path) -> bool:
        content = b""
        with contextlib.suppress(OSError):
            if file.stat().st_size <= _SEARCHED_BYTES_OF.get(file.suffix, _SEARCHED_BYTES):
                content = file.read_bytes()
        if any(secret in content for secret in self._secrets):
            return True
        if file.suffix in _NOT_SEARCHED or b"\0" in content:
            return False
        return holds_secret(content.decode(errors="replace"))

    def _is_secret(self, path: Path, target: Path) -> bool:
        if self._has_secret_name(path) or self._has_secret_name(target):
            return True
        return self.has_secret_content(target)

    def _has_secret_name(self, path: Path) -> bool:
        if _SECRET_FILE.fullmatch(path.name):
            return True
        return not _SECRET_FOLDERS.isdisjoint(self._own_parts(path)[:-1])

    def _own_parts(self, path: Path) -> tuple[str, ...]:
        """Leave out the folders that the whole project lies in, which may be hidden ones."""
        shared = os.path.commonpath([self._folder, path])
        return path.parts[len(Path(shared).parts) :]

    def _is_ignored(self, path: Path, is_folder: bool) -> bool:
        """Follow git: all in an ignored folder is ignored, and else the nearest rule decides."""
        if self._is_in_ignored_folder(path):
            return True
        return _matches(path, is_folder, self._rules_in(path.parent))

    def _is_in_ignored_folder(self, path: Path) -> bool:
        parent = path.parent
        if parent not in self._ignored_folders:
            holds_project = self._folder.is_relative_to(parent)
            is_ignored = not holds_project and self._is_ignored(parent, is_folder=True)
            self._ignored_folders[parent] = is_ignored
        return self._ignored_folders[parent]

    def _rules_in(self, folder: Path) -> _Rules:
        if folder not in self._rules:
            is_top = folder == folder.parent or os.path.exists(folder / ".git")  # noqa: PTH110
            above = [] if is_top else self._rules_in(folder.parent)
            # A project in a folder that its repository ignores would otherwise lose every file.
            if self._folder.is_relative_to(folder) and _matches(folder, True, above):
                above = []
            self._rules[folder] = above + _own_rules(folder)
        return self._rules[folder]


def _own_rules(folder: Path) -> _Rules:
    rules = []
    for file in (folder / ".git/info/exclude", folder / ".gitignore"):
        with contextlib.suppress(OSError):
            lines = file.read_text("utf-8-sig", "replace").splitlines()
            rules.append((folder, GitIgnoreSpec.from_lines(lines)))
    return rules


def _matches(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):
        name = path.relative_to(folder).as_posix()
        verdict = spec.check_file(f"{name}/" if is_folder else name).include
        if verdict is not None:
            return verdict
    return False
