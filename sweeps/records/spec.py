"""The sections of a sweep file. Its `params` are checked in `spec/params.py`."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    field_validator,
    model_validator,
)

from sweeps.records.design import MARGIN
from sweeps.records.subject import TaskName
from sweeps.records.trials import VALUE
from sweeps.records.values import CurvePoint, Direction

FRESH_SEEDS = 1_000  # The most that may be asked for.
MOST_TRAININGS = 100_000
MAX_NAME_BYTES = 100
DEFAULT_TRIALS = 32
MAX_LEVELS = 50
# A function's trials are not stacked, so larger waves would only make the sampler learn later.
FUNCTION_WAVE = 4

Count = Annotated[int, Field(ge=1, strict=True)]
Share = Annotated[float, Field(gt=0, lt=1)]
BUILT_IN_MODELS = ("mlp", "cnn", "tangent_knn")
LEARNING_SAMPLERS = ("tpe", "gp", "nsga2")
FUNCTION = r"^.+\.py:[^\W\d]\w*$"


def is_uri(written: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://", written))


def _one_or_more(written: Any) -> BeforeValidator:
    return BeforeValidator(
        lambda x: x if isinstance(x, list) else [x], json_schema_input_type=written | list[written]
    )


_LONE = PlainSerializer(lambda listed: listed[0] if len(listed) == 1 else listed)
Texts = Annotated[list[str], _one_or_more(str | float)]


def _seconds(written: object) -> object:
    if not isinstance(written, str):
        return written
    part = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
    text = written.strip().lower()
    if not re.fullmatch(rf"(?:{part}\s*)+", text):
        raise ValueError("is not a duration; write seconds, or 90s, 30m or 1h30m")
    units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
    return sum(float(count) * units[unit[0]] for count, unit in re.findall(part, text))


Duration = Annotated[
    float, Field(gt=0, strict=True), BeforeValidator(_seconds, json_schema_input_type=float | str)
]


def _without_login(written: str) -> str:
    if re.match(r"\w+://[^/]*:.*@", written):
        raise ValueError("holds credentials, which would be stored. Put them in the environment")
    return written


Place = Annotated[str, AfterValidator(_without_login)]


def _names_a_function(written: str) -> str:
    if not re.match(FUNCTION, written):
        raise ValueError("is not allowed: write FILE.py:FUNCTION")
    return written


Function = Annotated[str, AfterValidator(_names_a_function)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class SplitSpec(Section):
    validation: Share = 0.2
    test: Share = 0.2
    group: str | None = None
    time: str | None = None

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test >= 1:
            raise ValueError("leaves no training rows; validation and test must sum to less than 1")
        return self


class Reading(Section):
    """How to read a file. What is not given is found out, or asked for where it is ambiguous."""

    header: bool | None = None
    skip_rows: Annotated[int, Field(ge=0, strict=True)] | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1, pattern='[^"\r\n]')] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("is not an encoding; try utf-8, cp1252 or utf-16") from None
        return encoding


class DataSpec(Reading):
    source: Place
    target: Annotated[list[str], Field(min_length=1), _one_or_more(str | float), _LONE] | None = (
        None
    )
    task: TaskName | None = None
    log_target: bool = False
    positive: str | None = None
    weight: str | None = None
    drop: Texts = []
    categorical: Texts = []
    numeric: Texts = []
    missing: Texts = []
    keep: Texts = []
    max_levels: Count | None = None
    folds: Annotated[int, Field(ge=2, le=100, strict=True)] | None = None
    split: SplitSpec = SplitSpec()
    test_source: Place | None = None
    train_rows: Count | None = None
    labelled: Count | None = None
    auxiliary: Texts = []
    shape: Annotated[list[Count], Field(min_length=2, max_length=3)] | None = None
    # These are for a `source` that is a function.
    collate: Function | None = None
    classes: (
        Annotated[int, Field(ge=2, le=100_000, strict=True)]
        | Annotated[list[str], Field(min_length=2)]
        | None
    ) = None

    @property
    def is_function(self) -> bool:
        return bool(re.match(FUNCTION, self.source))

    @field_validator("positive", mode="before", json_schema_input_type=str | float | bool | None)
    @classmethod
    def _truth_is_text(cls, label: object) -> object:
        return str(label) if isinstance(label, bool) else label


def _switched(section: object) -> object:
    """Read a section that may also be written as true or false."""
    if section is False or section == "off":
        return None
    return {} if section is True or section == "on" else section


class PruneSpec(Section):
    after: Count = 5
    factor: Annotated[int, Field(ge=2, strict=True)] = 3


class SearchSpec(Section):
    sampler: Literal["tpe", "qmc", "random", "grid", "gp", "nsga2"] | None = None
    trials: Count | None = None
    metric: Annotated[list[str], Field(min_length=1), _one_or_more(str), _LONE] = ["loss"]
    direction: Annotated[list[Direction], _one_or_more(Direction), _LONE] | None = None
    score: CurvePoint | None = None
    within: dict[str, Annotated[float, Field(strict=True)]] | None = None
    first: Annotated[list[dict[str, JsonValue]], _one_or_more(dict[str, JsonValue])] | None = None
    warm_start: str | None = None
    reuse: str | None = None
    prune: Annotated[
        PruneSpec | None, BeforeValidator(_switched, json_schema_input_type=PruneSpec | bool)
    ] = None
    trial_timeout: Duration | None = None
    wave: Count = 64
    time_limit: Duration | None = None
    attack: Annotated[float, Field(gt=0)] | None = None

    @property
    def sampler_name(self) -> str:
        return self.sampler or "tpe"

    @property
    def is_sized(self) -> bool:
        """Say whether the file says how, or how long, each arm is to search."""
        return bool(self.trials or self.time_limit or self.sampler)

    @property
    def waits(self) -> bool:
        """Say whether a wave must wait for the results of earlier waves."""
        return bool(self.prune) or self.sampler_name in LEARNING_SAMPLERS

    @property
    def by_positives(self) -> bool:
        """Say whether a metric is about finding a positive class, which needs a threshold."""
        return not {"average_precision", "f1"}.isdisjoint(self.metric)

    @property
    def by_loss_alone(self) -> bool:
        return self.metric == ["loss"]

    @property
    def per_arm(self) -> int | None:
        """Count each arm's trials. None is the whole grid, or as many as there is time for."""
        unlimited = self.sampler == "grid" or self.time_limit
        return self.trials or (None if unlimited else DEFAULT_TRIALS)


