"""Runs a user's module once, to see which files it opens and which tensors it loads."""

import contextlib
import copy
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from regmodels.catalogue import MODULE
from regmodels.inputs import call
from regmodels.models.anatomy import blank_rows
from regmodels.randomness import globally_seeded
from regmodels.settings import Problem
from sweeps.data.sources.dataset import FirstRows
from sweeps.usercode.loading import Imported
from sweeps.usercode.sketches import held_tensors
from sweeps.usercode.watching import watching_libraries

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Exercise:
    """Says what the user's functions are tried on."""

    problem: Problem
    first: FirstRows | None  # Without a Dataset, the module gets blank rows.

    @property
    def has_module(self) -> bool:
        return self.problem.model == MODULE

    def prepare(self, theirs: Imported) -> None:
        """Do what predicting does before it builds the module."""
        with watching_libraries(), globally_seeded(0):
            if self.has_module:
                theirs.function()
            collate = theirs.optional("data.collate")
            if collate and self.first:
                collate([self.first.item] * 2)

    def loaded_tensors(
        self, theirs: Imported, first: Arguments, second: Arguments
    ) -> dict[str, Tensor]:
        """Build the module under two seeds, and return the tensors that are equal in both.

        Those that are filled with one number are left out, since a layer starts so by itself.
        """
        with watching_libraries():
            one = self._tensors(theirs, first, 0)
        other = self._tensors(theirs, second, 1)
        alike = {name: x for name, x in one.items() if name in other and _equal(x, other[name])}
        return {name: x for name, x in alike.items() if not _is_filled(x)}

    def _tensors(self, theirs: Imported, arguments: Arguments, seed: int) -> dict[str, Tensor]:
        shape = self.problem.input_shape
        # The module has been checked already, and a point at which it fails has no results.
        with (
            globally_seeded(seed),
            warnings.catch_warnings(action="ignore"),
            contextlib.suppress(Exception, SystemExit),
        ):
            module = theirs.function()(
                copy.deepcopy(arguments), shape or None, self.problem.outputs
            )
            tensors = {
                name: x if x.requires_grad else x.clone()  # A pass may update a buffer.
                for name, x in held_tensors(module.cpu()).items()
            }
            with contextlib.suppress(Exception), torch.no_grad():
                x = self.first.x if self.first else blank_rows(module, 3, *shape)
                call(module.eval(), copy.deepcopy(x))
                call(module.train(), copy.deepcopy(x))
            return tensors
        return {}


def _equal(x: Tensor, y: Tensor) -> bool:
    if x.is_meta or (x.shape, x.dtype, x.layout) != (y.shape, y.dtype, y.layout):
        return False
    return torch.equal(x.to_dense(), y.to_dense())


def _is_filled(x: Tensor) -> bool:
    values = x.to_dense().flatten()
    if len(values) == 1:
        return values.item() in (0, 1)
    return bool((values == values[:1]).all())
