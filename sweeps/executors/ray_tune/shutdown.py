"""This module ends a sweep's use of Ray, so that the process can run another sweep."""

import contextlib
import signal
import threading
from collections.abc import Iterator


def shut_down_ray() -> None:
    """Shut Ray down whole, even if Ctrl-C is pressed meanwhile.

    Half a shutdown leaves Ray with the address of a server that is gone, for which the next
    `ray.init` would wait.
    """
    import ray

    with _postponing_ctrl_c():
        ray.shutdown()


@contextlib.contextmanager
def _postponing_ctrl_c() -> Iterator[None]:
    """Raise the first Ctrl-C's KeyboardInterrupt after the block. A second one is raised at once.

    A program's own handler stays in charge. That of the command line sets a deadline to exit.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    was_pressed = False

    def postpone(number: int, frame: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, postpone)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if was_pressed:
        raise KeyboardInterrupt
