"""The training loop: step, evaluate, and let stopped members leave."""

import heapq
import itertools
from collections.abc import Sequence

import numpy as np

from regmodels.data import Data
from regmodels.models.network import Network
from regmodels.settings import read
from regmodels.training.batches import BatchOrder
from regmodels.training.ensembles import Snapshots
from regmodels.training.halving import Halving
from regmodels.training.member import Member, TrainingResult
from regmodels.training.stack import Stack
from regmodels.training.steppers import stepper_for
from regmodels.training.stopping import EarlyStopping, Stopper


def train_stack(
    network: Network, data: Data, members: Sequence[Member], halving: Halving | None = None
) -> list[TrainingResult]:
    """Train members that agree in every shape setting."""
    if len(members) > 1 and network.stacking_error:
        return [train_stack(network, data, [member], halving)[0] for member in members]
    folds = data.folds[0] if data.folds else None
    order = BatchOrder(members, len(data.train), data.train.x.device, folds, data.train.weight)
    eval_every = read(EarlyStopping, members[0].params).eval_every or order.steps_per_epoch
    horizon = members[0].horizon or order.steps
    stack = Stack(network, data, members, horizon)
    state = stack.hooks.saved()
    stopper = Stopper(members, stack.evaluated(), order.steps)
    snapshots = Snapshots(members, horizon)

    training = list(range(len(members)))
    stepper, evaluated_at, curves = stepper_for(stack), [], []
    # The stepper runs undisturbed up to the next evaluation or snapshot.
    pauses = heapq.merge(
        range(eval_every, order.steps, eval_every), sorted({*stopper.last_steps, *snapshots.due})
    )
    for done, _ in itertools.groupby(pauses):
        for batches in order.between(stack.steps_done, done):
            stepper.advance(batches)
        snapshots.take(done, training, stack.evaluated)
        if done % eval_every and done not in stopper.last_steps:
            continue

        weights, validation_loss = stack.evaluated(), stepper.validation_loss()
        evaluated_at.append(done)
        curves.append(np.full((2, len(members)), np.nan))
        curves[-1][:, training] = stack.pop_train_loss(), validation_loss

        stopper.observe(training, validation_loss, weights, done)
        if halving:
            stopper.prune(training, halving, done / order.steps_per_epoch)
        if not (remaining := stopper.still_training(training)):
            break
        if len(remaining) < len(training):
            del stepper  # This frees its gradient before the stack copies its tensors.
            training = [training[position] for position in remaining]
            stack.keep(remaining)
            order.keep(remaining)
            stepper = stepper_for(stack)

    steps = np.array(evaluated_at)
    return [
        TrainingResult(
            stopper.checkpoints[member],
            snapshots.taken[member],
            {name: x[member] for name, x in state.items()},
            steps,
            steps / order.steps_per_epoch,
            *losses,
        )
        for member, losses in enumerate(np.stack(curves).T)
    ]
