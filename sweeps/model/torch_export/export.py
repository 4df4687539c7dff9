"""Writes one safetensors file for each network of a kept model, with a guide to their use."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from regmodels.catalogue import MODULE
from regmodels.models.anatomy import UnfitModule
from regmodels.models.state_dicts import load_member, unsaved_differences, whole_state
from regmodels.models.user import UserModel
from regmodels.randomness import globally_seeded
from sweeps.errors import BadInput
from sweeps.model.card import Card
from sweeps.model.files import CARD_FILE
from sweeps.model.kept import KeptModel
from sweeps.model.torch_export.guide import description, readme
from sweeps.model.torch_export.networks import members_of


def export_torch(model: Path, folder: Path) -> list[str]:
    """Write the `model` into a new folder, and return any ways in which it predicts otherwise."""
    kept = KeptModel.load(model)
    card = kept.card
    if card.model != MODULE:
        raise BadInput(
            f"--format torch is for a module that your own `build` makes, and this sweep trained "
            f"the built-in {card.model}. Export it for MLflow, or with --format onnx."
        )
    kept.check_frozen_weights()
    folder.mkdir(parents=True)
    members = []
    caveats = []
    count = 0
    for member in members_of(kept):
        files = []
        caveats += member.caveats
        for tensors in member.stages:
            state, unsaved = _state_of(kept, member.arguments, tensors)
            files.append(f"network-{count}.safetensors")
            content = safetensors.torch.save(state, metadata={"format": "pt"})
            (folder / files[-1]).write_bytes(content)
            caveats += map(_unsaved_caveat, unsaved)
            count += 1
        members.append({"files": files, "params": member.arguments, "share": member.share})
    caveats = list(dict.fromkeys(caveats))
    about = description(card, members, caveats)
    (folder / CARD_FILE).write_text(json.dumps(about, indent=1, ensure_ascii=False), "utf-8")
    (folder / "README.md").write_text(readme(card, count, caveats), "utf-8")
    return caveats


def _state_of(
    kept: KeptModel, arguments: Mapping[str, Any], tensors: Mapping[str, Tensor]
) -> tuple[dict[str, Tensor], list[str]]:
    """Return a network's state dict, and the buffers that differ and are missing from it."""

    def restore(model: UserModel) -> tuple[dict[str, Tensor], list[str]]:
        # Training takes all that it does not store from the module of seed 0.
        trained = _built(model, kept.card, arguments, seed=0)
        load_member(trained, tensors)
        try:
            state = whole_state(trained)
        except UnfitModule as error:
            raise BadInput(
                f"the module cannot be written as safetensors, since {error}. Export it for "
                "MLflow instead."
            ) from None
        fresh = _built(model, kept.card, arguments, seed=1)
        fresh.load_state_dict(state, strict=True)
        return state, unsaved_differences(trained, fresh)

    return kept.with_user_model(restore)


def _built(model: UserModel, card: Card, arguments: Mapping[str, Any], seed: int) -> nn.Module:
    outputs = card.target.task.outputs
    with globally_seeded(seed):
        return model.build(copy.deepcopy(arguments), card.input_shape or None, outputs)


def _unsaved_caveat(buffer: str) -> str:
    return (
        f"The buffer `{buffer}` is not in your module's state_dict, and `build` gives it other "
        "values than the kept model has, so their outputs differ. Register it with "
        "persistent=True."
    )
