"""Turns a conclusion into a decision: what to use, what to leave out, and what is still open."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sweeps.backends.registry import describe
from sweeps.ledger.snapshot import Snapshot
from sweeps.records import ALL, BASELINE, ArmResult, Conclusion, Difference, Header
from sweeps.records.spec import FRESH_SEEDS
from sweeps.records.wording import score_text, settings_text
from sweeps.report.kept_model import beaten
from sweeps.report.verdict import gain_cells

_MOST_NAMED = 5
_WORTH_SAVING = 1.5  # The least factor on a cost.


@dataclass(frozen=True)
class Point:
    label: str
    text: str
    command: str | None = None


def headline(header: Header, conclusion: Conclusion) -> str:
    """Say which methods to use and which to leave out, after any doubt about the winner."""
    return " ".join([*_two_winners(header, conclusion), _decision(header, conclusion)])


def _two_winners(header: Header, conclusion: Conclusion) -> Iterator[str]:
    if not conclusion.rivals:
        return
    yield "The winner depends on which weights your training keeps."
    for winner in conclusion.rivals:
        swept = {key: x for key, x in winner.params.items() if header.design.axes[key].swept}
        yield (
            f"By the {winner.point} epoch it is trial {winner.trial} ({settings_text(swept)}), "
            f"whose {header.goal.metric} is {score_text(winner.value)}."
        )
    used, other = (winner.point for winner in conclusion.rivals)
    yield f"What follows is by the {used}. For the {other}, add `search: {{score: {other}}}`."


def _decision(header: Header, conclusion: Conclusion) -> str:
    if not conclusion.arms:
        return _without_comparison(header, conclusion)
    if conclusion.ignores_seeds:
        return (
            "There is no verdict, since every seed gave the same scores, and so a gain cannot be "
            "told from luck. Have your training take its seed from regsweep, as {seed} in a "
            "command or as a function's second argument, and fix no seed of its own."
        )
    baseline = conclusion.arms[0]
    if baseline.state != "complete":
        return f"The baseline {baseline.state}, so no gain over it could be measured."
    tested = describe(header).tested
    by_word = _by_word(conclusion)
    helps = by_word.pop("helps", [])
    hurts = by_word.pop("hurts", [])
    together = any(result.arm == ALL and _word(result) == "helps" for result in conclusion.arms)
    idle = [*by_word.pop("negligible", []), *by_word.pop("unclear", [])]
    sentences = []
    if helps:
        sentences.append(f"Use {_joined(helps)}, which {_verb('help', helps)} on {tested}.")
    elif together:
        sentences.append(f"Use the best combination, which helps on {tested}.")
    if hurts:
        on = "" if sentences else f" on {tested}"
        sentences.append(f"Leave out {_joined(hurts)}, which {_verb('hurt', hurts)}{on}.")
    if idle:
        named = f"{len(idle)} methods" if len(idle) > _MOST_NAMED else _joined(idle)
        gain = f"{_verb('show', idle)} no clear gain"
        if not sentences:
            gain += f" in {tested}"
        if together and not helps:
            sentences.append(f"Alone, {named} {gain}.")
        else:
            sentences.append(f"You can do without {named}, which {gain}.")
    sentences += [f"Training with {_joined(names)} {state}." for state, names in by_word.items()]
    return " ".join(sentences)


def _without_comparison(header: Header, conclusion: Conclusion) -> str:
    metric = header.goal.metric
    words = describe(header)
    if conclusion.value is not None:
        return f"Use trial {conclusion.best}, whose {metric} is {score_text(conclusion.value)}."
    if conclusion.blend and conclusion.blend.is_worse:
        return (
            f"Use trial {conclusion.best}. Its {words.tested} is "
            f"{score_text(conclusion.blend.single[metric])}, against "
            f"{score_text(conclusion.test[metric])} for the blend that is kept."
        )
    kept = "the blend" if conclusion.blend else f"trial {conclusion.best}"
    return (
        f"Use {kept}. Its {words.tested} is {score_text(conclusion.test[metric])}, "
        f"against {score_text(conclusion.reference[metric])} for {words.reference}."
    )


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
    """List what follows from the headline, each with the command that acts on it."""
    conclusion = sweep.conclusion
    if conclusion is None:
        return []
    found = [
        *_other_point(sweep, conclusion),
        *_to_ship(sweep, conclusion),
        *_cheaper(sweep, conclusion),
        *_simpler(sweep, conclusion),
        *_to_settle(sweep, conclusion),
    ]
    if note := beaten(sweep.header, conclusion):
        found.append(Point("Note", note))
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
    what = f"trial {best.number}, with {settings_text(sweep.shown(best))}"
    if conclusion.blend:
        what = "a blend, which averages several networks"
    opening = "The kept model is" if words.keeps_model else "The best settings are those of"
    text = f"{opening} {what}."
    score = conclusion.test.get(header.judged.metric)
    if score is not None:
        text += f" Its {words.tested} is {score_text(score)}."
    if best.arm == ALL.name and not conclusion.blend and len(header.design.methods) > 1:
        text += " It is the best combination, where the verdict is on each method alone."
    yield Point("Ship", text)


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


def _simpler(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
    """Offer the cheapest arm that the recommended trial's arm does not clearly beat."""
    best = sweep.trials[conclusion.best]
    top = next((result for result in conclusion.arms if result.arm.name == best.arm), None)
    if top is None:
        return

    def cost(result: ArmResult) -> tuple[int, int]:
        methods = sweep.header.design.methods
        on = [key for key, off in methods.items() if result.params.get(key, off) != off]
        return result.multiplications, len(on)

    candidates = [result for result in conclusion.arms if _word(result) == "helps"]
    if not candidates:
        candidates = [result for result in conclusion.arms if result.arm == BASELINE]
    offers = [
        (result, result.behind)
        for result in candidates
        if result.behind and result.behind.interval[0] <= 0 and cost(result) < cost(top)
    ]
    if not offers:
        return
    simpler, lead = min(offers, key=lambda offer: (cost(offer[0]), offer[1].gain))
    # The kept blend may well be better than both.
    opening = "Without a blend, using" if conclusion.blend else "Using"
    relation = "does worse than" if lead.interval[1] < 0 else "is not clearly better than"
    text = f"{_used(top, opening)} {relation} {_used(simpler)}: the difference is {_lead(lead)}."
    saving = top.multiplications / max(simpler.multiplications, 1)
    if saving >= _WORTH_SAVING:
        text += f" The latter predicts with {_share(saving)} of the work."
    name = simpler.arm.name
    yield Point("Simpler", f"{text} To use it:", sweep.start_new(name, "--arm", name))


def _to_settle(sweep: Snapshot, conclusion: Conclusion) -> Iterator[Point]:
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
    budget = sweep.status.search.budget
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


def _by_word(conclusion: Conclusion) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for result in _judged(conclusion):
        groups.setdefault(_word(result), []).append(result.arm.name)
    return groups


def _word(result: ArmResult) -> str:
    if result.effect:
        return result.effect.word
    return "could not be measured" if result.state == "complete" else result.state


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
    return f"{len(names)} of the methods" if len(names) > _MOST_NAMED else _joined(names)


def _joined(names: Collection[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def _verb(verb: str, subjects: Sequence[str]) -> str:
    return verb if len(subjects) > 1 else f"{verb}s"
