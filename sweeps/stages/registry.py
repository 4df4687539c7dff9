"""The stages of every sweep, in order."""

from collections.abc import Callable

from sweeps.stages.base import Context, Stage
from sweeps.stages.blend import Blend
from sweeps.stages.choose import Choose
from sweeps.stages.confirm import Confirm, ConfirmWithinBudget
from sweeps.stages.finals import Finals
from sweeps.stages.search import Search

Stages = tuple[Callable[[Context], Stage], ...]

STAGES: Stages = (Search, Finals, Confirm, Blend)
# These run where one search serves all arms by default.
STAGES_OF_ONE_SEARCH: Stages = (Search, Choose, Confirm, Blend)
# These run where a budget has been divided among them.
STAGES_WITHIN_BUDGET: Stages = (Search, Choose, ConfirmWithinBudget, Blend)
