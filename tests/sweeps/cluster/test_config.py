import importlib.metadata
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import ray

from sweeps.cluster.config import ClusterFile
from sweeps.cluster.kit import write_kit
from sweeps.errors import BadInput

ROOT = Path(__file__).parents[3]
SHIPPED, HOSTS = ROOT / "cluster.yaml", ROOT / "examples/cluster/hosts.yaml"


def test_the_shipped_file_lacks_only_an_image():
    file = ClusterFile.read(SHIPPED).provider
    (blank,) = file.blanks()
    assert blank.startswith("ImageId") and "0 to 4 spot g5.xlarge" in file.machines()[-1]


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("idle_timeout_minutes", "idle_minutes", "idle_minutes"),
        ("region: us-west-2", "region: us-west2", "us-west-2"),
        ("region: us-west-2", "region: us-west-2\n  availability_zone: us-east-1a", "not in"),
        ("cache_stopped_nodes: false", "cache_stoped_nodes: false", "unknown key"),
        ("g5.xlarge", "g5.xlarg", "g5.xlarge"),
        ("InstanceMarketOptions", "InstanceMarketOption", "InstanceMarketOptions"),
        ("VolumeSize: 150", "VolumeSize: large", "VolumeSize"),
        ("m6i.xlarge", "m6i.xlarge\n      InstanceMarketOptions: {MarketType: spot}", "ledger"),
        ("    max_workers: 4", "    max_workers: 0", "no worker ever starts"),
        ("auth_mode: token", "auth_mode: disabled", "auth_mode"),
        ("host=127.0.0.1", "host=0.0.0.0", "beyond loopback"),
        ("--autoscaling-config=~/ray_bootstrap_config.yaml", "", "--autoscaling-config"),
        ("\nsetup_commands:", "\ninitialization_commands:", "nightly"),
        ("head_node_type: head", "head_node_type: nope", "head_node_type"),
        ("type: aws", "type: gcp", "--address"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, part):
    text = SHIPPED.read_text()
    assert old in text
    (file := tmp_path / "cluster.yaml").write_text(text.replace(old, new))
    with pytest.raises(BadInput) as caught:
        ClusterFile.read(file)
    assert part in str(caught.value)


def test_the_kit_has_the_code_and_this_machines_versions(tmp_path):
    write_kit(tmp_path)
    pins = dict(x.split("==") for x in (tmp_path / "constraints.txt").read_text().split())
    assert pins["ray"] == ray.__version__ and "+" not in pins["torch"] and "pytest" not in pins
    needs = tomllib.loads((tmp_path / "pyproject.toml").read_text())["project"]["dependencies"]
    assert any(need.startswith(f"ray[default,tune]=={ray.__version__}") for need in needs)
    assert (tmp_path / "regmodels/__init__.py").exists()
    assert "pip" in needs  # Ray installs `requirements` with it.


def test_nodes_that_share_a_home_install_into_folders_of_their_own(tmp_path):
    def write_program(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}")
        path.chmod(0o755)

    def run_on(node, command):
        path = f"{tmp_path / 'bin'}:{os.defpath}"
        env = {"HOME": str(tmp_path), "NODE": node, "PATH": path}
        return subprocess.check_output(["bash", "-c", command], env=env, text=True)

    (tmp_path / "regsweep-kit").mkdir()
    (tmp_path / "regsweep-kit/python-version").write_text("3.11")
    (tmp_path / ".bashrc").write_text("alias work='source other/venv/bin/activate'")
    write_program(tmp_path / "bin/uname", "echo $NODE")
    for node in ("head", "worker"):
        # This uv installs a program that tells which node's hardware it was built for.
        uv = 'if [ $1 = venv ]; then mkdir -p venv/bin; exit; fi\necho "echo $NODE" > $4/bin/built'
        write_program(tmp_path / f"regsweep-nodes/{node}/uv/bin/uv", uv + "\nchmod +x $4/bin/built")
        for command in ClusterFile.read(HOSTS).provider.written["setup_commands"]:
            run_on(node, command)
    for node in ("head", "worker"):
        assert run_on(node, ". ~/.bashrc; built") == f"{node}\n"


def test_the_kit_leaves_each_node_its_own_cuda_libraries(tmp_path, monkeypatch):
    requires, cuda = importlib.metadata.requires, ["nvidia-cublas==13.1", "triton==3.6"]
    monkeypatch.setattr(
        importlib.metadata, "requires", lambda name: cuda if name == "torch" else requires(name)
    )
    write_kit(tmp_path)
    for pins in (tmp_path / "constraints.txt", ROOT / "constraints.txt"):
        assert not [x for x in pins.read_text().split() if x.startswith(("nvidia", "triton"))]
    assert "--torch-backend auto" in SHIPPED.read_text()


def test_hosts_have_the_commands_of_aws_and_say_what_is_left_to_fill_in():
    aws, hosts = (ClusterFile.read(path).provider for path in (SHIPPED, HOSTS))
    commands = [key for key in aws.written if key.endswith("_commands")]
    assert len(commands) == 5 and all(aws.written[key] == hosts.written[key] for key in commands)
    assert hosts.blanks()[:3] == ["provider.head_ip", "provider.worker_ips", "auth.ssh_user"]


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("worker_ips", "workers_ips", "Did you mean 'worker_ips'"),
        ("[YOUR_FIRST_WORKER, YOUR_SECOND_WORKER]", "one", "give a list"),
        ("YOUR_FIRST_WORKER", "YOUR_HEAD", "named twice"),
        ("  ssh_user: YOUR_ACCOUNT", "", "auth.ssh_user"),
        ("  ssh_private_key: ~/.ssh/regsweep", "", "auth.ssh_private_key"),
        ("auth_mode: token", "auth_mode: disabled", "auth_mode"),
    ],
)
def test_a_mistake_in_a_list_of_hosts_is_named(tmp_path, old, new, part):
    (file := tmp_path / "hosts.yaml").write_text(HOSTS.read_text().replace(old, new))
    with pytest.raises(BadInput, match=part):
        ClusterFile.read(file)


def test_the_image_finds_gkes_driver_and_the_job_names_its_kuberay():
    image, job = (HOSTS.with_name(name).read_text() for name in ("Dockerfile", "rayjob.yaml"))
    (line,) = (line for line in image.splitlines() if line.startswith("ENV LD_LIBRARY_PATH="))
    assert "/usr/local/nvidia/lib64" in line
    assert "KubeRay 1.5.1" in job and f'rayVersion: "{ray.__version__}"' in job
