"""Attaches standard errors to values. Estimation extends this with intervals."""

import math
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from simulator.effects.forms import Floats, Form
from simulator.effects.results import Quantity
from simulator.effects.split import Key

# Relative to the scores' size, anything smaller is rounding error and is reported as 0.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Variance:
    """Each arm's part as (variance, users behind it), and twice the first two parts' covariance."""

    parts: tuple[tuple[Any, Any], ...]
    cross: Any = 0.0
    most_freedom: Any = np.inf

    def __add__(self, other: "Variance") -> "Variance":
        """The variance of a sum or difference with something independent."""
        return Variance(self.parts + other.parts, self.cross, self.most_freedom)


@dataclass(frozen=True)
class Means:
    """Averages by model and group, with variances and covariances with the control if known."""

    value: Floats
    users: Floats
    variance: Floats | None = None
    covariance: Floats | None = None

    def of(self, model: int) -> tuple[Floats, Variance | None]:
        if self.variance is None:
            return self.value[model], None
        return self.value[model], Variance(((self.variance[model], self.users[model]),))

    def between(self, model: int, control: int) -> tuple[Floats, Variance | None]:
        (treated, first), (base, second) = self.of(model), self.of(control)
        if first is None or second is None:
            return treated - base, None
        cross = 0.0 if self.covariance is None else -2 * self.covariance[model]
        return treated - base, Variance(first.parts + second.parts, cross)


class Gauge:
    """Knows the variances of some quantities by name. `scale` is the size of the scores."""

    exact = True

    def __init__(self, scale: Any = 0.0, known: Mapping[Key, Variance] | None = None) -> None:
        self.floor, self.known = ROUNDING * scale, known or {}

    def at(self, scale: Any) -> Self:
        """The same gauge for numbers of another size, or of one size for each entry."""
        other = copy(self)
        other.floor = ROUNDING * scale
        return other

    def variance(self, form: Form, key: Key | None = None) -> Variance | None:
        return None if key is None else self.known.get(key)

    def measure(self, form: Form, key: Key | None = None) -> list[Quantity]:
        return self.quantities(form.value, self.variance(form, key))

    def quantities(self, values: Floats, variance: Variance | None) -> list[Quantity]:
        # Plain floats: most calls are for one number, and sweeps make them by the million.
        columns = np.empty((4, len(values)))
        columns[0], columns[1] = values, self.floor
        columns[2], columns[3] = (np.nan, np.nan) if variance is None else self.errors(variance)
        return [_quantity(*entry) for entry in columns.T.tolist()]

    def errors(self, variance: Variance) -> tuple[Any, Any]:
        """Standard errors, and how many of them make half an interval."""
        return np.sqrt(np.maximum(sum(part for part, _ in variance.parts), 0.0)), np.nan

    def p_value(self, value: float | None, variance: Variance | None) -> float | None:
        return None


def _quantity(value: float, floor: float, se: float, multiple: float) -> Quantity:
    if not math.isfinite(value):
        return Quantity()
    value = 0.0 if abs(value) < floor else value
    if not math.isfinite(se):
        return Quantity(value)
    se = 0.0 if se < floor else se
    half = multiple * se
    return (
        Quantity(value, se, value - half, value + half)
        if math.isfinite(half)
        else Quantity(value, se)
    )
