"""Passes true and false in the way that the script's own argparse or click options take them."""

import re
from collections.abc import Mapping, Sequence

from sweeps.backends.function.options import Option
from sweeps.errors import BadKey
from sweeps.records import Axis


def with_switches(
    words: Sequence[str], axes: Mapping[str, Axis], options: Sequence[Option]
) -> list[str]:
    """Rewrite `--flag {key}` where the words true and false would fail, or both mean true."""
    keys = [key for key, axis in axes.items() if any(isinstance(x, bool) for x in axis.values)]
    done = [*words]
    for key in keys:
        for place in reversed(range(len(done))):
            joined = re.fullmatch(rf"(-[^=]+)=\{{{re.escape(key)}\}}", done[place])
            if joined:
                start, flag = place, joined[1]
            elif done[place] == f"{{{key}}}" and place and done[place - 1].startswith("-"):
                start, flag = place - 1, done[place - 1]
            else:
                continue
            done[start : place + 1] = _passing(flag, key, options) or done[start : place + 1]
    return done


def _passing(flag: str, key: str, options: Sequence[Option]) -> list[str]:
    """Return the words that pass the key, or none if the words true and false will do."""
    for flags, settings in options:
        pair = next((x.split("/") for x in flags if x.startswith(f"{flag}/")), None)
        if flag not in flags and not pair:
            continue
        action = settings.get("action", "")
        if pair or action.endswith("BooleanOptionalAction"):
            return [f"{{{key}?{flag}:{pair[1].strip() if pair else '--no-' + flag[2:]}}}"]
        if action == "'store_true'" and settings.get("default") == "True":
            raise BadKey(
                f"params.{key}",
                f"the script takes {flag} for true even if it is not given. Correct its default.",
            )
        if action in ("'store_true'", "'store_false'") or settings.get("is_flag") == "True":
            return [f"{{{key}?{flag}}}"]
        # To argparse, any word but the empty one is true. Click reads true and false.
        return [flag, f"{{{key}?true:}}"] if settings.get("argparse type") == "bool" else []
    for flags, settings in options:
        if not flags and re.match(r"bool$|type\(", settings.get("argparse type", "")):
            raise BadKey(
                f"params.{key}",
                f"the script may read {flag} with type=bool, to which `false` is true. Say how to "
                f"pass it: `{flag} {{{key}?true:}}` for type=bool, `{{{key}?{flag}}}` for a flag "
                f"without a value, or `{flag} {{{key}?true:false}}`.",
            )
    return []
