"""The truth of a linear scenario: each episode is an AR(1) process that starts from 0."""

from dataclasses import dataclass, replace

import numpy as np

from simulator.effects.describe import MEAN, Extras, Question, Steps, describe, named
from simulator.effects.intervals import ROUNDING
from simulator.effects.linear import Line, LinearEvidence
from simulator.effects.moments import ArmMoments, SecondMoments, Series
from simulator.effects.results import LongRun, Quantity, Result
from simulator.effects.statistic import Statistic
from simulator.messages import InputError
from simulator.notices import Warn
from simulator.rows import Floats
from simulator.scenario.resolved import LinearScenario

# Sums of fourth powers over billions of rows must stay finite.
LARGEST = 1e60


class _Paths:
    """Expected values by model, segment and turn, and the variance of a user's mean response."""

    def __init__(self, scenario: LinearScenario) -> None:
        (alpha, gain, noise), (intercept, sensitivity, jitter) = (
            np.array([(s.intercept, s.sensitivity, s.noise) for s in side.values()], float).T
            for side in (scenario.models, scenario.users)
        )
        self.alpha, self.gain = alpha, gain
        turns = scenario.design.turns
        with np.errstate(over="ignore", invalid="ignore"):
            self.feedback = np.outer(gain, sensitivity)
            self.push = alpha[:, None] + np.outer(gain, intercept)
            shock = np.outer(gain, jitter) ** 2 + noise[:, None] ** 2
            powers = self.feedback[..., None] ** np.arange(turns)
            reach = powers.cumsum(-1)
            self.response = self.push[..., None] * reach
            before = np.concatenate([np.zeros_like(reach[..., :1]), self.response[..., :-1]], -1)
            self.prompt = intercept[:, None] + sensitivity[:, None] * before
            self.turn_variance = shock[..., None] * (powers**2).cumsum(-1)
            self.variance = shock * (reach**2).sum(-1) / turns**2
            spread = np.sqrt(self.turn_variance) * np.maximum(1, np.abs(sensitivity))[:, None]
            size = np.abs(self.response) + np.abs(self.prompt) + spread + jitter[:, None]
        if len(beyond := np.argwhere(~(size < LARGEST).transpose(2, 0, 1))):
            turn, model, segment = beyond[0]
            raise InputError(
                f"{scenario.name}: the scenario overflows: with model "
                f"{list(scenario.models)[model]!r} and segment {list(scenario.users)[segment]!r} "
                f"the feedback is {self.feedback[model, segment]:.4g} a turn, and values pass "
                f"{LARGEST:.0e} at turn {turn + 1}. Lower design.turns, or a sensitivity."
            )


def refuse_overflow(scenario: LinearScenario) -> None:
    _Paths(scenario)


def solve(scenario: LinearScenario, question: Question, *, detail: bool, extras: Extras) -> Result:
    paths = _Paths(scenario)
    shares = np.array([segment.share for segment in scenario.users.values()])
    result = _result(scenario, question, paths, shares, detail)
    if not detail:
        return result
    by_segment = {
        name: _result(scenario, question, paths, shares * (np.arange(len(shares)) == index), False)
        for index, name in enumerate(scenario.users)
        if len(shares) > 1 and shares[index]
    }
    warnings = []
    if (strongest := np.abs(paths.feedback[:, shares > 0]).max()) > 1 + 1e-12:
        warnings.append(
            Warn.explosive_feedback(
                f"Feedback reaches {strongest:.4g} a turn, so responses grow without bound and "
                "the last turns decide every figure. Results depend strongly on design.turns.",
            )
        )
    levels = {name: Quantity(segment.sensitivity) for name, segment in scenario.users.items()}
    return replace(result, by_segment=by_segment, warnings=warnings, user_sensitivity=levels)


def effects(scenario: LinearScenario, question: Question, totals: bool) -> Result:
    return solve(scenario, question, detail=False, extras=Extras(totals=totals))


def naive_variances(scenario: LinearScenario, question: Question) -> dict[str, float]:
    paths, design = _Paths(scenario), scenario.design
    shares = np.array([segment.share for segment in scenario.users.values()])
    means, variances = _mixture(shares, paths.response, paths.turn_variance)
    rows = np.array([design.split[name] for name in question.models]) * design.users * design.steps
    return named(question.models, (variances.mean(1) + means.var(1)) / rows)


