"""Names a model in a form that can be stored, or sent to a worker."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from regmodels.architecture import Architecture
from regmodels.catalogue import MODULE
from regmodels.models.user import UserModel
from sweeps.errors import BadInput, SweepFailed
from sweeps.records import Code
from sweeps.usercode.loading import Imported, imported

# A server calls from several threads, and a pass swaps tensors in and out of the user's module.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Opened:
    """Holds a model that can be built now, and the way to word an error that it raises."""

    architecture: Callable[[], Architecture]
    explain: Callable[[BaseException], str]
    theirs: Imported | None = None

    def tried_on(self, example: Callable[[int], Any]) -> "Opened":
        """Have a user's module examined on `example(rows)`, in place of rows of zeros."""

        @functools.cache
        def architecture() -> Architecture:
            model = self.architecture()
            return model if isinstance(model, str) else replace(model, example=example)

        return replace(self, architecture=architecture)


@dataclass(frozen=True)
class Blueprint:
    """Holds a built-in model's name, or the code of the user's module with what `build` needs."""

    model: str
    code: Code | None = None
    layers: Sequence[str] = ()
    drives_dropout: bool = False
    any_shape: bool = False  # The module's outputs may have any shape.

    @contextlib.contextmanager
    def opened(self) -> Iterator[Opened]:
        """Make the model usable. A user's module runs only within the block."""
        if self.code is None:
            yield Opened(lambda: self.model, lambda error: f"{type(error).__name__}: {error}")
            return
        with imported(self.code) as theirs:

            @functools.cache
            def architecture() -> Architecture:
                if self.model != MODULE:
                    return self.model
                return UserModel(
                    theirs.function(),
                    self.layers,
                    {},
                    self.drives_dropout,
                    any_shape=self.any_shape,
                )

            yield Opened(architecture, theirs.explain, theirs)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[Opened]:
        """Open the model to predict. An error in a user's module is raised as SweepFailed."""
        if self.code is None:
            with self.opened() as model:
                yield model
            return
        with _ONE_AT_A_TIME, self.opened() as model:
            try:
                yield model
            except BadInput:
                raise
            except (Exception, SystemExit) as error:
                raise SweepFailed(f"{self.code.written} failed:\n{model.explain(error)}") from None
