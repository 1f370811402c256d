"""Further estimates, made only where the first ones call for them, and the warnings that use them.

Where a remedy has changed an answer, its warning gives the plain figure too.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simulator.effects.by_type import TypedEvidence
from simulator.effects.describe import MEAN, describe
from simulator.effects.results import Quantity, Result
from simulator.effects.skew import is_skewed
from simulator.effects.wording import with_range
from simulator.estimation.influences import TypedEstimator, TypedFit, TypedMoments
from simulator.estimation.passes import Scan, two_passes
from simulator.estimation.preparation import Prepared
from simulator.estimation.samples import Subset
from simulator.measures import Weighting
from simulator.messages import listing
from simulator.notices import Notice, Warn

_FEW_EVENTS = 10
_FEWEST_REPEATS = 30  # to tell a constant from scores that happen to agree
_MOST_FIGURES = 3


class SecondLook:
    """`fit` is the main metric's, and `fits` are those of every metric."""

    def __init__(
        self,
        prepared: Prepared,
        result: Result,
        fit: TypedFit,
        evidence: TypedEvidence,
        fits: list[TypedFit],
    ) -> None:
        self._prepared, self._result, self._fit, self._fits = prepared, result, fit, fits
        self._study, self._evidence = prepared.study, evidence
        self.dominated = bool(fit.dominance.dominated.any())
        control = evidence.question.control
        self._skewed = [
            m for m in evidence.treatments if is_skewed(evidence.moments, MEAN, [m, control])
        ]
        self._plain, self.users = result, evidence.users
        if self.dominated or self._skewed or prepared.periods or self._study.labels.covariates:
            plain = self._evidence_of(prepared.unstratified, replace(fit.subset, plain=True))
            self._plain, self.users = describe(plain, by_prompt=False), plain.users

    def _measure(self, scan: Scan, subset: Subset) -> tuple[TypedFit, TypedMoments]:
        estimator = TypedEstimator(replace(subset, detail=False), self._study.assigned or {})
        return two_passes(scan, [estimator])[0]

    def _evidence_of(self, scan: Scan, subset: Subset) -> TypedEvidence:
        fit, moments = self._measure(scan, subset)
        return fit.evidence(moments)

    def _figures(self, subset: Subset) -> str:
        return _figures(describe(self._evidence_of(self._prepared.scan, subset), by_prompt=False))

    def added_to(self, result: Result) -> Result:
        """With the plain comparison, and with what was asked apart from what was scored."""
        fit, question = self._fit, self._study.question
        models, comparisons = dict(result.models), dict(result.comparisons)
        for name in comparisons.keys() & self._plain.comparisons.keys():
            plain = self._plain.comparisons[name].induced
            comparisons[name] = replace(comparisons[name], measured=plain)
        sparse = fit.tally.missing.any()
        for name, own in comparisons.items() if sparse and result.rate else ():
            odds = _odds(models[name].mean, models[result.control].mean)
            comparisons[name] = replace(own, rating_bias=odds)
        if question.typed and question.weighting.splits:
            every_row = replace(fit.subset, asked=True)
            asked = self._measure(self._prepared.scan, every_row) if sparse else None
            split = asked[0].split if asked else fit.split
            for name, model in models.items():
                mix = split.mix[question.models.index(name)]
                models[name] = replace(model, asked=question.shares(mix))
            for name, own in comparisons.items():
                shift = asked[0].shift(asked[1], name) if asked else own.shift
                tv = Quantity(question.tv(split.mix, question.models.index(name)))
                comparisons[name] = replace(own, asked_tv=tv, asked_shift=shift)
        return replace(result, models=models, comparisons=comparisons)

    def split_changed(self) -> Iterator[Notice]:
        if periods := self._prepared.periods:
            said = f"A plain comparison gives {_figures(self._plain)}."
            yield periods.notice(self._study.labels.models, self._study.question.control, said)

    def dominant_users(self) -> Iterator[Notice]:
        if not self.dominated:
            return
        dominance, models = self._fit.dominance, self._study.labels.models
        ids = self._study.user_ids
        heaviest = dominance.heaviest()
        who = ", ".join(
            f"user {user + 1 if ids is None else ids.get(user, '?')!r} has {share:.0%} of "
            f"{models[arm]}'s rows"
            for share, user, arm in heaviest
        )
        without = replace(self._fit.subset, without=tuple(user for _, user, _ in heaviest))
        if self._prepared.periods:
            who += ", counting the extra weight of those who enrolled while their arm was small"
        yield Warn.dominant_users(
            f"A few users outweigh the rest: {who}. The intervals are widened for that; plain ones "
            f"give {_figures(self._plain)}. Without {'them' if heaviest[1:] else 'that user'}, the "
            f"effect is {self._figures(without)}. Remove any bots, or count each user once with "
            "the `user` weighting.",
            [models[arm] for arm in np.flatnonzero(dominance.dominated)],
        )

    def few_events(self) -> Iterator[Notice]:
        models, result, tally = self._study.labels.models, self._result, self._fit.tally
        events, rows = tally.total.sum((1, 2)), tally.count.sum((1, 2))
        rare = np.minimum(events, rows - events) < _FEW_EVENTS
        few = [
            models[m] for m in self._evidence.active if result.rate and rare[m] and rows[m] > 100
        ]
        widened = [
            name
            for name in (models[m] for m in self._skewed)
            if (result.comparisons[name].induced.se or 0)
            > 1.05 * (self._plain.comparisons[name].induced.se or 0)
        ]
        if not (few or widened):
            return
        said = f"{result.metric} is skewed, and a small arm has seen little of its long tail."
        if few:
            said = (
                f"{result.metric} has its rarer value under {_FEW_EVENTS} times for {listing(few)}."
            )
        if widened:
            said += f" The intervals are widened for that; plain ones give {_figures(self._plain)}."
        yield Warn.few_events(
            f"{said} Collect more users, or split them more evenly.", few or widened
        )

    def weighted_by_activity(self) -> Iterator[Notice]:
        for fit in self._fits:
            tally, question = fit.tally, fit.subset.question
            constant = tally.repeats >= _FEWEST_REPEATS and not tally.changes
            varies = tally.extremes.low < tally.extremes.high
            unequal = (tally.weights.effective < 0.999 * tally.scored_users).any()
            by_rows = question.weighting.splits and not self._study.probe
            if constant and varies and unequal and by_rows:
                by_user = replace(fit.subset, question=replace(question, weighting=Weighting.USER))
                yield Warn.weighted_by_activity(
                    f"{question.metric.name} never changes within a user, so this weighting counts "
                    "users by their activity. With each user counted once, the effect is "
                    f"{self._figures(by_user)}. Use the `user` weighting for it.",
                    [question.metric.name],
                )


def _figures(result: Result) -> str:
    def size(name: str) -> float:
        return -abs(result.comparisons[name].induced.value or 0)

    names = sorted(result.comparisons, key=size)[:_MOST_FIGURES]
    said = (f"{with_range(result.comparisons[name].induced)} for {name}" for name in names)
    return ", ".join(said) or "unknown"


def _odds(first: Quantity, second: Quantity) -> float | None:
    """The larger share's odds over the smaller's."""
    low, high = sorted([first.value or 0.0, second.value or 0.0])
    return high * (1 - low) / (low * (1 - high)) if low > 0 and high < 1 else None
