import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import ray

from sweeps.executors.ray_tune.shutdown import shut_down_ray


@pytest.fixture(autouse=True)
def pythons_own_handler():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(("presses", "expected"), [(1, ["whole"]), (2, [])])
def test_only_a_second_ctrl_c_cuts_the_shutdown_short(monkeypatch, presses, expected):
    def shutdown():
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)
        ended.append("whole")

    ended = []
    monkeypatch.setattr(ray, "shutdown", shutdown)
    with pytest.raises(KeyboardInterrupt):
        shut_down_ray()
    assert ended == expected
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_programs_own_handler_stays_in_charge(monkeypatch):
    received = []
    signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    monkeypatch.setattr(ray, "shutdown", lambda: signal.raise_signal(signal.SIGINT))
    shut_down_ray()
    assert received == [signal.SIGINT]


def test_any_thread_can_shut_ray_down(monkeypatch):
    ended = []
    monkeypatch.setattr(ray, "shutdown", lambda: ended.append("whole"))
    with ThreadPoolExecutor() as threads:
        threads.submit(shut_down_ray).result()
    assert ended == ["whole"]
