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
    for setting in (s for s in SETTINGS.values() if s.has_off):
        facts = {
            "Formula": setting.formula,
            "Values": f"{setting.domain}; off is `{flow(setting.default)}`"
            + ("; *by layer*" if setting.key in LAYER_KEYS else ""),
            "Default range": f"`{_range(setting)}`",
            "Needs": "; ".join(_conditions(setting)),
            "When to try it": setting.advice,
            "Cost": setting.cost,
            "Source": setting.source,
        }
        lines += [f"## `{setting.key}`\n\n{setting.meaning}.\n"]
        lines += [*(f"- {name}: {fact}" for name, fact in facts.items() if fact), ""]
    lines += [
        "## Other settings\n",
        "| Key | Meaning | Default | Default range | Needs |",
        "|---" * 5 + "|",
    ]
    lines += [
        f"| `{s.key}` | {s.meaning} | `{flow(s.default)}` | {_range(s) and f'`{_range(s)}`'} "
        f"| {'; '.join(_conditions(s))} |"
        for s in SETTINGS.values()
        if not s.has_off
    ]
    return "\n".join([*lines, "", _FOOTNOTE])


_FOOTNOTE = """\
`batch_size`, `max_epochs` and `tangents` take other defaults from the data: see
[the sweep file](sweep-file.md#defaults).
"""


def _range(setting: Setting) -> str:
    return flow(default_range(setting)) if setting.search else ""


def _conditions(setting: Setting) -> list[str]:
    models = [model for model in MODELS if model != MODULE and setting.key in keys_of(model)]
    return [
        *([f"model: {models[0]}"] if len(models) == 1 else []),
        *(need.text for need in setting.needs),
        *(r.text + (f" for {r.of}" if r.of else "") for r in setting.requires),
    ]


if __name__ == "__main__":
    print(reference_page(), end="")
