"""A Gaussian process that predicts the score of any settings from the trials of all arms.

Optuna's GP sampler does not show its model, which is also needed to choose the winners.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Kernel, Matern, WhiteKernel

Floats = NDArray[np.float64]

_NOISE = 0.03
# The logarithms of the kernel's parameters have normal priors, with this deviation.
_PRIOR_DEVIATION = 1.0
_FIT_STEPS = 25
_KNEE = 0.5  # The warp is nearly straight up to this quantile of the losses.


def warped(losses: Sequence[float | None]) -> Floats:
    """Stretch the differences among the best losses, and squeeze those among the worst.

    The result depends on neither the losses' units nor their offset. None counts as the worst.
    """
    known = np.array([loss for loss in losses if loss is not None])
    if not len(known) or not np.ptp(known):
        return np.array([float(loss is None) for loss in losses])
    above = np.array([known.max() if loss is None else loss for loss in losses]) - known.min()
    knee = np.quantile(above[above > 0], _KNEE)
    logs = np.log(above + knee)
    # A run that has all but diverged says no more than any other bad one.
    logs = np.minimum(logs, np.log(knee) + 5)
    return (logs - logs.mean()) / logs.std()


def fitted_kernel(scales: Floats, x: Floats, y: Floats) -> Kernel:
    """Find the most probable kernel for inputs `x` [trials, features] and warped losses `y`."""
    prior = ConstantKernel() * Matern(scales, nu=2.5) + WhiteKernel(_NOISE)
    usual = prior.theta

    def most_probable(objective: Callable[[Floats], Any], start: Floats, bounds: Floats) -> Any:
        def with_prior(theta: Floats) -> tuple[float, Floats]:
            value, gradient = objective(theta)
            distance = (theta - usual) / _PRIOR_DEVIATION
            return value + distance @ distance / 2, gradient + distance / _PRIOR_DEVIATION

        found = optimize.minimize(
            with_prior, start, jac=True, bounds=bounds, options={"maxiter": _FIT_STEPS}
        )
        return found.x, found.fun

    with warnings.catch_warnings(action="ignore"):
        return GaussianProcessRegressor(prior, optimizer=most_probable).fit(x, y).kernel_


class Surrogate:
    """Predicts warped losses, without the noise of a single training."""

    def __init__(self, kernel: Kernel, x: Floats, y: Floats) -> None:
        self._kernel, self._x, self._y = kernel, x, y
        signal, noise = kernel.k1, kernel.k2.noise_level
        self._process = GaussianProcessRegressor(signal, alpha=noise, optimizer=None).fit(x, y)

    def mean(self, x: Floats) -> Floats:
        return self._process.predict(x)

    def expecting(self, running: Floats) -> "Surrogate":
        """Take these trials to end as predicted, so that no others are sent to the same place."""
        if not len(running):
            return self
        x = np.concatenate([self._x, running])
        return Surrogate(self._kernel, x, np.concatenate([self._y, self.mean(running)]))

    def improvement(self, x: Floats, best: float) -> Floats:
        """Return by how much each of `x` is expected to fall below `best`."""
        mean, deviation = self._process.predict(x, return_std=True)
        z = (best - mean) / np.maximum(deviation, 1e-9)
        return deviation * (z * stats.norm.cdf(z) + stats.norm.pdf(z))

    def lead(self, first: Floats, second: Floats) -> tuple[float, float]:
        """Return by how much the first point is better than the second, and the error of that."""
        mean, covariance = self._process.predict(np.stack([first, second]), return_cov=True)
        variance = covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]
        return float(mean[1] - mean[0]), float(max(variance, 0) ** 0.5)
