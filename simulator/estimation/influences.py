"""The estimator for prompts with types: its values, and each user's influence on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from simulator.effects.by_type import TypedEvidence, score_scales
from simulator.effects.covariates import COVARIATES, Covariates
from simulator.effects.describe import MEAN, RETAINED, TOTAL, TURNS, Steps
from simulator.effects.moments import ArmMoments, SecondMoments, Series
from simulator.effects.results import Shift
from simulator.effects.split import TYPES, Split, ratio
from simulator.estimation.dominance import Dominance
from simulator.estimation.mix_test import group_sums, mix_shift
from simulator.estimation.passes import Additive, Influences, second_moments
from simulator.estimation.samples import Index, Sample, Subset, in_runs, table, where
from simulator.estimation.tally import Tally, tally
from simulator.rows import Codes, Counts, Floats, Rows

_ENTRIES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class TypedEstimator:
    """`assigned` is each model's number of users, counting those without rows."""

    subset: Subset
    assigned: Mapping[str, int] = field(default_factory=dict)

    def tally(self, batch: Rows) -> Tally:
        return tally(Sample(self.subset, self.subset.select(batch)))

    def fit(self, tally: Tally) -> "TypedFit":
        assigned = np.array([self.assigned.get(name, 0) for name in self.subset.labels.models])
        return TypedFit(self.subset, tally, np.maximum(assigned - tally.users, 0))


@dataclass
class StepSquares(Additive):
    """By model and step: squared residuals, products with the control's, and users involved."""

    own: Floats
    shared: Floats
    users: Floats


@dataclass
class TypedMoments(Additive):
    residuals: Floats  # by model: rows' squared distances from their types' means
    arms: dict[int, ArmMoments] = field(default_factory=dict)
    steps: dict[str, StepSquares] = field(default_factory=dict)
    groups: dict[int, Floats] = field(default_factory=dict)  # by model: see `mix_test`


