"""Refitting: a second training, on the training and validation rows together."""

from collections.abc import Sequence
from dataclasses import replace

from regmodels.data import Data
from regmodels.settings import Params, read
from regmodels.training.assembly import FitState, ModelBuilder, TrainedMember
from regmodels.training.batches import Batching
from regmodels.training.loop import train_stack
from regmodels.training.member import Member

_NEVER_REACHED = (
    "refit: continue reached max_epochs before the validation loss fell to the "
    "training loss at the stop. Use refit: epochs, or raise params.max_epochs."
)


def refit(builder: ModelBuilder, states: Sequence[FitState]) -> None:
    """Train the members of each state that asks for `refit` again, and replace them."""
    # Each mode has its own stack, since the others' evaluations could stop `continue` early.
    for mode in ("steps", "epochs", "continue"):
        pending = [s for s in states if s.members and s.params.get("refit") == mode]
        if not pending:
            continue
        data = builder.data
        joined = replace(data, train=data.train.joined(data.validation), origin=data)
        members = [
            [_member(builder, joined, s.params, m, mode) for m in s.members if not m.is_snapshot]
            for s in pending
        ]
        results = iter(train_stack(builder.network, joined, [m for own in members for m in own]))
        for state, own in zip(pending, members, strict=True):
            snapshots = [m for m in state.members if m.is_snapshot and mode == "continue"]
            trained = state.collect([m.seed for m in own], [next(results) for _ in own], None)
            state.members = trained + snapshots if trained else []
            ends = (history.validation_loss[-1] for history in state.histories[-len(own) :])
            missed = (end >= m.target_loss for end, m in zip(ends, own, strict=True))
            if mode == "continue" and any(missed):
                state.notes.append(_NEVER_REACHED)


def _member(
    builder: ModelBuilder, joined: Data, params: Params, first: TrainedMember, mode: str
) -> Member:
    """Describe the second training of a member, given the result of its `first`."""
    data, batching = builder.data, read(Batching, params)
    if mode == "continue":
        outputs = builder.assemble(params, [first]).stage_outputs(data.train.x)[0]
        loss = data.task.losses(outputs, data.targets(data.train.y).unsqueeze(0)).mean().item()
        params = {**params, "snapshots": 1}
        return Member(params, first.seed, initial_weights=first.stages[0], target_loss=loss)
    before, now = (len(batching.spans(len(each.train))) for each in (data, joined))
    if mode == "epochs":
        return Member(params, first.seed, last_step=round(first.steps / before * now))
    return Member(params, first.seed, last_step=first.steps, horizon=before * batching.max_epochs)
