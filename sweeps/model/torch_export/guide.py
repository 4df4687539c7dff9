"""Says how exported networks are built, fed and combined: in JSON, and in a README with code."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeps.data.columns.numbers import TAIL
from sweeps.data.targets import AnyTarget
from sweeps.data.targets.classes import ClassTarget
from sweeps.data.targets.log_number import LogNumberTarget
from sweeps.data.targets.other import OtherTarget
from sweeps.data.targets.several import LabelsTarget, NumbersTarget
from sweeps.model.card import Card
from sweeps.records.wording import counted

_README = """\
# A model for plain PyTorch

This folder has {networks}. Each `.safetensors` file is the whole `state_dict` of a
module from `{function}` in your `{file}`, with its frozen weights and buffers. `model.json` has the
arguments of `{function}`, and each member's share of the prediction.
{caveats}
## Loading

```python
import json
from pathlib import Path

import torch
from safetensors.torch import load_file

from {module} import {function}

folder = Path(".")  # The folder of this file.
about = json.loads((folder / "model.json").read_text("utf-8"))
input_shape = about["input_shape"] and tuple(about["input_shape"])


def load_network(file, params):
    network = {function}(params, input_shape, about["outputs"]).float()
    network.load_state_dict(load_file(folder / file), strict=True)
    return network.eval()


members = [
    (member["share"], [load_network(file, member["params"]) for file in member["files"]])
    for member in about["members"]
]


def outputs_of(network, inputs, named):
    result = network(*inputs, **named)
    return result["logits"] if isinstance(result, dict) else getattr(result, "logits", result)


@torch.no_grad()
def predict(*inputs, **named):
    \"\"\"Take what your module takes, and return {meaning}.\"\"\"
    mean = 0
    for share, networks in members:
        # A member has several networks only after boosting.
        outputs = sum(outputs_of(network, inputs, named) for network in networks)
{steps}
```

## Inputs

{inputs}
"""
_INPUTS = {
    "collated": "Give a batch as in training: as your dataset and your collate function make it.",
    "pixels": """\
Give float32 images [rows, *input_shape], with the channels first, as `(pixels - low) / span`. Both
numbers are under `inputs` in `model.json`.""",
    "table": f"""\
Give float32 rows [rows, *input_shape]. Each of `inputs.columns` in `model.json` gives some of these
numbers, in turn. The export for ONNX does all this for you.

- **A `number`** gives `z = (value - centre) / scale`, where a date counts the days since 1970.
  Beyond ±{TAIL:g}, that becomes `sign(z) * ({TAIL:g} + log1p(|z| - {TAIL:g}))`.
  Then come `sin(2π * value / period)` for each of its `periods`, and then their cosines. In a gap,
  all these are 0. With `flags_gaps`, a last number is 1 in a gap, and else 0.
- **A `category`** gives a 0 or 1 for each of its `levels`, where `""` is a gap. With `pools`, a
  last number is 1 for any other value.""",
}
_COLUMN_KEYS = {"kind", "name", "centre", "scale", "periods", "flags_gaps", "levels", "pools"}
_INPUT_KEYS: dict[str, Any] = {
    "kind": True,
    "low": True,
    "span": True,
    "columns": {"__all__": _COLUMN_KEYS},
}


def description(
    card: Card, members: Sequence[Mapping[str, Any]], caveats: Sequence[str]
) -> dict[str, Any]:
    """Gather the content of the export's `model.json`."""
    assert card.code
    about: dict[str, Any] = {
        "build": Path(card.code.written).name,
        "input_shape": card.input_shape or None,
        "outputs": card.target.task.outputs,
        "members": members,
        "task": card.target.task_name,
        "classes": card.target.classes,
        "thresholds": dict(zip(card.target.positive_names, card.thresholds, strict=False)),
        "inputs": card.features.model_dump(mode="json", include=_INPUT_KEYS),
        "caveats": caveats,
    }
    if card.blend:
        about["calibration"] = {"temperature": card.blend.temperature, "rows": card.blend.rows}
    return about


def readme(card: Card, networks: int, caveats: Sequence[str]) -> str:
    assert card.code
    file = Path(card.code.written).name.rpartition(":")[0]
    meaning, averaging, closing = _combination(card)
    steps = [f"        mean = mean + share * {averaging}", *(f"    {line}" for line in closing)]
    return _README.format(
        networks=counted(networks, "network"),
        file=file,
        module=file.removesuffix(".py"),
        function=card.code.name,
        caveats="".join(f"\n**Beware:** {caveat}\n" for caveat in caveats),
        meaning=meaning,
        steps="\n".join(steps),
        inputs=_INPUTS[card.features.kind],
    )


def _combination(card: Card) -> tuple[str, str, list[str]]:
    """Return what is predicted, the expression that is averaged, and the lines that follow."""
    target = card.target
    if isinstance(target, OtherTarget):
        return "the members' mean outputs", "outputs", ["return mean"]
    by_row = 'outputs.reshape(-1, about["outputs"])'
    if isinstance(target, ClassTarget):
        closing = _calibration(card, "(mean.log() / temperature).softmax(1)", 'about["outputs"]')
        return "the probability of each class", f"{by_row}.softmax(1)", closing
    if isinstance(target, LabelsTarget):
        closing = _calibration(card, "(mean.double().logit() / temperature).sigmoid()", "2")
        return "the probability of each label", f"{by_row}.sigmoid()", closing
    return "the values in the target's own units", by_row, _in_own_units(target)


def _calibration(card: Card, tempered: str, classes: str) -> list[str]:
    if card.blend is None:
        return ["return mean"]
    return [
        'temperature = about["calibration"]["temperature"]',
        'rows = about["calibration"]["rows"]',
        f"tempered = {tempered}",
        f"return (rows * tempered + 1 / {classes}) / (rows + 1)",
    ]


def _in_own_units(target: AnyTarget) -> list[str]:
    if isinstance(target, LogNumberTarget):
        limit = float(target.task.most_deviations)
        return [
            f"logs = mean.clamp(max={limit}) * {target.scale} + {target.mean}",
            f"return (logs.exp() - {target.offset}).clamp(min=0)",
        ]
    parts = target.parts if isinstance(target, NumbersTarget) else [target]
    return [
        f"scales = torch.tensor({[part.scale for part in parts]})",
        f"centres = torch.tensor({[part.mean for part in parts]})",
        "return mean * scales + centres",
    ]
