"""Puts the model to keep together from the ledger: the recommended trial, or a blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from regmodels.blend import average
from sweeps.model.card import BlendCard, BlendedNetwork
from sweeps.model.kept import KeptModel, blend_prefix
from sweeps.records import REFIT, BlendMember, Run, identity
from sweeps.spec.space import recipe_of
from sweeps.verdict.advice import Findings
from sweeps.verdict.blending import OUT_OF_FOLD, candidates, chosen, complete_runs
from sweeps.verdict.scores import Truth


@dataclass(frozen=True)
class Assembled:
    scored: KeptModel  # It has seen no test row.
    shipped: KeptModel
    held_out: NDArray[np.floating]  # `scored`'s predictions for the last rows before the test rows.
    members: list[BlendMember] = field(default_factory=list)
    candidates: int = 0


def single(model: KeptModel, x: NDArray[np.floating], truth: Truth) -> Assembled:
    """Give the recommended trial the thresholds that suit the validation rows `x`."""
    if model.card.params.get(REFIT):  # It has trained on them.
        return Assembled(model, model, np.empty((0, truth.task.outputs)))
    with model.restored() as ensemble:
        seen = ensemble.predict(torch.from_numpy(x)).double().numpy()
    card = model.card.model_copy(update={"thresholds": truth.thresholds(seen)})
    return Assembled(model := KeptModel(card, model.weights), model, seen)


def blended(
    best: KeptModel,
    found: Findings,
    truth: Truth,
    retrained: Truth,
    payload: Callable[[int], bytes],
) -> Assembled | None:
    """Assemble the blend, or return None if no candidate has completed."""
    offered = candidates(found.header, found.trials, found.best)
    runs = complete_runs(offered, found.runs, "candidate")
    if not runs:
        return None
    first, picks = zip(
        *sorted(chosen(offered, runs, truth, payload), key=lambda pair: -pair[1]), strict=True
    )
    scored, held_out = _blend(best, found, first, picks, truth, payload)
    again = {identity(x.params): x for x in complete_runs(offered, found.runs, "retrained")}
    second = [again[key] for run in first if (key := identity(run.params)) in again]
    shipped = scored
    if len(second) == len(first):
        shipped, _ = _blend(best, found, second, picks, retrained, payload)
        # It keeps the thresholds whose precision and recall are reported.
        shipped.card = shipped.card.model_copy(update={"thresholds": scored.card.thresholds})
    members = [
        BlendMember(
            name=run.preset or f"trial {run.trial}", params=run.params, share=n / sum(picks)
        )
        for run, n in zip(first, picks, strict=True)
    ]
    return Assembled(scored, shipped, held_out, members, len(runs))


def _blend(
    best: KeptModel,
    found: Findings,
    runs: Sequence[Run],
    picks: Sequence[int],
    truth: Truth,
    payload: Callable[[int], bytes],
) -> tuple[KeptModel, NDArray[np.floating]]:
    """Calibrate on the out-of-fold predictions, and return the model with those."""
    tensors, networks, out_of_fold = safetensors.torch.load(best.weights), [], []
    for number, (run, count) in enumerate(zip(runs, picks, strict=True)):
        own = safetensors.torch.load(payload(run.number))
        out_of_fold.append(own.pop(OUT_OF_FOLD).double())
        tensors |= {blend_prefix(number) + name: x for name, x in own.items()}
        recipe = recipe_of(run.params, found.header.design.axes, 0)
        networks.append(
            BlendedNetwork(
                params=dict(recipe.params), arguments=dict(recipe.arguments), picks=count
            )
        )
    mean, rows = average(truth.task, out_of_fold, picks), len(truth.y)
    temperature = truth.temperature(mean.numpy()) or 1.0
    held_out = truth.task.calibrated(mean, temperature, rows).numpy()
    blend = BlendCard(networks=networks, temperature=temperature, rows=rows)
    card = best.card.model_copy(update={"blend": blend, "thresholds": truth.thresholds(held_out)})
    return KeptModel(card, safetensors.torch.save(tensors)), held_out
