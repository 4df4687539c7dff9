import os
import subprocess
import sys
import tempfile

import psutil
import pytest

from sweeps.executors.ray_tune import fork_server
from tests.end_to_end.commands import alive, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")

WORKER = """
import os, sys, time
print(os.getpid(), "colorsys" in sys.modules, sys.argv[1:], os.environ["MARK"], flush=True)
time.sleep(60)
"""


def test_a_fork_has_the_imports_and_the_stand_ins_settings_and_ends_with_it(tmp_path):
    (script := tmp_path / "worker.py").write_text(WORKER)
    command = [sys.executable, "-P", fork_server.__file__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as short,
        subprocess.Popen([*command, "serve", f"{short}/s", "colorsys"], **pipes) as server,
    ):
        server.stdout.readline()
        words = [*command, f"{short}/s", script, "--node=1"]
        with subprocess.Popen(words, env=os.environ | {"MARK": "mine"}, **pipes) as stand_in:
            pid, said = stand_in.stdout.readline().split(maxsplit=1)
            fork = psutil.Process(int(pid))
            assert said == "True ['--node=1'] mine\n" and fork.ppid() == server.pid
            stand_in.kill()
        wait_for(lambda: not alive([fork]))
    assert server.returncode == 0
