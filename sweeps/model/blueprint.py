"""Names a model in a form that can be stored, or sent to a worker."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from regmodels.architecture import Architecture
from regmodels.models.user import UserModel
from sweeps.errors import SweepFailed
from sweeps.records import Code
from sweeps.usercode.loading import imported

# A server calls from several threads, and a pass swaps tensors in and out of the user's module.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Opened:
    """A model that can be built now, and the way to word an error that it raises."""

    architecture: Callable[[], Architecture]
    explain: Callable[[BaseException], str]


@dataclass(frozen=True)
class Blueprint:
    """A built-in model's name, or the code of the user's module with what `build` needs."""

    model: str
    code: Code | None = None
    layers: Sequence[str] = ()

    @contextlib.contextmanager
    def opened(self) -> Iterator[Opened]:
        """Make the model usable. A user's module runs only within the block."""
        if self.code is None:
            yield Opened(lambda: self.model, lambda error: f"{type(error).__name__}: {error}")
            return
        with imported(self.code) as theirs:
            yield Opened(lambda: UserModel(theirs.function(), self.layers), theirs.explain)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Architecture]:
        """Open the model to predict. An error in a user's module is raised as SweepFailed."""
        if self.code is None:
            yield self.model
            return
        with _ONE_AT_A_TIME, self.opened() as model:
            try:
                yield model.architecture()
            except (Exception, SystemExit) as error:
                raise SweepFailed(f"{self.code.written} failed:\n{model.explain(error)}") from None
