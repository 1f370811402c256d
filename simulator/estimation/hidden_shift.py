"""Whether prompt types hide a shift, which the split by types would blame on the model.

An opening turn comes before any adaptation. If the types say all that matters of a prompt, the gap
between two arms on one type is the same on openings as on later turns.
"""

from dataclasses import dataclass

import numpy as np

from simulator.effects.intervals import quantities
from simulator.effects.moments import Variance
from simulator.effects.results import Quantity
from simulator.effects.split import ratio
from simulator.estimation.samples import Index, Sample, Subset, openings, table, where
from simulator.rows import Codes, Floats, Rows

_FEWEST_ROWS = 5  # in each of a type's four cells
_FEWEST_OPENINGS = 30  # in each arm, over the types that count


@dataclass(frozen=True)
class HiddenShift:
    """Its cells are by arm, opening or later turn, and prompt type."""

    subset: Subset

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.subset.shape[0], 2, self.subset.shape[2]

    def cells(self, batch: Rows) -> tuple[Sample, Index, Codes]:
        """The rows, those of them that count, and the cell of each of those."""
        sample = Sample(self.subset, self.subset.select(batch))
        used = sample.used if sample.weight is None else where(sample.scored & (sample.weight > 0))
        line = sample.rows.model.astype(np.int32) * 2 + ~openings(sample.rows)
        return sample, used, (line * self.shape[2] + sample.rows.prompt)[used].astype(np.intp)

    def tally(self, batch: Rows) -> Floats:
        sample, used, cell = self.cells(batch)
        rows = table(cell, self.shape)
        weight = rows if sample.weight is None else table(cell, self.shape, sample.weight[used])
        total = table(cell, self.shape, sample.weighted(sample.score[used], used))
        return np.array([rows, weight, total])

    def fit(self, tally: Floats) -> "ShiftFit":
        return ShiftFit(self, *tally)


class ShiftFit:
    def __init__(self, estimator: HiddenShift, rows: Floats, weight: Floats, total: Floats) -> None:
        self.estimator, self.control = estimator, estimator.subset.question.control
        self.rows, self.weight, self.mean = rows, weight, ratio(total, weight)
        enough = rows.min(1) >= _FEWEST_ROWS
        inverse = ratio(np.ones(1), rows).sum(1)
        precision = np.where(
            enough & enough[self.control], ratio(np.ones(1), inverse + inverse[self.control]), 0.0
        )
        self.shares = ratio(precision, precision.sum(1, keepdims=True))  # treatment, type
        counted = np.sign(self.shares)
        self.openings = np.minimum((counted * rows[:, 0]).sum(1), counted @ rows[self.control, 0])
        testable = np.flatnonzero(self.openings >= _FEWEST_OPENINGS).tolist()
        self.tested = [model for model in testable if model != self.control]

    def moments(self, batch: Rows) -> Floats:
        """By treatment: the squares of users' influences on its change."""
        sample, used, cell = self.estimator.cells(batch)
        unbiased = np.sqrt(ratio(self.rows, self.rows - 1)) * np.array([-1.0, 1.0])[:, None]
        slopes = ratio(unbiased, self.weight)
        residual = sample.weighted(sample.score[used] - self.mean.take(cell), used)
        unit, paired = sample.unit[used], np.flatnonzero(sample.partner >= 0)
        squares = np.zeros(len(self.shares))
        for model in self.tested:
            signs = np.eye(len(squares))[model] - np.eye(len(squares))[self.control]
            terms = signs[:, None, None] * slopes * self.shares[model]
            on_unit = table(unit, (sample.units,), residual * terms.take(cell))
            both = paired[sample.unit_model[paired] == model]
            squares[model] = on_unit @ on_unit + 2 * on_unit[both] @ on_unit[sample.partner[both]]
        return squares

    def changes(self, squares: Floats) -> dict[int, tuple[float, Quantity]]:
        """For each treatment that can be tested: its gap on openings, and the change from that."""
        gaps = np.einsum("mk,mwk->mw", self.shares, self.mean - self.mean[self.control])
        scale, found = float(np.abs(self.mean).max()), {}
        for model in self.tested:
            variance = Variance(((squares[model], self.openings[model]),))
            found[model] = gaps[model, 0], quantities(np.diff(gaps[model]), variance, scale)[0]
        return found
