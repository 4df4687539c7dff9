"""Trials are asked in numbered waves, whose sizes depend on neither the budget nor the workers."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from regmodels.randomness import derive
from sweeps.records import Carried, Earlier, Goal, Params, Point, Trial
from sweeps.records.spec import LEARNING_SAMPLERS, SearchSpec
from sweeps.search.draws import Draws, IndependentDraws
from sweeps.search.pruning import last_wave_seen
from sweeps.search.samplers import ArmSampler
from sweeps.spec.space import Space

# Trials share trainings only within a wave, and a grid has nothing to learn between waves.
_GRID_WAVES = (256, 4096)
_SMALLEST = 4
_TRIALS_TO_FULL_WAVES = 1024


@dataclass(frozen=True)
class Proposal:
    split: int
    arm: str
    wave: int
    point: Point
    params: Params
    is_read_off: bool = False


class Proposer(Protocol):
    """Proposes the trials of a search, as a function of the trials so far."""

    budget: int | None  # The trials of each arm, if all arms have as many.

    @property
    def exhausted(self) -> bool:
        """Say whether it has proposed all that it will."""

    def ask(self, trials: Sequence[Trial], has_time_for: Callable[[int], bool]) -> list[Proposal]:
        """Propose the next trials, or none while it must wait for a result."""

    def close(self) -> None:
        """Propose nothing more."""


def wave_sizes(search: SearchSpec, small: bool = False) -> Iterator[int]:
    """Give each arm's wave sizes: 8, 8, 16, 16, 32, … up to `search.wave`.

    `small` waves start at a sixteenth of `search.wave`, and grow with the trials asked so far.
    """
    if small and search.sampler_name in LEARNING_SAMPLERS and not search.prune:
        asked = 0
        most = search.wave
        while True:
            grown = min(asked * most // _TRIALS_TO_FULL_WAVES, asked)
            size = min(max(_SMALLEST, most // 16, grown), most)
            asked += size
            yield size
    blind_grid = search.sampler_name == "grid" and not search.prune
    first, most = _GRID_WAVES if blind_grid else (8, search.wave)
    for doublings in itertools.count():
        size = min(first * 2 ** min(doublings, 32), most)
        yield from (size, size)


class Waves:
    """Each arm searches once on each split, and all these searches advance together."""

    def __init__(
        self,
        arms: Mapping[str, Space],
        search: SearchSpec,
        goals: Sequence[Goal],
        seed: int,
        splits: int = 1,
        first: Sequence[Params] = (),
        earlier: Sequence[Earlier] = (),
        shared: Draws | None = None,
        small: bool = False,
        carried: Sequence[Carried] = (),
    ) -> None:
        self.budget = search.per_arm
        self._search = search
        self._small = small
        self._open: dict[tuple[int, str], ArmSampler] = {}
        for split, (arm, space) in itertools.product(range(splits), arms.items()):
            arm_seed = derive(seed, "search", arm)
            draws = shared or IndependentDraws(arm_seed)
            # The earlier sweep's validation rows are among the test rows of the other splits.
            known = () if split else earlier
            points = [*first, *(x.params for x in carried if (x.split, x.arm) == (split, arm))]
            self._open[split, arm] = ArmSampler(
                space, search.sampler_name, goals, arm_seed, draws, points, known
            )

    @property
    def exhausted(self) -> bool:
        """Say whether every arm has asked for all that it will."""
        return not self._open

    def close(self) -> None:
        self._open = {}

    def ask(
        self, trials: Sequence[Trial], has_time_for: Callable[[int], bool] = lambda trials: True
    ) -> list[Proposal]:
        """Propose the rest of the first wave that is not full, or nothing while it must wait.

        If there is no time for that wave, `budget` becomes what each arm has asked so far.
        """
        asked: dict[tuple[int, str], list[Trial]] = {lane: [] for lane in self._open}
        for trial in trials:
            if (trial.split, trial.arm) in asked:
                asked[trial.split, trial.arm].append(trial)
        budget = self.budget or float("inf")
        self._open = {lane: s for lane, s in self._open.items() if len(asked[lane]) < budget}

        proposals: list[Proposal] = []
        for wave, end in enumerate(itertools.accumulate(wave_sizes(self._search, self._small))):
            room = {lane: max(int(min(end, budget)) - len(asked[lane]), 0) for lane in self._open}
            if room and not any(room.values()):
                continue
            if not room or self._must_wait(wave, trials):
                break
            if trials and not has_time_for(sum(room.values())):
                self.budget = max(map(len, asked.values()))
                self._open = {}
                break
            for (split, arm), count in room.items():
                points = self._open[split, arm].ask(wave, count, asked[split, arm])
                proposals += [Proposal(split, arm, wave, *candidate) for candidate in points]
                if len(points) < count:
                    del self._open[split, arm]
            if proposals:
                break
        return proposals

    def _must_wait(self, wave: int, trials: Sequence[Trial]) -> bool:
        if not self._search.waits:
            return False
        seen = last_wave_seen(wave) if self._search.prune else wave - 2
        return any(trial.wave <= seen and trial.state == "pending" for trial in trials)
