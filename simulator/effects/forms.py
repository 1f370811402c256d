"""Numbers that carry their gradient, so that a formula written once also gives its error."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Form:
    """Some values, and for each model their slopes in its mix and then in its scores by type."""

    value: Floats  # entry
    slopes: dict[int, Floats]  # entry, 2 × prompt

    def __add__(self, other: "Form") -> "Form":
        value = self.value + other.value
        slopes: dict[int, Floats] = {}
        for model, slope in (*self.slopes.items(), *other.slopes.items()):
            if len(slope) != len(value):
                slope = np.broadcast_to(slope, (len(value), slope.shape[1]))
            slopes[model] = slopes[model] + slope if model in slopes else slope
        return Form(value, slopes)

    def __sub__(self, other: "Form") -> "Form":
        return self + Form(-other.value, {model: -s for model, s in other.slopes.items()})

    def __mul__(self, other: "Form | Floats") -> "Form":
        if isinstance(other, Form):
            return Form(self.value * other.value, (self * other.value + other * self.value).slopes)
        slopes = {model: slope * other[:, None] for model, slope in self.slopes.items()}
        return Form(self.value * other, slopes)

    def sum(self) -> "Form":
        slopes = {model: slope.sum(0, keepdims=True) for model, slope in self.slopes.items()}
        return Form(self.value.sum(keepdims=True), slopes)
