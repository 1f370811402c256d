"""The definitions: each model's mix and scores, and the induced effect split in two."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.effects.forms import Floats, Form
from simulator.effects.results import Weighting

# An expected count below this is treated as none, so that its reciprocal can be squared.
NEGLIGIBLE = 1e-100

Key = tuple[str, int]  # a quantity's name, and the model it is about


def ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float = 0.0) -> Floats:
    result = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=result, where=bottom > NEGLIGIBLE)


@dataclass(frozen=True)
class Parts:
    """One comparison, by prompt type. Each of the two effects is the sum of its parts."""

    difference: Form
    performance: Form
    composition: Form


class Split:
    """Built from the number of scored rows and their total score, by model, turn and prompt."""

    def __init__(self, count: Floats, total: Floats, weighting: Weighting, control: int) -> None:
        if weighting != "turn":
            count, total = count.sum(1, keepdims=True), total.sum(1, keepdims=True)
        self.control = control
        self.count = count
        rows = count.sum(2)
        turns = (rows > NEGLIGIBLE).sum(1, keepdims=True)
        self.weight = ratio(ratio(np.ones(1), rows), turns)  # of one row, by model and turn
        self.mix = np.einsum("mt,mtk->mk", self.weight, count)
        self.covered = self.mix > NEGLIGIBLE
        self.score = ratio(np.einsum("mt,mtk->mk", self.weight, total), self.mix)
        # A row moves the estimates by how far it is from the average row of its own turn.
        residual = total - self.score[:, None] * count
        self.average_row = ratio(np.concatenate([count, residual], axis=2), rows[..., None])
        self.active = [int(model) for model in np.flatnonzero(turns)]
        self.treatments = [m for m in self.active if m != control and control in self.active]

    def mix_of(self, model: int) -> Form:
        types = self.mix.shape[1]
        return Form(self.mix[model], {model: np.eye(types, 2 * types)})

    def scores_of(self, model: int) -> Form:
        types = self.mix.shape[1]
        return Form(self.score[model], {model: np.eye(types, 2 * types, types)})

    def mean(self, model: int) -> Form:
        mix, score = self.mix[model], self.score[model]
        return Form(np.array([mix @ score]), {model: np.concatenate([score, mix])[None]})

    def parts(self, treatment: int) -> Parts:
        base_mix, base_scores = self.mix_of(self.control), self.scores_of(self.control)
        # Where the treatment has no rows of a type, it is assumed to score as the control does.
        scores = self.scores_of(treatment) + base_scores * (1.0 - self.covered[treatment])
        difference = scores - base_scores
        # The shifts sum to 0, so any origin gives the same total. From this one, a type's part is
        # negative when users move to a type that scores below average, whatever the metric's zero.
        average = (base_mix * scores).sum()
        composition = (self.mix_of(treatment) - base_mix) * (scores - average)
        return Parts(difference, base_mix * difference, composition)

    def tv(self, treatment: int) -> float:
        return float(np.abs(self.mix[treatment] - self.mix[self.control]).sum() / 2)

    @cached_property
    def headline(self) -> dict[Key, Form]:
        """The quantities whose errors are worked out even where nothing else's is."""
        forms = {("mean", model): self.mean(model) for model in self.active}
        for model in self.treatments:
            parts = self.parts(model)
            forms["performance", model] = parts.performance.sum()
            forms["composition", model] = parts.composition.sum()
        return forms

    def sum_slopes(self, slopes: Floats, model: int) -> Floats:
        """Slopes in (mix, scores) as slopes in each type's weighted (rows, residuals)."""
        types = self.mix.shape[1]
        # Changes in a mix sum to 0, so a common level drops out; left in, it would swamp the rest.
        by_mix = slopes[:, :types] - (slopes[:, :types] @ self.mix[model])[:, None]
        return np.hstack([by_mix, ratio(slopes[:, types:], self.mix[model])])

    def row_terms(self, slopes: Floats, model: int, values: Floats) -> Floats:
        """What one row adds to each quantity's error, by entry, turn, prompt and response.

        A user's terms sum to their influence, and the influences' squares sum to the variance.
        """
        slopes, types = self.sum_slopes(slopes, model), self.mix.shape[1]
        residual = values - self.score[model][:, None]
        own = slopes[:, :types, None] + slopes[:, types:, None] * residual
        usual = slopes @ self.average_row[model].T
        return self.weight[model][:, None, None] * (own[:, None] - usual[:, :, None, None])
