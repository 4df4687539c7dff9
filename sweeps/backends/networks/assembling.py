"""Puts a blend together from the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.torch
from numpy.typing import NDArray

from regmodels.blend import average
from sweeps.backends.networks.blending import out_of_fold_truth
from sweeps.data.arrays import Split
from sweeps.model.card import BlendCard, BlendedLearner, BlendedNetwork
from sweeps.model.kept import KeptModel, blend_prefix, learner_prefix
from sweeps.records import BlendMember, BlendRun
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
    networks: KeptModel | None  # What would be `scored`, had there been no learners.


def blended(best: KeptModel, found: Findings, split: Split, payloads: Payloads) -> Blended | None:
    """Assemble the blend, or return None if no network has completed."""
    offered = candidates(found.header, found.trials, found.best)
    runs = complete_runs(offered, found.runs, "candidate")
    truth = out_of_fold_truth(split, 0)
    picks = sorted(chosen(offered, runs, truth, payloads), key=lambda pick: -pick[1])
    if not picks:
        return None
    scored, held_out = _blend(best, found, picks, truth, payloads)

    networks = None
    if any(run.learner for run in runs):
        only_networks = [run for run in offered if not run.learner]
        network_picks = chosen(only_networks, runs, truth, payloads)
        networks, _ = _blend(best, found, network_picks, truth, payloads)

    shipped = scored
    again = {run.settings: run for run in complete_runs(offered, found.runs, "retrained")}
    if all(run.settings in again for run, _ in picks):
        retrained = [(again[run.settings], count) for run, count in picks]
        truth = out_of_fold_truth(split, len(split.blend_folds) - 1)
        shipped, _ = _blend(best, found, retrained, truth, payloads)
        # It keeps the thresholds whose precision and recall are reported.
        shipped.card = shipped.card.model_copy(update={"thresholds": scored.card.thresholds})

    total = sum(count for _, count in picks)
    members = [
        BlendMember(
            name=run.name, params=run.params, share=count / total, is_network=not run.learner
        )
        for run, count in picks
    ]
    return Blended(scored, shipped, held_out, members, len(runs), networks)


def _blend(
    best: KeptModel,
    found: Findings,
    picks: Sequence[tuple[BlendRun, int]],
    truth: Truth,
    payloads: Payloads,
) -> tuple[KeptModel, NDArray[np.floating]]:
    """Calibrate on the out-of-fold predictions, and return the model with those."""
    tensors = safetensors.torch.load(best.weights)
    networks: list[BlendedNetwork] = []
    learners: list[BlendedLearner] = []
    out_of_fold = []
    for run, count in picks:
        if run.learner:
            prefix = learner_prefix(len(learners))
            learners.append(BlendedLearner(name=run.learner, picks=count))
        else:
            prefix = blend_prefix(len(networks))
            recipe = recipe_of(run.params, found.header.design.axes, 0)
            params = dict(recipe.params)
            arguments = dict(recipe.arguments)
            networks.append(BlendedNetwork(params=params, arguments=arguments, picks=count))
        stored = safetensors.torch.load(payloads(run.number))
        out_of_fold.append(stored.pop(OUT_OF_FOLD).double())
        tensors |= {prefix + name: x for name, x in stored.items()}
    mean = average(truth.task, out_of_fold, [count for _, count in picks])
    temperature = truth.temperature(mean.numpy()) or 1.0
    held_out = truth.task.calibrated(mean, temperature, len(truth.y)).numpy()
    blend = BlendCard(
        networks=networks, learners=learners, temperature=temperature, rows=len(truth.y)
    )
    card = best.card.model_copy(update={"blend": blend, "thresholds": truth.thresholds(held_out)})
    return KeptModel(card, safetensors.torch.save(tensors)), held_out
