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
    seen, split = last_wave_seen(pack[0].wave), pack[0].split
    earlier = {}
    for arm in {trial.arm for trial in pack}:
        past = [
            t.outcome.rungs for t in trials if (t.arm, t.split) == (arm, split) and t.wave <= seen
        ]
        past = past[-_MOST_EARLIER:]
        rungs = range(max(map(len, past), default=0))
        earlier[arm] = [[own[rung] for own in past if rung < len(own)] for rung in rungs]
    return Halving(prune.after, prune.factor, [trial.arm for trial in pack], earlier)
