"""The params of a sweep that does not give them, scaled by the size of the data."""

from pydantic import JsonValue

from regmodels.catalogue import SETTINGS
from sweeps.spec.params import default_range

HEADLINE = ("lr", "weight_decay", "dropout", "patience", "ensemble_size")


def sized(train_rows: int) -> dict[str, JsonValue]:
    """Larger tables get larger batches and fewer epochs, so that time grows slower than rows."""
    tiers = [(500, 32, 100), (2_000, 64, 100), (8_000, 128, 60), (50_000, 256, 30)]
    fitting = (tier[1:] for tier in tiers if train_rows <= tier[0])
    batch_size, max_epochs = next(fitting, (512, 15))
    return {"batch_size": batch_size, "max_epochs": max_epochs}


def headline() -> dict[str, JsonValue]:
    return {key: default_range(SETTINGS[key]) for key in HEADLINE}


def network() -> dict[str, JsonValue]:
    return {key: SETTINGS[key].default for key in ("depth", "width")}
