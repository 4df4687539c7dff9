"""Finds the command that a script's first trial would run, for `check`."""

from sweeps.driver.opening import running_status
from sweeps.driver.plan import Plan
from sweeps.ledger.home import Home
from sweeps.spec.request import Request
from sweeps.spec.space import recipe_of


def first_command(plan: Plan, request: Request, home: Home) -> list[str]:
    """Return the command, and then a line on its config file. Other sweeps have neither."""
    show = plan.prepared.show_command
    if show is None:
        return []
    # This imports Optuna, which the check of other sweeps need not wait for.
    from sweeps.stages.proposers import proposer_for

    status = running_status(plan, None, request, home)
    proposer = proposer_for(plan.header, plan.spaces, plan.first, plan.spec.search, status)
    first = proposer.ask([], lambda trials: True)[0]
    return [*show(recipe_of(first.params, plan.prepared.axes, plan.spec.seed))]
