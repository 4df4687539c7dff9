"""Lists every key of the registry: for `regsweep methods`, and as the page docs/methods.md."""

from typing import Any

from rich.console import Console

from regmodels.catalogue import LAYER_KEYS, MODELS, MODULE, SETTINGS, keys_of
from regmodels.settings import Setting
from sweeps.records.remedies import flow
from sweeps.report.terminal import table
from sweeps.spec.params import default_range

_INTRODUCTION = """\
# Methods

<!-- Generated from the registry by `make docs`. -->

Every key below goes under `params`, as a value, a list, a range or `auto`, which is its default
range. A method that is not named is off, and one that is swept gets an arm and a verdict.

- J is the mean loss of a batch: cross-entropy, or half the squared error of the scaled target.
- w are weights, never biases or batch-norm gains; h are hidden activations; α is the key's value.
- Inputs are scaled: columns have deviation 1, and pixels lie in [0, 1].
- A key marked *by layer* also exists as `key.layer0`, `key.layer1` and so on, which override it in
  that layer. For keys on weights, the output layer is number `depth`.
- Measured costs are in [performance](performance.md).
"""
_OTHER_SETTINGS = """\
## Other settings

| Key | Meaning | Default | Default range | Needs |
|---|---|---|---|---|"""
_FOOTNOTE = """\
`batch_size`, `max_epochs` and `tangents` take other defaults from the data: see
[the sweep file](sweep-file.md#defaults).
"""


def methods_list() -> list[dict[str, Any]]:
    return [
        {
            "key": key,
            "meaning": setting.meaning,
            "regularizer": setting.has_off,
            "off": setting.default if setting.has_off else None,
            "default": setting.default,
            "domain": setting.domain,
            "range": default_range(setting),
            "role": setting.role,
            "needs": _conditions(setting),
            "by_layer": key in LAYER_KEYS,
        }
        for key, setting in SETTINGS.items()
    ]


def print_methods(console: Console) -> None:
    for regularizers, headings in ((True, ("method", "off")), (False, ("setting", "default"))):
        rows = table(*headings, "default range", "meaning")
        rows.columns[0].no_wrap = True
        for key, setting in SETTINGS.items():
            if setting.has_off == regularizers:
                rows.add_row(key, flow(setting.default), _range(setting), setting.meaning)
        console.print(rows, "")


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for setting in SETTINGS.values():
        if not setting.has_off:
            continue
        values = f"{setting.domain}; off is `{flow(setting.default)}`"
        if setting.key in LAYER_KEYS:
            values += "; *by layer*"
        facts = {
            "Formula": setting.formula,
            "Values": values,
            "Default range": f"`{_range(setting)}`",
            "Needs": "; ".join(_conditions(setting)),
            "When to try it": setting.advice,
            "Cost": setting.cost,
            "Source": setting.source,
        }
        lines.append(f"## `{setting.key}`\n\n{setting.meaning}.\n")
        lines += [f"- {name}: {fact}" for name, fact in facts.items() if fact]
        lines.append("")
    lines.append(_OTHER_SETTINGS)
    for key, setting in SETTINGS.items():
        if not setting.has_off:
            default = f"`{flow(setting.default)}`"
            span = f"`{_range(setting)}`" if setting.search else ""
            needs = "; ".join(_conditions(setting))
            lines.append(f"| `{key}` | {setting.meaning} | {default} | {span} | {needs} |")
    return "\n".join([*lines, "", _FOOTNOTE])


def _range(setting: Setting) -> str:
    return flow(default_range(setting)) if setting.search else ""


def _conditions(setting: Setting) -> list[str]:
    models = [model for model in MODELS if model != MODULE and setting.key in keys_of(model)]
    conditions = [f"model: {models[0]}"] if len(models) == 1 else []
    conditions += [need.text for need in setting.needs]
    for required in setting.requires:
        conditions.append(f"{required.text} for {required.of}" if required.of else required.text)
    return conditions


if __name__ == "__main__":
    print(reference_page(), end="")
