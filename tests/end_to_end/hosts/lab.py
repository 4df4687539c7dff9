"""A head and two workers, each in its own namespaces with its own sshd, and with no route out.

The tests' own network namespace is the laptop. A bridge in it joins the hosts. The head
and the first worker share a home folder, as over NFS, and the second worker shares nothing.
"""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from tests.end_to_end.commands import wait_for

ROOT = Path(__file__).parents[3]
WHEELS = Path(sys.prefix, "wheels")
ADDRESSES = {"head": "10.77.0.10", "worker1": "10.77.0.11", "worker2": "10.77.0.12"}
HOME_OF = {"head": "head", "worker1": "head", "worker2": "worker2"}

# This is the host's first process, so ending it ends all that runs there.
BOOT = """
set -e
test $$ = 1
hostname "$1"
mount --bind "$7" /home
mount --bind "$2/../passwd" /etc/passwd
mount --bind "$2/../hosts" /etc/hosts
mount -t tmpfs none /run
mkdir /run/sshd /run/wheels /run/lab
mount --bind "$3" /run/wheels
mount --bind "$2/.." /run/lab
mount -t tmpfs none /dev/shm
mount --bind "$2/tmp" /tmp
mount -t tmpfs none "$4"
cd /
ip link set lo up
ip address add "$5/24" dev eth0
ip link set eth0 up
"$6" -D -e -f /run/lab/sshd_config 2>> "/run/lab/$1/sshd.log" &
wait
"""
SSHD = """
HostKey /run/lab/key
AuthorizedKeysFile /run/lab/key.pub
PermitRootLogin yes
StrictModes no
UsePAM no
PidFile none
"""
# What a lab's administrator would have set: where Python is, and where packages come from.
PROFILE = f"""
export PATH={Path(sys.base_prefix, "bin")}:$PATH
export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_FIND_LINKS=/run/wheels
export UV_OFFLINE=1 UV_FIND_LINKS=/run/wheels
export RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ MLFLOW_DISABLE_TELEMETRY=true
export RAY_OVERRIDE_RESOURCES='{{"CPU": 1}}' RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES=200000000
if [ "$(uname -n)" = head ]; then export RAY_OVERRIDE_RESOURCES='{{"CPU": 0}}'; fi
"""


def sh(*words):
    return subprocess.run([*map(str, words)], check=True, capture_output=True, text=True).stdout


class Host:
    def __init__(self, folder, name):
        self.name, self.address, self.folder = name, ADDRESSES[name], folder / name
        self.folder.mkdir()
        self.home = folder / HOME_OF[name] / "home/lab"
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / ".bashrc").write_text(PROFILE)
        # Without this file, Ray asks the cloud metadata addresses where it runs.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.boot()

    def boot(self):
        shutil.rmtree(self.folder / "tmp", ignore_errors=True)
        (self.folder / "tmp").mkdir()
        self._network = f"regsweep-{os.getpid()}-{self.name}"
        sh("ip", "netns", "add", self._network)
        sh("ip", "link", "add", self.name, "type", "veth", "peer", "eth0", "netns", self._network)
        sh("ip", "link", "set", self.name, "master", "lab", "up")
        own = ["--pid", "--mount", "--uts", "--ipc", "--mount-proc", "--kill-child"]
        arguments = [self.name, self.folder, WHEELS, ROOT, self.address, shutil.which("sshd")]
        arguments.append(self.home.parent)
        boot = ["unshare", *own, "bash", "-c", BOOT, "boot", *map(str, arguments)]
        self._process = subprocess.Popen(
            ["ip", "netns", "exec", self._network, *boot],
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_for(lambda: self.run("true").returncode == 0, 30)

    def link(self, state):
        sh("ip", "link", "set", self.name, state)

    def run(self, script):
        options = [
            "-oStrictHostKeyChecking=no",
            "-oUserKnownHostsFile=/dev/null",
            "-oLogLevel=ERROR",
        ]
        ssh = ["ssh", *options, "-i", self.folder.parent / "key", f"lab@{self.address}"]
        return subprocess.run(
            [*ssh, "bash"], input=f". ~/.bashrc; {script}", capture_output=True, text=True
        )

    def processes(self):
        return psutil.Process(self._process.pid).children(recursive=True)

    def runs(self, program):
        return program in self.run("ps -e -o stat=,args= | grep -v ^Z").stdout

    def power_off(self):
        sh("ip", "link", "delete", self.name)
        first = psutil.Process(self._process.pid).children()
        self._process.kill()
        self._process.wait()
        psutil.wait_procs(first, 10)
        sh("ip", "netns", "delete", self._network)


class Lab:
    def __init__(self, folder):
        assert set(psutil.net_if_stats()) == {"lo"}, "Run these tests with `make test-hosts`."
        self.folder = folder
        sh("ip", "link", "add", "lab", "up", "type", "bridge")
        sh("ip", "address", "add", "10.77.0.1/24", "dev", "lab")
        sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
        (folder / "sshd_config").write_text(SSHD)
        account = "lab:*:0:0::/home/lab:/bin/bash\n"
        (folder / "passwd").write_text(account + Path("/etc/passwd").read_text())
        names = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        self.hosts = [Host(folder, name) for name in ADDRESSES]
        self.head, *self.workers = self.hosts

        text = (ROOT / "examples/cluster/hosts.yaml").read_text()
        blanks = ("YOUR_HEAD", "YOUR_FIRST_WORKER", "YOUR_SECOND_WORKER", "YOUR_ACCOUNT")
        for blank, value in zip(blanks, [*ADDRESSES.values(), "lab"], strict=True):
            text = text.replace(blank, value)
        self.file = folder / "hosts.yaml"
        self.file.write_text(text.replace("~/.ssh/regsweep", str(folder / "key")))

    def laptop(self, person):
        """Return the environment of a person who shares nothing with the others but the key."""
        (home := self.folder / person).mkdir(exist_ok=True)
        return {"HOME": str(home), "RAY_TMPDIR": str(home), "USER": person, "LOGNAME": person}

    @contextlib.contextmanager
    def training_paused(self):
        paused = []
        for process in (each for host in self.workers for each in host.processes()):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name().startswith("ray::") and "Agent" not in process.cmdline()[0]:
                    process.suspend()
                    paused.append(process)
        assert paused
        yield
        for process in paused:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()

    def end(self):
        for host in self.hosts:
            host.power_off()
        sh("ip", "link", "delete", "lab")
