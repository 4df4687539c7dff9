"""Adds to a search the trials that can be read off its trainings.

Each run of a script or a function serves every patience, so each trial comes with those that
differ from it only in that. An ensemble costs several trainings and rarely changes which settings
are best. So the search looks for single networks, and ends by making ensembles of its best.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from sweeps.records import (
    ALL,
    BASELINE,
    ENSEMBLE_SIZE,
    PATIENCE,
    Axis,
    Header,
    Params,
    Trial,
    Value,
    identity,
)
from sweeps.search.knowledge import Knowledge
from sweeps.search.room import Room
from sweeps.search.waves import Proposal, Proposer
from sweeps.spec.axis import stepped
from sweeps.spec.space import Space

# So many values stand for a range.
_MOST_VALUES = 4


class ReadingOff:
    def __init__(
        self,
        header: Header,
        spaces: Mapping[str, Space],
        room: Room,
        search: Callable[[Mapping[str, Space], Room], Proposer],
        is_hurried: bool,
    ) -> None:
        """`search` builds the search that pays for its trials.

        One that `is_hurried` may never come to its end, so it tries ensembles like any method.
        """
        self.budget: int | None = None
        self.exhausted = False
        self._design = design = header.design
        self._spaces = spaces
        self._room = room
        self._knowledge = Knowledge(design, header.goal)
        # Our own networks stop when their patience runs out, and so leave no later epochs to read.
        readouts = (PATIENCE, ENSEMBLE_SIZE) if header.spec.trains_itself else (ENSEMBLE_SIZE,)
        self._values = {
            key: _some_values(axis, design.methods[key])
            for key, axis in design.axes.items()
            if key in readouts and key in design.methods
            if not (axis.own or axis.passed)
        }
        self._largest = 1
        if ENSEMBLE_SIZE in self._values and not is_hurried:
            self._largest = max(map(_size, self._values[ENSEMBLE_SIZE]))
            reserved = (self._largest - 1) * (2 if ALL.name in spaces else 1)
            room = room.holding_back(reserved)
            single = {ENSEMBLE_SIZE: Axis(values=(1,), swept=True)}
            spaces = {
                arm: Space(space.axes | single, space.method)
                for arm, space in spaces.items()
                if arm != ENSEMBLE_SIZE
            }
        self._search = search(spaces, room)

    def close(self) -> None:
        self._search.close()
        self.exhausted = True

    def ask(
        self, trials: Sequence[Trial], has_time_for: Callable[[int], bool] = lambda trials: True
    ) -> list[Proposal]:
        if self.exhausted:
            return []
        proposals = self._search.ask(trials, has_time_for)
        if self._search.exhausted:
            if self._largest > 1 and any(trial.state == "pending" for trial in trials):
                return []
            proposals = [*self._ensembles(trials)]
            self.exhausted = True
        tried = {identity(trial.params) for trial in trials}
        tried.update(identity(proposal.params) for proposal in proposals)
        found = []
        for proposal in proposals:
            found.append(self._located(proposal))
            for params in self._variants(proposal.params):
                arm = self._arm_of(params)
                if arm in self._spaces and identity(params) not in tried:
                    tried.add(identity(params))
                    variant = replace(proposal, arm=arm, params=params, is_read_off=True)
                    found.append(self._located(variant))
        return found

    def _ensembles(self, trials: Sequence[Trial]) -> Iterator[Proposal]:
        """Make ensembles of the baseline's best trial and of the best of all, if there is room."""
        singles = [t for t in trials if t.state == "complete" and t.params.get(ENSEMBLE_SIZE) == 1]
        if self._largest == 1 or not singles:
            return
        needed = self._largest - 1
        tried = {identity(trial.params) for trial in trials}
        model = self._knowledge.final([t for t in trials if t.params.get(ENSEMBLE_SIZE) == 1])
        means = model.mean(self._knowledge.features.of(trial.params for trial in singles))
        ranked = [singles[place] for place in means.argsort(kind="stable")]
        baseline = [trial for trial in ranked if trial.arm == BASELINE.name]
        for trial in (*baseline[:1], ranked[0]):
            params = trial.params | {ENSEMBLE_SIZE: self._largest}
            arm = self._arm_of(params)
            is_wanted = identity(params) not in tried and arm in self._spaces
            if is_wanted and self._room.can_pay(trials, needed):
                needed += self._largest - 1
                tried.update(identity(variant) for variant in self._variants(params))
                yield Proposal(0, arm, trials[-1].wave, {}, params, is_read_off=True)

    def _variants(self, params: Params) -> Iterator[Params]:
        """List the settings that the runs of these also serve."""
        space = Space(self._design.axes)
        most = _size(params.get(ENSEMBLE_SIZE, 1))
        sizes = [x for x in self._values.get(ENSEMBLE_SIZE, ()) if _size(x) <= most]
        for size in sizes or [params.get(ENSEMBLE_SIZE)]:
            for patience in self._values.get(PATIENCE, [params.get(PATIENCE)]):
                variant = {PATIENCE: patience, ENSEMBLE_SIZE: size}
                changed = params | {key: x for key, x in variant.items() if key in params}
                # Another key may apply only with some values of these.
                if space.params({}, changed) == changed:
                    yield changed

    def _arm_of(self, params: Params) -> str:
        on = [*self._design.switched_on(params)]
        return BASELINE.name if not on else on[0] if len(on) == 1 else ALL.name

    def _located(self, proposal: Proposal) -> Proposal:
        space = self._spaces[proposal.arm]
        return replace(
            proposal, point=dict.fromkeys(space.varied, 0) | space.locate(proposal.params)
        )


def _size(value: Value) -> int:
    assert isinstance(value, int)
    return value


def _some_values(axis: Axis, off: Value) -> list[Value]:
    numbers = [*stepped(axis)]
    if len(numbers) > _MOST_VALUES:
        last = len(numbers) - 1
        numbers = [numbers[n * last // (_MOST_VALUES - 1)] for n in range(_MOST_VALUES)]
    return [*dict.fromkeys([off, *axis.values, *numbers])]
