"""Refitting: a second training, on the training and validation rows together."""

from collections.abc import Sequence
from dataclasses import replace

from regmodels.data import Data, row_losses
from regmodels.settings import read
from regmodels.training.batches import Batching
from regmodels.training.drafts import Draft, Part, Workbench
from regmodels.training.loop import train_stack
from regmodels.training.member import Member
from regmodels.training.stopping import EarlyStopping


def refit(bench: Workbench, drafts: Sequence[Draft]) -> None:
    # Each way has its own stack: they evaluate at different steps, and `continue` would notice.
    for way in ("steps", "epochs", "continue"):
        asking = [d for d in drafts if d.parts and read(EarlyStopping, d.params).refit == way]
        if not asking:
            continue
        data = bench.data
        joined = replace(data, train=data.train.joined(data.validation), origin=data)
        members = [
            [
                _member(bench, joined, draft, part, way)
                for part in draft.parts
                if not part.is_snapshot
            ]
            for draft in asking
        ]
        traces = iter(train_stack(bench.network, joined, [m for own in members for m in own]))
        for draft, own in zip(asking, members, strict=True):
            earlier = [part for part in draft.parts if part.is_snapshot and way == "continue"]
            parts = draft.read_off([m.seed for m in own], [next(traces) for _ in own], None)
            draft.parts = parts and parts + earlier
            ends = (history.validation_loss[-1] for history in draft.histories[-len(own) :])
            if way == "continue" and any(
                end >= m.enough_loss for end, m in zip(ends, own, strict=True)
            ):
                draft.notes.append(
                    "refit: continue reached max_epochs before the validation loss fell to the "
                    "training loss at the stop. Use refit: epochs, or raise params.max_epochs."
                )


def _member(bench: Workbench, joined: Data, draft: Draft, part: Part, way: str) -> Member:
    if way == "continue":
        train = bench.data.train
        outputs = bench.assemble(draft.params, [part]).stage_outputs(train.x)[0]
        loss = row_losses(outputs, bench.data.targets(train.y).unsqueeze(0)).mean().item()
        return Member(
            {**draft.params, "snapshots": 1}, part.seed, start=part.stages[0], enough_loss=loss
        )
    before, now = (
        len(read(Batching, draft.params).spans(len(d.train))) for d in (bench.data, joined)
    )
    if way == "epochs":
        return Member(draft.params, part.seed, last_step=round(part.steps / before * now))
    horizon = before * read(Batching, draft.params).max_epochs
    return Member(draft.params, part.seed, last_step=part.steps, horizon=horizon)
