"""What the trials of a pack are ranked against: their own arm, in waves that have ended."""

from collections.abc import Sequence

from regmodels.training.halving import Halving
from sweeps.records import Trial
from sweeps.records.spec import PruneSpec

_MOST_EARLIER = 256


def last_wave_seen(wave: int) -> int:
    """Return the last wave to rank against. It lags by two, but the second sees the first."""
    return 0 if wave == 1 else wave - 2


def halving_for(pack: Sequence[Trial], trials: Sequence[Trial], prune: PruneSpec) -> Halving:
    """Gather the earlier scores that a pack is ranked against. Its trials share wave and split."""
    last_wave = last_wave_seen(pack[0].wave)
    seen = [trial for trial in trials if trial.split == pack[0].split and trial.wave <= last_wave]
    earlier = {}
    for arm in {trial.arm for trial in pack}:
        past = [trial.outcome.rungs for trial in seen if trial.arm == arm][-_MOST_EARLIER:]
        rungs = range(max(map(len, past), default=0))
        earlier[arm] = [[scores[rung] for scores in past if rung < len(scores)] for rung in rungs]
    return Halving(prune.after, prune.factor, [trial.arm for trial in pack], earlier)
