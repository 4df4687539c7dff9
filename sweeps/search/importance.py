"""Which keys mattered, by Optuna's PED-ANOVA."""

from collections.abc import Sequence

from optuna.importance import get_param_importances
from optuna.trial import create_trial

from sweeps.records import Goal, Trial
from sweeps.search.studies import distributions, new_study, quietly
from sweeps.spec.space import Space

_FEWEST_TRIALS = 12
_MOST_TRIALS = 2000


def importances(space: Space, trials: Sequence[Trial], goal: Goal) -> dict[str, float]:
    """Return each key's share of the importance, largest first, or none if trials are too few."""
    scored = [trial for trial in trials if trial.value is not None][:_MOST_TRIALS]
    if len(scored) < _FEWEST_TRIALS or len(space.varied) < 2:
        return {}
    # An arm may hold a key fixed that the sweep varies.
    axes = {key: axis for key, axis in distributions(space).items() if key in scored[0].point}
    study = new_study([goal])
    study.add_trials(
        create_trial(value=t.value, params=t.point, distributions=axes) for t in scored
    )
    with quietly():
        return get_param_importances(study)
