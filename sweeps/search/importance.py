"""Which keys mattered, by Optuna's PED-ANOVA."""

import warnings
from collections.abc import Sequence

from optuna.importance import get_param_importances
from optuna.samplers import RandomSampler
from optuna.trial import create_trial

from sweeps.records import Direction, Trial
from sweeps.search.samplers import distributions, quiet_study
from sweeps.spec.space import Space

_FEWEST_TRIALS = 12
_MOST_TRIALS = 2000


def importances(space: Space, trials: Sequence[Trial], direction: Direction) -> dict[str, float]:
    """Shares that sum to 1, largest first. Empty if there is too little to tell keys apart."""
    scored = [trial for trial in trials if trial.value is not None][:_MOST_TRIALS]
    if len(scored) < _FEWEST_TRIALS or len(space.varied) < 2:
        return {}
    study, axes = quiet_study(RandomSampler(), direction), distributions(space)
    study.add_trials(
        create_trial(value=t.value, params=t.point, distributions=axes) for t in scored
    )
    with warnings.catch_warnings(action="ignore"):
        return get_param_importances(study)
