"""The searches of a comparison: no regularizer, each alone, all together, and all but one."""

from collections.abc import Mapping

from regmodels.catalogue import SETTINGS
from regmodels.settings import Need
from sweeps.records import ALL, ALL_BUT, BASELINE, Axis, Params
from sweeps.spec.schema import CompareSpec
from sweeps.spec.space import Space, needs_of


def swept_methods(axes: Mapping[str, Axis]) -> Params:
    """Each swept key that has an off value, with that value."""
    return {
        k: SETTINGS[k].default for k, axis in axes.items() if axis.swept and SETTINGS[k].has_off
    }


def arm_spaces(axes: Mapping[str, Axis], compare: CompareSpec | None) -> dict[str, Space]:
    """`all` is the space as written, so it may also find that a method is best left off."""
    methods = swept_methods(axes)
    if compare is None or not methods:
        return {ALL: Space(axes)}
    off = {key: Axis(values=(value,), swept=True) for key, value in methods.items()}
    arms = {BASELINE: Space({**axes, **off})}
    arms |= {key: Space({**axes, **off, **_switched_on(key, axes)}) for key in methods}
    arms[ALL] = Space(axes)
    if compare.leave_one_out:
        arms |= {ALL_BUT + key: Space({**axes, key: off[key]}) for key in methods}
    return arms


def _switched_on(key: str, axes: Mapping[str, Axis]) -> dict[str, Axis]:
    """The method's axis without its off value, and the axes it needs, cut to where it applies."""
    off = SETTINGS[key].default
    needs = [Need(key, lambda value: value != off, "it is on"), *needs_of(key, axes[key])]
    return {need.key: _meeting(need, axes[need.key]) for need in needs if need.key in axes}


def _meeting(need: Need, axis: Axis) -> Axis:
    values, low = tuple(filter(need.holds, axis.values)), axis.low
    if axis.integer and low is not None and not need.holds(low):
        low += 1
    if not values and low is None:
        return axis
    return axis.model_copy(update={"values": values, "low": low})
