"""Lists what follows from a sweep's result: what to ship, other choices, and what is still open."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sweeps.ledger.snapshot import Snapshot
from sweeps.records import BASELINE, MARGIN, PATIENCE, ArmResult, Conclusion, Difference, Header
from sweeps.records.spec import DEFAULT_TRIALS, FRESH_SEEDS
from sweeps.records.wording import joined, score_text
from sweeps.report.kept_model import beaten, blend_in_brief
from sweeps.report.spending import further
from sweeps.report.verdict import gain_cells

_MOST_NAMED = 5
_WORTH_SAVING = 1.5  # The least factor on a cost.


@dataclass(frozen=True)
class Point:
    label: str
    text: str
    command: str | None = None


def no_verdict(header: Header) -> str | None:
    """Say why a sweep gives no verdict on any method, and how to get one."""
    if header.design.compares:
        return None
    if header.design.methods:
        return "This sweep gives no verdict, since `compare` is false. Set it to true for one."
    start = "This sweep gives no verdict, since it sweeps no method that can be switched off."
    if user_keys := [key for key, axis in header.design.axes.items() if axis.own and axis.swept]:
        key = next((key for key in user_keys if "drop" in key or "decay" in key), "KEY")
        written = "{min: 0.1, max: 0.5, off: 0}"
        return f"{start} For one, give a key of yours its off value, as in `{key}: {written}`."
    return f"{start} For one, give a regularizer a range, as in `dropout: auto`."


def points(sweep: Snapshot) -> list[Point]:
    """List what follows from the story, each with the command that acts on it."""
    conclusion = sweep.conclusion
    if conclusion is None:
        return []
    found = [
        *_other_point(sweep, conclusion),
        *_to_ship(sweep, conclusion),
        *_read_off(sweep, conclusion),
        *_further(sweep, conclusion),
        *_other_arm(sweep, conclusion),
    ]
    if note := beaten(sweep.header, conclusion):
        found.append(Point("Note", note))
    found += [*_to_settle(sweep, conclusion), *_cheaper(sweep, conclusion)]
    if conclusion.arms and sweep.description.caveat:
        found.append(Point("Note", sweep.description.caveat))
    return found


def _other_point(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    for other in conclusion.rivals[1:]:
        text = f"If your training keeps its {other.point} epoch, this reuses what has been trained:"
        command = sweep.start_new(other.point, "--set", f"search.score={other.point}")
        yield Point("Score", text, command)


def _to_ship(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    header = sweep.header
    words = sweep.description
    best = sweep.best
    if conclusion.blend and conclusion.blend.is_worse:
        yield Point(
            "Ship",
            f"The kept model is a blend, and trial {conclusion.best} alone is clearly better: the "
            f"blend's gain is {_lead(conclusion.blend.gain)}. To keep that trial:",
            sweep.start_new("single", "--set", "keep=best"),
        )
        return
    if not (conclusion.arms and best):
        return
    what = f"trial {best.number}"
    if conclusion.blend:
        what = blend_in_brief(conclusion.blend)
    opening = "The kept model is" if words.keeps_model else "The settings are those of"
    text = f"{opening} {what}."
    score = conclusion.test.get(header.judged.metric)
    if score is not None:
        text += f" Its {words.tested} is {score_text(score)}"
        blend = conclusion.blend
        if blend and blend.learners and blend.networks:
            alone = score_text(blend.networks[header.judged.metric])
            text += f", against {alone} for the networks alone"
        text += "."
    yield Point("Ship", text)


def _read_off(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    """Say how to get the ensemble and the early stopping that were read off a script's runs."""
    best = sweep.trials[conclusion.best]
    if conclusion.ensemble:
        count = len(conclusion.ensemble)
        seeds = joined([name.removeprefix("seed-") for name in conclusion.ensemble])
        runs = f"in {joined(conclusion.ensemble)}, within the files below"
        text = f"Average the predictions of the {count} runs "
        text += f"{runs}." if conclusion.files else f"with the seeds {seeds}."
        yield Point("Ensemble", text)
    if not conclusion.saved:
        return
    chosen = best.params.get(PATIENCE)
    patiences = sorted(conclusion.saved)
    if len(patiences) > _MOST_NAMED:
        patiences = [x for x in patiences if x in (patiences[0], chosen, patiences[-1])]
    shares = [f"{conclusion.saved[patience]:.0%} with {patience}" for patience in patiences]
    text = f"Of the epochs, stopping early would save {joined(shares)}."
    if best.outcome.kept_epochs:
        epochs = joined([f"{epoch:g}" for epoch in best.outcome.kept_epochs])
        noun = "epochs" if conclusion.ensemble else "epoch"
        text += (
            f" The settings need the weights of {noun} {epochs}, and the training ran past that."
        )
    yield Point("Patience", text)


