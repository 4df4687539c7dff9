"""Boosting: each member becomes a chain of networks whose outputs add up."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch

from regmodels.settings import Params
from regmodels.training.assembly import FitState, ModelBuilder, TrainedMember
from regmodels.training.loop import train_stack
from regmodels.training.member import Member

_STEP_SIZES = 11


def boost(builder: ModelBuilder, states: Sequence[FitState]) -> None:
    """Add boosting stages to the members of each state that asks for them."""
    for stage in itertools.count(1):
        pending = [s for s in states if s.members and s.boosting >= stage]
        if not pending:
            return
        members = [
            Member(state.params, member.seed, (state.patience,), earlier_stages=member.stages)
            for state in pending
            for member in state.members
        ]
        results = iter(train_stack(builder.network, builder.data, members))
        for state in pending:
            seeds = [member.seed for member in state.members]
            kept = state.collect(seeds, [next(results) for _ in seeds], state.patience)
            # These are copied, since they are scaled in place below.
            new = [(member.stages[0].clone(),) for member in kept if not member.is_snapshot]
            chains = [
                replace(m, stages=m.stages + last)
                for m, last in zip(state.members, new, strict=False)
            ]
            if chains:
                _shrink_last_stage(builder, state.params, chains)
            state.members = chains


def _shrink_last_stage(
    builder: ModelBuilder, params: Params, chains: Sequence[TrainedMember]
) -> None:
    """Scale the last stage's outputs by the factor in [0, 1] with the least training loss."""
    train = builder.data.train
    outputs = builder.assemble(params, chains).stage_outputs(train.x)
    before, targets = outputs[:-1].sum(0), builder.data.targets(train.y).unsqueeze(0)
    sizes = torch.linspace(0, 1, _STEP_SIZES).to(outputs)
    losses = torch.stack(
        [builder.data.task.losses(before + size * outputs[-1], targets).mean(1) for size in sizes]
    )
    for chain, size in zip(chains, sizes[losses.argmin(0)], strict=True):
        views = builder.layout.views(chain.stages[-1].unsqueeze(0))
        for name in builder.network.output_scales:
            views[name].mul_(size)
