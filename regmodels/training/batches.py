"""Which rows each member sees at each step."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regmodels.data import FoldRanges
from regmodels.randomness import Rng, derive
from regmodels.settings import Role, read, setting, values_of
from regmodels.training.ensembles import Ensembling
from regmodels.training.member import Member

# Short epochs are shuffled several at a time. Right after a training step the processor's caches
# hold none of this code, and it takes several times as long.
_EPOCHS_AHEAD = 16
_INDICES_AHEAD = 1 << 17


@dataclass(frozen=True)
class Batching:
    batch_size: int = setting(
        "Rows in each step", default=32, role=Role.SHAPE, at_least=1, search=(32, 64, 128, 256)
    )
    max_epochs: int = setting(
        "Passes over the training rows, at most", default=100, role=Role.SHAPE, at_least=1
    )

    def spans(self, rows: int) -> list[slice]:
        """Cut an epoch into batches. A last batch of one row joins the batch before it."""
        starts = list(range(0, rows, self.batch_size))
        if self.batch_size > 1 and len(starts) > 1 and rows - starts[-1] == 1:
            starts.pop()
        return [slice(start, end) for start, end in itertools.pairwise([*starts, rows])]


@dataclass(frozen=True)
class Batches:
    """Holds the rows of consecutive steps within one epoch."""

    shuffles: Tensor  # [shuffles, rows]
    shuffle_of: Tensor  # [members]
    bounds: Sequence[int]  # Where in a shuffle each batch starts, and where the last one ends.
    seed: int = 0  # The first member's for this epoch, for a dataset's own random draws.

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[Tensor]:
        """Yield the row indices [members, batch] of each step."""
        for start, end in itertools.pairwise(self.bounds):
            yield self.shuffles[:, start:end].index_select(0, self.shuffle_of)


class BatchOrder:
    """Shuffles the rows anew in each epoch, in the same way for members with the same seed."""

    def __init__(
        self,
        members: Sequence[Member],
        rows: int,
        device: torch.device,
        folds: FoldRanges | None = None,
        weight: Tensor | None = None,
    ) -> None:
        batching = read(Batching, members[0].params)
        rows = int(folds.counts.max()) if folds else rows
        bags = values_of(Ensembling, "bagging", (member.params for member in members))
        own = [(m.seed, bag, m.fold) for m, bag in zip(members, bags, strict=True)]
        distinct = {key: place for place, key in enumerate(sorted(set(own)))}
        seeds, bagged, fold_of = (list(column) for column in zip(*distinct, strict=True))
        self._rng, self._seed = Rng(seeds, "batch order", device), seeds[0]
        self._shuffle_of = torch.tensor([distinct[key] for key in own], device=device)
        self._samples = None
        if any(bagged) or folds:
            drawn = Rng(seeds, "bootstrap", device).once(
                lambda source: source.integers(rows, size=rows)
            )
            whole = torch.arange(rows, device=device)
            samples = torch.where(torch.tensor(bagged, device=device)[:, None], drawn, whole)
            self._samples = folds.indices(fold_of, samples) if folds else samples
        self._rows, self._weight = rows, weight
        self._bounds = [0, *(span.stop for span in batching.spans(rows))]
        self._epochs = batching.max_epochs
        self._epochs_ahead = min(math.ceil(_INDICES_AHEAD / (rows * len(seeds))), _EPOCHS_AHEAD)
        self._ahead: dict[int, Tensor] = {}
        self.steps_per_epoch = len(self._bounds) - 1
        self.steps = batching.max_epochs * self.steps_per_epoch

    def keep(self, members: list[int]) -> None:
        self._shuffle_of = self._shuffle_of[members]

    def _by_weight(self, shuffles: Tensor, weight: Tensor) -> Tensor:
        """Repeat each row in proportion to its weight, by systematic sampling.

        The expected loss is then the weighted one, and no regularizer need know of weights.
        """
        ends = weight[shuffles].double().cumsum(1)
        starts = self._rng.once(lambda source: source.random(1))
        marks = self._rng.once(lambda source: source.permutation(self._rows)) + starts
        places = torch.searchsorted(ends, marks * ends[:, -1:] / self._rows, right=True)
        return shuffles.gather(1, places.clamp_(max=self._rows - 1))

    def _shuffled(self, epoch: int) -> Tensor:
        shuffles = self._rng.at(epoch).once(lambda source: source.permutation(self._rows))
        if self._samples is not None:
            shuffles = self._samples.gather(1, shuffles)
        if self._weight is not None:
            shuffles = self._by_weight(shuffles, self._weight)
        return shuffles

    def _shuffles(self, epoch: int) -> Tensor:
        if epoch not in self._ahead:
            epochs = range(epoch, min(epoch + self._epochs_ahead, self._epochs))
            self._ahead = {each: self._shuffled(each) for each in epochs}
        return self._ahead[epoch]

    def between(self, start: int, stop: int) -> Iterator[Batches]:
        """Yield the batches of the steps from `start` up to `stop`, epoch by epoch."""
        while start < stop:
            epoch, first = divmod(start, self.steps_per_epoch)
            bounds = self._bounds[first : first + stop - start + 1]
            yield Batches(
                self._shuffles(epoch), self._shuffle_of, bounds, derive(self._seed, epoch)
            )
            start += len(bounds) - 1
