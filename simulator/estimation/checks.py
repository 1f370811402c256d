"""What could make an estimate mislead, and what to do about it."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.special import chdtrc

from simulator.effects.by_type import TypedEvidence
from simulator.effects.covariates import COVARIATES
from simulator.effects.intervals import p_value, quantities
from simulator.effects.results import Quantity, Result
from simulator.effects.statistic import Statistic
from simulator.effects.wording import with_range
from simulator.estimation.tally import Tally
from simulator.messages import listing
from simulator.notices import Notice, Warn
from simulator.rows import Codes, Floats, Labels, Rows, run_starts

FEW_USERS = 30
# These checks run on every log, so they speak only when chance is a poor explanation.
_FIRST_TURN_LEVEL, _FIRST_TURN_FAMILY_LEVEL = 0.015, 0.05
_RATIO_LEVEL = 0.001
_FEWEST_SWITCHES = 10


def is_per_turn(tally: Tally) -> bool:
    """Whether models change within episodes at least half as often as a draw each turn would."""
    shares = tally.turns / max(tally.turns.sum(), 1)
    expected = tally.moves * (1 - shares @ shares)
    return tally.switches >= max(_FEWEST_SWITCHES, expected / 2, 5 * tally.ties)


def per_turn(tally: Tally) -> Iterator[Notice]:
    yield Warn.assigned_per_turn(
        f"The model changes within conversations, at {tally.switches / max(tally.moves, 1):.0%} of "
        "turns. Such a test compares the models on the prompts that a mixture of them leads to, "
        "and cannot tell what a launch would do. Assign whole users for that; or, if these are "
        "separate conversations, name them with --episode."
    )


def check_arms(tally: Tally) -> Iterator[Notice]:
    if tally.in_several_arms:
        yield Warn.users_in_several_arms(
            f"{tally.in_several_arms:,} users met more than one model. Intervals allow for that, "
            "but what one model taught them shapes what they ask the other, which can shrink the "
            "effect. If this was not the design, check how users are assigned.",
        )


def check_missing(models: tuple[str, ...], tally: Tally) -> Iterator[Notice]:
    if not tally.missing.any():
        return
    counts = ", ".join(
        f"{name} {lost:,} of {total:,} ({lost / total:.1%})"
        for name, lost, total in zip(models, tally.missing, tally.turns, strict=True)
        if total
    )
    yield Warn.missing_scores(
        f"Rows without a score: {counts}. They are left out of means, and totals per user take "
        "them to score as the rest of their arm does. That biases the effects if being scored "
        "depends on the response. Find out why they are missing.",
        [name for name, lost in zip(models, tally.missing, strict=True) if lost],
    )


def check_tried(result: Result, models: tuple[str, ...], tally: Tally) -> Iterator[Notice]:
    """`check_users`, and the same for those on whom a treatment was tried."""
    yield from check_users(result, models, tally.scored_users)
    for name, users in zip(models, tally.trials.users, strict=True):
        if 0 < users < FEW_USERS:
            yield Warn.few_users(
                f"{name} was tried on only {users:.0f} of {result.control}'s users, so its split "
                "into performance and composition is rough. Try it on more."
            )


def check_hidden_shift(
    result: Result, models: tuple[str, ...], changes: Mapping[int, tuple[float, Quantity]]
) -> Iterator[Notice]:
    level = _level(len(changes))
    for model, (opening, change) in changes.items():
        if (p := p_value(change)) is not None and p < level:
            yield Warn.types_hide_shift(
                f"On prompts of the same type, the gap between {models[model]} and "
                f"{result.control} is {opening:+.3g} on opening turns and "
                f"{opening + (change.value or 0):+.3g} later. So the types miss something that "
                "changes: what is asked, who stays, or what a model remembers. The split by types "
                "counts that as performance. Use finer types, or a shadow.",
                [models[model]],
            )


def check_missed(result: Result) -> Iterator[Notice]:
    """Where performance was measured live, it shows directly what the types miss."""
    for name, own in result.comparisons.items():
        p = p_value(own.by_types.missed) if own.by_types else None
        if own.by_types and p is not None and p < _level(len(result.comparisons)):
            yield Warn.types_hide_shift(
                f"The prompt types miss {with_range(own.by_types.missed)} of {name}'s composition "
                f"effect, and count it as performance. Use the {own.method}'s split.",
                [name],
            )


def _level(comparisons: int) -> float:
    return min(_FIRST_TURN_LEVEL, _FIRST_TURN_FAMILY_LEVEL / max(comparisons, 1))


def check_covariates(evidence: TypedEvidence, labels: Labels) -> Iterator[Notice]:
    assert evidence.covariates is not None
    means, control = evidence.covariates.means, evidence.question.control
    for model in evidence.treatments:
        slopes = np.eye(len(labels.covariates), means.shape[1])
        gap = Statistic(
            slopes @ (means[model] - means[control]),
            {(model, COVARIATES): slopes, (control, COVARIATES): -slopes},
        )
        gaps = quantities(gap.value, evidence.moments.variance(gap))
        for name, own in zip(labels.covariates, gaps, strict=True):
            if (p := p_value(own)) is not None and p < _RATIO_LEVEL:
                yield Warn.covariate_imbalance(
                    f"{name} differs between {labels.models[model]} and {labels.models[control]} "
                    f"by {with_range(own)}. If the test could affect it, adjusting for it hides "
                    "part of the effect: leave it out. If not, check the randomisation.",
                    [labels.models[model]],
                )


def check_users(result: Result, models: tuple[str, ...], users: Codes | Floats) -> Iterator[Notice]:
    if few := [(name, n) for name, n in zip(models, users, strict=True) if n < FEW_USERS]:
        counts = ", ".join(f"{name} has {n}" for name, n in few)
        yield Warn.few_users(
            f"Fewer than {FEW_USERS} users with a score: {counts}. Intervals are rough, and an arm "
            "needs two users to have one at all. Collect more before deciding.",
            [name for name, _ in few],
        )
    if flat := [name for name, model in result.models.items() if model.mean.se == 0]:
        yield Warn.zero_variance(
            f"{result.metric} does not vary between the users of {listing(flat)}, so those arms "
            "add nothing to the intervals, which are then too narrow. Check the metric column, or "
            "collect enough data to see it vary.",
            flat,
        )


def count_repeats(rows: Rows) -> int:
    """For simulated rows, which no reader has looked over."""
    return int((~run_starts(rows.user, rows.episode, rows.turn)).sum()) if len(rows) else 0


def check_repeats(count: int) -> Iterator[Notice]:
    if count:
        yield Warn.duplicate_rows(
            f"{count:,} rows repeat another event, and are counted. To leave them out, give the "
            "log to `simulator estimate` with --drop-duplicates.",
        )


def check_first_turn(result: Result) -> Iterator[Notice]:
    level = _level(len(result.comparisons))
    for name, comparison in result.comparisons.items():
        shift = comparison.first_turn_shift
        if shift and shift.p_value < level:
            yield Warn.first_turn_imbalance(
                f"{name} and {result.control} got different prompts on users' first turn, before "
                f"any response (tv {shift.tv:.3f}, where noise gives {shift.noise:.3f}). Do not "
                "call the shift adaptation: check that the arms were randomised and ran together.",
                [name],
            )


def check_split(
    models: tuple[str, ...], users: Codes | Floats, split: Mapping[str, float]
) -> Iterator[Notice]:
    found = dict(zip(models, users.tolist(), strict=True))
    observed = np.array([found.get(name, 0) for name in split])
    intended = np.array(list(split.values())) / sum(split.values())
    expected = intended * observed.sum()
    p = chdtrc(max(len(split) - 1, 1), ((observed - expected) ** 2 / expected).sum())
    if p < _RATIO_LEVEL:
        arms = ", ".join(
            f"{name} {count:,} ({count / observed.sum():.1%}, meant to be {share:.1%})"
            for name, count, share in zip(split, observed, intended, strict=True)
        )
        yield Warn.sample_ratio_mismatch(
            f"Users are not split as intended (p = {p:.1g}): {arms}. Assignment or logging "
            "is losing users in some arm; find the cause before trusting any effect.",
            split,
        )
