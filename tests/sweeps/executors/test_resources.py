from collections import namedtuple

import joblib
import pytest
import torch

from sweeps.executors.resources import local_workers
from sweeps.spec.schema import ResourcesSpec

Device = namedtuple("Device", "total_memory")


@pytest.mark.parametrize(
    ("gpus", "asked", "count", "each"),
    [
        (0, {}, 8, 0),
        (0, {"cpus": 3}, 2, 0),
        (2, {"gpus": "auto"}, 2, 1),
        (2, {"gpus": 0}, 8, 0),
        (2, {"gpus": 0.4}, 4, 0.4),
        (2, {"gpus": 0.1}, 8, 0.1),
    ],
)
def test_workers_use_the_gpus_that_are_present(monkeypatch, gpus, asked, count, each):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda n: Device((8 + n) << 30))
    workers = local_workers(ResourcesSpec(**asked))
    assert (workers.count, workers.each.gpus) == (count, each)
    assert workers.pack_bytes() == (int(each * 2**30) or asked.get("cpus", 1) << 24)
