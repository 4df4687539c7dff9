"""Settles whether `patience` and `ensemble_size` go to the user's code or are read off it."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from sweeps.backends.function.options import declared, options_of
from sweeps.errors import BadKey
from sweeps.records import ENSEMBLE_SIZE, PATIENCE, READOUTS, Axis, Code
from sweeps.records.spec import SweepSpec
from sweeps.spec.axis import stepped
from sweeps.spec.params import resolve

# Code that needs a number for its patience gets this one where patience is off.
NEVER = 1_000_000
_MOST_PATIENCES = 1000


@dataclass(frozen=True)
class Readouts:
    """What is read off each run of a sweep."""

    patiences: Sequence[int] | None  # None if patience is not read off.
    has_ensembles: bool

    @classmethod
    def of(cls, axes: Mapping[str, Axis]) -> "Readouts":
        patience, size = axes.get(PATIENCE), axes.get(ENSEMBLE_SIZE)
        patiences = None
        if patience and not (patience.own or patience.passed):
            patiences = _whole_values(patience)
        has_ensembles = size is not None and not size.own and max(_whole_values(size)) > 1
        return cls(patiences, has_ensembles)


def _whole_values(axis: Axis) -> list[int]:
    return sorted(int(x) for x in (*axis.values, *stepped(axis)) if isinstance(x, int | float))


def axes_of(written: Mapping[str, JsonValue], taken: Collection[str]) -> dict[str, Axis]:
    """Resolve the params of code that has `taken` these keys for itself.

    Such a key is the user's own. But a swept one that declares no off value gets regsweep's.
    """
    given = [key for key in READOUTS if key in written]
    axes = resolve(None, written, {}, ours=[key for key in given if key not in taken])
    for key in given:
        axis, value = axes.get(key), written[key]
        if axis is None or not axis.swept:
            continue
        declares_off = isinstance(value, dict) and "off" in value
        if key in taken and not declares_off and _has_whole_numbers(axis):
            changes = (
                {"own": False, "passed": True, "off": ()} if key == PATIENCE else {"off": (1,)}
            )
            axes[key] = axis.model_copy(update=changes | {"integer": axis.low is not None})
        if key not in taken and (axis.high or 0) > _MOST_PATIENCES:
            raise BadKey(f"params.{key}.max", f"the limit is {_MOST_PATIENCES:,}. Lower it.")
    return axes


def _has_whole_numbers(axis: Axis) -> bool:
    numbers = [x for x in (*axis.values, axis.low, axis.high) if x is not None]
    return all(isinstance(x, int | float) and x % 1 == 0 for x in numbers)


def keys_read(code: Code) -> set[str]:
    """Find the keys that a function may read from its params, without running it."""
    trees = [ast.parse(text) for name, text in code.files.items() if name.endswith(".py")]
    main = ast.parse(code.files.get(f"{code.module.replace('.', '/')}.py", ""))
    for function in main.body:
        if isinstance(function, ast.FunctionDef) and function.name == code.name:
            own = _own_lookups(function)
            if own is not None:
                return own
    # It hands its params on, so any of its code may read a key, also as a field or an argument.
    keys = {key for tree in trees for key, _ in _lookups(tree)}
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Attribute):
            keys.add(node.attr)
        elif isinstance(node, ast.arg):
            keys.add(node.arg)
        elif isinstance(node, ast.AnnAssign):
            keys.add(ast.unparse(node.target))
    return keys


def _own_lookups(function: ast.FunctionDef) -> set[str] | None:
    """List the keys that a function looks up, or return None if it also uses its params whole."""
    if function.decorator_list or not function.args.args:
        return None
    params = function.args.args[0].arg
    keys = [key for key, mapping in _lookups(function) if ast.unparse(mapping) == params]
    uses = [x for x in ast.walk(function) if isinstance(x, ast.Name) and x.id == params]
    return set(keys) if len(uses) == len(keys) else None


def _lookups(tree: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Yield each `x["key"]` and `x.get("key")`, as the key and `x`."""
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(value=mapping, slice=ast.Constant(value=str(key))):
                yield key, mapping
            case ast.Call(
                func=ast.Attribute(value=mapping, attr="get" | "pop"),
                args=[ast.Constant(value=str(key)), *_],
            ):
                yield key, mapping


def off_for_script(words: Sequence[str], code: Code) -> int | None:
    """Choose what `{patience}` is where it is off. None leaves it to a default that is off."""
    place = next(n for n, word in enumerate(words) if f"{{{PATIENCE}" in word)
    flag = words[place].partition("=")[0] if "=" in words[place] else words[place - 1]
    option = declared(flag, [*options_of(code)])
    if option is None or option.settings.get("required") == "True":
        return NEVER
    default = option.settings.get("default", "None")
    name = re.escape(flag.lstrip("-").replace("-", "_"))
    tests_it = rf"{name} (?:is|and|or|else)\b|\b(?:if|and|not) [\w.]*{name}:|not [\w.]*{name}\b"
    takes_none = any(re.search(tests_it, text) for text in code.files.values())
    return None if default in ("0", "-1") or (default == "None" and takes_none) else NEVER


def default_patience(words: Sequence[str], code: Code) -> int | None:
    """Find the patience that a script uses where its command gives it none."""
    given = {word.partition("=")[0] for word in words}
    for flags, settings in options_of(code):
        default = settings.get("default", "")
        if any(PATIENCE in flag for flag in flags) and given.isdisjoint(flags):
            # That of a learning rate's schedule stops nothing.
            is_of_schedule = re.search("lr|sched|plateau", " ".join(flags))
            if default.isdecimal() and not is_of_schedule:
                return int(default)
    return None


def off_for_function(axis: Axis) -> int | None:
    """A function gets None only if that is among the values that the sweep file gives it."""
    return None if None in axis.values else NEVER


def readout_notes(readouts: Readouts, spec: SweepSpec) -> Iterator[str]:
    """Say what the code must report, since only its first trial can show whether it does."""
    judged = spec.compare.metric if spec.compare else None
    gives = f"write {spec.predictions}" if spec.predictions else "return its predictions"
    takes = "name {patience} in the command" if spec.command else "have it read `patience`"
    if readouts.patiences and readouts.has_ensembles:
        yield (
            f"To combine patience with an ensemble, the training must {gives} for each epoch, as "
            f"[epochs, rows, ...]. If it does not, or if it stops by itself, {takes}."
        )
    elif readouts.patiences and judged:
        yield (
            f"patience is read off the curves, so the training must report {judged} after each "
            f"epoch, and keep going to its last. If it stops by itself, {takes}."
        )
    elif readouts.patiences and spec.predictions:
        yield (
            f"patience is read off the curves, so the training must {gives} for each epoch, as "
            f"[epochs, rows, ...]. If it does not, or if it stops by itself, {takes}."
        )
    elif readouts.patiences:
        yield (
            "patience is read off the curves. To judge it on other rows than it stops on, report a "
            f"test score after each epoch, and name that in compare.metric. If the training stops "
            f"by itself, {takes}."
        )
