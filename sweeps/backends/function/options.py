"""Finds the options that a script declares with argparse or click, without running it."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sweeps.records import Code

_DECLARING = {"add_argument", "add_option", "option"}


class Option(NamedTuple):
    flags: list[str]
    settings: dict[str, str]  # The source of each keyword argument.


def options_of(code: Code) -> Iterator[Option]:
    for name, text in code.files.items():
        for node in ast.walk(ast.parse(text)) if name.endswith(".py") else ():
            if not isinstance(node, ast.Call):
                continue
            function = ast.unparse(node.func).rpartition(".")[2]
            if function in _DECLARING:
                flags = [str(x.value) for x in node.args if isinstance(x, ast.Constant)]
                settings = {x.arg or "": ast.unparse(x.value) for x in node.keywords}
                if function == "add_argument":
                    settings["argparse type"] = settings.get("type", "")
                yield Option(flags, settings)


def declared(flag: str, options: Sequence[Option]) -> Option | None:
    """Find the option with this flag. Click writes a pair of flags as `--on/--off`."""
    for option in options:
        if any(written.partition("/")[0] == flag for written in option.flags):
            return option
    return None
