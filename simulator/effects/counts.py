"""Evidence from a table of turns by model, episode, turn, prompt and response.

Such a table gives every value, but not how turns cluster within users. That comes from squaring
per-user sums of `Terms`, which the solver does in expectation and the kernel by simulating again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simulator.effects.describe import (
    USER_TOTAL,
    USER_TURNS,
    Evidence,
    Question,
    Steps,
    describe,
)
from simulator.effects.forms import Floats
from simulator.effects.gauge import Gauge, Means, Variance
from simulator.effects.results import BurnIn, Result
from simulator.effects.split import Key, Split, ratio


def from_counts(
    question: Question,
    counts: Any,
    values: Floats,
    users: Any,
    gauge: type[Gauge],
    *,
    user_means: Floats | None = None,
    steps: bool = False,
) -> Evidence:
    """`values` is each response's score. `user_means` is needed for the `user` weighting."""
    count, total = counts.sum(4), counts @ values
    turns = count.sum((1, 2, 3))
    per_user = np.full((len(users), 3), np.nan)
    per_user[:, USER_TOTAL] = ratio(total.sum((1, 2, 3)), users)
    per_user[:, USER_TURNS] = ratio(turns, users)
    if user_means is not None:
        per_user[:, 0] = user_means
    given = values[counts.any((0, 1, 2, 3))] if counts.any() else values
    split = Split(count.sum(1), total.sum(1), question.weighting, question.control)
    squares = counts.sum((1, 2)) * (values - split.score[..., None]) ** 2
    evidence = Evidence(
        split=split,
        gauge=gauge(),
        users=users,
        turns=turns,
        per_user=Means(per_user, np.repeat(users[:, None], 3, axis=1)),
        noise=ratio(squares.sum((1, 2)), turns),
        score_range=(float(given.min()), float(given.max())),
    )
    if not steps:
        return evidence
    _, episodes, length, _ = count.shape
    reached, started = count.sum((1, 3)), count[:, :, 0].sum(2)
    return replace(
        evidence,
        by_turn=_steps(counts.sum(1), values, ratio(reached, reached[:, :1]), episodes == 1),
        by_episode=_steps(counts.sum(2), values, ratio(started, users[:, None]), length == 1),
    )


def _steps(counts: Any, values: Floats, present: Floats, one_row_a_user: bool) -> Steps:
    responses = counts.sum(2)
    rows = responses.sum(2).astype(float)
    mean = ratio(responses @ values, rows, np.nan)
    squares = (responses * (values - mean[..., None]) ** 2).sum(2)
    variance = ratio(squares, rows**2, np.nan) if one_row_a_user else None
    return Steps(Means(mean, rows, variance), counts.sum(3), present)


@dataclass(frozen=True)
class Terms:
    """For each model: per-row terms for its share of the headline quantities, then the score.

    `centres` is the mean per-user sum of each term, followed by a user's mean number of rows.
    """

    keys: list[list[Key]]
    terms: list[Floats]  # term, turn (or one for all), prompt, response
    centres: list[Floats]


def headline_terms(evidence: Evidence, values: Floats) -> Terms:
    split, plan = evidence.split, Terms([], [], [])
    for model, per_user in enumerate(evidence.per_user.value):
        own = {k: form.slopes[model] for k, form in split.headline.items() if model in form.slopes}
        slopes = np.vstack([np.empty((0, 2 * split.mix.shape[1])), *own.values()])
        terms = split.row_terms(slopes, model, values)
        plan.keys.append(list(own))
        plan.terms.append(np.concatenate([terms, np.broadcast_to(values, (1, *terms.shape[1:]))]))
        plan.centres.append(np.concatenate([np.zeros(len(own)), per_user[USER_TOTAL:]]))
    return plan


def with_squares(evidence: Evidence, plan: Terms, squares: Sequence[Floats]) -> Evidence:
    """Add errors, given each model's sums over users of the squared, centred sums of its terms."""
    known: dict[Key, Variance] = {}
    for model, keys in enumerate(plan.keys):
        for key, square in zip(keys, squares[model], strict=False):
            own = Variance(((square, evidence.users[model]),))
            known[key] = known[key] + own if key in known else own
    split = evidence.split
    for model in split.treatments:
        known["induced", model] = known["mean", model] + known["mean", split.control]
    variance = np.full(evidence.per_user.value.shape, np.nan)
    users = evidence.users[:, None].astype(float)
    variance[:, USER_TOTAL:] = ratio(np.array([own[-2:] for own in squares]), users**2)
    return replace(
        evidence,
        gauge=type(evidence.gauge)(known=known),
        per_user=replace(evidence.per_user, variance=variance),
    )


def later_half(episodes: int) -> BurnIn | None:
    """The burn-in that summaries show unasked, so that a fading effect is noticed."""
    return BurnIn(episodes=episodes // 2) if episodes > 1 else None


def with_breakdowns(
    result: Result,
    question: Question,
    counts: Any,
    values: dict[str, Floats],
    users: Any,
    segments: Sequence[str],
    gauge: type[Gauge],
    user_means: dict[str, Floats] | None = None,
) -> Result:
    """Add values by segment, on the other metrics and after a burn-in.

    Here `counts`, `users` and each metric's `user_means` have a segment axis after the model's.
    """

    def part(metric: str, chosen: slice, table: Any = counts) -> Result:
        asked, people, means = replace(question, metric=metric), users[:, chosen], None
        if user_means is not None:
            means = ratio((user_means[metric][:, chosen] * people).sum(1), people.sum(1))
        table = table[:, chosen].sum(1)
        found = from_counts(asked, table, values[metric], people.sum(1), gauge, user_means=means)
        return describe(asked, found, by_prompt=False)

    def by_segment(metric: str) -> dict[str, Result]:
        shown = [(i, name) for i, name in enumerate(segments) if users[:, i].any()]
        return {name: part(metric, slice(i, i + 1)) for i, name in shown if len(segments) > 1}

    later, burn_in = None, later_half(counts.shape[2])
    if burn_in and question.weighting != "user":
        # Users who quit before then are still counted in the totals per user.
        later = part(question.metric, slice(None), counts[:, :, burn_in.episodes :])
        later = replace(later, burn_in=burn_in)
    return replace(
        result,
        by_segment=by_segment(question.metric),
        by_metric={
            metric: replace(part(metric, slice(None)), by_segment=by_segment(metric))
            for metric in values
            if metric != question.metric
        },
        after_burn_in=later,
    )
