"""Boosting: each member becomes a chain of networks whose outputs add up."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch

from regmodels.data import row_losses
from regmodels.settings import Params, read
from regmodels.training.drafts import Draft, Part, Workbench
from regmodels.training.ensembles import Ensembling
from regmodels.training.loop import train_stack
from regmodels.training.member import Member

_STEP_SIZES = 11


def boost(bench: Workbench, drafts: Sequence[Draft]) -> None:
    for stage in itertools.count(1):
        asking = [d for d in drafts if d.parts and read(Ensembling, d.params).boosting >= stage]
        if not asking:
            return
        members = [
            Member(draft.params, part.seed, (draft.patience,), earlier=part.stages)
            for draft in asking
            for part in draft.parts
        ]
        traces = iter(train_stack(bench.network, bench.data, members))
        for draft in asking:
            seeds = [part.seed for part in draft.parts]
            kept = draft.read_off(seeds, [next(traces) for _ in seeds], draft.patience)
            new = [part.stages for part in kept if not part.is_snapshot]
            chains = [
                replace(p, stages=p.stages + row) for p, row in zip(draft.parts, new, strict=False)
            ]
            if chains:
                _shrink_last_stage(bench, draft.params, chains)
            draft.parts = chains


def _shrink_last_stage(bench: Workbench, params: Params, chains: Sequence[Part]) -> None:
    """Scale its output layer by the best factor. As 0 is among them, the loss cannot rise."""
    train = bench.data.train
    outputs = bench.assemble(params, chains).stage_outputs(train.x)
    before, targets = outputs[:-1].sum(0), bench.data.targets(train.y).unsqueeze(0)
    sizes = torch.linspace(0, 1, _STEP_SIZES).to(outputs)
    losses = torch.stack(
        [row_losses(before + size * outputs[-1], targets).mean(1) for size in sizes]
    )
    for chain, size in zip(chains, sizes[losses.argmin(0)], strict=True):
        views = bench.layout.views(chain.stages[-1].unsqueeze(0))
        for name in bench.network.output_scales:
            views[name].mul_(size)
