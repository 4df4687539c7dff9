"""This module knows which GPUs a build of torch runs on, and how to limit its use of one."""

import os
import re
import warnings

import torch

# torch reads only the first of these that is set.
_ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF")
_FRACTION = "per_process_memory_fraction"
_TARGET = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")


def kernel_fault() -> str | None:
    """Say which of this machine's GPUs torch has no kernels for, or return None."""
    with warnings.catch_warnings(action="ignore"):
        try:
            devices = [*map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))]
        except (RuntimeError, AssertionError):
            return None  # The driver is at fault, and torch calls no GPU available.
        targets = [*filter(None, map(_TARGET.fullmatch, torch.cuda.get_arch_list()))]
    if not targets:  # ROCm names its targets in another way.
        return None
    for device in devices:
        capability = (device.major, device.minor)
        if not any(_runs_on(target, capability) for target in targets):
            return _describe(device.name, capability, targets)
    return None


def _capability(target: re.Match[str]) -> tuple[int, int]:
    return int(target[2]), int(target[3])


def _runs_on(target: re.Match[str], capability: tuple[int, int]) -> bool:
    """Apply CUDA's rules of compatibility.

    Machine code (`sm_80`) runs on later GPUs of the same major version, and PTX (`compute_80`) on
    all later ones. The suffix `a` binds either to one version, and `f` to one major version.
    """
    kind, suffix = target[1], target[4]
    built_for = _capability(target)
    if suffix == "a":
        return capability == built_for
    if kind == "compute" and not suffix:
        return capability >= built_for
    return capability[0] == built_for[0] and capability >= built_for


def _describe(name: str, capability: tuple[int, int], targets: list[re.Match[str]]) -> str:
    built_for = sorted(map(_capability, targets))
    age = "other"
    if capability < built_for[0]:
        age = "newer"
    elif capability > built_for[-1]:
        age = "older"
    return (
        f"torch {torch.__version__} is built for {age} GPUs than the {name}, which needs a build "
        f"for compute capability {capability[0]}.{capability[1]}"
    )


def memory_cap(gpus: float) -> dict[str, str]:
    """Return the variable that holds a new process's torch to a fraction of its GPU's memory.

    The user's settings of the allocator are kept, and so is a fraction among them.
    """
    if not 0 < gpus < 1:
        return {}
    present = [name for name in _ALLOCATOR_VARIABLES if name in os.environ]
    if not present:
        return {"PYTORCH_ALLOC_CONF": f"{_FRACTION}:{gpus:g}"}
    variables = {}
    # Which of them counts depends on the trial's build of torch.
    for name in present:
        settings = [setting for setting in os.environ[name].split(",") if setting.strip()]
        if _FRACTION not in os.environ[name]:
            settings.append(f"{_FRACTION}:{gpus:g}")
        variables[name] = ",".join(settings)
    return variables
