"""The child process that calls a user's function runs this module.

It gets the code, and answers `ready` or `error`. Then, for each trial, it gets a folder, params and
a seed, sends `yielded` any number of times, each answered by whether to go on, and ends with
`returned` or `error`.
"""

import contextlib
import faulthandler
import importlib
import inspect
import numbers
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from sweeps.records import VALUE, Code, Scores
from sweeps.usercode.dependencies import imported_names
from sweeps.usercode.loading import Unusable, imported


def kill_process_tree(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [*(first := psutil.Process(pid)).children(recursive=True), first]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def _serve(pipe: Connection) -> None:
    code: Code = pipe.recv()
    sys.argv = [code.written]
    with imported(code) as user_code:
        inner = Path(*code.module.split(".")).parent
        os.chdir(user_code.folder / inner)
        try:
            # An import inside the function would come too late for the first trial's seed.
            if "torch" in imported_names(code):
                importlib.import_module("torch")
            _check_signature(function := user_code.function())
        except BaseException as error:
            pipe.send(("error", user_code.explain(error)))
            return
        pipe.send(("ready", None))
        while trial := pipe.recv():
            try:
                with _restored_afterwards():
                    os.chdir(trial[0] / inner)
                    scores = _call(function, pipe, *trial[1:])
                pipe.send(("returned", scores))
            except BaseException as error:
                pipe.send(("error", user_code.explain(error)))


@contextlib.contextmanager
def _restored_afterwards() -> Iterator[None]:
    """Undo what a trial does to the process's folder, variables, arguments and streams."""
    variables, argv = dict(os.environ), [*sys.argv]
    with (
        contextlib.chdir("."),
        contextlib.redirect_stdout(sys.stdout),
        contextlib.redirect_stderr(sys.stderr),
    ):
        try:
            yield
        finally:
            sys.argv = argv
            if os.environ != variables:
                os.environ.clear()
                os.environ.update(variables)


def _check_signature(function: Callable[..., Any]) -> None:
    try:
        inspect.signature(function).bind({}, 0)
    except TypeError:
        raise Unusable(
            f"it takes {inspect.signature(function)}, and must take (params, seed)"
        ) from None


def _call(
    function: Callable[..., Any], pipe: Connection, params: dict[str, Any], seed: int
) -> Scores | None:
    """Call the function and return its scores, or None if it only yielded them."""
    # A function that draws from these must not depend on the trials that ran here before.
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
    if not isinstance(result := function(params, seed), Iterator):
        return _scores(result)
    while True:
        try:
            yielded = next(result)
        except StopIteration as end:
            return None if end.value is None else _scores(end.value)
        pipe.send(("yielded", _scores(yielded)))
        if not pipe.recv():
            getattr(result, "close", lambda: None)()
            return None


def _scores(result: object) -> Scores:
    """Convert a number, or a dictionary of numbers, to scores."""
    given: Mapping[Any, Any] = result if isinstance(result, Mapping) else {VALUE: result}
    scores = {}
    for name, x in given.items():
        # NumPy's and torch's lone numbers have `item`.
        lone = hasattr(x, "item") and all(size == 1 for size in getattr(x, "shape", ()))
        if not isinstance(x := x.item() if lone else x, numbers.Real):
            where = f" for {name!r}" if given is result else ""
            raise Unusable(
                f"it gave {x!r:.80}{where}, and must give a number or a dictionary of numbers"
            )
        scores[str(name)] = float(x)
    return scores


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    kill_process_tree(os.getpid())


if __name__ == "__main__":
    faulthandler.enable()
    threading.Thread(target=_exit_with_parent, args=[os.getppid()], daemon=True).start()
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    _serve(Connection(descriptor))
