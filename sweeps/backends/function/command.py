"""The backend of a sweep with a `command`: a script in any language does the training."""

from sweeps.backends.function.backend import FunctionBackend
from sweeps.errors import BadKey
from sweeps.records import Axis
from sweeps.records.spec import SweepSpec
from sweeps.spec.command import check_placeholders, placeholders, words_of
from sweeps.spec.request import Request


class CommandBackend(FunctionBackend):
    name = key = "command"

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        from sweeps.backends.function.readouts import Readouts, axes_of

        words = words_of(spec)
        named = placeholders(words)
        axes = axes_of(spec.written_params, taken=named)
        check_placeholders(words, axes)
        if Readouts.of(axes).has_ensembles and not spec.predictions:
            raise BadKey(
                "params.ensemble_size",
                "an ensemble averages the predictions of several runs. Name the file that each run "
                "writes them to in `predictions`, or pass {ensemble_size} in the command.",
            )
        _check_config(spec, "config" in named and "config" not in axes)
        # In a config file or an override, null is a value like any other.
        passes_null = not named.difference(axes).isdisjoint({"config", "overrides"})
        for key, axis in axes.items():
            if axis.own and axis.off == (None,) and (key in named or not passes_null):
                raise BadKey(
                    f"params.{key}.off",
                    "null only drops the flag, so the script's own default would count as off, and "
                    f"that may be on. Give the value that switches {key} off, as in "
                    f"`{key}: {{min: 0.1, max: 0.5, off: 0}}` or `{{values: [3, 10], off: 1000}}`.",
                )
        return axes

    def _axes(self, request: Request) -> dict[str, Axis]:
        return self.check_params(request.spec)


def _check_config(spec: SweepSpec, is_passed: bool) -> None:
    if is_passed and not spec.config:
        raise BadKey(
            "config", "missing; name the YAML or JSON file that {config} stands for a copy of."
        )
    if spec.config and not is_passed:
        raise BadKey(
            "config",
            "the command never passes it. Write {config} there in place of the file's name, and "
            "give no key of params that name.",
        )