class TypedFit:
    """`silent` counts each arm's users who were assigned but never asked anything."""

    def __init__(self, subset: Subset, tally: Tally, silent: Codes) -> None:
        question, sums = subset.question, tally.per_user
        self.subset, self.tally, self.silent = subset, tally, silent
        self.split = Split(tally.count, tally.total, question.weighting, question.control)
        self.user_weight = sums.weight + silent
        # In a total, a turn without a score counts as the arm's mean, not as 0.
        self.rate = ratio(sums.total, sums.scored, np.nan)
        turns = ratio(sums.turns, self.user_weight, np.nan)
        by_user = ratio(sums.mean, sums.scored_weight, np.nan)
        mean = self.split.means if question.weighting.splits else by_user
        self.values = {MEAN: mean, TOTAL: self.rate * turns, TURNS: turns}
        if subset.labels.episodes > 1:
            self.values[RETAINED] = ratio(sums.returned, self.user_weight, np.nan)
        by_rows = question.weighting.splits and not subset.plain
        self.dominance = Dominance(tally.weights, tally.scored_users, by_rows)
        self.covariates = ratio(sums.covariates, sums.weight[:, None])
        self.step_means = {
            name: ratio(steps.total, steps.count.sum(2), np.nan)
            for name, steps in tally.steps.items()
        }

    def moments(self, batch: Rows) -> TypedMoments:
        subset, (models, _, prompts) = self.subset, self.subset.shape
        found = TypedMoments(np.zeros(models))
        for rows in in_runs(subset.select(batch), max(1, _ENTRIES_AT_ONCE // prompts // 2)):
            found += self._moments(Sample(subset, rows))
        return found

    def _moments(self, sample: Sample) -> TypedMoments:
        subset, used = self.subset, sample.used
        arm = sample.model[used]
        usual = np.broadcast_to(self.split.score[:, None], subset.shape).ravel()
        residual = sample.score[used] - usual.take(sample.cell)
        on_types = self._on_types(sample, residual)
        on_trials = self.tally.trials.influences(sample)
        arms, groups, by_type = {}, {}, subset.detail and self.split.by_type
        for model in np.flatnonzero(np.bincount(sample.unit_model)).tolist():
            members = np.flatnonzero(sample.unit_model == model)
            users, types = sample.unit_user[members], on_types[members]
            if self.dominance.dominated[model]:
                weight = (sample.per_user[1] * sample.unit_weight)[members]
                types = types * self.dominance.stretch(model, weight)[:, None]
            headline = types @ self.split.headline_matrix(model).T
            on = {name: headline[:, [i]] for i, name in enumerate(self.split.headline[model])}
            on |= self._on_user_means(sample, model, members)
            if model == subset.question.control:
                on |= {name: influence[members, None] for name, influence in on_trials.items()}
            arms[model] = Influences(users, on | {TYPES: types} if by_type else on)
            if subset.detail or subset.asked or subset.openers:
                groups[model] = group_sums(users, types[:, : subset.shape[2]], subset.shape[0])
        return TypedMoments(
            residuals=table(arm, subset.shape[:1], sample.weighted(residual**2, used)),
            arms=second_moments(arms, subset.question.control),
            steps={name: _step_squares(sample, name, own) for name, own in self.step_means.items()},
            groups=groups,
        )

    def _on_types(self, sample: Sample, residual: Floats) -> Floats:
        """Each unit's weighted rows and residuals by type, less what its turns give on average."""
        models, turns, prompts = self.subset.shape
        used, shape = sample.used, (sample.units, prompts)
        place = sample.unit[used] * prompts + sample.rows.prompt[used]
        weight = sample.weighted(self.split.weight.repeat(prompts).take(sample.cell), used)
        sums = np.hstack([table(place, shape, weight), table(place, shape, weight * residual)])
        average_row = self.split.average_row.reshape(models * turns, -1)
        if turns == 1:
            return sums - sums[:, :prompts].sum(1, keepdims=True) * average_row[sample.unit_model]
        by_turn = weight, (sample.unit[used], sample.cell // prompts)
        return sums - csr_array(by_turn, (sample.units, models * turns)) @ average_row

    def _on_user_means(self, sample: Sample, arm: int, members: Codes) -> dict[str, Floats]:
        """Influences on the sources that are averages over users."""
        total, scored, turns = (column[members] for column in sample.per_user)
        sums, rate, weight = self.tally.per_user, self.rate[arm], sample.unit_weight[members]
        stretch = ratio(sums.turns, sums.scored)[arm]
        own = {TOTAL: rate * turns + stretch * (total - rate * scored), TURNS: turns}
        own |= {RETAINED: sample.returned[members]} if RETAINED in self.values else {}
        divisors = dict.fromkeys(own, self.user_weight[arm])
        if not self.subset.question.weighting.splits:
            own[MEAN], divisors[MEAN] = ratio(total, scored, np.nan), sums.scored_weight[arm]
        on = {
            name: ratio(weight * np.nan_to_num(values - self.values[name][arm]), divisors[name])
            for name, values in own.items()
        }
        on = {name: influence[:, None] for name, influence in on.items()}
        if self.covariates.size:
            centred = sample.covariates[members] - self.covariates[arm]
            # Rounding must not make a constant look as if it varied.
            centred[np.abs(centred) <= 1e-12 * np.abs(self.covariates[arm])] = 0.0
            on[COVARIATES] = weight[:, None] * centred / sums.weight[arm]
        return on

    def evidence(self, moments: TypedMoments, *, ordered: bool = False) -> TypedEvidence:
        counted, question = self.tally, self.subset.question
        users = counted.users + self.silent
        arms = {arm: self._with_silent(arm, own) for arm, own in moments.arms.items()}
        noise = ratio(moments.residuals, counted.count.sum((1, 2)))
        steps = {name: self._steps(name, own) for name, own in moments.steps.items()}
        behind: dict[str, Counts] = dict.fromkeys((TOTAL, TURNS, RETAINED, COVARIATES), users)
        for source, model in counted.trials.sources().items():
            behind[source] = np.minimum(self.dominance.users, counted.trials.users[model])
        sums, shadowed = counted.per_user, self.subset.shadow is not None
        sizes = None if self.subset.plain else ratio(sums.scored_weight**2, sums.squared_weight)
        base = None if shadowed else self.values[MEAN][question.control]
        return TypedEvidence(
            question=question,
            exact=False,
            moments=SecondMoments(question.control, self.dominance.users, arms, behind, sizes),
            active=self.split.active,
            users=users,
            turns=counted.turns,
            scales=score_scales(self.split, noise),
            by_turn=steps.get("turn") if ordered else None,
            by_episode=steps.get("episode"),
            covariates=Covariates(self.covariates, counted.users) if self.covariates.size else None,
            split=self.split,
            values=self.values,
            score_range=(counted.extremes.low, counted.extremes.high),
            noise=noise,
            missing=counted.missing,
            by_day=steps["day"].means if "day" in steps else None,
            days=self.subset.labels.days,
            live_performance=counted.trials.performance(question.control, base),
            live_method="shadow" if shadowed else "probe",
        )

    def shift(self, moments: TypedMoments, name: str) -> Shift | None:
        """Whether this model's mix differs from the control's by more than noise."""
        split, model = self.split, self.subset.labels.models.index(name)
        if model not in split.treatments:
            return None
        users = self.dominance.users[model], self.dominance.users[split.control]
        question = self.subset.question
        treated, control = (question.by_type(moments.groups[m]) for m in (model, split.control))
        return mix_shift(question.tv(split.mix, model), treated, control, users)

    def _with_silent(self, arm: int, moments: ArmMoments) -> ArmMoments:
        """Users who never asked anything have totals of zero."""
        if not self.silent[arm]:
            return moments
        influence = np.zeros(len(moments.own))
        for name in self.values.keys() - {MEAN}:
            influence[moments.columns[name]] = -self.values[name][arm] / self.user_weight[arm]
        added = self.silent[arm] * np.nan_to_num(np.outer(influence, influence))
        cubes = moments.cubes + self.silent[arm] * np.nan_to_num(influence) ** 3  # type: ignore[operator]
        return replace(moments, own=moments.own + added, cubes=cubes)

    def _steps(self, name: str, squares: StepSquares) -> Steps:
        counted, control = self.tally.steps[name], self.subset.question.control
        rows = counted.count.sum(2)
        own = ratio(squares.own, rows**2, np.nan)
        shared = ratio(squares.shared, rows * rows[control])
        everyone = self.tally.episodes if name == "turn" else self.tally.users + self.silent
        present = ratio(counted.reached, everyone[:, None])
        return Steps(
            Series(self.step_means[name], squares.users, own, shared), present, counted.count
        )


def _step_squares(sample: Sample, name: str, means: Floats) -> StepSquares:
    step, length = getattr(sample.rows, name), means.shape[1]
    shown = where(sample.scored & (step < length))
    residual = sample.score[shown] - means.ravel()[sample.model[shown] * length + step[shown]]
    cells = sample.unit[shown], step[shown]
    sums = csr_array((sample.weighted(residual, shown), cells), (sample.units, length))

    def places(matrix: csr_array, units: Index) -> Codes:
        return np.repeat(sample.unit_model[units] * length, np.diff(matrix.indptr)) + matrix.indices

    paired = np.flatnonzero(sample.partner >= 0)
    products = sums[paired].multiply(sums[sample.partner[paired]]).tocsr()
    place = places(sums, slice(None))
    return StepSquares(
        own=table(place, means.shape, sums.data**2),
        shared=table(places(products, paired), means.shape, products.data),
        users=table(place, means.shape),
    )
