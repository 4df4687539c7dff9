"""What the trials of a pack are ranked against: their own arm, in waves that have ended."""

from collections.abc import Sequence

from regmodels.training.halving import Halving
from sweeps.records import Trial
from sweeps.spec.schema import PruneSpec

_MOST_EARLIER = 256


def last_wave_seen(wave: int) -> int:
    """As for a sampler, but the second wave waits for the first, to have something to lose to."""
    return 0 if wave == 1 else wave - 2


def halving_for(pack: Sequence[Trial], trials: Sequence[Trial], prune: PruneSpec) -> Halving:
    """The trials of a pack are of one wave and one split."""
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
