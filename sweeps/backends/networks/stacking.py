"""Estimates what a network costs, and how many of them to train as one."""

import math
from dataclasses import dataclass

from regmodels import Recipe
from regmodels.settings import Problem
from sweeps.backends.networks.architectures import CheckedModel
from sweeps.backends.packs import GPU_MEMORY_SHARE
from sweeps.records.spec import SweepSpec
from sweeps.records.wording import settings_text
from sweeps.spec.space import Space, recipe_of

_SIZES = ("width", "channels", "depth", "bottleneck", "batch_size")
_MAX_PACK_SIZE = 4096
_SECONDS_FOR_A_PACK = 1.5
_MOST_COMPILED = 32
_MEMORY_TO_CACHE = 96
_MOST_STREAMED_ON_A_CPU = 16
# Several workers share a GPU if one network and the data each take less than this.
_SMALL_BYTES = 64 << 20


@dataclass(frozen=True)
class NetworksStacking:
    spec: SweepSpec
    model: CheckedModel
    problem: Problem
    train_rows: int
    may_compile: bool

    @property
    def _is_streamed(self) -> bool:
        return self.problem.access != "memory"

    @property
    def by_seed(self) -> bool:
        """Each seed loads its own batches from a stream, and draws a module's own noise."""
        return self._is_streamed or self.model.draws_noise

    @property
    def least_memory(self) -> tuple[int, str]:
        axes = self.model.axes
        largest = {}
        for key, axis in axes.items():
            if key in _SIZES and not axis.own:
                numbers = [x for x in (axis.high, *axis.values) if isinstance(x, int | float)]
                largest[key] = int(max(numbers, default=0))
        if "batch_size" in largest:
            largest["batch_size"] = min(largest["batch_size"], self.train_rows)
        params = Space(axes).params({}, {key: size for key, size in largest.items() if size})
        recipe = recipe_of(params, axes, 0)
        sizes = self.model.sizes(recipe)
        needed = sizes.touched_bytes(recipe.params) + sizes.shared_bytes if sizes else 0
        return needed, settings_text({key: params[key] for key in largest if key in params})

    @property
    def workers_per_gpu(self) -> int:
        needed, _ = self.least_memory
        if not self._is_streamed:
            needed = max(needed, 4 * self.train_rows * math.prod(self.problem.input_shape))
        return 4 if needed < _SMALL_BYTES else 1

    def capacity(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        assert self.spec.data
        members = self.spec.resources.pack_size or self._best_size(recipe, pack_bytes, on_gpu)
        return max(members // (self.spec.data.folds or 1), 1)

    def _best_size(self, recipe: Recipe, pack_bytes: int, on_gpu: bool) -> int:
        sizes = self.model.sizes(recipe)
        if sizes is None or not self.model.stacks:
            return 1
        if on_gpu:
            # The members get their share of the memory that the frozen weights leave.
            room = pack_bytes - int(sizes.shared_bytes * GPU_MEMORY_SHARE)
            return members_that_fit(room, sizes.peak_bytes(recipe.params))
        if self._is_streamed:
            # Members share the loading and any frozen layers, which matters more than the cache.
            room = pack_bytes * _MEMORY_TO_CACHE
            members = members_that_fit(room, sizes.peak_bytes(recipe.params))
            return min(members, _MOST_STREAMED_ON_A_CPU)
        if self.is_compiled(recipe) and not self.spec.search.prune:
            # Compiled members gain nothing from company, and short packs keep all workers busy.
            seconds = sizes.seconds(recipe.params, self.train_rows)
            return min(math.ceil(_SECONDS_FOR_A_PACK / seconds), _MOST_COMPILED)
        return members_that_fit(pack_bytes, sizes.touched_bytes(recipe.params))

    def is_compiled(self, recipe: Recipe) -> bool:
        sizes = self.model.sizes(recipe)
        return bool(self.may_compile and sizes and sizes.is_compiled)

    def member_seconds(self, recipe: Recipe) -> float | None:
        if self._is_streamed:  # Nothing is known of the time that loading takes.
            return None
        sizes = self.model.sizes(recipe)
        return sizes.seconds(recipe.params, self.train_rows) if sizes else None


def members_that_fit(pack_bytes: int, member_bytes: int) -> int:
    """Round down to a power of two, which ensembles fill evenly."""
    fitting = min(max(pack_bytes // member_bytes, 1), _MAX_PACK_SIZE)
    return 1 << (fitting.bit_length() - 1)
