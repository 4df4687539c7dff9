"""What is settled about a sweep at its first start."""

from sweeps.records.design import Design, Goal
from sweeps.records.spec import StoredSpec
from sweeps.records.subject import Subject
from sweeps.records.values import Record


class Header(Record):
    """Only the `subject` may change, and that only until the sweep has a result.

    Ranking reads `goals`, the search and the comparison read `design`, and the backend reads
    `subject`. The other fields identify the sweep and say how to repeat it.
    """

    id: str
    name: str
    created: float
    spec: StoredSpec  # The sweep file, after --set.
    versions: dict[str, str]
    notes: list[str] = []  # Sentences on how it trains and searches.
    goals: list[Goal]
    design: Design
    subject: Subject

    @property
    def goal(self) -> Goal:
        """The first goal, which gives a trial its value."""
        return self.goals[0]

    @property
    def judged(self) -> Goal:
        """The goal that gives an arm its gain."""
        predicted = self.subject.predicted
        return self.design.judged or (predicted and predicted.judged) or self.goal
