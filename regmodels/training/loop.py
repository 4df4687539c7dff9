"""The training loop: step, evaluate, and let stopped members leave."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regmodels.data import Data
from regmodels.models.layout import Layout
from regmodels.models.network import Network
from regmodels.settings import Params, read
from regmodels.training.batches import Batching, BatchOrder
from regmodels.training.stack import Stack
from regmodels.training.stopping import EarlyStopping, Kept, Stopper


@dataclass(frozen=True)
class Member:
    """One network to train, and the patiences to read off it."""

    params: Params
    seed: int
    patiences: Collection[int | None]


@dataclass(frozen=True)
class Trace:
    """One member's training. The arrays have one entry for each evaluation of its stack."""

    kept: dict[int | None, Kept]
    epochs: NDArray[np.float64]
    train_loss: NDArray[np.float64]
    validation_loss: NDArray[np.float64]


def train_stack(
    network: Network, layout: Layout, data: Data, members: Sequence[Member]
) -> list[Trace]:
    """Train members that agree in every shape setting."""
    shape, seeds = members[0].params, [member.seed for member in members]
    order = BatchOrder(read(Batching, shape), len(data.train), seeds, data.train.x.device)
    eval_every = read(EarlyStopping, shape).eval_every or order.steps_per_epoch
    stack = Stack(network, layout, data, [member.params for member in members], seeds)
    stopper = Stopper([member.patiences for member in members], stack.rows)

    training = list(range(len(members)))
    epochs, curves = [], []
    loss_sum, rows_seen = stack.rows.new_zeros(len(training)), 0
    for step, rows in enumerate(order):
        loss_sum.add_(stack.step(rows, step, order.steps), alpha=rows.shape[1])
        rows_seen += rows.shape[1]
        final = step + 1 == order.steps
        if (step + 1) % eval_every and not final:
            continue

        validation_loss = stack.validation_loss().cpu()
        epochs.append((step + 1) / order.steps_per_epoch)
        curves.append(np.full((2, len(members)), np.nan))
        curves[-1][:, training] = loss_sum.cpu().numpy() / rows_seen, validation_loss.numpy()

        going_on = stopper.observe(training, validation_loss, stack.rows, final)
        if not going_on:
            break
        if len(going_on) < len(training):
            training = [training[place] for place in going_on]
            stack.keep(going_on)
            order.keep(going_on)
        loss_sum, rows_seen = stack.rows.new_zeros(len(training)), 0

    by_member = np.stack(curves).T
    return [
        Trace(kept, np.array(epochs), *losses)
        for kept, losses in zip(stopper.kept, by_member, strict=True)
    ]
