"""This module ends a sweep's use of Ray, so that the process can run another sweep."""

import signal
import threading


def shut_down_ray() -> None:
    """Shut Ray down whole, even if Ctrl-C is pressed meanwhile.

    Half a shutdown leaves Ray with the address of a server that is gone, for which the next
    `ray.init` would wait. The first Ctrl-C is raised afterwards, and a second one at once. A
    program's own handler stays in charge, such as that of the command line, which sets a deadline.
    """
    import ray

    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        ray.shutdown()
        return

    was_pressed = False

    def postpone(number: int, frame: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, postpone)
    try:
        ray.shutdown()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if was_pressed:
        raise KeyboardInterrupt
