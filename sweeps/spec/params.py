"""Turns `params` as the user wrote them into one checked axis for each key."""

import math
from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import Field, JsonValue, StrictBool, StrictFloat

from regmodels.catalogue import SETTINGS, companion_of, keys_of, unmet
from regmodels.settings import IMAGES, Problem, Setting, Span
from sweeps.errors import BadKey, listing, suggestion
from sweeps.records import ENSEMBLE_SIZE, Axis, Params
from sweeps.records.spec import Section
from sweeps.records.wording import axis_text
from sweeps.spec.axis import distinct, encode
from sweeps.spec.domains import Domain, domain_of
from sweeps.spec.key_paths import SWEPT_FIELDS
from sweeps.spec.space import Space, setting_of
from sweeps.spec.validation import validate

# Each member of a script's ensemble is a whole run, so its sizes end sooner than those of networks.
_USUAL_RUNS = (1, 2, 4)


class _Swept(Section):
    off: JsonValue = None
    when: dict[str, JsonValue] = {}


class RangeSpec(_Swept):
    min: StrictFloat
    max: StrictFloat
    log: bool = False
    integer: StrictBool = False
    step: Annotated[StrictFloat, Field(gt=0)] | None = None
    extra: JsonValue = Field(default=None, alias="or")


class ChoiceSpec(_Swept):
    values: list[JsonValue]


def resolve(
    problem: Problem | None,
    written: Mapping[str, JsonValue],
    defaults: Mapping[str, JsonValue],
    read: Collection[str] = (),
    ours: Collection[str] = (),
) -> dict[str, Axis]:
    """Build the axes of the keys that were written, over `defaults`, in the registry's order.

    Without a `problem`, all keys but `ours` are the user's own. `read` are those that their module
    looks up.
    """
    axes = {
        key: _read_off(key, value) if key in ours else _axis(problem, key, value)
        for key, value in {**defaults, **written}.items()
    }
    if problem:
        axes = _with_catalogue(problem, axes, read)
    _check_conditions(axes, keys_of(problem.model) if problem else ())
    space = Space(axes)
    for key in written:
        if key not in space.axes and not _is_off(key, axes[key]):
            raise BadKey(
                f"params.{key}",
                f"{written[key]!r} applies to no trial: it counts only where "
                f"{space.unused[key]}. Remove the key, or meet that condition.",
            )
    return space.axes


def first_points(
    problem: Problem | None, written: list[dict[str, JsonValue]], axes: Mapping[str, Axis]
) -> list[Params]:
    """Read `search.first`. Each value must lie in the space, or be a method's off value."""
    points: list[Params] = []
    for point in written:
        points.append({})
        for key, given in point.items():
            at = f"search.first.{key}"
            if key not in axes:
                raise BadKey(at, f"it is not in params.{suggestion(key, axes)}")
            value = domain_of(problem, key, at).value(given, at)
            setting = setting_of(key, axes[key])
            is_off = axes[key].swept and setting.has_off and value == setting.default
            if encode(axes[key], value) is None and not is_off:
                raise BadKey(
                    at,
                    f"{given!r} is not among params.{key}: {axis_text(axes[key])}. Add it there.",
                )
            points[-1][key] = value
    return points


def default_range(setting: Setting) -> JsonValue:
    """Return a key's default search range, as one would write it in a sweep file."""
    span = setting.search
    if not isinstance(span, Span):
        return None if span is None else list(span)
    written: dict[str, JsonValue] = {"min": span.low, "max": span.high}
    if span.log:
        written["log"] = True
    if setting.has_off and setting.default != span.low:
        written["or"] = setting.default
    return written


