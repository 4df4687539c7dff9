"""The stages of every sweep, in order."""

from collections.abc import Callable

from sweeps.stages.base import Context, Stage
from sweeps.stages.blend import Blend
from sweeps.stages.confirm import Confirm
from sweeps.stages.finals import Finals
from sweeps.stages.search import Search

STAGES: tuple[Callable[[Context], Stage], ...] = (
    Search,
    Finals,
    Confirm,
    Blend,
)