def _cheaper(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    """Offer the recommended trial alone, if the blend is not clearly better."""
    blend = conclusion.blend
    if not blend or blend.gain.interval[0] > 0 or blend.is_worse:
        return
    saving = blend.multiplications / max(blend.single_multiplications, 1)
    if saving >= _WORTH_SAVING:
        yield Point(
            "Cheaper",
            f"Trial {conclusion.best} alone predicts with {_share(saving)} of the work, and the "
            f"blend is not clearly better: its gain is {_lead(blend.gain)}. To keep that trial:",
            sweep.start_new("single", "--set", "keep=best"),
        )


def _other_arm(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    """Offer an arm that did better than the recommended trial's, or else a simpler one."""
    best = sweep.trials[conclusion.best]
    top = next((result for result in conclusion.arms if result.arm.name == best.arm), None)
    if top is None or not conclusion.arms[0].test:
        return
    goal, compare = sweep.header.judged, sweep.status.start.spec.compare
    margin = (compare.margin if compare else MARGIN) * goal.error(
        conclusion.arms[0].test[goal.metric]
    )

    def cost(result: ArmResult) -> tuple[int, int]:
        return result.multiplications, len(sweep.header.design.switched_on(result.params))

    def saving(result: ArmResult) -> float:
        return top.multiplications / max(result.multiplications, 1)

    def will_do(result: ArmResult, lead: Difference) -> bool:
        """A lead that may be real is given up only for much less work, and never for no method."""
        is_a_bargain = result.arm != BASELINE and saving(result) >= _WORTH_SAVING
        return lead.gain <= margin or (is_a_bargain and lead.interval[0] <= 0)

    offers = [
        (result, result.behind)
        for result in conclusion.arms
        if result.behind and (result.arm == BASELINE or (result.effect and result.effect.use))
    ]
    better = [(result, lead) for result, lead in offers if lead.gain < -margin]
    simpler = [(x, lead) for x, lead in offers if cost(x) < cost(top) and will_do(x, lead)]
    if better:
        label = "Instead"
        other, lead = min(better, key=lambda offer: offer[1].gain)
    elif simpler:
        label = "Simpler"
        other, lead = min(simpler, key=lambda offer: (cost(offer[0]), offer[1].gain))
    else:
        return
    relation = "did better than" if better else "is not clearly worse than"
    ahead = Difference(gain=-lead.gain, interval=(-lead.interval[1], -lead.interval[0]))
    # The kept blend may well be better than both.
    opening = "Without a blend, using" if conclusion.blend else "Using"
    text = f"{_used(other, opening)} {relation} {_used(top)}: its gain is {_lead(ahead)}."
    if saving(other) >= _WORTH_SAVING:
        text += f" It predicts with {_share(saving(other))} of the work."
    name = other.arm.name
    yield Point(label, f"{text} To use it:", sweep.start_new(name, "--arm", name))


def _further(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    offer = further(sweep, conclusion) if sweep.status.allotment else None
    if offer:
        text, setting = offer
        yield Point("To settle", text, sweep.carry_on(setting))


def _to_settle(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    if sweep.status.allotment:
        return
    unclear = {
        result.arm.name: result.effect.needs
        for result in _judged(conclusion)
        if result.effect and result.effect.word == "unclear"
    }
    seeds = {name: needs["seeds"] for name, needs in unclear.items() if "seeds" in needs}
    if allowed := {name: count for name, count in seeds.items() if count <= FRESH_SEEDS}:
        most = max(allowed.values())
        text = f"About {most:,} fresh seeds would settle {_few(allowed)}:"
        yield Point("To settle", text, sweep.carry_on(f"compare.seeds={most}"))
    if too_many := [name for name in seeds if name not in allowed]:
        yield Point(
            "To settle",
            f"It would take more than the limit of {FRESH_SEEDS:,} fresh seeds to settle "
            f"{_few(too_many)}. Make the score less noisy, for example with more test data.",
        )
    searched = [name for name, needs in unclear.items() if not needs]
    search = sweep.status.search
    budget = DEFAULT_TRIALS if search.shared else search.budget
    if searched and budget:
        text = f"A longer search may settle {_few(searched)}:"
        yield Point("To settle", text, sweep.carry_on(f"search.trials={2 * budget}"))
    if rows := {name: needs["rows"] for name, needs in unclear.items() if "rows" in needs}:
        least = min(rows.values())
        now = conclusion.scored.rows if conclusion.scored else 0
        text = f"It would take {least:,} scored rows or more to settle {_few(rows)}."
        yield Point("To settle", f"{text} This sweep has {now:,}.")


def _judged(conclusion: Conclusion) -> list[ArmResult]:
    return [result for result in conclusion.arms if result.arm.kind == "alone"]


def _used(result: ArmResult, verb: str = "using") -> str:
    arm = result.arm
    what = {
        "baseline": "no method",
        "alone": f"{arm.name} alone",
        "all": "the best combination",
        "all_but": f"all methods but {arm.method}",
    }
    return f"{verb} {what[arm.kind]}"


def _lead(gain: Difference) -> str:
    middle, interval = gain_cells([gain], gain)
    return f"{middle} ({interval})"


def _share(saving: float) -> str:
    return f"{100 / saving:.2g}%"


def _few(names: Collection[str]) -> str:
    return f"{len(names)} of the methods" if len(names) > _MOST_NAMED else joined(names)
