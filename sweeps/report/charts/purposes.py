"""What the methods are for, against their strength: sparsity, robustness and diversity."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sweeps.records import ATTACKED, SPARSE_UNITS, Design, Outcome, Trial
from sweeps.report.charts.canvas import BLUE, Chart, finish, new_axes, thinned
from sweeps.verdict.profiles import level_of, levels

_LEVELS = 4


@dataclass(frozen=True)
class Purpose:
    name: str
    methods: tuple[str, ...]
    of: Callable[[Outcome], float | None]


PURPOSES = (
    Purpose("share of zero weights", ("l1",), lambda o: o.measures.zero_weights),
    Purpose("share of active units", SPARSE_UNITS, lambda o: o.measures.active_units),
    Purpose(
        "accuracy under attack",
        ("adversarial", "vat", "double_backprop"),
        lambda o: o.scores.get(ATTACKED),
    ),
    Purpose(
        "error correlation of members",
        ("ensemble_size", "bagging", "feature_fraction", "snapshots"),
        lambda o: o.measures.error_correlation,
    ),
)


def purpose_charts(design: Design, trials: Sequence[Trial]) -> Iterator[Chart]:
    """Draw what each method aims at against its strength, in its own arm and the baseline."""
    for purpose in PURPOSES:
        measured = [trial for trial in trials if purpose.of(trial.outcome) is not None]
        for key in design.methods:
            if key.partition(".")[0] not in purpose.methods:
                continue
            arms = (key, design.arms[0].name)
            shown = [trial for trial in measured if trial.arm in arms and key in trial.params]
            if len({trial.params[key] for trial in shown}) > 1:
                yield _chart(design, purpose, key, shown[thinned(len(shown))])


def _chart(design: Design, purpose: Purpose, key: str, trials: Sequence[Trial]) -> Chart:
    steps = levels(design.axes[key], design.methods[key], [t.params[key] for t in trials], _LEVELS)
    axes = new_axes(2.8)
    places = [level_of(trial.params[key], steps) for trial in trials]
    axes.plot(places, [purpose.of(t.outcome) or 0.0 for t in trials], "o", color=BLUE, alpha=0.5)
    axes.set_xticks(range(len(steps)), [step.name for step in steps], fontsize=8)
    axes.set(xlabel=key, ylabel=purpose.name, xlim=(-0.5, len(steps) - 0.5))
    return finish(axes, f"{key}: {purpose.name}")