def seconds(scenario: LinearScenario) -> float:
    return 3e-4 + len(scenario.models) * len(scenario.users) * scenario.design.turns * 1e-7


def _mixture(weights: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Over segments, which are the second axis."""
    mean, variance = np.moveaxis(mean, 1, -1), np.moveaxis(variance, 1, -1)
    overall = mean @ weights
    return overall, (variance + (mean - overall[..., None]) ** 2) @ weights


@dataclass(frozen=True, kw_only=True)
class _Truth(LinearEvidence):
    paths: _Paths

    def split_effect(self, model: int) -> tuple[Quantity, Quantity]:
        """From the intercepts: a difference of responses would be lost to explosive feedback."""
        prompts = np.array([line.prompt.value[0] for line in self.lines.values()])
        performance, composition = _split(self.paths, prompts, model, self.question.control)
        return Quantity(performance), Quantity(composition)


def _result(
    scenario: LinearScenario, question: Question, paths: _Paths, shares: Floats, detail: bool
) -> Result:
    design, control, weights = scenario.design, question.control, shares / shares.sum()
    users = np.array([design.split[name] for name in question.models]) * design.users * shares.sum()
    average, prompts = paths.response.mean(-1), weights @ paths.prompt
    mean, variance = _mixture(weights, average, paths.variance / design.episodes)
    by_turn = _mixture(weights, paths.response, paths.turn_variance / design.episodes)
    by_episode = (
        np.repeat(own[:, None], design.episodes, 1)
        for own in (*_mixture(weights, average, paths.variance), prompts.mean(1))
    )

    def steps(means: Floats, variances: Floats, asked: Floats) -> Steps | None:
        series = Series(means, users, variances / users[:, None])
        return Steps(series, np.ones_like(means), asked) if detail else None

    models = range(len(users))
    arms = {m: ArmMoments.of_squares({MEAN: variance[m] / users[m]}) for m in models}
    truth = _Truth(
        question=question,
        exact=True,
        moments=SecondMoments(control, users, arms),
        active=list(models),
        users=users,
        turns=users * design.steps,
        scales=np.abs(by_turn[0]).max(1),
        by_turn=steps(*by_turn, prompts),
        by_episode=steps(*by_episode),
        lines={
            m: Line(
                prompt=Statistic.of(prompts[m].mean()),
                response=Statistic.of(mean[m], (m, MEAN)),
                sensitivity=Statistic.of(paths.gain[m]),
            )
            for m in models
        },
        steps_a_user=design.steps,
        paths=paths,
    )
    result = describe(truth)
    if not detail:
        return result
    comparisons = {
        name: replace(
            own, long_run=_long_run(scenario, paths, weights, question.models.index(name), control)
        )
        for name, own in result.comparisons.items()
    }
    return replace(result, comparisons=comparisons)


def _split(paths: _Paths, prompt: Floats, model: int, control: int) -> tuple[float, float]:
    alpha, gain = paths.alpha, paths.gain
    direct, through = alpha[model] - alpha[control], (gain[model] - gain[control]) * prompt[control]
    performance = direct + through if abs(direct + through) > ROUNDING * abs(direct) else 0.0
    return float(performance), float(gain[model] * (prompt[model] - prompt[control]))


def _long_run(
    scenario: LinearScenario, paths: _Paths, weights: Floats, model: int, control: int
) -> LongRun:
    present = weights > 0
    feedback = paths.feedback[:, present]
    if (strongest := np.abs(feedback[[model, control]]).max()) >= 1 - 1e-12:
        return LongRun(f"Feedback reaches {strongest:.4g} a turn, so responses never settle.")
    settled = paths.push[:, present] / np.where(np.abs(feedback) < 1, 1 - feedback, 1)
    intercept, sensitivity = np.array(
        [(segment.intercept, segment.sensitivity) for segment in scenario.users.values()], float
    )[present].T
    prompt = (intercept + sensitivity * settled) @ weights[present]
    performance, composition = _split(paths, prompt, model, control)
    said = "The limit of one turn's effect as an episode goes on."
    return LongRun(said, performance + composition, performance, composition)
