"""Lists the single networks that a kept model is made of."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import safetensors.torch
from torch import Tensor

from regmodels.ensemble import stage_prefix
from regmodels.models.anatomy import PREFIX
from regmodels.models.network import NOISE_SEEDS, Mode
from regmodels.regularizers.dropout import DropoutInference
from regmodels.regularizers.hooks import enabled_regularizers
from regmodels.settings import Params, read, settings_of
from sweeps.model.card import BlendedNetwork
from sweeps.model.kept import KeptModel, blend_prefix


@dataclass(frozen=True)
class Member:
    """Holds networks whose outputs add up. There is only one, unless it was boosted."""

    stages: list[dict[str, Tensor]]
    arguments: Mapping[str, Any]
    share: float  # Its weight in the model's average.
    caveats: list[str]  # Why the user's own module predicts otherwise than this member.


def members_of(model: KeptModel) -> Iterator[Member]:
    card = model.card
    stored = safetensors.torch.load(model.weights)
    ensembles = {"": BlendedNetwork(params=card.params, arguments=card.arguments, picks=1)}
    if card.blend:
        ensembles = {blend_prefix(n): each for n, each in enumerate(card.blend.networks)}
    picks = sum(ensemble.picks for ensemble in ensembles.values())
    for prefix, ensemble in ensembles.items():
        stages = list(_stages(stored, prefix))
        size = len(next(iter(stages[0].values())))
        caveats = list(_caveats(ensemble.params, draws_noise=prefix + NOISE_SEEDS in stored))
        for place in range(size):
            own = [{name: x[place] for name, x in stage.items()} for stage in stages]
            yield Member(own, ensemble.arguments, ensemble.picks / picks / size, caveats)


def _stages(stored: Mapping[str, Tensor], prefix: str) -> Iterator[dict[str, Tensor]]:
    for number in itertools.count():
        start = prefix + stage_prefix(number)
        names = [name for name in stored if name.startswith(start + PREFIX)]
        if not names:
            return
        yield {name.removeprefix(start): stored[name] for name in names}


def _caveats(params: Params, draws_noise: bool) -> Iterator[str]:
    for method in enabled_regularizers([params]):
        if Mode.EVALUATE in method.modes:
            key = settings_of(method)[0].key
            yield (
                f"The kept model applies `{key}` when it predicts, and your module does not, so "
                "their outputs differ. The export for MLflow applies it."
            )
    if read(DropoutInference, params).samples:
        yield (
            "The kept model averages over dropout masks, by `dropout_inference`, and your module "
            "does not, so their outputs differ. The export for MLflow draws those masks."
        )
    if draws_noise:
        yield "Your module draws noise in evaluation, and will draw other noise than it does here."
