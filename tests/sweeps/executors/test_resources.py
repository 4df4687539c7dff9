from collections import namedtuple

import joblib
import pytest
import torch

from sweeps import BadInput
from sweeps.executors.resources import local_workers
from sweeps.records.spec import ResourcesSpec

Device = namedtuple("Device", "total_memory major minor name")


@pytest.fixture
def machine(monkeypatch):
    def have(gpus, major=8):
        monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
        monkeypatch.setattr(
            torch.cuda, "get_device_properties", lambda n: Device((8 + n) << 30, major, 0, "K80")
        )

    return have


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
def test_workers_use_the_gpus_that_are_present(machine, gpus, asked, count, each):
    machine(gpus)
    workers = local_workers(ResourcesSpec(**asked))
    assert (workers.count, workers.each.gpus) == (count, each)
    assert workers.pack_bytes() == (int(each * 2**31) or asked.get("cpus", 1) << 24)


@pytest.mark.parametrize(
    ("gpus", "asked", "count", "cpus"), [(2, {}, 2, 4), (2, {"cpus": 1}, 2, 1), (0, {}, 8, 1)]
)
def test_workers_that_load_batches_for_a_gpu_get_the_idle_cpus(machine, gpus, asked, count, cpus):
    machine(gpus)
    workers = local_workers(ResourcesSpec(**asked), loads_batches=True)
    assert (workers.count, workers.each.cpus) == (count, cpus)


@pytest.mark.parametrize(
    ("gpus", "per_gpu", "count", "each"), [(2, 1, 2, 1), (2, 4, 8, 0.25), (4, 4, 8, 0.5)]
)
def test_auto_shares_a_gpu_among_small_networks(machine, gpus, per_gpu, count, each):
    machine(gpus)
    workers = local_workers(ResourcesSpec(), per_gpu)
    assert (workers.count, workers.each.gpus) == (count, each)


@pytest.mark.parametrize("cause", ["driver on your system is too old", "newer GPUs than the K80"])
def test_a_gpu_that_torch_cannot_use_is_named_and_auto_takes_the_cpu(machine, monkeypatch, cause):
    def refuse(number):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    machine(1, major=3)
    if "driver" in cause:
        monkeypatch.setattr(torch.cuda, "get_device_properties", refuse)
    assert local_workers(ResourcesSpec()).each.gpus == 0
    with pytest.raises(BadInput, match=cause):
        local_workers(ResourcesSpec(gpus=1))
