"""Puts a blend together from the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch
from numpy.typing import NDArray

from regmodels.blend import average
from sweeps.backends.networks.blending import out_of_fold_truth
from sweeps.data.arrays import Split
from sweeps.model.card import BlendCard, BlendedNetwork
from sweeps.model.kept import KeptModel, blend_prefix
from sweeps.records import BlendMember, BlendRun, identity
from sweeps.spec.space import recipe_of
from sweeps.verdict.advice import Findings
from sweeps.verdict.blending import OUT_OF_FOLD, candidates, chosen, complete_runs
from sweeps.verdict.scorer import Payloads
from sweeps.verdict.scores import Truth


@dataclass(frozen=True)
class Blended:
    scored: KeptModel  # It has seen no test row.
    shipped: KeptModel
    held_out: NDArray[np.floating]  # These are the out-of-fold predictions of `scored`.
    members: list[BlendMember]
    candidates: int


def blended(best: KeptModel, found: Findings, split: Split, payloads: Payloads) -> Blended | None:
    """Assemble the blend, or return None if no candidate has completed."""
    offered = candidates(found.header, found.trials, found.best)
    runs = complete_runs(offered, found.runs, "candidate")
    if not runs:
        return None
    truth = out_of_fold_truth(split, 0)
    picks = sorted(chosen(offered, runs, truth, payloads), key=lambda pick: -pick[1])
    scored, held_out = _blend(best, found, picks, truth, payloads)

    shipped = scored
    again = {identity(run.params): run for run in complete_runs(offered, found.runs, "retrained")}
    if all(identity(run.params) in again for run, _ in picks):
        retrained = [(again[identity(run.params)], count) for run, count in picks]
        truth = out_of_fold_truth(split, len(split.blend_folds) - 1)
        shipped, _ = _blend(best, found, retrained, truth, payloads)
        # It keeps the thresholds whose precision and recall are reported.
        shipped.card = shipped.card.model_copy(update={"thresholds": scored.card.thresholds})

    total = sum(count for _, count in picks)
    members = [
        BlendMember(name=run.preset or f"trial {run.trial}", params=run.params, share=count / total)
        for run, count in picks
    ]
    return Blended(scored, shipped, held_out, members, len(runs))


def _blend(
    best: KeptModel,
    found: Findings,
    picks: Sequence[tuple[BlendRun, int]],
    truth: Truth,
    payloads: Payloads,
) -> tuple[KeptModel, NDArray[np.floating]]:
    """Calibrate on the out-of-fold predictions, and return the model with those."""
    tensors = safetensors.torch.load(best.weights)
    networks = []
    out_of_fold = []
    for number, (run, count) in enumerate(picks):
        stored = safetensors.torch.load(payloads(run.number))
        out_of_fold.append(stored.pop(OUT_OF_FOLD).double())
        tensors |= {blend_prefix(number) + name: x for name, x in stored.items()}
        recipe = recipe_of(run.params, found.header.design.axes, 0)
        networks.append(
            BlendedNetwork(
                params=dict(recipe.params), arguments=dict(recipe.arguments), picks=count
            )
        )
    mean = average(truth.task, out_of_fold, [count for _, count in picks])
    temperature = truth.temperature(mean.numpy()) or 1.0
    held_out = truth.task.calibrated(mean, temperature, len(truth.y)).numpy()
    blend = BlendCard(networks=networks, temperature=temperature, rows=len(truth.y))
    card = best.card.model_copy(update={"blend": blend, "thresholds": truth.thresholds(held_out)})
    return KeptModel(card, safetensors.torch.save(tensors)), held_out
