import pytest
import ray

from sweeps import SweepFailed
from sweeps.executors.ray_tune import local


@pytest.mark.parametrize("failures", [2, 3])
def test_a_start_that_times_out_is_tried_again_and_then_gets_one_message(monkeypatch, failures):
    tries = []

    def init(**options):
        tries.append(options)
        if len(tries) <= failures:
            raise Exception("The current node timed out\nduring startup.")

    monkeypatch.setattr(ray, "init", init)
    if failures == 3:
        with pytest.raises(SweepFailed, match=r"too busy.* timed out during startup"):
            local._start(verbose=False, options={})
    else:
        local._start(verbose=False, options={})
    assert len(tries) == 3
