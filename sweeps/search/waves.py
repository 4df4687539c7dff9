"""Trials are asked in numbered waves, whose sizes depend on neither the budget nor the workers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from regmodels.randomness import derive
from sweeps.records import Direction, Params, Point, Trial
from sweeps.search.samplers import ArmSampler
from sweeps.spec.schema import SearchSpec
from sweeps.spec.space import Space

# Trials share trainings only within a wave, and a grid has nothing to learn between waves.
_GRID_WAVE = 4096


@dataclass(frozen=True)
class Proposal:
    arm: str
    wave: int
    point: Point
    params: Params


def wave_sizes(search: SearchSpec) -> Iterator[int]:
    """8, 8, 16, 16, 32, … up to `search.wave`, for each arm."""
    if search.sampler == "grid":
        return itertools.repeat(_GRID_WAVE)
    return (min(8 << min(wave // 2, 32), search.wave) for wave in itertools.count())


class Waves:
    def __init__(
        self, arms: Mapping[str, Space], search: SearchSpec, direction: Direction, seed: int
    ) -> None:
        self._arms, self._search = arms, search
        self._open = {
            arm: ArmSampler(space, search.sampler, direction, derive(seed, "search", arm))
            for arm, space in arms.items()
        }

    @property
    def exhausted(self) -> bool:
        """Every arm has asked for all that it will."""
        return not self._open

    def ask(self, trials: Sequence[Trial]) -> list[Proposal]:
        """The first wave that is not yet full. Empty while it must wait for results."""
        own: dict[str, list[Trial]] = {arm: [] for arm in self._arms}
        for trial in trials:
            own[trial.arm].append(trial)
        budget = self._search.budget or float("inf")
        self._open = {arm: s for arm, s in self._open.items() if len(own[arm]) < budget}

        proposals: list[Proposal] = []
        for wave, end in enumerate(itertools.accumulate(wave_sizes(self._search))):
            room = {arm: int(min(end, budget)) - len(own[arm]) for arm in self._open}
            if room and max(room.values()) <= 0:
                continue
            if not room or self._must_wait(wave, trials):
                break
            for arm, count in room.items():
                points = self._open[arm].ask(wave, max(count, 0), own[arm])
                proposals += [Proposal(arm, wave, p, self._arms[arm].params(p)) for p in points]
                if len(points) < count:
                    del self._open[arm]
            if proposals:
                break
        return proposals

    def _must_wait(self, wave: int, trials: Sequence[Trial]) -> bool:
        return self._search.sampler == "tpe" and any(
            trial.state == "pending" and trial.wave <= wave - 2 for trial in trials
        )
