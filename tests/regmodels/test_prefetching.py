"""Other processes load batches only where that pays, and change none of them."""

import os
import random
import sys

import numpy as np
import pytest
import torch

from regmodels import prefetching
from regmodels.prefetching import Pace, load_batches
from regmodels.streams import Loading, StreamedRows

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its loaders")


@pytest.fixture
def always_pays(monkeypatch):
    monkeypatch.setattr(Pace, "best_processes", lambda self, batches, most: most)


@pytest.mark.parametrize(
    ("pace", "batches", "most", "expected"),
    [
        (Pace(0.0002, 0.01, on_gpu=True), 1000, 7, 0),  # Loading costs nothing.
        (Pace(0.02, 0.01, on_gpu=True), 5, 7, 0),  # The pass is too short.
        (Pace(0.02, 0.01, on_gpu=True), 1000, 7, 2),  # Two keep the GPU busy.
        (Pace(0.2, 0.01, on_gpu=True), 1000, 3, 3),
        (Pace(0.02, 0.01, on_gpu=False), 1000, 1, 0),  # It would take a CPU from the step.
        (Pace(0.2, 0.01, on_gpu=False), 1000, 3, 3),
    ],
)
def test_processes_are_chosen_where_they_pay(pace, batches, most, expected):
    assert pace.best_processes(batches, most) == expected


class Augmented:
    """Draws from each global generator, and sums enough numbers for threads to share the work."""

    def __len__(self):
        return 12

    def __getitem__(self, index):
        noise = torch.rand(100_000).sum() + random.random() + np.random.rand()
        return (torch.tensor([noise]), torch.tensor([index])), index


class OwnGenerator(Augmented):
    def __init__(self):
        self.source = np.random.default_rng(0)

    def __getitem__(self, index):
        return (torch.tensor([self.source.random()]), torch.tensor([index])), index


def two_epochs(dataset, workers):
    rows = StreamedRows(dataset, len(dataset), Loading(workers=workers))
    batches = [x for seed in (0, 1) for x, _ in rows.load(seed, torch.arange(12), range(0, 13, 2))]
    assert all(type(x.given) is tuple for x in batches)
    return torch.cat([x.given[0] for x in batches])


@pytest.mark.parametrize("kind", [Augmented, OwnGenerator])
def test_augmented_rows_are_the_same_with_other_processes(kind, always_pays):
    alone = two_epochs(kind(), workers=0)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert torch.equal(two_epochs(kind(), workers=1), alone)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert not torch.equal(alone[:12], alone[12:])


@pytest.mark.parametrize("most", [0, 2])
def test_no_more_processes_load_than_are_allowed(most, always_pays):
    loaded = list(load_batches(lambda number: (number, os.getpid()), 9, most, on_gpu=False))
    assert [number for number, _ in loaded] == list(range(9))
    assert len({process for _, process in loaded} - {os.getpid()}) == most
    assert {process for _, process in loaded[: prefetching.TIMED_BATCHES]} == {os.getpid()}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="pinning needs a GPU")
def test_batches_for_a_gpu_arrive_pinned(always_pays):
    *_, last = load_batches(lambda number: ({"x": torch.ones(2)}, torch.ones(2)), 6, 1, on_gpu=True)
    assert last[0]["x"].is_pinned() and last[1].is_pinned()
