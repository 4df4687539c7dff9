"""Puts the kept model into words: its blend, its thresholds, and the learners that beat it."""

from collections.abc import Iterator

from sweeps.errors import listing
from sweeps.records import BlendResult, Conclusion, Header
from sweeps.records.wording import counted, joined, score_text
from sweeps.report.verdict import gain_cells


def beaten(header: Header, conclusion: Conclusion) -> str | None:
    """Say so if another learner has the better test score."""
    goal = header.goal
    scores = {
        name: peer[goal.metric] for name, peer in conclusion.peers.items() if goal.metric in peer
    }
    name = min(scores, key=lambda name: goal.sign * scores[name], default=None)
    if name is None or goal.sign * (scores[name] - conclusion.test[goal.metric]) >= 0:
        return None
    theirs = score_text(scores[name])
    ours = score_text(conclusion.test[goal.metric])
    if theirs == ours:
        return None
    text = (
        f"On the same test rows, scikit-learn's {name} beats the kept model: its {goal.metric} is "
        f"{theirs}, against {ours}."
    )
    plan = header.design.blend
    blend = conclusion.blend
    if not (plan and blend and blend.networks and name in plan.learners):
        return text
    share = sum(member.share for member in blend.learners if member.name == name)
    return f"{text} It was a candidate, and makes up {share:.0%} of the blend."


def blend_in_brief(blend: BlendResult) -> str:
    """Say what kinds of model the blend is made of."""
    if not blend.learners:
        return "a blend, which averages several networks"
    kinds = [f"{member.name} ({member.share:.0%})" for member in blend.learners]
    networks = [member.share for member in blend.members if member.is_network]
    if networks:
        kinds.insert(0, f"networks ({sum(networks):.0%})")
    return f"a blend of {joined(kinds)}"


def sentences(header: Header, conclusion: Conclusion) -> Iterator[str]:
    if conclusion.blend:
        yield from _blend(conclusion.blend, header.goal.metric)
    for decision in conclusion.decisions:
        yield (
            f"It predicts {decision.label!r} from a probability of {decision.threshold:.3g} on, "
            "which had the best F1 on held-out rows. On the test rows, its precision is then "
            f"{decision.precision:.1%} and its recall {decision.recall:.1%}."
        )


def _blend(blend: BlendResult, metric: str) -> Iterator[str]:
    members = listing(f"{member.name} ({member.share:.0%})" for member in blend.members)
    yield (
        f"The kept model is a blend, chosen from {counted(blend.candidates, 'candidate')} that "
        f"each trained over {blend.folds} folds: {members}."
    )
    gain, interval = gain_cells([blend.gain], blend.gain)
    cost = blend.multiplications / max(blend.single_multiplications, 1)
    decimals = 0 if cost >= 10 else 1
    yield (
        f"Its gain in test {metric} over the recommended trial is {gain} ({interval}), and a "
        f"prediction costs {cost:,.{decimals}f} times as much."
    )
    if blend.learners and blend.networks:
        yield (
            f"A blend of the networks alone has a test {metric} of "
            f"{score_text(blend.networks[metric])}. The verdict is about networks only."
        )
    unseen = "Neither the blend nor its choice had seen the test rows when they were scored."
    if not blend.retrained:
        yield f"{unseen} It is kept as it was scored."
    else:
        yield (
            f"{unseen} Its members were then trained again on all rows, so do not "
            "judge its predictions on this table."
        )
