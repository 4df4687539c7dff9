"""The searches of a comparison: no regularizer, each alone, all together, and all but one."""

import itertools
from collections.abc import Mapping

from regmodels.settings import Need
from sweeps.errors import BadKey
from sweeps.records import ALL, BASELINE, REFIT, Arm, Axis, Design, Params, Value
from sweeps.records.spec import CompareSpec
from sweeps.spec import limits
from sweeps.spec.axis import stepped
from sweeps.spec.space import Space, needs_of, setting_of

# A joint search of more methods starts with about this many on, since all at once learn nothing.
_AT_ONCE = 4
_OFF_SHARE = 0.3  # How often one search for all arms draws a combination with a method off.


def swept_methods(axes: Mapping[str, Axis]) -> Params:
    """Return each swept key that has an off value and can be on, with its off value."""
    swept = ((setting_of(key, axis), axis) for key, axis in axes.items() if axis.swept)
    return {
        setting.key: setting.default
        for setting, axis in swept
        if setting.has_off and (axis.low is not None or axis.values != (setting.default,))
    }


def fixed_methods(axes: Mapping[str, Axis]) -> list[str]:
    """List the methods that are fixed at a value other than off."""
    fixed = ((setting_of(key, axis), axis) for key, axis in axes.items() if not axis.swept)
    return [s.key for s, axis in fixed if s.has_off and axis.values != (s.default,)]


def arm_spaces(axes: Mapping[str, Axis], compare: CompareSpec | None) -> dict[Arm, Space]:
    """Build each arm's space. `all` has the values as written, so it may leave a method off."""
    methods = swept_methods(axes)
    if compare is None and REFIT in methods:
        raise BadKey(
            f"params.{REFIT}",
            "a search cannot choose it, since it trains on the validation rows. "
            "Give it one value, or switch compare on.",
        )
    if compare is None or not methods:
        return {ALL: Space(axes)}

    off = {key: _only(axes[key], value) for key, value in methods.items()}
    joint = {key: _seldom_on(key, axis, len(methods)) for key, axis in axes.items()}
    arms = {BASELINE: Space({**axes, **off})}
    for key in methods:
        alone = {**axes, **off, **_switched_on(key, axes)}
        arms[Arm(name=key, kind="alone", method=key)] = Space(alone, key)
        if key == REFIT:
            # No score can tell the ways of refitting apart, so each gets an arm, and `all` none.
            joint[key] = off[key]
            for place, way in enumerate(alone[key].values):
                arm = Arm(name=f"{key}_{way}" if place else key, kind="alone", method=key)
                arms[arm] = Space({**alone, key: _only(axes[key], way)}, key)
    arms[ALL] = Space(joint)
    for key in methods:
        if compare.leave_one_out and key != REFIT:
            arm = Arm(name=f"all_but_{key}", kind="all_but", method=key)
            arms[arm] = Space({**joint, key: off[key]})
    return arms


def _only(axis: Axis, value: Value) -> Axis:
    return Axis(values=(value,), swept=True, own=axis.own, off=axis.off)


def _seldom_on(key: str, axis: Axis, methods: int) -> Axis:
    setting = setting_of(key, axis)
    off = setting.default
    if methods <= _AT_ONCE or not (axis.swept and setting.has_off) or axis.low is None:
        return axis
    if off not in (*axis.values, axis.low):
        return axis
    values = tuple(dict.fromkeys((off, *axis.values)))
    return axis.model_copy(update={"values": values, "values_share": 1 - _AT_ONCE / methods})


def _switched_on(key: str, axes: Mapping[str, Axis]) -> dict[str, Axis]:
    """Return the method's axis without its off value, and those it needs, cut to where it acts."""
    off = setting_of(key, axes[key]).default
    cut: dict[str, Axis] = {}
    needs = [Need(key, lambda value: value != off, "it is on")]
    while needs:
        need = needs.pop()
        # Of several keys that would do, a fixed one is best: the baseline has it too.
        able = [k for k in need.keys if k in axes and _meeting(need, axes[k])]
        if not able:
            continue
        chosen = min(able, key=lambda k: axes[k].swept)
        if chosen not in cut:
            needs += needs_of(chosen, axes)
        axis = cut.get(chosen, axes[chosen])
        cut[chosen] = _meeting(need, axis) or axis
    return cut


def _meeting(need: Need, axis: Axis) -> Axis | None:
    values = tuple(filter(need.holds, axis.values))
    low = axis.low
    if low is not None and not axis.is_continuous:
        low = next(filter(need.holds, itertools.islice(stepped(axis), limits.GRID_POINTS)), low)
    if not values and low is None:
        return None
    return axis.model_copy(update={"values": values, "low": low})


def may_leave_off(space: Space, design: Design) -> Space:
    """Let a combination do without any method, even one whose values lack its off value."""
    axes = dict(space.axes)
    for key, off in design.methods.items():
        if key in axes:
            values = tuple(dict.fromkeys((off, *axes[key].values)))
            share = max(axes[key].values_share, _OFF_SHARE)
            axes[key] = axes[key].model_copy(update={"values": values, "values_share": share})
    return Space(axes)