def _with_catalogue(
    problem: Problem, given: dict[str, Axis], read: Collection[str]
) -> dict[str, Axis]:
    order = {key: n for n, key in enumerate(SETTINGS) if key in keys_of(problem.model)}
    axes = {
        k: Axis(values=(SETTINGS[k].default,))
        for k in order
        if not SETTINGS[k].has_off and SETTINGS[k].listed
    } | given
    tie_to = given.get("tie_to", Axis()).scalars

    def completed(key: str, axis: Axis) -> Axis:
        if axis.own:
            return axis
        if key in read and SETTINGS[key].has_off:
            # Applied by the module and by us, it would count twice.
            return axis.model_copy(update={"own": True, "off": (SETTINGS[key].default,)})
        companion = companion_of(problem.model, key, tie_to)
        return axis.model_copy(update={"companion_of": companion, "passed": key in read})

    keys = sorted(axes, key=lambda key: order.get(key.partition(".")[0], -1))
    return {key: completed(key, axes[key]) for key in keys}


def _check_conditions(axes: Mapping[str, Axis], with_defaults: Collection[str]) -> None:
    for key, axis in axes.items():
        for other, values in axis.when.items():
            at = f"params.{key}.when.{other}"
            theirs = axes.get(other)
            if theirs is None and other.partition(".")[0] not in with_defaults:
                raise BadKey(at, f"unknown key.{suggestion(other, axes)} It has {listing(axes)}.")
            if theirs and theirs.is_continuous and not set(values) & set(theirs.values):
                raise BadKey(
                    at,
                    f"{other} is a range, and will never be exactly {values[0]}. List its values.",
                )


def _is_off(key: str, axis: Axis) -> bool:
    setting = setting_of(key, axis)
    return setting.has_off and not axis.swept and axis.values == (setting.default,)


def _axis(problem: Problem | None, key: str, written: JsonValue) -> Axis:
    at = f"params.{key}"
    domain = domain_of(problem, key, at)
    setting = domain.setting
    if problem is None or setting is None:
        if written == "auto" and problem is None:
            written = _usual_range(key)
        return _marked_as_users(problem, key, _parsed(problem, domain, written, at))
    given = default_range(setting) if written == "auto" else written
    if written == "auto" and given is None:
        raise BadKey(at, "'auto' has no default range to stand for. Give its values.")
    axis = _parsed(problem, domain, given, at)
    if axis.off and not (setting.has_off and axis.off == (setting.default,)):
        raise BadKey(f"{at}.off", "only a key of your own declares its off value. Remove it.")
    if written == "auto" and not setting.has_off:
        suitable = tuple(x for x in axis.scalars if not unmet(problem, key, x))
        if suitable:
            axis = axis.model_copy(update={"values": suitable})
    for value in (*axis.scalars, *filter(None, (axis.low, axis.high))):
        if lacking := unmet(problem, key, value):
            hint = " If each row is an image, set data.shape." if lacking == IMAGES.text else ""
            raise BadKey(
                at, f"{written!r} cannot apply here: it needs {lacking}. Remove the key.{hint}"
            )
    return axis


def _read_off(key: str, written: JsonValue) -> Axis:
    """Build the axis of a key that regsweep applies to the runs of a script or a function."""
    setting = SETTINGS[key]
    given = _usual_range(key) if written == "auto" else written
    declared: list[JsonValue] = []
    if isinstance(given, dict) and "off" in given:
        # The value that would switch it off in the user's code means nothing here.
        declared = [given["off"]]
        given = {name: x for name, x in given.items() if name != "off"}
    axis = _parsed(None, Domain(key, setting), given, f"params.{key}")
    values = (setting.default if x in declared else x for x in axis.scalars)
    return axis.model_copy(update={"values": distinct(values)})


def _usual_range(key: str) -> JsonValue:
    """Write out `auto` for a script or a function. For other keys than ours it is only a word."""
    name = key.rpartition(".")[2].replace("-", "_")
    setting = SETTINGS.get(name)
    usual = default_range(setting) if setting and (setting.has_off or name == "lr") else None
    if setting is None or usual is None:
        return "auto"
    if name == ENSEMBLE_SIZE:
        usual = [*_USUAL_RUNS]
    written: dict[str, JsonValue] = usual if isinstance(usual, dict) else {"values": usual}
    return written | {"off": setting.default} if setting.has_off else written


