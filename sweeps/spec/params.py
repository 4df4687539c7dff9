"""From `params` as written to one checked axis for each key."""

from collections.abc import Mapping

from pydantic import Field, JsonValue, StrictFloat

from regmodels.catalogue import LAYER_KEYS, SETTINGS, companion_of, keys_of, unmet
from regmodels.settings import IMAGES, Problem, Setting, Span
from sweeps.errors import BadKey, suggestion
from sweeps.records import Axis, Value
from sweeps.spec.schema import Section, validate
from sweeps.spec.space import Space


class RangeSpec(Section):
    min: StrictFloat
    max: StrictFloat
    log: bool = False
    extra: JsonValue = Field(default=None, alias="or")
    when: dict[str, JsonValue] = {}


def resolve(
    problem: Problem, written: Mapping[str, JsonValue], defaults: Mapping[str, JsonValue]
) -> dict[str, Axis]:
    """Axes for the keys that the user wrote, over those of `defaults`, in the registry's order."""
    own = [key for key in SETTINGS if key in keys_of(problem.model)]
    plain = {key: Axis(values=(SETTINGS[key].default,)) for key in own if not SETTINGS[key].has_off}
    given = {key: _axis(problem, key, value) for key, value in {**defaults, **written}.items()}
    ordered = sorted((plain | given).items(), key=lambda item: own.index(item[0].partition(".")[0]))
    tie_to = given.get("tie_to", Axis()).values
    _check_conditions(plain | given)
    space = Space(
        {
            k: axis.model_copy(update={"companion_of": companion_of(problem.model, k, tie_to)})
            for k, axis in ordered
        }
    )
    for key in written:
        if key not in space.axes and not _is_off(key, given[key]):
            raise BadKey(
                f"params.{key}",
                f"{written[key]!r} applies to no trial: it counts only where "
                f"{space.unused[key]}. Remove the key, or meet that condition.",
            )
    return space.axes


def _check_conditions(axes: Mapping[str, Axis]) -> None:
    for key, axis in axes.items():
        for other, values in axis.when.items():
            theirs = axes.get(other, Axis())
            if (
                theirs.low is not None
                and not theirs.integer
                and not set(values) & set(theirs.values)
            ):
                raise BadKey(
                    f"params.{key}.when.{other}",
                    f"{other} is a range, and will never be exactly {values[0]}. List its values.",
                )


def default_range(setting: Setting) -> JsonValue:
    """A key's default search range, as one would write it in a sweep file."""
    if not isinstance(span := setting.search, Span):
        return None if span is None else list(span)
    written: dict[str, JsonValue] = {"min": span.low, "max": span.high}
    if span.log:
        written["log"] = True
    if setting.has_off and setting.default != span.low:
        written["or"] = setting.default
    return written


def _is_off(key: str, axis: Axis) -> bool:
    return SETTINGS[key].has_off and not axis.swept and axis.values == (SETTINGS[key].default,)


def _setting(key: str, at: str) -> Setting:
    if key not in SETTINGS and (whole := key.partition(".")[0]) in SETTINGS:
        layers = (
            f"for a layer as {whole}.layer{LAYER_KEYS[whole].first_layer}, or a later one"
            if whole in LAYER_KEYS
            else "for the whole network only"
        )
        raise BadKey(at, f"unknown key. Give {whole} {layers}.")
    if key not in SETTINGS:
        raise BadKey(at, f"unknown key.{suggestion(key, SETTINGS)} `regsweep methods` lists them.")
    return SETTINGS[key]


def _axis(problem: Problem, key: str, written: JsonValue) -> Axis:
    at = f"params.{key}"
    setting = _setting(key, at)
    given = default_range(setting) if written == "auto" else written
    if written == "auto" and given is None:
        raise BadKey(at, "'auto' has no default range to stand for. Give its values.")
    if isinstance(given, dict):
        axis = _range(setting, validate(RangeSpec, given, ("params", key)), at)
    else:
        axis = Axis(values=_values(setting, given, at), swept=isinstance(given, list))
    if written == "auto" and (
        suitable := tuple(x for x in axis.values if not unmet(problem, key, x))
    ):
        axis = axis if setting.has_off else axis.model_copy(update={"values": suitable})
    for value in (*axis.values, *filter(None, (axis.low, axis.high))):
        if lacking := unmet(problem, key, value):
            hint = " If each row is an image, set data.shape." * (lacking == IMAGES.text)
            raise BadKey(
                at, f"{written!r} cannot apply here: it needs {lacking}. Remove the key.{hint}"
            )
    return axis


def _values(setting: Setting, written: JsonValue, at: str) -> tuple[Value, ...]:
    if written == []:
        raise BadKey(at, "[] has no value to choose. List at least one, or remove the key.")
    listed = written if isinstance(written, list) else [written]
    return tuple(dict.fromkeys(_value(setting, value, at) for value in listed))


def _value(setting: Setting, written: JsonValue, at: str) -> Value:
    if written == "off" and setting.has_off:
        return setting.default
    if written == "on" and setting.kind is bool:
        return True
    try:
        return setting.clean(written)
    except ValueError as error:
        raise BadKey(at, f"{written!r:.80} is not allowed: {setting.key} {error}.") from None


def _range(setting: Setting, written: RangeSpec, at: str) -> Axis:
    if setting.kind not in (int, float):
        raise BadKey(at, f"cannot be a range. List its values: {setting.domain}.")
    if written.log and written.min <= 0:
        off = ", or: 0" if setting.has_off and setting.default == 0 else ""
        mend = "Bounds are values, not exponents" if written.min < 0 else "Start it above 0"
        example = (
            f"{{min: 1e-4, max: {written.max if written.max > 1e-4 else 0.1:g}, log: true{off}}}"
        )
        raise BadKey(
            f"{at}.min", f"a log range cannot start at {written.min:g}. {mend}: {example}."
        )
    if written.min > written.max:
        raise BadKey(at, f"min {written.min:g} is above max {written.max:g}. Swap them.")
    low = _value(setting, written.min, f"{at}.min")
    _value(setting, written.max, f"{at}.max")
    extra = (
        _values(setting, written.extra, f"{at}.or") if "extra" in written.model_fields_set else ()
    )
    when = {
        key: _values(_setting(key, f"{at}.when.{key}"), values, f"{at}.when.{key}")
        for key, values in written.when.items()
    }
    if setting.key in when:
        raise BadKey(f"{at}.when", f"{setting.key} cannot depend on itself. Name another key.")
    if written.min == written.max:
        return Axis(values=tuple(dict.fromkeys((*extra, low))), swept=True, when=when)
    return Axis(
        values=extra,
        low=written.min,
        high=written.max,
        log=written.log,
        integer=setting.kind is int,
        swept=True,
        when=when,
    )
