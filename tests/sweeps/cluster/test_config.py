import tomllib
from pathlib import Path

import pytest
import ray

from sweeps.cluster.config import ClusterFile
from sweeps.cluster.kit import write_kit
from sweeps.errors import BadInput

SHIPPED = Path(__file__).parents[3] / "cluster.yaml"


def test_the_shipped_file_lacks_only_an_image():
    file = ClusterFile.read(SHIPPED)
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
    assert f"ray[default,tune]=={ray.__version__}" in needs
    assert (tmp_path / "regmodels/__init__.py").exists()
