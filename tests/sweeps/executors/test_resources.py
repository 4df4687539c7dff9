from collections import namedtuple

import joblib
import pytest
import torch

from sweeps import BadInput
from sweeps.driver.plan import make_plan
from sweeps.executors.resources import gpu_fault, local_workers
from sweeps.records.spec import ResourcesSpec
from sweeps.spec.request import read_request
from tests.small_sweeps import write_sweep

Device = namedtuple("Device", "total_memory major minor name")


@pytest.fixture
def machine(monkeypatch):
    def have(gpus, major=8, minor=0, targets="sm_75 sm_80 sm_90"):
        monkeypatch.setattr(joblib, "cpu_count", lambda: 8)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        monkeypatch.setattr(torch.cuda, "get_arch_list", targets.split)
        monkeypatch.setattr(
            torch.cuda,
            "get_device_properties",
            lambda n: Device((8 + n) << 30, major, minor, "K80"),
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


@pytest.mark.parametrize(
    ("targets", "major", "minor", "fault"),
    [
        ("sm_75 sm_80 sm_90", 12, 0, "older GPUs"),
        ("sm_75 sm_80 sm_90 compute_90", 12, 0, None),
        ("sm_80 sm_90a compute_90a", 10, 0, "older GPUs"),
        ("sm_90a", 9, 0, None),
        ("sm_80 sm_90", 8, 9, None),
        ("sm_75 sm_86", 8, 0, "other GPUs"),
        ("sm_90 sm_120 compute_120", 10, 0, "other GPUs"),
        ("sm_100f", 10, 3, None),
        ("compute_100f", 12, 0, "older GPUs"),
        ("compute_80", 7, 5, "newer GPUs"),
        ("gfx90a gfx942", 9, 4, None),
    ],
)
def test_a_gpu_needs_kernels_of_its_own_generation_or_ptx(machine, targets, major, minor, fault):
    machine(1, major, minor, targets)
    if fault is None:
        assert gpu_fault() is None and local_workers(ResourcesSpec()).each.gpus == 1
        return
    assert local_workers(ResourcesSpec()).each.gpus == 0
    with pytest.raises(BadInput, match=f"{fault} .* compute capability {major}.{minor}"):
        local_workers(ResourcesSpec(gpus=1))


@pytest.mark.parametrize(("backend", "count", "each"), [("networks", 4, 1), ("command", 2, 2)])
def test_only_the_users_own_training_gets_several_gpus(machine, tmp_path, backend, count, each):
    machine(4)
    plan = make_plan(read_request(write_sweep(tmp_path, backend, resources={"gpus": 2})))
    assert (plan.workers.count, plan.workers.each.gpus) == (count, each)
    assert plan.spec.resources.gpus == each  # A cluster's workers are sized from this.
    assert any("taken as 1" in note for note in plan.header.notes) == (each == 1)
