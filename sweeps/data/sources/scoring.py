"""Tries the user's loss and metrics on made-up outputs, before a sweep of a `Dataset` starts."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from regmodels.streams import UnfitData
from regmodels.tasks import Task
from regmodels.tasks.broadcasting import refuse_broadcasting, refuse_unpaired_metrics
from regmodels.tasks.other import OtherTask
from regmodels.tasks.own import OwnTask, UnfitFunction
from sweeps.errors import BadKey
from sweeps.records import Direction
from sweeps.records.spec import SearchSpec
from sweeps.usercode.loading import Imported
from sweeps.verdict.directions import usual_direction

Shapes = tuple[tuple[int, ...], tuple[int, ...]]


def own_task(
    base: Task,
    loss: Callable[..., Any] | None,
    measure: Callable[..., Any] | None,
    directions: Mapping[str, Direction],
    shapes: Shapes,
) -> OwnTask | OtherTask:
    """Give a task the user's loss and metrics."""
    if isinstance(base, OtherTask):
        return replace(base, loss=loss, measure=measure, known=directions)
    return OwnTask(base, loss, measure, directions, shapes)


@dataclass(frozen=True)
class ScoringCheck:
    """The loss gets one batch. The metrics get all validation rows, to see every class."""

    base: Task
    output_shape: tuple[int, ...]
    batch: Tensor  # The targets of a training batch.
    validation: Tensor

    @property
    def shapes(self) -> Shapes:
        """The shapes of one row's outputs and targets, as the user's code has them."""
        return self.output_shape, tuple(self.batch.shape[1:])

    def try_functions(self, theirs: Imported) -> list[str]:
        """Call the loss and the metrics, and return the names of the metrics."""
        with blaming(theirs, "loss"):
            if loss := theirs.optional("loss"):
                outputs, y = self._made_up(self.batch)
                task = own_task(self.base, loss, None, {}, self.shapes)
                if not task.row_losses(outputs.requires_grad_(), y).requires_grad:
                    raise UnfitFunction(loss, "its result has no gradient. Compute it with torch")
        with blaming(theirs, "metrics"):
            measure = theirs.optional("metrics")
            if measure is None:
                return []
            task = own_task(self.base, None, measure, {}, self.shapes)
            return list(task.measured(*self._made_up(self.validation)))

    def directions(self, names: Collection[str], search: SearchSpec) -> dict[str, Direction]:
        """Take each metric's direction from the sweep file, from the task, or from its name."""
        if "loss" in names:
            raise BadKey("metrics", "it returns 'loss'. Give your loss under `loss`, or rename it.")
        known = {name: metric.direction for name, metric in self.base.metrics.items()}
        known.update(zip(search.metric, search.direction or (), strict=False))
        directions = {}
        for name in names:
            direction = known.get(name) or usual_direction(name)
            if direction is None and name in search.metric:
                raise BadKey(
                    "search.direction", f"missing. Say whether {name!r} is best at min or max."
                )
            directions[name] = direction or "min"
        return directions

    def refuse_broadcasting(self, theirs: Imported) -> None:
        if loss := theirs.optional("loss"):
            with blaming(theirs, "loss"):
                refuse_broadcasting(loss, *self._made_up(self.batch))
        if measure := theirs.optional("metrics"):
            outputs, y = self._made_up(self.validation)
            with blaming(theirs, "metrics"):
                refuse_broadcasting(measure, outputs, y)
                refuse_unpaired_metrics(measure, outputs, y)

    def _made_up(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return random outputs and the targets `y`, both as the user's functions get them."""
        # A built-in network's shape is left open.
        shape = [self.base.outputs if size == -1 else size for size in self.output_shape]
        outputs = torch.rand(len(y), *shape, generator=torch.Generator())
        if y.is_floating_point():
            y = y.float()
        return outputs, y.reshape(len(y), *self.shapes[1])


@contextlib.contextmanager
def blaming(theirs: Imported, key: str) -> Iterator[None]:
    """Turn an error in the user's code into a message that names the key and their line."""
    try:
        yield
    except BadKey:
        raise
    except UnfitData as error:
        if error.is_of_batch and "data.collate" in theirs.code.functions:
            key = "data.collate"
        raise BadKey(key, f"{error}.{theirs.place_of(theirs.optional(key))}") from None
    except UnfitFunction as error:
        raise BadKey(key, theirs.explain(error)) from None
    except (Exception, SystemExit) as error:
        raise BadKey(key, f"it failed:\n{theirs.explain(error)}") from None
