"""Ensembles: members that differ only in seed, with every size read off the largest."""

from dataclasses import dataclass

from regmodels.randomness import derive
from regmodels.settings import Role, setting


@dataclass(frozen=True)
class Ensembling:
    """Average the probabilities, or outputs, of independent members (Goodfellow et al., 7.11)."""

    ensemble_size: int = setting(
        "Networks whose predictions are averaged",
        off=1,
        role=Role.READOUT,
        at_least=1,
        search=(1, 2, 4, 8),
    )

    def seeds(self, seed: int) -> list[int]:
        """A smaller ensemble's seeds are the first of a larger one's."""
        return [derive(seed, "member", index) for index in range(self.ensemble_size)]
