"""This module reaches a cluster's machine over SSH: a command, a tunnel, or an upload."""

import contextlib
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeps.errors import BadInput
from sweeps.tracking.server import free_port

_OPTIONS = {
    "BatchMode": "yes",
    "ConnectTimeout": "8",
    "ExitOnForwardFailure": "yes",
    "ServerAliveInterval": "30",
    # As Ray's launcher has it: a rented head has a new key, at an address that others had before.
    "StrictHostKeyChecking": "no",
    "UserKnownHostsFile": "/dev/null",
    "LogLevel": "ERROR",
}


@dataclass(frozen=True)
class Ssh:
    host: str
    auth: Mapping[str, str]  # as in a cluster's file

    @property
    def _command(self) -> list[str]:
        options = _OPTIONS | {"ProxyCommand": self.auth.get("ssh_proxy_command", "none")}
        key = str(Path(self.auth["ssh_private_key"]).expanduser())
        flags = (f"-o{name}={value}" for name, value in options.items())
        return ["ssh", *flags, "-i", key, "-l", self.auth["ssh_user"]]

    def onward_to(self, host: str) -> "Ssh":
        """Return the way to a host through this one."""
        proxy = shlex.join([*self._command, "-W", f"{host}:22", self.host]).replace("%", "%%")
        return Ssh(host, {**self.auth, "ssh_proxy_command": proxy})

    def run(self, script: str) -> str:
        """Run a shell script with the paths that the set-up has added, and return its output."""
        shell = shlex.join(["bash", "--login", "-i", "-c", f"source ~/.bashrc; {script}"])
        done = subprocess.run(
            [*self._command, self.host, shell], input="", capture_output=True, text=True
        )
        if done.returncode:
            raise self._failure(done.stderr)
        return done.stdout

    def upload(self, top: Path, files: Sequence[Path], folder: str) -> None:
        """Copy files into a folder of the host's home, by their names in `top`."""
        self.run(f"mkdir -p {shlex.quote(folder)}")
        # rsync splits this at spaces, and knows double quotes but no escapes.
        shell = " ".join('"' + word.replace('"', '""') + '"' for word in self._command)
        flags = ["--files-from=-", "--from0", "--copy-links"]
        flags += ["--progress"] if sys.stderr.isatty() else []
        done = subprocess.run(
            ["rsync", *flags, "-e", shell, top.absolute(), f"{self.host}:{folder}/"],
            input="\0".join(str(file.relative_to(top)) for file in files),
            stdout=sys.stderr,
            stderr=subprocess.PIPE,
            text=True,
        )
        if done.returncode:
            raise self._failure(done.stderr)

    @contextlib.contextmanager
    def tunnel(self, port: int, local: int = 0) -> Iterator[tuple[str, subprocess.Popen[str]]]:
        """Forward a local port to `port` on the host. Yield the local URL and ssh's process."""
        local = free_port(local)
        command = [*self._command, "-N", "-L", f"127.0.0.1:{local}:127.0.0.1:{port}", self.host]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as ssh:
            try:
                while not listens(local):
                    if ssh.poll() is not None:
                        raise self._failure(ssh.communicate()[1])
                    time.sleep(0.1)
                yield f"http://127.0.0.1:{local}", ssh
            finally:
                ssh.terminate()

    def _failure(self, said: str) -> BadInput:
        cause = " ".join(x for x in said.splitlines() if not x.startswith("bash: ") or "found" in x)
        return BadInput(f"ssh to {self.host} failed: {cause.rstrip('.'):.300}.")


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
