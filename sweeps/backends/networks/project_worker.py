"""The worker's side of a sweep of a project, which loads the datasets for itself."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import torch

from regmodels import Rows
from regmodels.streams import StreamedRows, UnfitData
from regmodels.tasks import Task
from regmodels.tasks.own import OwnTask
from sweeps.backends.networks.worker import NetworksWorkload, Worker
from sweeps.backends.packs import Pack, PackResult
from sweeps.data.arrays import Part, Split
from sweeps.data.sources.streams import ProjectData
from sweeps.model.blueprint import Opened
from sweeps.model.probes import HASH_ORDER
from sweeps.records import DataSummary, Direction, Outcome, Sketch
from sweeps.records.spec import SplitSpec
from sweeps.usercode.loading import Imported


@dataclass(frozen=True)
class Project:
    """Holds what the driver has found out, from which any process builds the same data and task."""

    summary: DataSummary
    split: SplitSpec
    seed: int
    base: Task
    directions: Mapping[str, Direction]  # of the user's metrics
    shapes: tuple[tuple[int, ...], tuple[int, ...]]
    first_rows: Sketch | None  # Those of the validation part, as the driver reads them.

    def task(self, theirs: Imported) -> Task:
        loss, measure = theirs.optional("loss"), theirs.optional("metrics")
        own = OwnTask(self.base, loss, measure, self.directions, self.shapes)
        return cast("Task", own) if loss or measure else self.base

    def data(self, theirs: Imported, workers: int = 0) -> ProjectData:
        data = ProjectData.load(theirs, self.split, self.seed, self.summary.rows).loaded_as(
            input_shape=self.summary.input_shape, classes=self.base.classes, workers=workers
        )
        is_same = data.checksum() == self.summary.checksum
        if is_same and self.first_rows:
            is_same = self.first_rows.matches(data.sketch("validation"))
        if not is_same:
            raise UnfitData(
                f"the held-out rows here differ from those that the sweep began with. {HASH_ORDER}"
            )
        return data


@dataclass(frozen=True, kw_only=True)
class ProjectWorkload(NetworksWorkload):
    project: Project

    @contextlib.contextmanager
    def worker(self, device: str, gpus: float = 1) -> Iterator[Callable[[Pack], PackResult]]:
        self.share_gpu(device, gpus)
        with self.blueprint.opened() as model:
            # Loading waits for the first pack, whose trials can then show an error in it.
            made = functools.cache(lambda: self._worker(model, device))

            def run(pack: Pack) -> PackResult:
                try:
                    worker = made()
                except (Exception, SystemExit) as error:
                    failed = Outcome(state="failed", error=f"data.source: {model.explain(error)}")
                    count = len(pack.recipes)
                    return PackResult([failed] * count, [None] * count, is_hopeless=True)
                return worker.run(pack)

            yield run

    def _worker(self, model: Opened, device: str) -> Worker:
        assert model.theirs
        data = self.project.data(model.theirs, workers=torch.get_num_threads() - 1)
        train, *held_out = cast("list[Any]", data.parts.values())
        parts = Part(train, None), *(Part(rows, rows.y.numpy()) for rows in held_out)  # type: ignore[arg-type]
        split = Split(
            self.project.task(model.theirs), parts[0], parts[1], parts[2], None, None, (), ()
        )
        tried = model.tried_on(lambda rows: train.first(rows)[0])
        return _StreamingWorker(replace(self, splits=[split]), tried, device)


class _StreamingWorker(Worker):
    """The inputs of its split's parts are `StreamedRows`."""

    def _rows(self, part: Part) -> Rows:
        return cast("StreamedRows", part.x).to(torch.device(self._device))

    def _test_inputs(self, split: Split) -> torch.Tensor:
        return self._rows(split.test).x