def _marked_as_users(problem: Problem | None, key: str, axis: Axis) -> Axis:
    """Mark a key as the user's. One named like ours keeps its whole numbers and its off value."""
    like = SETTINGS.get(key) if problem else None
    changes: dict[str, object] = {"own": True}
    if like and like.kind is int and axis.is_continuous and (axis.low or 0) % 1 == 0:
        changes["integer"] = (axis.high or 0) % 1 == 0
    if like and like.has_off and not axis.off and encode(axis, like.default) is not None:
        changes["off"] = (like.default,)
    return axis.model_copy(update=changes)


def _parsed(problem: Problem | None, domain: Domain, given: JsonValue, at: str) -> Axis:
    if not isinstance(given, dict):
        return Axis(values=domain.values(given, at), swept=isinstance(given, list))
    spec: ChoiceSpec | RangeSpec
    if problem is None and given and given.keys().isdisjoint(SWEPT_FIELDS):
        dotted = f"{domain.key}.{next(iter(given))}"
        raise BadKey(
            at,
            "this is neither a range with min and max nor a list of values. Write a nested "
            f"setting as one key with dots, such as {dotted}.",
        )
    if "values" in given:
        spec = validate(ChoiceSpec, given, ("params", domain.key))
        axis = Axis(values=domain.values(spec.values, f"{at}.values"))
    else:
        spec = validate(RangeSpec, given, ("params", domain.key))
        axis = _range(domain, spec, at)
    if domain.key in spec.when:
        raise BadKey(f"{at}.when", f"{domain.key} cannot depend on itself. Name another key.")
    when = {
        key: domain_of(problem, key, f"{at}.when.{key}").values(values, f"{at}.when.{key}")
        for key, values in spec.when.items()
    }
    off = (domain.value(spec.off, f"{at}.off"),) if "off" in given else ()
    if off and axis.is_continuous and type(off[0]) is int:
        off = (float(off[0]),)
    return axis.model_copy(update={"swept": True, "when": when, "off": off})


def _range(domain: Domain, written: RangeSpec, at: str) -> Axis:
    setting = domain.setting
    if setting and setting.kind not in (int, float):
        raise BadKey(at, f"cannot be a range. List its values: {setting.domain}.")
    if written.log and written.min <= 0:
        off = ", or: 0" if not setting or (setting.has_off and setting.default == 0) else ""
        mend = "Bounds are values, not exponents" if written.min < 0 else "Start it above 0"
        high = written.max if written.max > 1e-4 else 0.1
        example = f"{{min: 1e-4, max: {high:g}, log: true{off}}}"
        raise BadKey(
            f"{at}.min", f"a log range cannot start at {written.min:g}. {mend}: {example}."
        )
    if written.min > written.max:
        raise BadKey(at, f"min {written.min:g} is above max {written.max:g}. Swap them.")
    low = domain.value(written.min, f"{at}.min")
    domain.value(written.max, f"{at}.max")
    integer = _gives_whole_numbers(setting, written, at)
    has_extra = "extra" in written.model_fields_set
    extra = domain.values(written.extra, f"{at}.or") if has_extra else ()
    if written.min == written.max:
        return Axis(values=distinct((*extra, int(written.min) if integer else low)))
    return Axis(
        values=extra,
        low=written.min,
        high=written.max,
        log=written.log,
        integer=integer,
        step=written.step,
    )


def _gives_whole_numbers(setting: Setting | None, written: RangeSpec, at: str) -> bool:
    whole = all(x % 1 == 0 for x in (written.min, written.max, written.step or 1))
    asked = written.integer or bool(setting and setting.kind is int)
    if asked and not whole:
        raise BadKey(at, "its values are whole numbers, so min, max and step must be.")
    if step := written.step:
        if written.log:
            raise BadKey(f"{at}.step", "a log range has no even steps. Remove one, or list values.")
        count = (written.max - written.min) / step
        if not math.isfinite(count) or not math.isclose(count, round(count)):
            raise BadKey(
                f"{at}.step",
                f"steps of {step:g} from {written.min:g} miss {written.max:g}. Change max or step.",
            )
    return asked or (whole and step is not None and setting is None)
