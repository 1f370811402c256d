"""The parts of a log that get an estimate of their own, and the users within a batch of one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from simulator.effects.describe import Question
from simulator.effects.results import BurnIn
from simulator.rows import Codes, Floats, Labels, Mask, Rows, run_lengths, run_starts

_MOST_STEPS_SHOWN = 1_000
_MOST_STEP_CELLS = 5_000_000

Index = Codes | slice


@dataclass(frozen=True)
class Subset:
    """`detail` asks for everything; without it there are only the means and the effects.

    `asked` counts rows whether they are scored or not. `openers` does so for the turns that come
    before any response. `plain` goes without weights, covariates and remedies. `shadow` names the
    scores of unseen answers.
    """

    question: Question
    labels: Labels
    segment: int | None = None
    burn_in: BurnIn = BurnIn()  # noqa: RUF009 (frozen)
    detail: bool = False
    asked: bool = False
    openers: bool = False
    plain: bool = False
    without: tuple[int, ...] = ()  # users
    shadow: str | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the table that effects are worked out from: model, turn, prompt."""
        turns = self.labels.turns if self.question.weighting.by_turn else 1
        return len(self.labels.models), turns, len(self.labels.prompts)

    @property
    def steps(self) -> dict[str, int]:
        """How many turns, episodes and days are reported one by one."""
        models, _, prompts = self.shape
        most = min(_MOST_STEPS_SHOWN, _MOST_STEP_CELLS // (models * prompts))
        lengths = {"turn": self.labels.turns, "episode": self.labels.episodes}
        lengths |= {"day": len(self.labels.days)} if len(self.labels.days) > 1 else {}
        return {name: min(length, most) for name, length in lengths.items() if self.detail}

    def select(self, rows: Rows) -> Rows:
        metric = self.labels.metrics.index(self.question.metric.name)
        scores = rows.scores[metric : metric + 1]
        if self.shadow is not None:
            scores = rows.scores[[metric, self.labels.metrics.index(self.shadow)]]
        rows = replace(rows, scores=scores)
        if self.plain:
            rows = replace(rows, weight=None, covariates=None)
        if self.without:
            rows = rows.take(np.flatnonzero(~np.isin(rows.user, self.without)))
        if self.segment is not None:
            rows = rows.take(np.flatnonzero(rows.segment == self.segment))
        if self.openers:
            rows = rows.take(np.flatnonzero(openings(rows)))
        if self.asked or self.openers:
            rows = replace(rows, scores=np.zeros_like(rows.scores))
        return rows


def openings(rows: Rows) -> Mask:
    """Each user's first turn; and for a user who met several models, each episode's."""
    switches = run_starts(rows.model) & ~run_starts(rows.user)
    first = rows.episode == 0
    if switches.any():
        first |= np.isin(rows.user, rows.user[switches])
    return first & (rows.turn == 0)


def where(mask: Mask) -> Index:
    """An index for `mask` that costs no copy in the usual case, where it keeps everything."""
    return slice(None) if mask.all() else np.flatnonzero(mask)


def table(index: Codes, shape: tuple[int, ...], weights: Floats | None = None) -> Floats:
    return np.bincount(index, weights, prod(shape)).reshape(shape).astype(float, copy=False)


def in_runs(rows: Rows, users: int) -> Iterator[Rows]:
    """The rows of this many users at a time."""
    cuts = [0, *np.flatnonzero(run_starts(rows.user))[users::users].tolist(), len(rows)]
    return (rows.take(slice(*cuts[index : index + 2])) for index in range(len(cuts) - 1))


class Sample:
    """Some whole users' rows of a subset. A unit is one user in one arm."""

    def __init__(self, subset: Subset, rows: Rows) -> None:
        self.subset, self.rows, self.score = subset, rows, rows.scores[0]
        models = subset.shape[0]
        self.model = rows.model.astype(np.intp)
        first = run_starts(rows.user)
        self._heads = np.flatnonzero(first)  # for each unit, its user's first row
        self._lengths = run_lengths(self._heads, len(rows))
        self.unit = np.arange(len(self._heads)).repeat(self._lengths)
        self.unit_model = self.model[self._heads]
        self.in_several_arms = 0
        # Each unit's counterpart in the control, or -1.
        self.partner = np.full(len(self._heads), -1)
        if (run_starts(rows.model) & ~first).any():
            place = self.unit * models + self.model
            met = np.bincount(place, minlength=len(self._heads) * models).reshape(-1, models) > 0
            number = np.where(met, met.cumsum().reshape(met.shape) - 1, -1)
            person, self.unit_model = np.nonzero(met)
            self.unit, self._heads = number.ravel()[place], self._heads[person]
            self.in_several_arms = int((met.sum(1) > 1).sum())
            control = subset.question.control
            self.partner = np.where(self.unit_model == control, -1, number[person, control])
        self.units = len(self.unit_model)
        self.unit_user = rows.user[self._heads]
        self.unit_weight = np.ones(self.units) if rows.weight is None else rows.weight[self._heads]
        self.weight = rows.weight
        if rows.stands_for is not None:
            self.weight = rows.stands_for if rows.weight is None else rows.stands_for * rows.weight
        self.scored = ~np.isnan(self.score)
        burn_in = subset.burn_in
        self.counted = (rows.turn >= burn_in.turns) & (rows.episode >= burn_in.episodes)
        self.used = where(self.scored & self.counted)

    def weights(self, chosen: Index) -> Floats | None:
        return None if self.weight is None else self.weight[chosen]

    def weighted(self, values: Floats, chosen: Index) -> Floats:
        """`values`, one for each chosen row, times those rows' weights."""
        return values if self.weight is None else values * self.weight[chosen]

    @cached_property
    def cell(self) -> Codes:
        """Each used row's place in the subset's table."""
        _, turns, prompts = self.subset.shape
        line = self.model[self.used]
        if turns > 1:
            line = line * turns + self.rows.turn[self.used]
        return line * prompts + self.rows.prompt[self.used]

    @cached_property
    def per_user(self) -> tuple[Floats, Floats, Floats]:
        """By unit: the total score, the scored turns, and all turns."""
        scored = self._by_unit(self.used)
        turns = scored if isinstance(self.used, slice) else self._by_unit(where(self.counted))
        return self._by_unit(self.used, self.score[self.used]), scored, turns

    def _by_unit(self, chosen: Index, values: Floats | None = None) -> Floats:
        if (turns := self.rows.stands_for) is not None:
            values = turns[chosen] if values is None else values * turns[chosen]
        if isinstance(chosen, slice) and self.units and not self.in_several_arms:
            # Each unit is then one run of rows, which is several times faster to sum.
            if values is None:
                return self._lengths.astype(float)
            return np.add.reduceat(values, self._heads)
        return table(self.unit[chosen], (self.units,), values)

    @cached_property
    def returned(self) -> Floats:
        """By unit: 1 if it has a second episode, or what that episode's opening stands for."""
        returned, rows = np.zeros(self.units), self.rows
        if self.subset.labels.episodes > 1:
            heads = np.flatnonzero(run_starts(self.unit, rows.episode))
            heads = heads[np.argsort(self.unit[heads], kind="stable")]
            heads = heads[run_starts(self.unit[heads], rows.episode[heads])]
            first = run_starts(self.unit[heads])
            second = heads[1:][first[:-1] & ~first[1:]]
            returned[self.unit[second]] = 1 if rows.stands_for is None else rows.stands_for[second]
        return returned

    @cached_property
    def covariates(self) -> Floats:
        """By unit and covariate. A missing one is 0, and each has a second that marks those."""
        if self.rows.covariates is None:
            return np.empty((self.units, 0))
        known = self.rows.covariates[:, self._heads].T
        return np.hstack([np.nan_to_num(known), np.isnan(known)])

    def by_model(self, values: Floats) -> Floats:
        """The weighted sum over each arm's units."""
        return table(self.unit_model, self.subset.shape[:1], values * self.unit_weight)
