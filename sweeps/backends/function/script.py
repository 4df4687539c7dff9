"""Runs a user's command once for each trial, and follows what it reports."""

import contextlib
import math
import os
import re
import select
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeps.backends.function.command_line import CommandLine
from sweeps.backends.function.config_file import ConfigFile
from sweeps.backends.function.following import Following
from sweeps.backends.function.logged import LoggedReports, offer_callbacks
from sweeps.backends.function.output import OutputTail
from sweeps.backends.function.printed import Ambiguous, PrintedReports
from sweeps.backends.function.process import CallFailed, Unreported, exit_message
from sweeps.backends.function.sandbox import Sandbox
from sweeps.errors import listing
from sweeps.records.wording import duration_text
from sweeps.spec.secrets import reveal
from sweeps.usercode.extent import is_installed
from sweeps.usercode.trial_folder import write_stand_in

_POLL_SECONDS = 0.2
_LINES_IN_AN_ERROR = 12


def search_path() -> str:
    """Find programs as the user's shell does. With no active environment, try regsweep's first."""
    path = os.environ.get("PATH", os.defpath)
    is_active = "VIRTUAL_ENV" in os.environ or "CONDA_PREFIX" in os.environ
    ours = str(Path(sys.executable).parent)
    # On a cluster, regsweep's is the environment with the project's requirements.
    if is_active and "runtime_resources" not in ours:
        return os.pathsep.join([path, ours])
    return os.pathsep.join([ours, path])


def is_program(word: str, folder: Path) -> bool:
    return bool(shutil.which(str(folder / word) if "/" in word else word, path=search_path()))


@contextlib.contextmanager
def _watching_for_end(process: "subprocess.Popen[bytes]") -> Iterator[int]:
    """Yield a descriptor that can be read from the moment that the process has ended.

    What a child of the script prints after that moment is no report of the script's.
    """
    end, signal_end = os.pipe()

    def wait() -> None:
        process.wait()
        os.close(signal_end)

    threading.Thread(target=wait, daemon=True).start()
    try:
        yield end
    finally:
        os.close(end)


class Script:
    """`wanted` are the metrics that it must report."""

    def __init__(
        self,
        line: CommandLine,
        secrets: Mapping[str, str],
        wanted: Sequence[str],
        timeout: float | None,
        sandbox: Sandbox,
    ) -> None:
        self._line, self._secrets, self._wanted = line, secrets, wanted
        self._timeout, self._sandbox = timeout or math.inf, sandbox
        self._output = OutputTail()
        offer_callbacks(sandbox.reads.folder)
        self._path, self._stand_ins = sandbox.routes.rewrite(search_path()), sandbox.scratch / "bin"
        self._stand_ins.mkdir()
        for name in ("python", "python3"):
            program = shutil.which(name, path=self._path)
            if program:
                write_stand_in(
                    Path(program).absolute(), sandbox.routes.site, self._stand_ins / name
                )

    def call(self, params: dict[str, Any], seed: int, trial: Following) -> None:
        """Run the command, and pass on what it reports."""
        words = self._command({"seed": seed} | params)
        self._sandbox.reads.watch(words[1:])
        with contextlib.closing(self._output):
            logged = LoggedReports(self._sandbox.logs, self._sandbox.routes)
            variables = self._variables() | logged.variables
            try:
                process = self._sandbox.start(words, variables, self._output.open())
            except (OSError, ValueError) as error:
                raise CallFailed(f"it could not be started: {error}.") from None
            try:
                with _watching_for_end(process) as end:
                    self._follow(process, end, logged, trial)
            except Ambiguous as error:
                raise Unreported(str(error)) from None
            except CallFailed as error:
                raise CallFailed(f"{error}{_hint(str(error), params)}") from None
            finally:
                self._sandbox.end(process)

    def _command(self, values: Mapping[str, Any]) -> list[str]:
        routes = self._sandbox.routes
        words = self._line.filled(
            values, self._write_config(values), lambda x: reveal(routes.rewrite(x), self._secrets)
        )
        for place, word in enumerate(words):
            name, _, entries = word.partition("=")
            if name == "PYTHONPATH":
                words[place] = f"{name}={self._sandbox.python_path([entries])}"
            elif word.startswith("../") and "/bin/" in word:
                # An environment beside the project is used where it is.
                program = self._sandbox.routes.original_of(self._sandbox.base / word)
                words[place] = str(program) if is_installed(program) else word
        return words

    def _write_config(self, values: Mapping[str, Any]) -> Path:
        """Write the copy that `{config}` stands for, if there is one, and return its path."""
        line, sandbox = self._line, self._sandbox
        if line.config is None:
            return sandbox.base
        source = sandbox.base / sandbox.routes.rewrite(line.config)
        target = source.with_name(line.config_copy.name)
        # The original may be among the inputs, whose folders are the user's own.
        if not target.resolve().is_relative_to(sandbox.routes.area):
            target = sandbox.base / target.name
        target.unlink(missing_ok=True)
        target.write_bytes(ConfigFile(source, line.config).with_values(line.config_values(values)))
        return target

    def _variables(self) -> dict[str, str]:
        # The user's own settings for MLflow are those of the sweep's store.
        inherited = self._sandbox.variables().items()
        variables = {name: value for name, value in inherited if not name.startswith("MLFLOW_")}
        path = os.pathsep.join([str(self._stand_ins), self._path])
        return variables | {"PATH": path, "PYTHONUNBUFFERED": "1"}

    def _follow(
        self,
        process: "subprocess.Popen[bytes]",
        end: int,
        logged: LoggedReports,
        trial: Following,
    ) -> None:
        deadline, printed = time.monotonic() + self._timeout, PrintedReports(self._wanted)
        ended = False
        while not ended:
            ready, _, _ = select.select([self._output.fileno(), end], [], [], _POLL_SECONDS)
            ended = end in ready
            more = self._output.drain()
            reports = [*logged.read(ended), *printed.read(more + b"\n" if ended else more)]
            if not all(map(trial.goes_on, reports)):
                return
            if not ended and time.monotonic() > deadline:
                raise CallFailed(
                    f"it was ended after {duration_text(self._timeout)} (search.trial_timeout)."
                )
        if process.returncode:
            last = self._output.peek().strip().splitlines()[-_LINES_IN_AN_ERROR:]
            raise CallFailed("\n".join([exit_message(process.returncode), *last]))
        for name, longer in printed.longer_names.items():
            if longer and not trial.curves.of(name):
                if len(longer) > 1:
                    lines = "\n  ".join(dict.fromkeys(line.strip() for line in longer.values()))
                    raise Ambiguous(f"{name} could be {listing(longer)}. Name one of those", lines)
                trial.curves.rename(next(iter(longer)), name)

    def take_output(self) -> str:
        return self._output.take()


def _hint(error: str, params: Mapping[str, Any]) -> str:
    """Point to `integer: true`, if the script has refused a fraction where it takes an int."""
    if not re.search(r"invalid int value|not a valid integer|invalid literal for int", error):
        return ""
    keys = [key for key, x in params.items() if isinstance(x, float) and f"'{x}'" in error]
    return (
        f"\nA range gives whole numbers only with `integer: true`, so add that to {listing(keys)}."
        if keys
        else ""
    )
