"""Assembles a `Result`, whether its counts were observed or expected."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simulator.effects.forms import Floats, Form
from simulator.effects.gauge import Gauge, Means, Variance
from simulator.effects.results import (
    Comparison,
    Contribution,
    ModelResult,
    Quantity,
    Result,
    Step,
    Uncovered,
    Weighting,
)
from simulator.effects.split import Key, Split, ratio

# The groups of `Evidence.per_user`: a user's mean score, total score and number of turns.
USER_MEAN, USER_TOTAL, USER_TURNS = range(3)
_NO_TOTALS = [Quantity()] * 3


@dataclass(frozen=True)
class Question:
    """What is asked of a table, and the names of its axes."""

    metric: str
    weighting: Weighting
    control: int
    models: tuple[str, ...]
    prompts: tuple[str, ...]


@dataclass(frozen=True)
class Steps:
    """Turns or episodes, each by model and step."""

    means: Means
    count: Floats  # and by prompt
    present: Floats


@dataclass(frozen=True)
class Evidence:
    split: Split
    gauge: Gauge
    users: Any
    turns: Any
    per_user: Means
    score_range: tuple[float, float]
    noise: Floats  # by model: a score's variance about its own prompt type's mean
    missing: Any = None
    by_turn: Steps | None = None
    by_episode: Steps | None = None

    def scale(self, *models: int) -> float:
        """The size of these models' scores, against which rounding error is judged."""
        return max(np.abs(self.split.score[m]).max() + self.noise[m] ** 0.5 for m in models)

    def users_quantities(self, model: int, less: int | None = None) -> list[Quantity]:
        arms = [model] if less is None else [model, less]
        scale, turns = self.scale(*arms), self.per_user.value[arms, USER_TURNS].max()
        means = self.per_user.of(model) if less is None else self.per_user.between(model, less)
        return self.gauge.at(np.array([scale, scale * turns, turns])).quantities(*means)

    def variance(self, form: Form, key: Key | None = None) -> Variance | None:
        """Of something built from the scores of single types, some of which may have few rows.

        Residuals about a mean of n rows understate its variance by noise/n², and miss all of it
        when the few rows happen to agree. That much is put back, and the degrees of freedom are
        held to what those rows give (Satterthwaite).
        """
        variance = self.gauge.variance(form, key)
        if variance is None or self.gauge.exact:
            return variance
        models = list(form.slopes)
        rows = self.split.count.sum(1)[models, None]
        slopes = np.array([form.slopes[model][:, rows.shape[-1] :] for model in models])
        by_type = ratio(slopes**2 * self.noise[models, None, None], rows)
        missed = ratio(by_type, rows).sum((0, 2))
        shares = ratio(by_type, by_type.sum((0, 2), keepdims=True))
        freedom = ratio(np.ones(1), (shares**2 / np.maximum(rows - 1, 2)).sum((0, 2)), np.inf)
        (first, users), *others = variance.parts
        return Variance(((first + missed, users), *others), variance.cross, freedom)

    def measure(self, form: Form, key: Key | None = None) -> list[Quantity]:
        gauge = self.gauge.at(self.scale(*form.slopes))
        return gauge.quantities(form.value, self.variance(form, key))


def named(names: tuple[str, ...], shares: Floats) -> dict[str, float]:
    return dict(zip(names, shares.tolist(), strict=True))


def reverses(induced: Quantity, performance: Quantity, exact: bool) -> bool:
    certain = exact or (induced.low is not None and performance.low is not None)
    return certain and induced.sign * performance.sign < 0


def describe(
    question: Question, evidence: Evidence, *, by_prompt: bool = True, totals: bool = True
) -> Result:
    """Sweeps and replicates show neither `by_prompt` nor `totals` per user, and are spared them."""
    names, split = question.models, evidence.split
    parts = by_prompt, totals or question.weighting == "user"
    return Result(
        metric=question.metric,
        weighting=question.weighting,
        control=names[question.control],
        models={names[m]: _model(question, evidence, m, *parts) for m in split.active},
        comparisons={
            names[m]: _comparison(question, evidence, m, *parts) for m in split.treatments
        },
        exact=evidence.gauge.exact,
    )


