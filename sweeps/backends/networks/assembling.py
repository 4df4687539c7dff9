"""Puts a blend together from the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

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

_Picks = Sequence[tuple[BlendRun, int]]


class _Calibration(NamedTuple):
    temperature: float
    rows: int
    thresholds: list[float]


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
    calibration, held_out = _calibrated(picks, truth, payloads)
    scored = _blend(best, found, picks, calibration, payloads)

    networks = None
    if any(run.learner for run in runs):
        only_networks = [run for run in offered if not run.learner]
        network_picks = chosen(only_networks, runs, truth, payloads)
        of_networks, _ = _calibrated(network_picks, truth, payloads)
        networks = _blend(best, found, network_picks, of_networks, payloads)

    shipped = scored
    again = {run.settings: run for run in complete_runs(offered, found.runs, "retrained")}
    if all(run.settings in again for run, _ in picks):
        retrained = [(again[run.settings], count) for run, count in picks]
        shipped = _blend(best, found, retrained, calibration, payloads)

    total = sum(count for _, count in picks)
    members = [
        BlendMember(
            name=run.name, params=run.params, share=count / total, is_network=not run.learner
        )
        for run, count in picks
    ]
    return Blended(scored, shipped, held_out, members, len(runs), networks)


def _calibrated(
    picks: _Picks, truth: Truth, payloads: Payloads
) -> tuple[_Calibration, NDArray[np.floating]]:
    """Calibrate on the out-of-fold predictions, and return those too."""
    each = [safetensors.torch.load(payloads(run.number))[OUT_OF_FOLD].double() for run, _ in picks]
    mean = average(truth.task, each, [count for _, count in picks])
    temperature = truth.temperature(mean.numpy()) or 1.0
    held_out = truth.task.calibrated(mean, temperature, len(truth.y)).numpy()
    return _Calibration(temperature, len(truth.y), truth.thresholds(held_out)), held_out


def _blend(
    best: KeptModel, found: Findings, picks: _Picks, calibration: _Calibration, payloads: Payloads
) -> KeptModel:
    tensors = safetensors.torch.load(best.weights)
    networks: list[BlendedNetwork] = []
    learners: list[BlendedLearner] = []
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
        tensors |= {prefix + name: x for name, x in stored.items() if name != OUT_OF_FOLD}
    temperature, rows, thresholds = calibration
    blend = BlendCard(networks=networks, learners=learners, temperature=temperature, rows=rows)
    card = best.card.model_copy(update={"blend": blend, "thresholds": thresholds})
    return KeptModel(card, safetensors.torch.save(tensors))
