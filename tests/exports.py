"""Runs the code in the README of an export for PyTorch, here or where regsweep is not installed."""

import re
import runpy
import subprocess
import sys
import types

import pytest
import safetensors.torch

_WITHOUT_REGSWEEP = """\
import sys

sys.modules.update(dict.fromkeys(["sweeps", "regmodels", "pandas", "pydantic"]))
sys.path.insert(0, sys.argv[1])
{code}
from safetensors.torch import save_file

save_file({{"outputs": predict(load_file(sys.argv[2])["x"]).contiguous()}}, sys.argv[2] + ".out")
"""


def readme_code(export):
    return re.search(r"(?s)```python\n(.*?)```", (export / "README.md").read_text())[1]


def loaded(export, source):
    """Return the names that the README's code defines, with `build` from the file `source`."""
    module = types.ModuleType(source.stem)
    vars(module).update(runpy.run_path(source))
    names = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, source.stem, module)
        patch.chdir(export)
        exec(readme_code(export), names)
    return names


def predict_without_regsweep(export, source, x):
    exchange = export.parent / "exchange.safetensors"
    safetensors.torch.save_file({"x": x}, exchange)
    script = _WITHOUT_REGSWEEP.format(code=readme_code(export))
    command = [sys.executable, "-I", "-c", script, source.parent, exchange]
    subprocess.run(command, cwd=export, check=True, timeout=120)
    return safetensors.torch.load_file(f"{exchange}.out")["outputs"]