def _model(
    question: Question, evidence: Evidence, model: int, by_prompt: bool, totals: bool
) -> ModelResult:
    split, gauge = evidence.split, evidence.gauge.at(evidence.scale(model))
    per_user = evidence.users_quantities(model) if totals else _NO_TOTALS
    mean = per_user[USER_MEAN]
    if question.weighting != "user":
        (mean,) = gauge.measure(split.mean(model), ("mean", model))
    scores = evidence.measure(split.scores_of(model)) if by_prompt else []
    return ModelResult(
        mean=mean,
        mix=named(question.prompts, split.mix[model]),
        users=evidence.users[model].item(),
        turns=evidence.turns[model].item(),
        scores={question.prompts[k]: q for k, q in enumerate(scores) if split.covered[model, k]},
        total_per_user=per_user[USER_TOTAL],
        turns_per_user=per_user[USER_TURNS],
        missing_scores=0 if evidence.missing is None else int(evidence.missing[model]),
        by_turn=_steps(question, gauge, evidence.by_turn, model),
        by_episode=_steps(question, gauge, evidence.by_episode, model),
    )


def _steps(question: Question, gauge: Gauge, steps: Steps | None, model: int) -> list[Step]:
    if steps is None:
        return []
    rows = steps.count[model].sum(1, keepdims=True)
    mixes, present = ratio(steps.count[model], rows), steps.present[model].tolist()
    return [
        Step(i + 1, mean, present[i], named(question.prompts, mixes[i]) if rows[i, 0] else {})
        for i, mean in enumerate(gauge.quantities(*steps.means.of(model)))
    ]


def _comparison(
    question: Question, evidence: Evidence, model: int, by_prompt: bool, totals: bool
) -> Comparison:
    split, control = evidence.split, question.control
    gauge = evidence.gauge.at(evidence.scale(model, control))
    per_user = evidence.users_quantities(model, control) if totals else _NO_TOTALS
    by_turn, by_episode = (
        gauge.quantities(*steps.means.between(model, control)) if steps else []
        for steps in (evidence.by_turn, evidence.by_episode)
    )
    common = Comparison(
        induced=per_user[USER_MEAN],
        by_turn=by_turn,
        by_episode=by_episode,
        total_per_user=per_user[USER_TOTAL],
        turns_per_user=per_user[USER_TURNS],
    )
    if question.weighting == "user":
        _, variance = evidence.per_user.between(model, control)
        return replace(common, p_value=gauge.p_value(common.induced.value, _first(variance)))

    form = split.mean(model) - split.mean(control)
    variance = gauge.variance(form, ("induced", model))
    (induced,) = gauge.quantities(form.value, variance)
    (performance,), (composition,) = (
        evidence.measure(split.headline[name, model], (name, model))
        for name in ("performance", "composition")
    )
    tv = split.tv(model)
    return replace(
        common,
        induced=induced,
        performance=performance,
        composition=composition,
        tv=Quantity(tv if tv > 1e-14 else 0.0),
        reversal=reverses(induced, performance, gauge.exact),
        p_value=gauge.p_value(induced.value, variance),
        by_prompt=_contributions(question, evidence, model) if by_prompt else {},
        uncovered=_uncovered(question, evidence, model),
    )


def _first(variance: Variance | None) -> Variance | None:
    if variance is None:
        return None
    parts = tuple((part[:1], users[:1]) for part, users in variance.parts)
    return Variance(parts, np.atleast_1d(variance.cross)[:1])


def _contributions(question: Question, evidence: Evidence, model: int) -> dict[str, Contribution]:
    parts, covered = evidence.split.parts(model), evidence.split.covered
    differences, performance, composition = (
        evidence.measure(form) for form in (parts.difference, parts.performance, parts.composition)
    )
    treated, base = covered[model], covered[question.control]
    return {
        name: Contribution(
            differences[k] if treated[k] and base[k] else Quantity(), performance[k], composition[k]
        )
        for k, name in enumerate(question.prompts)
        if treated[k] or base[k]
    }


def _uncovered(question: Question, evidence: Evidence, model: int) -> Uncovered | None:
    split, control = evidence.split, question.control
    lacking = split.covered[control] & ~split.covered[model]
    if not lacking.any():
        return None
    mix, score = split.mix[control, lacking], split.score[control, lacking]
    assumed = split.headline["performance", model].value[0]
    low, high = (float(assumed + mix @ (bound - score)) for bound in evidence.score_range)
    prompts = [question.prompts[k] for k in np.flatnonzero(lacking)]
    return Uncovered(prompts, float(mix.sum()), low, high)
