"""The dropout family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from regmodels.models.layered import HIDDEN_UNITS
from regmodels.models.layout import Layout
from regmodels.models.network import Mode, Site
from regmodels.randomness import Rng
from regmodels.regularizers.base import Regularizer, Step, per_member
from regmodels.regularizers.compiled import ON_UNITS, Flat, Form, Loop
from regmodels.settings import FLOATS, Cost, Need, Role, Span, is_on, setting


def drop(x: Tensor, rate: Tensor, rng: Rng, like: Tensor | None = None) -> Tensor:
    """Zero entries of `x` with their member's probability, and scale up the others.

    The mask has the shape of `like`, if that is given.
    """
    rate = per_member(rate, x)
    return x * rng.uniform(x if like is None else like).ge_(rate).mul_(1 / (1 - rate))


def _drop_loop(h: Flat, uniform: Flat, rows: int, columns: int, rate: Any) -> None:
    zero, one = type(rate)(0), type(rate)(1)
    scale = one / (one - rate)
    for n in range(rows * columns):
        h[n] *= scale if uniform[n] >= rate else zero


@dataclass(frozen=True, eq=False)
class Dropout(Regularizer):
    site = Site.UNITS
    modes = Regularizer.modes | {Mode.SAMPLE}
    scales_units = True
    dropout: Tensor = setting(
        "Probability of dropping a hidden unit",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.6),
        needs=(HIDDEN_UNITS,),
        formula="h·m/(1 − p), with a mask m for each row and unit",
        advice="First, in wide networks. It needs more epochs.",
        cost=Cost.SLIGHT,
        source="Srivastava et al., 2014",
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        return drop(h, self.dropout, rng)

    def compiled(self, layout: Layout) -> list[Form]:
        return [Loop(ON_UNITS, _drop_loop, self.dropout)]


@dataclass(frozen=True, eq=False)
class InputDropout(Regularizer):
    modes = Dropout.modes
    input_dropout: Tensor = setting(
        "Probability of dropping an input",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.4),
        formula="x·m/(1 − p); with an embedding, on each of its features",
        advice="When inputs are redundant, as pixels are.",
        cost=Cost.SLIGHT,
        source="Srivastava et al., 2014",
        requires=(FLOATS,),
    )

    def features(self, x: Tensor, rng: Rng) -> Tensor:
        return drop(x, self.input_dropout, rng)

    def compiled(self, layout: Layout) -> list[Form]:
        return [Loop(ON_UNITS, _drop_loop, self.input_dropout)]


@dataclass(frozen=True)
class DropoutInference:
    """Chooses how to predict after training. Early stopping always uses weight scaling."""

    dropout_inference: str = setting(
        "How a network with dropout predicts",
        off="scaling",
        role=Role.READOUT,
        choices=("scaling", "mc_arithmetic", "mc_geometric"),
        search=("scaling", "mc_arithmetic", "mc_geometric"),
        needs=(is_on("dropout", "input_dropout"),),
        formula="the arithmetic or renormalized geometric mean over sampled masks, "
        "which all rows share",
        advice="When calibration matters more than the cost of prediction.",
        cost=Cost.SLIGHT,
        source="Gal and Ghahramani, 2016",
    )
    mc_samples: int = setting(
        "Masks to average over",
        default=20,
        role=Role.READOUT,
        at_least=1,
        search=(5, 20, 50),
        needs=(
            Need("dropout_inference", lambda rule: rule != "scaling", "dropout_inference is on"),
        ),
    )

    @property
    def samples(self) -> int:
        """The number of masks to draw, which is 0 under weight scaling."""
        return 0 if self.dropout_inference == "scaling" else self.mc_samples


@dataclass(frozen=True, eq=False)
class GaussianDropout(Regularizer):
    site = Site.UNITS
    scales_units = True
    gaussian_dropout: Tensor = setting(
        "Deviation of multiplicative noise on the hidden units",
        off=0.0,
        at_least=0.0,
        search=Span(0.0, 1.2),
        needs=(HIDDEN_UNITS,),
        formula="h·N(1, σ²), which matches dropout's variance at σ² = p/(1 − p)",
        advice="In place of dropout, in narrow layers.",
        source="Srivastava et al., 2014",
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        return h * rng.normal(h).mul_(per_member(self.gaussian_dropout, h)).add_(1)


@dataclass(frozen=True, eq=False)
class FastDropout(Regularizer):
    site = Site.WEIGHTS
    first_layer = 1
    fast_dropout: Tensor = setting(
        "Probability of dropping a hidden unit, with the masks summed out",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.6),
        needs=(HIDDEN_UNITS,),
        formula="z + N(0, p/(1 − p)·Σ h²w²), in the product of each layer from `layer1` on",
        advice="For dropout with less noise in the gradient.",
        source="Wang and Manning, 2013",
        passes=1,
    )

    def preactivation(self, z: Tensor, squares: Callable[[], Tensor], rng: Rng) -> Tensor:
        spread = per_member((self.fast_dropout / (1 - self.fast_dropout)).sqrt(), z)
        # The root's slope is infinite at 0, where all of a row's units are silent.
        return z + rng.normal(z).mul_(spread) * (squares() + 1e-12).sqrt()


@dataclass(frozen=True, eq=False)
class DropConnect(Regularizer):
    site = Site.WEIGHTS
    dropconnect: Tensor = setting(
        "Probability of dropping a weight",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.5),
        formula="w·m/(1 − p), with one mask for the whole batch",
        advice="In place of dropout. It also works on a linear model.",
        source="Wan et al., 2013",
    )

    def weight(self, w: Tensor, rng: Rng) -> Tensor:
        return drop(w, self.dropconnect, rng)


@dataclass(frozen=True, eq=False)
class DropoutBoosting(Regularizer):
    """Uses dropout's masks, but trains the whole ensemble at each step and not a sub-network."""

    site = Site.UNITS
    draws_as = "Dropout"
    dropout_boosting: Tensor = setting(
        "Probability of dropping a hidden unit, in the control experiment for dropout",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.6),
        needs=(HIDDEN_UNITS,),
        formula="the unmasked network's error, sent back through the masked network",
        advice="As an experiment: it has dropout's noise and little of its effect.",
        source="Warde-Farley et al., 2014",
        passes=0.3,
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        return drop(h, self.dropout_boosting, rng)


@dataclass(frozen=True, eq=False)
class DropoutBoostingLoss(DropoutBoosting):
    """Supplies the loss of dropout boosting, which acts once and not in each layer."""

    site = Site.NETWORK

    def penalty(self, step: Step, rng: Rng) -> Tensor:
        whole = step.passes.outputs(step.batch.x, Mode.CLEAN).detach()
        through_masks = whole + (step.outputs - step.outputs.detach())
        on = self.dropout_boosting > 0
        return on * (step.task.losses(through_masks, step.batch.y) - step.losses).mean(1)


@dataclass(frozen=True, eq=False)
class StochasticDepth(Regularizer):
    site = Site.BRANCHES
    first_layer = 1
    stochastic_depth: Tensor = setting(
        "Probability of skipping a layer",
        off=0.0,
        at_least=0.0,
        below=1.0,
        search=Span(0.0, 0.5),
        needs=(Need("skip", lambda skip: skip != "none", "skip is residual or highway"),),
        formula="h + m·f(h)/(1 − p), with one draw m for each row and layer",
        advice="In deep networks with skip paths.",
        source="Huang et al., 2016",
    )

    def hidden(self, h: Tensor, rng: Rng) -> Tensor:
        return drop(h, self.stochastic_depth, rng, like=per_member(h.new_empty(h.shape[:2]), h))
