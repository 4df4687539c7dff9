"""A stand-in for a GPU, on which the CUDA tests run wherever there is none.

Its tensors are CPU tensors whose storage is marked. They say that they are on cuda:0, refuse to
meet unmarked ones, and count each transfer. It shows nothing about CUDA's own kernels or speed.
"""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from torch import Tensor, autocast
from torch._C import _functorch
from torch.overrides import TorchFunctionMode

from regmodels.training.steppers import captured
from tests.regmodels.simulated_graph import SimulatedGraph

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
STREAM = SimpleNamespace(wait_stream=lambda _: None)
# These make the host wait for the device.
READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
READS |= {"nonzero", "unique", "bincount", "masked_select", "__format__", "__repr__"}


def tensors_in(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from tensors_in(each)


def storage_of(x):
    while _functorch.is_functorch_wrapped_tensor(x):
        x = _functorch.get_unwrapped(x)
    return x.untyped_storage()


def on_gpu(x):
    return not torch.nn.parameter.is_lazy(x) and hasattr(storage_of(x), "on_gpu")


def marked(result):
    for x in tensors_in(result):
        storage_of(x).on_gpu = True
    return result


class SimulatedGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.transfers = []  # What was read back, or copied to the device, by the function's name.
        self.calls = None  # If it is a list, it gets each call's name and its tensors' shapes.

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("__set__", "_has_compatible_shallow_copy_type"):  # `nn.Module.to` uses these.
            return function(*args)
        if name == "custom_function_call":  # Torch leaves the mode while it calls back.
            return function(args[0], self._within(args[1]), *args[2:])
        if name == "to":
            return self._moved(args[0], *args[1:], **kwargs)
        if name == "cpu":
            return self._moved(args[0], CPU)
        tensors = [*tensors_in([args, [*kwargs.values()]])]
        asked = kwargs.get("device")
        here = any(map(on_gpu, tensors)) if asked is None else torch.device(asked).type == "cuda"
        if not here:
            return function(*args, **kwargs)
        if asked is not None:
            kwargs["device"] = CPU
        if self.calls is not None:
            self.calls.append((name, [x.shape for x in tensors]))
        self._check(name, args, tensors)
        return marked(function(*args, **kwargs))

    def _within(self, function):
        def call(*given):
            with self:
                return function(*given)

        return call

    def _attribute(self, getter, x):
        answers = {"device": GPU, "is_cuda": True, "is_cpu": False}
        name = getattr(getter.__self__, "__name__", "")
        return answers.get(name, marked(getter(x))) if on_gpu(x) else getter(x)

    def _moved(self, x, *args, copy=False, **kwargs):
        dtype, to_gpu = kwargs.get("dtype"), on_gpu(x)
        for given in (*args, kwargs.get("device")):
            if isinstance(given, Tensor):
                dtype, to_gpu = given.dtype, on_gpu(given)
            elif isinstance(given, torch.dtype):
                dtype = given
            elif isinstance(given, str | torch.device):
                to_gpu = torch.device(given).type == "cuda"
        if crosses := to_gpu != on_gpu(x):
            self.transfers.append("to")
        result = x.to(dtype or x.dtype, copy=copy or crosses)
        return marked(result) if to_gpu else result

    def _check(self, name, args, tensors):
        strangers = [x for x in tensors if x.ndim and not on_gpu(x)]
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            from_host = any(isinstance(part, list | np.ndarray) for part in index)
            has_mask = any(x.dtype is torch.bool for x in tensors_in(index))
            if strangers or from_host or has_mask:
                self.transfers.append(name)
        elif name in READS | {"tensor", "as_tensor", "new_tensor"} or (
            name == "copy_" and strangers
        ):
            self.transfers.append(name)
        elif strangers and not name.endswith(("_like", "_as")):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")


@contextlib.contextmanager
def simulated_gpu():
    with (
        mock.patch.object(torch.cuda, "default_generators", (torch.default_generator,)),
        mock.patch.object(torch, "autocast", lambda _, *given: autocast("cpu", *given)),
        SimulatedGpu() as device,
        mock.patch.multiple(
            torch.cuda,
            CUDAGraph=lambda: SimulatedGraph(device),
            current_stream=lambda _: STREAM,
            stream=contextlib.nullcontext,
        ),
        mock.patch.object(captured, "_side_stream", lambda _: STREAM),
    ):
        yield device
