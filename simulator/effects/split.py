"""The definitions: each model's mix and scores, and the induced effect split in two."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.effects.describe import MEAN
from simulator.effects.statistic import Statistic
from simulator.measures import Weighting
from simulator.rows import Floats

# An expected count below this is treated as none, so that its reciprocal can be squared.
NEGLIGIBLE = 1e-100

# The source of everything here: an arm's weighted rows of each type, then its weighted residuals.
TYPES = "types"

# Figures for single types need a matrix of types by types for each model.
_MOST_PAIRS_OF_TYPES = 5_000_000


def ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float = 0.0) -> Floats:
    result = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=result, where=bottom > NEGLIGIBLE)


class Parts(NamedTuple):
    """One comparison, by prompt type. Each of the two effects is the sum of its parts."""

    difference: Statistic
    performance: Statistic
    composition: Statistic


class Split:
    """Built from the number of scored rows and their total score, by model, turn and prompt."""

    def __init__(self, count: Floats, total: Floats, weighting: str, control: int) -> None:
        self.weighting = Weighting(weighting)
        if not self.weighting.by_turn:
            count, total = count.sum(1, keepdims=True), total.sum(1, keepdims=True)
        self.control = control
        self.count = count
        rows = count.sum(2)
        turns = (rows > NEGLIGIBLE).sum(1, keepdims=True)
        self.weight = ratio(ratio(np.ones(1), rows), turns)  # of one row, by model and turn
        self.mix = np.einsum("mt,mtk->mk", self.weight, count)
        self.covered = self.mix > NEGLIGIBLE
        self.score = ratio(np.einsum("mt,mtk->mk", self.weight, total), self.mix)
        self.means = np.einsum("mk,mk->m", self.mix, self.score)
        # A row moves the estimates by how far it is from the average row of its own turn.
        residual = total - self.score[:, None] * count
        self.average_row = ratio(np.concatenate([count, residual], axis=2), rows[..., None])
        self.active = [int(model) for model in np.flatnonzero(turns)]
        self.treatments = [m for m in self.active if m != control and control in self.active]
        self.by_type = len(self.active) * count.shape[2] ** 2 <= _MOST_PAIRS_OF_TYPES

    def mix_of(self, model: int) -> Statistic:
        mix = self.mix[model]
        slopes = np.eye(len(mix), 2 * len(mix))
        # Changes in a mix sum to 0, so a common level drops out; left in, it would swamp the rest.
        slopes[:, : len(mix)] -= mix[:, None]
        return Statistic(mix, {(model, TYPES): slopes})

    def scores_of(self, model: int) -> Statistic:
        mix = self.mix[model]
        slopes = ratio(np.eye(len(mix), 2 * len(mix), len(mix)), mix[:, None])
        return Statistic(self.score[model], {(model, TYPES): slopes})

    def parts(self, treatment: int) -> Parts:
        base_mix, base_scores = self.mix_of(self.control), self.scores_of(self.control)
        scores = self.scores_of(treatment) + base_scores * np.where(self.covered[treatment], 0, 1.0)
        difference = scores - base_scores
        # The shifts sum to 0, so any origin gives the same total. From this one, a type's part is
        # negative when users move to a type that scores below average, whatever the metric's zero.
        average = (base_mix * scores).sum()
        composition = (self.mix_of(treatment) - base_mix) * (scores - average)
        return Parts(difference, base_mix * difference, composition)

    def effects(self, treatment: int) -> dict[str, Statistic]:
        """The sums of `parts`, under their names as sources, without a slope for each part."""
        control, base_mix, mix = self.control, self.mix[self.control], self.mix[treatment]
        covered, base_scores = self.covered[treatment], self.score[control]
        # Where the treatment has no rows of a type, it is assumed to score as the control does.
        scores = np.where(covered, self.score[treatment], base_scores)
        difference, centred = scores - base_scores, scores - base_mix @ scores
        shift = mix - base_mix
        performance = {
            (control, TYPES): self._slopes(control, difference, -base_mix * covered),
            (treatment, TYPES): self._slopes(treatment, 0 * mix, base_mix),
        }
        composition = {
            (treatment, TYPES): self._slopes(treatment, centred, shift),
            (control, TYPES): self._slopes(control, -centred, shift * ~covered),
        }
        return {
            f"performance {treatment}": Statistic(np.array([base_mix @ difference]), performance),
            f"composition {treatment}": Statistic(np.array([shift @ centred]), composition),
        }

    def _slopes(self, model: int, in_mix: Floats, in_scores: Floats) -> Floats:
        """In TYPES, of a number that has these slopes in the model's mix and scores."""
        mix = self.mix[model]
        return np.concatenate([in_mix - mix @ in_mix, ratio(in_scores, mix)])[None]

    @cached_property
    def headline(self) -> list[dict[str, Floats]]:
        """For each arm: the slopes in TYPES of its mean, and of each effect that it is part of.

        Users' influences on these are kept even where those on each type are too costly.
        """
        slopes: list[dict[str, Floats]] = [{} for _ in self.mix]
        if not self.weighting.splits:
            return slopes
        for arm in self.active:
            in_mix = self.score[arm] - self.means[arm]
            slopes[arm][MEAN] = np.concatenate([in_mix, self.covered[arm]])
        for treatment in self.treatments:
            for name, effect in self.effects(treatment).items():
                for (arm, _), slope in effect.slopes.items():
                    slopes[arm][name] = slope[0]
        return slopes

    def headline_matrix(self, arm: int) -> Floats:
        return np.array(list(self.headline[arm].values())).reshape(-1, 2 * self.mix.shape[1])

    def row_line(self, arm: int) -> tuple[Floats, Floats]:
        """A row adds level + slope × its score to its user's influence on each headline source.

        Both are by source, turn and prompt.
        """
        slopes, types = self.headline_matrix(arm), self.mix.shape[1]
        weight, slope = self.weight[arm][:, None], slopes[:, None, types:]
        usual = slopes @ self.average_row[arm].T
        level = slopes[:, None, :types] - slope * self.score[arm] - usual[:, :, None]
        return weight * level, weight * slope
