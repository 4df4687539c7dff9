"""The sweep file as a JSON Schema, for editors. `check` knows more: it sees the data."""

from typing import Any

from regmodels.catalogue import SETTINGS
from regmodels.settings import Setting
from sweeps.records.spec import BUILT_IN_MODELS, FUNCTION, SweepSpec
from sweeps.spec.params import ChoiceSpec, RangeSpec

_TYPES = {float: "number", int: "integer", bool: "boolean", str: "string"}
_MAPS = [{"$ref": f"#/$defs/{spec.__name__}"} for spec in (RangeSpec, ChoiceSpec)]


def json_schema() -> dict[str, Any]:
    schema = SweepSpec.model_json_schema()
    for spec in (RangeSpec, ChoiceSpec):
        part = spec.model_json_schema()
        schema["$defs"] |= part.pop("$defs")
        schema["$defs"][spec.__name__] = part
    keys = schema["properties"]
    function = {"type": "string", "pattern": FUNCTION}
    keys["data"] = {"anyOf": [{"type": "string"}, *keys["data"]["anyOf"]]}
    keys["model"] = {"anyOf": [{"enum": [*BUILT_IN_MODELS]}, function]}
    keys["objective"] = function
    del schema["required"]
    built_in = {"model": {"enum": [*BUILT_IN_MODELS]}}
    catalogue = {
        "properties": {key: _key(setting) for key, setting in SETTINGS.items()},
        "patternProperties": {r"\.layer\d+$": {}},
        "additionalProperties": False,
    }
    return schema | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A sweep file of regsweep",
        "oneOf": [{"required": ["data"]}, {"required": ["objective"]}],
        "if": {"required": ["data"], "properties": built_in},
        "then": {"properties": {"params": catalogue}},
    }


def _key(setting: Setting) -> dict[str, Any]:
    bounds = {
        "minimum": setting.at_least,
        "exclusiveMinimum": setting.above,
        "exclusiveMaximum": setting.below,
        "maximum": setting.at_most,
        "enum": [*setting.choices] or None,
    }
    typed = {"type": _TYPES[setting.kind]} | {k: x for k, x in bounds.items() if x is not None}
    words = [setting.default]
    if setting.has_off:
        words.append("off")
    if setting.kind is bool:
        words.append("on")
    value = {"anyOf": [typed, {"enum": words}]}
    return {
        "description": f"{setting.meaning}: {setting.domain}.",
        "anyOf": [value, {"const": "auto"}, {"type": "array", "items": value}, *_MAPS],
    }
