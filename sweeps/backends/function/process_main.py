"""The child process that calls a user's function runs this module.

It gets the code and its folder, and answers `ready` or `error`. Then, for each trial, it gets
params and a seed, sends `yielded` any number of times, each answered by whether to go on, and ends
with `returned` or `error`. Last it sends whether the trial has left a thread running.
"""

import contextlib
import faulthandler
import importlib
import inspect
import math
import numbers
import os
import random
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweeps.records import VALUE, Scores
from sweeps.usercode.dependencies import imported_names
from sweeps.usercode.loading import Imported, Unusable

_Result = tuple[Scores, dict[str, NDArray[Any]]]
_ARRAY = re.compile(r"(?:validation|test)_(?:targets|logits|probabilities|values)")
_NAMES_OF_ARRAYS = (
    "The names of predictions start with validation_ or test_, and end with targets, logits, "
    "probabilities or values"
)


def _serve(pipe: Connection) -> None:
    code, folder = pipe.recv()
    start = folder / Path(*code.module.split(".")).parent
    sys.argv = [code.written]
    sys.path.insert(0, str(folder))
    os.chdir(start)
    user_code = Imported(code, folder)
    try:
        # An import inside the function would come too late for the first trial's seed.
        if "torch" in imported_names(code):
            importlib.import_module("torch")
        function = user_code.function()
        _check_signature(function)
    except BaseException as error:
        pipe.send(("error", user_code.explain(error)))
        return
    pipe.send(("ready", None))
    while True:
        params, seed = pipe.recv()
        threads = _threads()
        os.chdir(start)
        try:
            with _restored_afterwards():
                answer = "returned", _call(function, pipe, params, seed)
        except BaseException as error:
            pipe.send(("error", user_code.explain(error)))
        else:
            pipe.send(answer)
        pipe.recv()
        pipe.send(("has threads", bool(_threads() - threads)))


def _threads() -> set[threading.Thread]:
    """List the running threads, apart from the idle one that any progress bar of tqdm leaves."""
    return {x for x in threading.enumerate() if type(x).__module__ != "tqdm._monitor"}


@contextlib.contextmanager
def _restored_afterwards() -> Iterator[None]:
    """Undo what a trial does to the process's variables, arguments and streams."""
    variables, argv = dict(os.environ), [*sys.argv]
    with contextlib.redirect_stdout(sys.stdout), contextlib.redirect_stderr(sys.stderr):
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
) -> _Result:
    """Call the function and return its result, which is empty if it only yielded."""
    # A function that draws from these must not depend on the trials that ran here before.
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
    result = function(params, seed)
    if not isinstance(result, Iterator):
        return _converted(result)
    while True:
        try:
            yielded = next(result)
        except StopIteration as end:
            return _converted({} if end.value is None else end.value)
        pipe.send(("yielded", _converted(yielded)))
        if not pipe.recv():
            getattr(result, "close", lambda: None)()
            return _converted({})


def _converted(result: object) -> _Result:
    """Part a function's predictions from its scores."""
    if not isinstance(result, Mapping):
        return _scores(result), {}
    names = [name for name in result if _ARRAY.fullmatch(str(name))]
    arrays = {name: _array(name, result[name]) for name in names}
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    return _scores({name: x for name, x in result.items() if name not in arrays}), arrays


def _array(name: str, given: Any) -> NDArray[Any]:
    """Copy an array, a tensor on any device, or a list of these with one for each epoch."""
    if isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        given = [_array(name, each) for each in given]
    elif hasattr(given, "detach"):
        # NumPy has no bfloat16.
        is_narrow = given.is_floating_point() and given.itemsize < 4
        given = (given.float() if is_narrow else given).detach().cpu().numpy()
    try:
        array = np.array(given)
    except ValueError:
        array = None
    if array is None or (array.ndim and array.dtype.kind not in "biuf"):
        raise Unusable(f"it gave {given!r:.80} for {name}, which must be an array of numbers")
    return array


def _scores(result: object) -> Scores:
    """Convert a number, or a dictionary of numbers, to scores."""
    given: Mapping[Any, Any] = result if isinstance(result, Mapping) else {VALUE: result}
    scores = {}
    for name, x in given.items():
        # NumPy's and torch's lone numbers have `item`.
        if hasattr(x, "item") and all(size == 1 for size in getattr(x, "shape", ())):
            x = x.item()
        if given is result and (x is None or isinstance(x, list | tuple)):
            x = math.nan
        if not isinstance(x, numbers.Real):
            where = f" for {name!r}" if given is result else ""
            hint = f". {_NAMES_OF_ARRAYS}" if where and hasattr(x, "shape") else ""
            raise Unusable(
                f"it gave {x!r:.80}{where}, and must give a number or a dictionary of numbers{hint}"
            )
        scores[str(name)] = float(x)
    return scores


if __name__ == "__main__":
    faulthandler.enable()
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    with contextlib.suppress(EOFError):
        _serve(Connection(descriptor))
