"""A stand-in for CUDA's graphs, for the simulated GPU.

As on a GPU, capturing changes no tensor, and a replay runs no Python of the step: it repeats each
recorded operation, with the same numbers as arguments and on the same memory.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def aliases(value):
    """New tensors on the same memory, which keep their shapes whatever befalls the originals."""
    return tree_map_only(torch.Tensor, torch.Tensor.detach, value)


def tensors(value):
    return [x for x in tree_leaves(value) if torch.is_tensor(x)]


def addresses(value):
    return {x.untyped_storage().data_ptr() for x in tensors(value)}


class SimulatedGraph(TorchDispatchMode):
    def __init__(self, device):
        super().__init__()
        self._device, self._operations, self._overwritten = device, [], []

    def pool(self):
        return None

    def capture_begin(self, pool, capture_error_mode):
        self._transfers = len(self._device.transfers)
        self.__enter__()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs, parameters = kwargs or {}, operation._schema.arguments
        given = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
        written = [given[x.name] for x in parameters if x.alias_info and x.alias_info.is_write]
        if torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        self._overwritten += [(x.detach(), x.clone()) for x in tensors(written)]
        result = operation(*args, **kwargs)
        if written or not addresses(result) & addresses(given):  # A view needs no replay.
            outputs = [] if written else tensors(result)
            self._operations.append((operation, *aliases((args, kwargs, outputs))))
        return result

    def capture_end(self):
        self.__exit__(None, None, None)
        with torch._C.DisableTorchFunction():
            while self._overwritten:
                x, before = self._overwritten.pop()
                x.copy_(before)
        if transfers := self._device.transfers[self._transfers :]:
            raise RuntimeError(f"{transfers} not permitted when stream is capturing")

    def replay(self):
        with torch._C.DisableTorchFunction():
            for operation, args, kwargs, outputs in self._operations:
                for x, new in zip(outputs, tensors(operation(*args, **kwargs)), strict=False):
                    x.copy_(new)
