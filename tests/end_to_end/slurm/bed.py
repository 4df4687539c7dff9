"""A real Slurm with two nodes, in the namespaces that `make test-slurm` gives the tests.

Each node has its own host name, address and temporary folder, and declares two CPUs and two GPUs.
"""

import contextlib
import os
import shlex
import socket
import subprocess
from pathlib import Path

from tests.end_to_end.commands import wait_for

ADDRESSES = {"login": "10.99.0.1", "n1": "10.99.0.2", "n2": "10.99.0.3"}
NODES = ("n1", "n2")
SETTINGS = """\
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={folder}/munge,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2000
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName=n1 NodeAddr=10.99.0.2 Port=7001 CPUs=2 RealMemory=8000 Gres=gpu:2
NodeName=n2 NodeAddr=10.99.0.3 Port=7002 CPUs=2 RealMemory=8000 Gres=gpu:2
PartitionName=main Nodes=n1,n2 Default=YES GraceTime=20
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
"""


def slurm(*words):
    return subprocess.check_output(words, text=True).strip()


def jobs():
    """Map the id of each job that has not ended to its state."""
    return dict(map(str.split, slurm("squeue", "--noheader", "--format=%i %T").splitlines()))


@contextlib.contextmanager
def running_slurm(folder):
    """Yield the temporary folder of each node, as this process sees it."""
    assert os.getpid() == 1 or os.getppid() == 1, "run `make test-slurm`, which makes namespaces"
    _set_up_network(folder)
    (folder / "slurm.conf").write_text(SETTINGS.format(folder=folder))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
    (folder / "key").write_bytes(os.urandom(1024))
    (folder / "key").chmod(0o600)
    for number in range(2):
        os.mknod(folder / f"gpu{number}", 0o20600, os.makedev(1, 3))
    for name in (
        "state",
        "tmp",
        *(f"{kind}-{node}" for kind in ("spool", "tmp") for node in NODES),
    ):
        (folder / name).mkdir()
    temporary = str(folder / "tmp")
    os.environ.update(SLURM_CONF=str(folder / "slurm.conf"), TMPDIR=temporary, RAY_TMPDIR=temporary)
    with contextlib.ExitStack() as daemons:
        log = daemons.enter_context((folder / "log").open("w"))

        def start(*words):
            daemon = daemons.enter_context(subprocess.Popen(words, stdout=log, stderr=log))
            daemons.callback(daemon.terminate)

        files = {"key-file": "key", "socket": "munge", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "-F", "-f", *(f"--{flag}={folder / x}" for flag, x in files.items()))
        wait_for((folder / "munge").exists)
        start("slurmctld", "-D")
        for node in NODES:
            mount = shlex.join(["mount", "--bind", str(folder / f"tmp-{node}"), temporary])
            script = f"hostname {node} && {mount} && exec slurmd -D -N {node}"
            start("unshare", "--uts", "--mount", "sh", "-c", script)
        idle = ["sinfo", "--noheader", "--partition=main", "--states=idle", "--format=%D"]
        wait_for(lambda: subprocess.run(idle, capture_output=True).stdout.strip() == b"2")
        yield [folder / name for name in ("tmp", "tmp-n1", "tmp-n2")]


def _set_up_network(folder):
    socket.sethostname("login")
    subprocess.check_call(["ip", "link", "set", "lo", "up"])
    for address in ADDRESSES.values():
        subprocess.check_call(["ip", "address", "add", f"{address}/32", "dev", "lo"])
    names = {"localhost": "127.0.0.1", **ADDRESSES}
    hosts = Path(folder, "hosts")
    hosts.write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    subprocess.check_call(["mount", "--bind", hosts, "/etc/hosts"])
