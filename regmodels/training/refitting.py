"""Refitting: a second training, on the training and validation rows together."""

from collections.abc import Sequence
from dataclasses import replace

from regmodels.data import Data
from regmodels.settings import read
from regmodels.training.assembly import FitState, ModelBuilder, TrainedMember
from regmodels.training.batches import Batching
from regmodels.training.loop import train_stack
from regmodels.training.member import Member
from regmodels.training.stopping import EarlyStopping


def refit(builder: ModelBuilder, states: Sequence[FitState]) -> None:
    # Each strategy has its own stack, since others' evaluations would stop `continue` early.
    for strategy in ("steps", "epochs", "continue"):
        pending = [
            s for s in states if s.members and read(EarlyStopping, s.params).refit == strategy
        ]
        if not pending:
            continue
        data = builder.data
        joined = replace(data, train=data.train.joined(data.validation), origin=data)
        members = [
            [
                _member(builder, joined, state, member, strategy)
                for member in state.members
                if not member.is_snapshot
            ]
            for state in pending
        ]
        results = iter(train_stack(builder.network, joined, [m for own in members for m in own]))
        for state, own in zip(pending, members, strict=True):
            earlier = [
                member for member in state.members if member.is_snapshot and strategy == "continue"
            ]
            trained = state.collect([m.seed for m in own], [next(results) for _ in own], None)
            state.members = trained and trained + earlier
            ends = (history.validation_loss[-1] for history in state.histories[-len(own) :])
            if strategy == "continue" and any(
                end >= m.target_loss for end, m in zip(ends, own, strict=True)
            ):
                state.notes.append(
                    "refit: continue reached max_epochs before the validation loss fell to the "
                    "training loss at the stop. Use refit: epochs, or raise params.max_epochs."
                )


def _member(
    builder: ModelBuilder, joined: Data, state: FitState, member: TrainedMember, strategy: str
) -> Member:
    if strategy == "continue":
        train = builder.data.train
        outputs = builder.assemble(state.params, [member]).stage_outputs(train.x)[0]
        loss = (
            builder.data.task.losses(outputs, builder.data.targets(train.y).unsqueeze(0))
            .mean()
            .item()
        )
        return Member(
            {**state.params, "snapshots": 1},
            member.seed,
            initial_weights=member.stages[0],
            target_loss=loss,
        )
    before, now = (
        len(read(Batching, state.params).spans(len(d.train))) for d in (builder.data, joined)
    )
    if strategy == "epochs":
        return Member(state.params, member.seed, last_step=round(member.steps / before * now))
    horizon = before * read(Batching, state.params).max_epochs
    return Member(state.params, member.seed, last_step=member.steps, horizon=horizon)
