"""What a trial's process is told about its GPU."""

import pytest

from sweeps.backends.function import worker
from sweeps.backends.packs import Pack
from sweeps.driver.opening import opened
from sweeps.driver.plan import make_plan
from sweeps.ledger.home import Home
from sweeps.spec.request import read_request
from sweeps.system.gpus import memory_cap
from tests.small_sweeps import write_sweep

CUDA, ANY = "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"
CAP = "per_process_memory_fraction:0.25"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in (CUDA, ANY, "PYTORCH_HIP_ALLOC_CONF"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("gpus", "users", "wanted"),
    [
        (1, {}, {}),
        (0, {}, {}),
        (0.25, {}, {ANY: CAP}),
        (0.25, {CUDA: ""}, {CUDA: CAP}),
        (0.25, {CUDA: "expandable_segments:True"}, {CUDA: f"expandable_segments:True,{CAP}"}),
        (0.25, {ANY: "max_split_size_mb:64,"}, {ANY: f"max_split_size_mb:64,{CAP}"}),
        (0.5, {ANY: CAP}, {ANY: CAP}),
    ],
)
def test_the_cap_joins_the_users_own_settings(monkeypatch, gpus, users, wanted):
    for name, value in users.items():
        monkeypatch.setenv(name, value)
    assert memory_cap(gpus) == wanted


def printed_by_a_trial(folder, backend, variable, device, gpus):
    code = (
        "import os\n"
        "def train(params, seed):\n"
        f"    print('it is', repr(os.environ.get('{variable}')))\n"
        "    return 1\n"
        "if __name__ == '__main__':\n"
        "    print('value =', train({}, 0))\n"
    )
    request = read_request(write_sweep(folder, backend, code))
    sweep = Home(folder / "home").sweep("small")
    with (
        opened(request, make_plan(request), sweep, None) as (plan, _),
        plan.hand_over().worker(device, gpus) as train,
    ):
        (outcome,) = train(Pack([0], plan.recipes("all", 1))).outcomes
    assert outcome.state == "complete", outcome.error
    return outcome.output


@pytest.mark.parametrize("backend", ["function", "command"])
def test_a_fraction_of_a_gpu_caps_the_trials_torch(tmp_path, backend):
    assert f"it is '{CAP}'" in printed_by_a_trial(tmp_path, backend, ANY, "cuda", 0.25)


def test_a_gpu_without_kernels_is_hidden_from_a_trial_on_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(worker, "kernel_fault", lambda: "torch is built for older GPUs")
    assert "it is ''" in printed_by_a_trial(tmp_path, "command", "CUDA_VISIBLE_DEVICES", "cpu", 0)
