"""From user-clustered variances to 95% intervals, by Welch's t."""

from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from simulator.effects.forms import Floats, Form
from simulator.effects.gauge import Gauge, Variance
from simulator.effects.split import Key, Split

CONFIDENCE = 0.95


def welch(variance: Variance) -> tuple[Any, Any]:
    """Standard errors with the n/(n − 1) correction, and their degrees of freedom.

    Both are NaN where an arm has one user, since nothing can be said of its spread.
    """
    if not variance.parts:
        return np.nan, np.nan
    users = [np.where(np.asarray(n) > 1, n, np.nan) for _, n in variance.parts]
    factors = [n / (n - 1) for n in users]
    parts = [np.maximum(part, 0) * f for (part, _), f in zip(variance.parts, factors, strict=True)]
    total: Any = sum(parts)
    with np.errstate(divide="ignore", invalid="ignore"):
        freedom: Any = 1 / sum(
            (p / total) ** 2 / (n - 1) for p, n in zip(parts, users, strict=True)
        )
    freedom = np.minimum(np.where(total == 0, np.inf, freedom), variance.most_freedom)
    if np.any(variance.cross):
        # Arms that share users are one sample, not two.
        total = np.maximum(total + variance.cross * np.sqrt(factors[0] * factors[1]), 0)
        shared = np.minimum(freedom, np.maximum(users[0], users[1]) - 1)
        freedom = np.where(variance.cross != 0, shared, freedom)
    return np.sqrt(total), freedom


class SampleGauge(Gauge):
    exact = False

    def errors(self, variance: Variance) -> tuple[Any, Any]:
        se, freedom = welch(variance)
        return se, stdtrit(freedom, (1 + CONFIDENCE) / 2)

    def p_value(self, value: float | None, variance: Variance | None) -> float | None:
        if value is None or variance is None:
            return None
        se, freedom = (float(np.ravel(number)[0]) for number in welch(variance))
        if not se > self.floor:
            return None
        return float(2 * stdtr(freedom, -abs(value) / se))


class CovarianceGauge(SampleGauge):
    """Measures any function of the mixes and scores, from their whole covariance.

    `own[m]` sums the outer products of users' (rows, residuals) by type in arm m; `shared[m]` the
    products of those with the same users' in the control.
    """

    def __init__(self, split: Split, users: Any, own: Any, shared: dict[int, Floats]) -> None:
        super().__init__()
        self._split, self._users, self._own, self._shared = split, users, own, shared

    def variance(self, form: Form, key: Key | None = None) -> Variance:
        control = self._split.control
        slopes = {m: self._split.sum_slopes(slope, m) for m, slope in form.slopes.items()}
        parts = []
        for model, slope in slopes.items():
            square = (slope @ self._own[model] * slope).sum(1)
            # What is left after terms cancel to the last digit is rounding, not variance.
            uncancelled = (np.abs(slope) @ np.sqrt(self._own[model].diagonal())) ** 2
            parts.append((np.where(square > 1e-14 * uncancelled, square, 0.0), self._users[model]))
        cross: Any = 0.0
        if control in slopes:
            for model in self._shared.keys() & slopes.keys():
                cross = 2 * (slopes[model] @ self._shared[model] * slopes[control]).sum(1)
        return Variance(tuple(parts), cross)
