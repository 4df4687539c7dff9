"""What a new sweep takes over from an earlier one."""

from collections.abc import Iterable, Mapping, Sequence

from sweeps.errors import BadKey
from sweeps.records import Earlier, Goal, Trial
from sweeps.spec.axis import encode
from sweeps.spec.space import Space, setting_of
from sweeps.verdict.ranking import rank

_BEST = 100
_OTHERS = 400


def earlier_trials(
    name: str, trials: Iterable[Trial], goals: Sequence[Goal], arms: Mapping[str, Space]
) -> list[Earlier]:
    """Choose the trials that some arm could have run, best first, and thin them if many."""
    complete = [t for t in trials if t.state == "complete" and t.split == 0]
    try:
        complete.sort(key=lambda trial: rank(trial.outcome, goals))
    except KeyError as error:
        raise BadKey("search.warm_start", f"{name!r} did not measure {error}.") from None
    every = [
        Earlier(params=t.params, values=[t.outcome.measured(goal.metric) for goal in goals])
        for t in complete
    ]
    usable = [each for each in every if any(in_space([each], space) for space in arms.values())]
    if not usable:
        raise BadKey(
            "search.warm_start",
            f"none of the {len(complete):,} complete trials of {name!r} lies within these params.",
        )
    return usable[:_BEST] + usable[_BEST :: len(usable) // _OTHERS + 1]


def in_space(earlier: Iterable[Earlier], space: Space) -> list[Earlier]:
    """Keep the trials that lie in the swept axes of `space`. A method that they lack is off."""
    swept = {key: axis for key, axis in space.axes.items() if axis.swept}
    settings = [setting_of(key, axis) for key, axis in swept.items()]
    off = {setting.key: setting.default for setting in settings if setting.has_off}
    inside = []
    for trial in earlier:
        params = off | trial.params
        shared = swept.keys() & params.keys()
        if not shared or not space.admits(params):
            continue
        if all(encode(swept[key], params[key]) is not None for key in shared):
            inside.append(trial.model_copy(update={"params": params}))
    return inside
