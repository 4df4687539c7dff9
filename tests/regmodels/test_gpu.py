"""What the engine promises on a GPU, shown on the simulated one."""

import contextlib
import json
from collections import defaultdict

import pytest
import torch
from torch.profiler import profile

from benchmarks import gpu
from regmodels import Data, Recipe, Rows, fit
from regmodels.architecture import network_of
from regmodels.costs import Sizes
from regmodels.models.precision import Precision
from regmodels.training.steppers import captured
from tests.regmodels.gpu_checks import CHECKS, later_steps_within
from tests.regmodels.simulated_gpu import GPU, simulated_gpu


def test_the_simulated_gpu_refuses_mixed_devices_and_counts_transfers():
    with simulated_gpu() as device:
        x = torch.ones(3, device="cuda")
        assert (x * torch.tensor(2.0)).device == GPU and not device.transfers
        with pytest.raises(RuntimeError, match="same device"):
            x[1:] + torch.ones(2)
        with pytest.raises(TypeError):
            x.numpy()
        assert x[[0]].item() + torch.ones(1).to(x).cpu().numpy()[0] == 2
    assert device.transfers == ["__getitem__", "item", "to", "to"]


@pytest.mark.parametrize("name", CHECKS)
def test_it_agrees_with_the_cpu_in_steps_that_transfer_nothing_and_repeat_their_shapes(name):
    traces = defaultdict(set)

    @contextlib.contextmanager
    def watching(stepper, batch):
        stack, device.calls, device.transfers = stepper.stack, [], []
        yield
        assert not device.transfers
        state = [stack.weights, stepper.gradient, *vars(stack.optimizer).values()]
        state += [x for bound in stack.hooks.bound for x in bound.state.values()]
        addresses = [x.data_ptr() for x in state if torch.is_tensor(x)]
        # The last batch of an epoch may be smaller.
        traces[stepper, batch.indices.shape].add(repr((device.calls, addresses)))

    with simulated_gpu() as device, later_steps_within(watching):
        CHECKS[name]()
    assert traces and {len(own) for own in traces.values()} == {1}


@pytest.mark.parametrize("name", ["allow_tf32", "fp32_precision"])
def test_the_precision_is_set_and_put_back_whichever_api_the_users_code_has_used(name):
    products, convolutions = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    setattr(products, name, wanted := True if name == "allow_tf32" else "tf32")
    try:
        with Precision().on(GPU):
            assert "tf32" not in (products.fp32_precision, convolutions.fp32_precision)
        assert getattr(products, name) == wanted and convolutions.fp32_precision == "tf32"
    finally:
        products.allow_tf32 = False


@pytest.mark.parametrize(
    ("model", "params"),
    [
        ("cnn", {}),
        ("cnn", {"channels": 32, "depth": 3, "batch_norm": True, "dropout": 0.2}),
        ("cnn", {"batch_size": 128, "adversarial": 0.1}),
        ("mlp", {"width": 256, "l2": 0.1}),
    ],
)
def test_a_stack_takes_about_its_estimated_memory(model, params, monkeypatch):
    monkeypatch.setattr(captured, "_MOST_VALUES", 0)  # A simulated graph frees nothing.
    rows, members = Rows(torch.rand(256, 1, 28, 28), torch.arange(256) % 10), 4
    params = {"max_epochs": 1, **params}
    with simulated_gpu():
        data = Data(rows, rows, 10).to(GPU)
        with profile(profile_memory=True) as profiled:
            fit(data, [Recipe(params, seed) for seed in range(members)], model, GPU)
    events = profiled.profiler.kineto_results.events()
    changes = sorted((e.start_ns(), e.nbytes()) for e in events if e.name() == "[memory]")
    peak = torch.tensor([size for _, size in changes]).cumsum(0).max().item()
    shape = (1, 28, 28), 10
    estimate = members * Sizes.of(network_of(model, params, *shape), params, *shape).peak_bytes(
        params
    )
    assert 0.5 < peak / estimate < 2, peak / estimate


def test_the_command_for_users_records_failures_and_times(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "CHECKS", {"good": CHECKS["dropout-mlp"], "bad": lambda: 1 / 0})
    monkeypatch.setattr(gpu.stacking, "SHAPES", {"cuda": [(8, 2)]})
    monkeypatch.setattr(gpu.stacking, "SIDES", {"cuda": 16})
    for name in ("synchronize", "set_sync_debug_mode", "get_device_properties"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: None)
    with simulated_gpu():
        assert not gpu.check(tmp_path / "gpu.json", epochs=1)
    report = json.loads((tmp_path / "gpu.json").read_text())
    assert report["passed"] == ["good"] and "ZeroDivisionError" in report["failed"]["bad"]
    assert "width    8,    2 members" in report["stacking"][1]
