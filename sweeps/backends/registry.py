"""Every backend, and the one place where a sweep's backend is chosen."""

from sweeps.backends.base import Backend, Description
from sweeps.backends.function.backend import FunctionBackend
from sweeps.backends.function.command import CommandBackend
from sweeps.backends.networks.backend import NetworksBackend
from sweeps.errors import BadKey
from sweeps.records import Header
from sweeps.records.spec import SweepSpec

# The first whose key is in the sweep file is chosen. The last is the default.
BACKENDS: tuple[Backend, ...] = (
    CommandBackend(),
    FunctionBackend(),
    NetworksBackend(),
)


def backend_for(spec: SweepSpec) -> Backend:
    """Choose the backend, and refuse keys that are each valid but do not go together."""
    backend = next((each for each in BACKENDS if getattr(spec, each.key)), BACKENDS[-1])
    for key, at_fault, problem in (*backend.conflicts(spec), *spec.conflicts()):
        if at_fault:
            raise BadKey(key, problem)
    return backend


def describe(header: Header) -> Description:
    return next(each for each in BACKENDS if each.name == header.subject.backend).describe(header)
