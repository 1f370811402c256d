"""The second pass: how far each user pulls the estimates, squared and summed over users."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from simulator.effects.describe import USER_TOTAL, USER_TURNS
from simulator.effects.forms import Floats, Form
from simulator.effects.split import Key, Split, ratio
from simulator.estimation.tally import Additive, Tally, table
from simulator.estimation.views import Sample, View, where

_CHUNK_ENTRIES = 1 << 20
_MOST_BUCKETS = 1024


class Centres:
    """What the first pass found, as the second needs it. `users` counts those without rows too."""

    def __init__(self, view: View, tally: Tally, users: Any) -> None:
        question = view.question
        self.split = split = Split(tally.count, tally.total, question.weighting, question.control)
        self.users = np.column_stack([tally.scored_users, users, users])
        self.per_user = ratio(tally.per_user[:, :3], self.users, np.nan)
        # In a total, a turn without a score counts as the arm's mean, not as 0.
        _, total, turns, scored = tally.per_user.T
        self.rate, self.turns_a_score = ratio(total, scored, np.nan), ratio(turns, scored)
        self.per_user[:, USER_TOTAL] = self.rate * self.per_user[:, USER_TURNS]
        self.steps = {
            name: ratio(steps.total, steps.count.sum(2), np.nan)
            for name, steps in tally.steps.items()
        }
        # A view without detail keeps only these, rather than a whole covariance matrix.
        self.forms: dict[Key, Form] = {}
        if not (view.detail or view.openers):
            self.forms = split.headline | {
                ("induced", m): split.mean(m) - split.mean(split.control) for m in split.treatments
            }


@dataclass
class Squares(Additive):
    """By model and column: squared residuals, products with the control's, and users involved."""

    own: Any
    shared: Any
    users: Any


@dataclass
class Spread(Additive):
    squares: dict[str, Squares]  # of "per_user", "turn", "episode" and "forms"
    residuals: Any = 0.0  # by model: rows' squared distances from their types' means
    own: dict[int, Floats] = field(default_factory=dict)  # see `CovarianceGauge`
    shared: dict[int, Floats] = field(default_factory=dict)
    # Each model's pulls on its mix, summed within groups of users, for the test of equal mixes.
    buckets: dict[int, Floats] = field(default_factory=dict)


def spread(sample: Sample, centres: Centres) -> Spread:
    view = sample.view
    mean, total, turns, scored = sample.per_user.T
    rate, stretch = centres.rate[sample.unit_model], centres.turns_a_score[sample.unit_model]
    filled = np.column_stack([mean, rate * turns + stretch * (total - rate * scored), turns])
    per_user = np.nan_to_num(filled - centres.per_user[sample.unit_model])
    arm, prompt = sample.model[sample.used], sample.rows.prompt[sample.used]
    residual = sample.score[sample.used] - centres.split.score[arm, prompt]
    residuals = np.bincount(arm, residual**2, view.shape[0])
    found = Spread({"per_user": _dense_squares(sample, per_user)}, residuals)
    for name, length in view.steps.items():
        found.squares[name] = _step_squares(sample, name, length, centres.steps[name])

    models, _, prompts = view.shape
    buckets = min(_MOST_BUCKETS, max(64, 4_000_000 // (models * prompts)))
    forms = np.zeros((sample.units, len(centres.forms)))
    for first, pulls in _pulls(sample, centres.split, residual):
        arms = sample.unit_model[first : first + len(pulls)]
        for model in np.flatnonzero(np.bincount(arms)).tolist():
            members = np.flatnonzero(arms == model)
            own, members = pulls[members], members + first
            if not (view.detail or view.openers):
                forms[members] = own @ _slopes(centres, model).T
                continue
            bucket = (sample.unit_user[members] % buckets)[:, None] * prompts + np.arange(prompts)
            sums = table(bucket.ravel(), (buckets, prompts), own[:, :prompts].ravel())
            found += Spread({}, buckets={model: sums})
            if view.detail:
                found += Spread({}, own={model: own.T @ own})
                if (paired := sample.partner[members] >= 0).any():
                    others = pulls[sample.partner[members[paired]] - first]
                    found += Spread({}, shared={model: own[paired].T @ others})
    if centres.forms:
        found.squares["forms"] = _dense_squares(sample, forms)
    return found


def _slopes(centres: Centres, model: int) -> Floats:
    none = np.zeros((1, 2 * centres.split.mix.shape[1]))
    slopes = [form.slopes.get(model, none) for form in centres.forms.values()]
    return centres.split.sum_slopes(np.vstack([none[:0], *slopes]), model)


def _pulls(sample: Sample, split: Split, residual: Floats) -> Iterator[tuple[int, Floats]]:
    """For runs of whole users: the first unit, and each one's centred (rows, residuals)."""
    models, turns, prompts = sample.view.shape
    line, prompt = np.divmod(sample.cell, prompts)
    unit, weight = sample.unit[sample.used], split.weight.ravel()[line]
    user = sample.rows.user[sample.used]
    average_row = split.average_row.reshape(models * turns, -1)
    edges = np.unique(sample.unit_user[:: max(1, _CHUNK_ENTRIES // prompts // 2)])
    firsts = [*np.searchsorted(sample.unit_user, edges).tolist(), sample.units]
    cuts = [*np.searchsorted(user, edges).tolist(), len(user)]
    for index in range(len(edges)):
        rows, first = slice(*cuts[index : index + 2]), firsts[index]
        size, local = firsts[index + 1] - first, unit[rows] - first
        place = local * prompts + prompt[rows]
        counts = table(place, (size, prompts), weight[rows])
        pulls = np.hstack([counts, table(place, (size, prompts), weight[rows] * residual[rows])])
        if turns == 1:
            pulls -= counts.sum(1)[:, None] * average_row[sample.unit_model[first : first + size]]
        else:
            shape = size, len(average_row)
            pulls -= csr_array((weight[rows], (local, line[rows])), shape) @ average_row
        yield first, pulls


def _dense_squares(sample: Sample, residuals: Floats) -> Squares:
    shared = residuals * residuals[sample.partner] * (sample.partner >= 0)[:, None]
    return Squares(sample.by_model(residuals**2), sample.by_model(shared), 0)


def _step_squares(sample: Sample, name: str, length: int, means: Floats) -> Squares:
    step, shape = getattr(sample.rows, name), means.shape
    shown = where(sample.scored & (step < length))
    residual = sample.score[shown] - means.ravel()[sample.model[shown] * length + step[shown]]
    sums = csr_array((residual, (sample.unit[shown], step[shown])), (sample.units, length))

    def places(matrix: Any, units: Any) -> Any:
        return np.repeat(sample.unit_model[units] * length, np.diff(matrix.indptr)) + matrix.indices

    paired = np.flatnonzero(sample.partner >= 0)
    products = sums[paired].multiply(sums[sample.partner[paired]]).tocsr()
    place = places(sums, slice(None))
    return Squares(
        own=table(place, shape, sums.data**2),
        shared=table(places(products, paired), shape, products.data),
        users=table(place, shape),
    )
