import json

from sweeps.executors.ray_tune.autoscaler import possible_nodes
from sweeps.executors.resources import Size


def test_the_launchers_file_on_the_head_says_how_a_cluster_can_grow(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert possible_nodes(is_on_head=True) == []
    kinds = {"head": {}, "gpu": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 5}}
    config = {"max_workers": 2, "head_node_type": "head", "available_node_types": kinds}
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    assert possible_nodes(is_on_head=True) == [Size(0, 0), Size(4, 1), Size(4, 1)]
    assert possible_nodes(is_on_head=False) is None
    monkeypatch.setenv("RAY_USAGE_STATS_KUBERAY_IN_USE", "1")
    assert possible_nodes(is_on_head=True) is None
