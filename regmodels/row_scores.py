"""Sums up outputs of any shape as a table of scores, with one line for each row.

The first column is the loss, and the others are the user's metrics. A column's mean is that score,
and its mean over resampled rows varies as the score would. So a verdict needs only this table.

A score that is no mean over rows, such as IoU, gets the jackknife's pseudo-values (Tukey, 1958):
with θ on all n rows and θ₋ without a block of m, that block's rows get θ + (n − m)/m · (θ − θ₋).
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from regmodels.tasks.base import Floats
from regmodels.tasks.other import OtherTask
from regmodels.tasks.own import UnfitFunction

# The user's metrics are called once without each block.
MOST_BLOCKS = 50


def blocks_of(task: OtherTask, rows: int) -> NDArray[np.intp]:
    """Number the blocks of rows that must be resampled together."""
    numbers = np.arange(rows)
    return numbers % MOST_BLOCKS if task.measure and task.resamples_metrics else numbers


@torch.no_grad()
def row_scores(
    task: OtherTask, batches: Iterable[tuple[Tensor, Tensor]], is_resampled: bool
) -> Floats:
    """Score batches of outputs and targets, as [rows, scores].

    Unless the table `is_resampled`, only its means are right, and it takes far fewer calls. The
    batches are held in memory only if there are metrics, which get all rows at once.
    """
    losses = []
    held = []
    for outputs, y in batches:
        targets = task.targets(y, outputs.dtype)
        losses.append(_losses(task, outputs, targets, is_resampled))
        if task.measure:
            held.append((outputs.cpu(), targets.cpu()))
    column = np.concatenate(losses)
    table = np.full((len(column), len(task.metrics)), np.nan)
    table[:, 0] = column
    # The metrics may well fail on the outputs of a network that has diverged.
    if held and np.isfinite(column).all():
        all_outputs = _joined([outputs for outputs, _ in held], 0)
        all_targets = _joined_targets(task, [targets for _, targets in held])
        held.clear()
        needs_spread = is_resampled and task.resamples_metrics
        table[:, 1:] = _metrics(task, all_outputs, all_targets, needs_spread)
    return table


def _losses(task: OtherTask, outputs: Tensor, targets: Tensor, is_resampled: bool) -> Floats:
    found = task.row_losses(outputs, targets)
    if found.ndim or not is_resampled:
        return found.expand(len(targets)).double().cpu().numpy()

    def loss_of(rows: Tensor) -> list[float]:
        return [task.row_losses(outputs[rows], targets[rows]).mean().item()]

    return _pseudo_values([found.item()], loss_of, np.arange(len(targets)))[:, 0]


def _metrics(task: OtherTask, outputs: Tensor, targets: Tensor, is_resampled: bool) -> Floats:
    if is_resampled:
        # The metrics may write to what they get, and the further calls need it as it is.
        found = task.measured(outputs.clone(), targets.clone())
    else:
        found = task.measured(outputs, targets)
    for name in task.known:
        if name not in found:
            raise UnfitFunction(
                task.measure or task.measured,
                f"it returned {name!r} for the first rows, and must do so for any others",
            )
    whole = [found[name] for name in task.known]
    if not is_resampled:
        return np.array([whole])

    def metrics_of(rows: Tensor) -> list[float]:
        of_part = task.measured(outputs.index_select(0, rows), targets.index_select(0, rows))
        return [of_part.get(name, math.nan) for name in task.known]

    return _pseudo_values(whole, metrics_of, blocks_of(task, len(targets)))


def _pseudo_values(
    whole: Sequence[float], scores_of: Callable[[Tensor], list[float]], blocks: NDArray[np.intp]
) -> Floats:
    """Return [rows, scores], centred so that the means are exactly the `whole` scores."""
    sizes = np.bincount(blocks)
    if len(sizes) == 1:
        return np.tile(whole, (len(blocks), 1))
    without = [
        scores_of(torch.from_numpy(np.flatnonzero(blocks != block))) for block in range(len(sizes))
    ]
    # A score may be undefined without some block, as when no other has a label.
    changes = np.nan_to_num(np.subtract(whole, without), nan=0, posinf=0, neginf=0)
    influences = (changes * ((len(blocks) - sizes) / sizes)[:, None])[blocks]
    return np.asarray(whole) + influences - influences.mean(0)


def _joined_targets(task: OtherTask, batches: Sequence[Tensor]) -> Tensor:
    shapes = sorted({y.shape[1:] for y in batches})
    if task.padding is None and len(shapes) > 1:
        raise UnfitFunction(
            task.measure or task.measured,
            f"the metrics get all rows at once, but the targets have the shape {list(shapes[0])} "
            f"in one batch and {list(shapes[-1])} in another, and no value was found that pads "
            "them. Have the collate function pad with one value, such as -100",
        )
    return _joined(batches, task.padding or 0)


def _joined(batches: Sequence[Tensor], padding: float) -> Tensor:
    """Join batches along the rows, and pad the end of each other axis to its greatest length."""
    lengths = [max(sizes) for sizes in zip(*(x.shape[1:] for x in batches), strict=True)]
    joined = batches[0].new_full((sum(map(len, batches)), *lengths), padding)
    for place, batch in zip(joined.split([len(x) for x in batches]), batches, strict=True):
        place[tuple(map(slice, batch.shape))] = batch
    return joined
