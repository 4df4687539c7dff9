"""The backend of a sweep with a `command`: a script in any language does the training."""

from sweeps.backends.function.backend import FunctionBackend
from sweeps.errors import BadKey
from sweeps.records import Axis
from sweeps.records.spec import SweepSpec
from sweeps.spec.command import check_placeholders, words_of


class CommandBackend(FunctionBackend):
    name = key = "command"

    def check_params(self, spec: SweepSpec) -> dict[str, Axis]:
        axes = super().check_params(spec)
        check_placeholders(words_of(spec), axes)
        for key, axis in axes.items():
            if axis.off == (None,):
                raise BadKey(
                    f"params.{key}.off",
                    "null only drops the flag, so the script's own default would count as off, and "
                    f"that may be on. Give the value that switches {key} off, as in "
                    f"`{key}: {{min: 0.1, max: 0.5, off: 0}}` or `{{values: [3, 10], off: 1000}}`.",
                )
        return axes
