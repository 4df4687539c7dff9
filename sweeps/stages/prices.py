"""Counts trainings. One is a run of a script, a call of a function, or one network."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from regmodels import Recipe
from regmodels.recipe import members_of, retrainings_of
from sweeps.backends.packs import Purpose
from sweeps.records import BLEND_FOLDS, ENSEMBLE_SIZE, REFIT, Axis, Header, Params, without_refit
from sweeps.spec.space import Space, recipe_of

# The keys whose larger values train more networks.
_MULTIPLYING = ("ensemble_size", "boosting", "snapshots")


@dataclass(frozen=True)
class Prices:
    axes: dict[str, Axis]
    folds: int  # `data.folds`
    # Each run of a script or a function serves the whole sweep, and a network only its pack.
    remembers: bool
    probes: bool  # The first trial also runs on a second seed.

    @classmethod
    def of(cls, header: Header) -> "Prices":
        design, data = header.design, header.spec.data
        probes = design.seeding.probes and not design.reuse
        return cls(design.axes, (data and data.folds) or 1, header.spec.trains_itself, probes)

    def in_pack(
        self, recipes: Iterable[Recipe], purpose: Purpose, paid: set[Hashable] | None = None
    ) -> list[int]:
        """Charge each recipe of one pack. A network that several share is charged to the first.

        `paid` has the members of earlier packs, and gets those of this one, if they are remembered.
        """
        # A trial is trained again only if its files are not at hand, so that shares nothing.
        is_shared = self.remembers and purpose != "keep"
        seen = paid if is_shared and paid is not None else set()
        charges = []
        for recipe in recipes:
            members = members_of(recipe)
            trainings = len(set(members) - seen) + len(members) * retrainings_of(recipe.params)
            charges.append(trainings * self._times(purpose))
            seen.update(members)
        return charges

    def trained(self, number: int, recipe: Recipe, purpose: Purpose) -> Recipe:
        """Return what is trained for a record. That is its recipe, unless it probes the seeds."""
        if not (self.probes and purpose == "search" and number == 0):
            return recipe
        size = max(len(members_of(recipe)), 2)
        return replace(recipe, params={**recipe.params, ENSEMBLE_SIZE: size})

    def alone(self, params: Params, purpose: Purpose) -> int:
        if purpose in ("search", "final"):
            params = without_refit(params)
        return self.in_pack([recipe_of(params, self.axes, 0)], purpose)[0]

    def dearest(self, space: Space) -> Params:
        """Return those params of the space that cost the most, without the keys that cost none."""
        params: Params = {}
        for key, axis in space.axes.items():
            if key in _MULTIPLYING and not axis.own:
                params[key] = max(sizes_of(axis))
            elif key == REFIT and not axis.own:
                params[key] = max(axis.values, key=bool)
        return params

    def _times(self, purpose: Purpose) -> int:
        if purpose in ("blend", "retrain"):
            return BLEND_FOLDS
        return self.folds if purpose in ("search", "final") else 1


def sizes_of(axis: Axis) -> Sequence[int]:
    """List the values of a key that counts something."""
    listed = [x for x in axis.values if isinstance(x, int)]
    if axis.low is None or axis.high is None:
        return listed
    return [*listed, *range(int(axis.low), int(axis.high) + 1)]
