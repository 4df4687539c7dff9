"""The values that a key may take: a key of the catalogue, or one of the user's own."""

import math
import re
from dataclasses import dataclass

from pydantic import JsonValue

from regmodels.catalogue import LAYER_KEYS, MODULE, SETTINGS, keys_of
from regmodels.settings import Problem, Setting
from sweeps.errors import BadKey, suggestion
from sweeps.records import ALL, BASELINE, REFIT, Value
from sweeps.spec.axis import distinct

_OWN_KEY = re.compile(r"(?=.{,100}$)[^\W\d][\w-]*(?:\.[\w-]+)*")
# These name arms, or columns of the table of trials.
_RESERVED = (ALL.name, BASELINE.name, "arm", "number", "split", "state", "value")


@dataclass(frozen=True)
class Domain:
    """Checks the values of one key. Without a `setting` it is the user's own, and takes any."""

    key: str
    setting: Setting | None

    def values(self, written: JsonValue, at: str) -> tuple[Value, ...]:
        """Check one value, or a list to choose from."""
        if written == []:
            raise BadKey(at, "[] has no value to choose. List at least one, or remove the key.")
        listed = written if isinstance(written, list) else [written]
        return distinct(self.value(value, at) for value in listed)

    def value(self, written: JsonValue, at: str) -> Value:
        setting = self.setting
        if setting is None:
            return _own_value(written, at, lists=2)
        if written == "off" and setting.has_off:
            return setting.default
        if written == "on" and setting.kind is bool:
            return True
        try:
            return setting.clean(written)
        except ValueError as error:
            raise BadKey(at, f"{written!r:.80} is not allowed: {setting.key} {error}.") from None


def domain_of(problem: Problem | None, key: str, at: str) -> Domain:
    """Look a key up. Without a `problem`, all keys are the user's own."""
    whole = key.partition(".")[0]
    if problem is None or (problem.model == MODULE and whole not in keys_of(MODULE)):
        if not _OWN_KEY.fullmatch(key):
            raise BadKey(at, "a key is a name of letters, digits, _, - and dots. Rename it.")
        if key in _RESERVED or key.startswith(("all_but_", REFIT)):
            raise BadKey(at, "regsweep has a use of its own for this name. Rename the key.")
        return Domain(key, None)
    if key not in SETTINGS and whole in SETTINGS:
        layers = "for the whole network only"
        if whole in LAYER_KEYS:
            layers = f"for a layer as {whole}.layer{LAYER_KEYS[whole].first_layer}, or a later one"
        raise BadKey(at, f"unknown key. Give {whole} {layers}.")
    if key not in SETTINGS:
        raise BadKey(at, f"unknown key.{suggestion(key, SETTINGS)} `regsweep methods` lists them.")
    return Domain(key, SETTINGS[key])


def _own_value(written: JsonValue, at: str, lists: int) -> Value:
    if isinstance(written, list) and lists:
        return tuple(_own_value(x, at, lists - 1) for x in written)  # type: ignore[misc]
    if isinstance(written, list | dict) or (isinstance(written, float) and math.isnan(written)):
        raise BadKey(
            at,
            f"{written!r:.80} is not allowed: a value is a number, text, true, false, null, or a "
            "list or list of lists of these.",
        )
    return written