class CompareSpec(Section):
    seeds: Annotated[int, Field(ge=2, le=FRESH_SEEDS, strict=True)] | None = None
    leave_one_out: bool = False
    splits: Annotated[int, Field(ge=1, le=100, strict=True)] = 1
    margin: Annotated[float, Field(ge=0, lt=1)] = MARGIN
    rotate: bool = True
    metric: str | None = None
    direction: Direction | None = None
    # This asks for something to be done once, so it is not stored with the sweep.
    renew: Annotated[bool, Field(exclude=True)] = False


class BudgetSpec(Section):
    """The most that the whole sweep may spend, in all its stages."""

    trainings: Annotated[int, Field(ge=1, le=MOST_TRAININGS, strict=True)] | None = None
    time: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_its_unit(cls, written: object) -> object:
        if isinstance(written, int | float | str):
            raise ValueError("is not allowed: write {trainings: 60}, {time: 8h}, or both")
        return {} if written is None else written


class ResourcesSpec(Section):
    cpus: Count | None = None
    gpus: Annotated[float, Field(ge=0)] | None = None
    pack_size: Count | None = None
    wait: Duration | None = None
    checkpoint_every: Duration | None = None

    @property
    def least_cpus(self) -> int:
        return self.cpus or 1

    @field_validator("gpus", mode="before", json_schema_input_type=float | Literal["auto"])
    @classmethod
    def _auto_is_none(cls, gpus: object) -> object:
        return None if gpus == "auto" else gpus

    @field_validator("gpus")
    @classmethod
    def _whole_above_one(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1 and not gpus.is_integer():
            raise ValueError("is not allowed: give auto, a fraction of one GPU or a whole number")
        return gpus


class ProjectSpec(Section):
    """Paths that start at the sweep file's folder, and may hold wildcards."""

    inputs: Texts = []
    exclude: Texts = []
    ship: Texts = []


class TrackingSpec(Section):
    uri: str | None = None
    register_as: bool | str = Field(default=False, alias="register")


class SweepSpec(Section):
    name: str
    data: DataSpec | None = None
    model: str = "mlp"
    layers: Texts | None = None
    loss: Function | None = None
    metrics: Function | None = None
    objective: Function | None = None
    command: (
        Annotated[str, Field(min_length=1)] | Annotated[list[str], Field(min_length=1)] | None
    ) = None
    config: Annotated[str, Field(min_length=1)] | None = None
    predictions: Annotated[str, Field(min_length=1)] | None = None
    requirements: Texts | None = None
    project: ProjectSpec = ProjectSpec()
    params: dict[str, JsonValue] | None = None
    # What --set gave for params in a sweep that has none: it adjusts the default sweep.
    overrides: dict[str, JsonValue] = {}
    search: SearchSpec = SearchSpec()
    compare: Annotated[
        CompareSpec | None, BeforeValidator(_switched, json_schema_input_type=CompareSpec | bool)
    ] = CompareSpec()
    budget: BudgetSpec = BudgetSpec()
    keep: Literal["best", "blend"] | None = None
    resources: ResourcesSpec = ResourcesSpec()
    tracking: TrackingSpec = TrackingSpec()
    storage: Place | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)] = 0

    @property
    def splits(self) -> int:
        return self.compare.splits if self.compare else 1

    @property
    def sizes(self) -> tuple[object, ...]:
        """The keys that say how much to train, where a budget would otherwise decide."""
        seeds = self.compare.seeds if self.compare else None
        return self.search.trials, self.search.time_limit, self.search.sampler, seeds

    @property
    def is_sized(self) -> bool:
        return any(self.sizes)

    @property
    def trains_itself(self) -> bool:
        """Say whether the user's own script or function does the training."""
        return bool(self.objective or self.command)

    @property
    def written_params(self) -> dict[str, JsonValue]:
        return {**(self.params or {}), **self.overrides}

    def conflicts(self) -> Iterator[tuple[str, object, str]]:
        """List keys that clash under any backend: each, whether it is at fault, and why."""
        search = self.search
        several = search.prune is not None and len(search.metric) > 1
        yield "search.prune", several, "ranks by one metric, and there are several."
        yield "config", self.config and not self.command, "is for a `command`. Remove it."
        unwritten = self.predictions and not self.trains_itself
        yield "predictions", unwritten, "is for a `command` or an `objective`. Remove it."
        itself = search.warm_start == self.name
        yield "search.warm_start", itself, "is this sweep. Give it a new name."

    @property
    def registered_name(self) -> str | None:
        """Return the kept model's name in MLflow's registry, if it is to go there."""
        register = self.tracking.register_as
        if register is True:
            return self.name
        return register or None

    @property
    def function(self) -> tuple[str, str] | None:
        """Return the key that names a function of the user's, and what it says."""
        if self.objective:
            return "objective", self.objective
        return None if self.model in BUILT_IN_MODELS else ("model", self.model)

    @property
    def functions(self) -> dict[str, str]:
        """List every function of the user's by its key, the main one first."""
        named: list[tuple[str, str | None]] = [self.function] if self.function else []
        if self.data and self.data.is_function:
            named += [("data.source", self.data.source), ("data.collate", self.data.collate)]
        named += [("loss", self.loss), ("metrics", self.metrics)]
        return {key: function for key, function in named if function}

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_a_function(cls, tree: Any) -> Any:
        trains_itself = isinstance(tree, dict) and (tree.get("objective") or tree.get("command"))
        if trains_itself and isinstance(tree.get("search", {}), dict):
            search = {"metric": VALUE, "wave": FUNCTION_WAVE, **tree.get("search", {})}
            return {**tree, "search": search}
        return tree

    @field_validator("model")
    @classmethod
    def _names_a_model(cls, model: str) -> str:
        if model not in BUILT_IN_MODELS and not re.match(FUNCTION, model):
            raise ValueError("is not allowed: give mlp, cnn, tangent_knn, or FILE.py:FUNCTION")
        return model

    @field_validator("predictions")
    @classmethod
    def _names_arrays(cls, predictions: str | None) -> str | None:
        if predictions is not None and not predictions.endswith((".npz", ".safetensors")):
            raise ValueError("is not allowed: name an .npz or a .safetensors file")
        return predictions

    @field_validator("storage")
    @classmethod
    def _is_a_uri(cls, storage: str | None) -> str | None:
        if storage is not None and not is_uri(storage):
            raise ValueError("is not a URI; write s3://BUCKET/FOLDER or file:///FOLDER")
        return storage

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not is_valid_name(name):
            raise ValueError(
                f"cannot name a folder: use 1 to {MAX_NAME_BYTES} bytes of printable text without "
                "/ or \\, that starts with neither a dot nor a dash"
            )
        return name


def storable(spec: SweepSpec) -> dict[str, Any]:
    """Dump the spec as a sweep file, without `tracking`, whose URI may hold credentials."""
    idle = {"model"} if spec.trains_itself else set()
    tree = spec.model_dump(mode="json", exclude={"tracking", *idle}, exclude_none=True)
    tree["project"] = {key: paths for key, paths in tree["project"].items() if paths}
    return {**tree, "compare": tree.get("compare", False)}


def _as_stored(spec: SweepSpec) -> SweepSpec:
    return SweepSpec.model_validate(storable(spec))


StoredSpec = Annotated[SweepSpec, AfterValidator(_as_stored), PlainSerializer(storable)]


def is_valid_name(name: str) -> bool:
    if not name.isprintable() or name != name.strip():
        return False
    return bool(re.fullmatch(r"[^./\\-][^/\\]*", name)) and len(name.encode()) <= MAX_NAME_BYTES
