"""The training loop: step, evaluate, and let stopped members leave."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regmodels.data import Data
from regmodels.models.network import Network
from regmodels.settings import read
from regmodels.training.assembly import History
from regmodels.training.batches import BatchOrder
from regmodels.training.ensembles import Ensembling, Snapshots
from regmodels.training.halving import Halving
from regmodels.training.member import Member, TrainingResult
from regmodels.training.stack import Stack, stacks_by_seed
from regmodels.training.steppers import stepper_for
from regmodels.training.stopping import EarlyStopping, Stopper
from regmodels.training.watch import CURRENT


def train_stack(
    network: Network, data: Data, members: Sequence[Member], halving: Halving | None = None
) -> list[TrainingResult]:
    """Train members that agree in every shape setting, in as few stacks as they allow."""
    stacks: dict[object, list[int]] = defaultdict(list)
    for number, member in enumerate(members):
        is_alone = len(members) > 1 and network.stacking_error
        stacks[number if is_alone else _stack_key(network, data, member)].append(number)
    results: dict[int, TrainingResult] = {}
    for numbers in stacks.values():
        trained = _train_watched(network, data, [members[n] for n in numbers], halving)
        results |= zip(numbers, trained, strict=True)
    return [results[number] for number in range(len(members))]


def _stack_key(network: Network, data: Data, member: Member) -> object:
    """Return what the members of one stack must have in common."""
    # A stream's batches differ in shape, so only members that see the same rows share a stack.
    if data.train.is_streamed:
        return member.seed, read(Ensembling, member.params).bagging
    return (member.seed,) if stacks_by_seed(network, data) else None


def _train_watched(
    network: Network, data: Data, members: Sequence[Member], halving: Halving | None
) -> list[TrainingResult]:
    if (watch := CURRENT.get()) is None:
        return _Training(network, data, members, halving).run()
    results, state = watch.begin()
    if results is None:
        training = _Training(network, data, members, halving)
        if state:
            training.restore(state)
        watch.finish(
            results := training.run(lambda: watch.note(training.histories, training.state))
        )
    return results


class _Training:
    def __init__(
        self, network: Network, data: Data, members: Sequence[Member], halving: Halving | None
    ) -> None:
        folds, train = data.folds[0] if data.folds else None, data.train
        self._members, self._halving = members, halving
        self._order = order = BatchOrder(members, len(train), train.x.device, folds, train.weight)
        horizon = members[0].horizon or order.steps
        self._stack = Stack(network, data, members, horizon)
        self._lasting = self._stack.hooks.saved()
        self._stopper = Stopper(members, self._stack.evaluated(), order.steps)
        self._snapshots = Snapshots(members, horizon)
        self._training = list(range(len(members)))
        self._evaluated_at: list[int] = []
        self._curves: list[NDArray[np.float64]] = []  # For each evaluation, [2, members].

    def run(self, after_steps: Callable[[], None] = lambda: None) -> list[TrainingResult]:
        stack, order, stopper = self._stack, self._order, self._stopper
        every = read(EarlyStopping, self._members[0].params).eval_every or order.steps_per_epoch
        # The stepper runs undisturbed up to the next evaluation or snapshot.
        pauses = heapq.merge(
            range(every, order.steps, every), sorted({*stopper.last_steps, *self._snapshots.due})
        )
        stepper, stack.after_steps = stepper_for(stack), after_steps
        # A state is saved right after a step, so an evaluation at that step is still to come.
        for done in (done for done, _ in itertools.groupby(pauses) if done >= stack.steps_done):
            for batches in order.between(stack.steps_done, done):
                stepper.advance(batches)
            self._snapshots.take(done, self._training, stack.evaluated)
            if done % every and done not in stopper.last_steps:
                continue
            self._observe(stepper.validation_loss(), done)
            if not (remaining := stopper.still_training(self._training)):
                break
            if len(remaining) < len(self._training):
                del stepper  # This frees its gradient before the stack copies its tensors.
                self._keep(remaining)
                stepper = stepper_for(stack)
        stack.after_steps = lambda: None  # It refers to this object, which would then live on.
        return self._results()

    def _observe(self, validation_loss: NDArray[np.floating], done: int) -> None:
        self._evaluated_at.append(done)
        self._curves.append(np.full((2, len(self._members)), np.nan))
        self._curves[-1][:, self._training] = self._stack.pop_train_loss(), validation_loss
        self._stopper.observe(self._training, validation_loss, self._stack.evaluated(), done)
        if self._halving:
            self._stopper.prune(self._training, self._halving, done / self._order.steps_per_epoch)

    def _keep(self, positions: list[int]) -> None:
        self._training = [self._training[position] for position in positions]
        self._stack.keep(positions)
        self._order.keep(positions)

    def _results(self) -> list[TrainingResult]:
        steps = np.array(self._evaluated_at)
        epochs = steps / self._order.steps_per_epoch
        train, validation = np.stack(self._curves, 2)
        return [
            TrainingResult(
                self._stopper.checkpoints[member],
                self._snapshots.taken[member],
                {name: x[member] for name, x in self._lasting.items()},
                steps,
                epochs,
                train[member],
                validation[member],
            )
            for member in range(len(self._members))
        ]

    def histories(self) -> dict[int, History]:
        """Return the curves so far of each recipe whose first member is in this stack."""
        epochs = np.array(self._evaluated_at) / self._order.steps_per_epoch
        each = np.stack(self._curves).T if self._curves else ()
        return {
            recipe: History(epochs, train, validation, kept=len(epochs) - 1)
            for member, (train, validation) in zip(self._members, each, strict=False)
            for recipe in member.judged_for
        }

    def state(self) -> list[Any]:
        stopping = {name: x for name, x in vars(self._stopper).items() if name != "_members"}
        records = self._evaluated_at, self._curves, self._snapshots.taken
        return [self._training, self._stack.state(), stopping, records]

    def restore(self, state: list[Any]) -> None:
        training, stack, stopping, records = state
        self._keep(training)
        self._stack.restore(stack)
        vars(self._stopper).update(stopping)
        self._evaluated_at, self._curves, self._snapshots.taken = records
