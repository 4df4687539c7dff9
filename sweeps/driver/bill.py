"""Counts the most trainings that each stage of a sweep can take, before anything is trained."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sweeps.records import ALL, ENSEMBLE_SIZE, Bill, Header, Params
from sweeps.spec.space import Space
from sweeps.stages.prices import Prices, sizes_of
from sweeps.verdict.finals import FINALISTS, NETWORKS
from sweeps.verdict.lineup import twin_seeds
from sweeps.verdict.pool import Pool
from sweeps.verdict.twins import contrasted


@dataclass(frozen=True)
class Costs:
    header: Header
    spaces: Mapping[str, Space]  # By the name of the arm.
    folds: int  # Those that the fresh seeds take turns at scoring.

    def whole(self, trials: Mapping[str, float], seeds: int) -> Bill:
        """Bill a sweep in which each arm runs its `trials`, the finals and both twins."""
        splits = self.header.design.splits
        search = sum(count * self.trial(arm) for arm, count in trials.items()) * splits
        return Bill(
            search=int(search) if math.isfinite(search) else None,
            finals=self._finals(trials) * splits if seeds else 0,
            confirm=self._confirm(seeds) * splits + self.keep,
            blend=self.blend,
        )

    def of_one_search(self, trials: int, seeds: int) -> Bill:
        """Bill a sweep whose one search has so many `trials`, and ends with two ensembles."""
        dearest = self._dearest_of_all
        search = trials * self._prices.alone(dearest, "search")
        if ENSEMBLE_SIZE in self.header.design.methods:
            single = self._prices.alone(dearest | {ENSEMBLE_SIZE: 1}, "search")
            search = trials * single + 2 * self._prices.alone(dearest, "search")
        return Bill(search=search, confirm=self._confirm(seeds) + self.keep, blend=self.blend)

    def trial(self, arm: str) -> int:
        return self._prices.alone(self._dearest(arm), "search")

    def verdict(self, seeds: int, twins: int) -> int:
        """Count the trainings on fresh seeds within a budget, where so many winners have twins."""
        design = self.header.design
        arms = [arm.name for arm in design.arms if not (arm == ALL and design.repeats_an_arm)]
        if not design.compares:
            return 0
        winners = sum(self._on_seeds(arm, seeds) for arm in arms)
        if not self.has_twins:
            return winners * design.splits
        single = {key: x for key, x in self._dearest_of_all.items() if key != "ensemble_size"}
        size = 1 if "ensemble_size" in design.methods else max(self._sizes)
        twin = twin_seeds(self._pooled(seeds)) if design.seeding.pools else twin_seeds(seeds) * size
        twin = math.ceil(twin / size) * size * self._prices.alone(single, "confirm")
        return (winners + twins * twin) * design.splits

    @property
    def keep(self) -> int:
        """The recommended trial may have to be trained again, for its model or its files.

        The run that probes the seeds is counted here too, since it also belongs to no arm.
        """
        design = self.header.design
        if self.header.spec.trains_itself and not (
            design.compares or self.header.spec.search.reuse
        ):
            return int(self._prices.probes)
        return self._prices.alone(self._dearest_of_all, "keep") + self._prices.probes

    @property
    def candidate(self) -> int:
        """Count the trainings of one network for the blend, with those on all rows."""
        single = {k: x for k, x in self._dearest_of_all.items() if k in ("boosting", "snapshots")}
        return self._over_folds(single)

    @property
    def blend(self) -> int:
        plan = self.header.design.blend
        if plan is None:
            return 0
        networks = plan.trials + len(plan.presets)
        return networks * self.candidate + len(plan.learners) * self._over_folds({})

    @property
    def fewest_seeds(self) -> int:
        """Two seeds give a variance. One is enough where it is filled up to an ensemble."""
        return 1 if self.header.design.seeding.pools and min(self._sizes) > 1 else 2

    @property
    def _prices(self) -> Prices:
        return Prices.of(self.header)

    def _over_folds(self, params: Params) -> int:
        plan = self.header.design.blend
        rounds = 2 if plan and plan.retrains else 1
        return rounds * self._prices.alone(params, "blend")

    def _dearest(self, arm: str) -> Params:
        return self._prices.dearest(self.spaces[arm])

    @property
    def _dearest_of_all(self) -> Params:
        return self._prices.dearest(Space(self.header.design.axes))

    @property
    def _sizes(self) -> list[int]:
        """List the sizes that an ensemble can have."""
        design = self.header.design
        axis = design.axes.get("ensemble_size")
        if axis is None or axis.own:
            return [1]
        return [*sizes_of(axis), *([1] if "ensemble_size" in design.methods else [])]

    @property
    def has_twins(self) -> bool:
        """Winners can differ in more than their methods only if another key is swept."""
        design = self.header.design
        return any(axis.swept and key not in design.methods for key, axis in design.axes.items())

    def _finals(self, trials: Mapping[str, float]) -> int:
        arms = self.header.design.arms
        total = 0
        for arm in arms:
            entries = min(FINALISTS, trials[arm.name])
            if self.has_twins or arm.kind == "all_but":
                entries += len(arms) - 1 if arm.kind == "baseline" else 1
            dearest = self._dearest(arm.name)
            largest = max(self._sizes) if dearest.pop("ensemble_size", 1) != 1 else 1
            sizes = [size for size in self._sizes if size <= largest]
            networks = max(math.ceil(NETWORKS / size) * size for size in sizes)
            total += int(entries) * networks * self._prices.alone(dearest, "final")
        return total

    def _confirm(self, seeds: int) -> int:
        if not seeds:
            return 0
        design = self.header.design
        total = sum(self._on_seeds(arm.name, seeds) for arm in design.arms)
        dearest = max(self._on_seeds(arm.name, seeds) for arm in design.arms)
        for first, second in contrasted(design):
            if self.has_twins or second.kind == "all_but":
                total += self._on_seeds(first.name, seeds) + self._on_seeds(second.name, seeds)
        # The recommended trial may differ from its arm's winner.
        return total + dearest

    def _on_seeds(self, arm: str, seeds: int) -> int:
        """Count the trainings of one set of the arm's params on all fresh seeds."""
        dearest = self._dearest(arm)
        if not self.header.design.seeding.pools:
            return seeds * self._prices.alone(dearest, "confirm")
        dearest.pop("ensemble_size", None)
        return self._pooled(seeds) * self._prices.alone(dearest, "confirm")

    def _pooled(self, seeds: int) -> int:
        """Count the fresh seeds with those that are added to fill the ensembles."""
        sizes = sorted(set(self._sizes))
        return max(
            size * len(Pool(self.header.design, seeds, max(self.folds, 1), largest).groups(size))
            for place, largest in enumerate(sizes)
            for size in sizes[: place + 1]
        )
