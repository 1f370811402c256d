"""From a benchmark's effect to the A/B test's, in steps that add up."""

from dataclasses import dataclass

import numpy as np

from simulator.effects.describe import Evidence, Question, named
from simulator.effects.forms import Floats
from simulator.effects.gauge import Variance
from simulator.effects.results import Bridge, Comparison, Quantity


@dataclass(frozen=True)
class OfflineDifferences:
    """A treatment less the control on each of a benchmark's prompt types.

    `variance` is that of each difference, or None if unknown; `items` is what it rests on.
    """

    prompts: tuple[str, ...]
    mix: Floats
    difference: Floats
    variance: Floats | None
    items: Floats
    sampled_mix: bool = False  # whether the items' types were drawn at random, or fixed

    def error(self, weights: Floats) -> Variance:
        """Of a weighted sum of the differences. Unknown errors count as none."""
        if self.variance is None:
            return Variance(())
        parts = zip(weights**2 * self.variance, self.items, weights, strict=True)
        own = [(part, max(items, 2)) for part, items, weight in parts if weight]
        return Variance(tuple(own))

    def mix_error(self) -> Variance:
        if not self.sampled_mix:
            return Variance(())
        spread = self.mix @ (self.difference - self.mix @ self.difference) ** 2
        return Variance(((spread / self.items.sum(), self.items.sum()),))


def bridge(
    question: Question,
    evidence: Evidence,
    model: int,
    comparison: Comparison,
    offline: OfflineDifferences,
    benchmark: Quantity,
) -> Bridge:
    """Live types that the benchmark lacks count as no offline difference: they are unexplained."""
    split, gauge = evidence.split, evidence.gauge.at(evidence.scale(model, question.control))
    live = named(question.prompts, split.mix[question.control])
    weights = np.array([live.get(prompt, 0.0) for prompt in offline.prompts])
    known = named(offline.prompts, offline.difference)
    differences = np.array([known.get(prompt, 0.0) for prompt in question.prompts])
    replayed = (split.mix_of(question.control) * differences).sum()
    unexplained = split.headline["performance", model] - replayed

    steps = []
    reweighting = offline.error(weights - offline.mix) + offline.mix_error()
    for form, less, error in (
        (replayed, offline.mix @ offline.difference, reweighting),
        (unexplained, 0.0, offline.error(weights)),
    ):
        live_error = evidence.variance(form)
        steps += gauge.quantities(form.value - less, live_error and live_error + error)
    return Bridge(
        benchmark=benchmark,
        benchmark_mix=steps[0],
        unexplained=steps[1],
        composition=comparison.composition,
        induced=comparison.induced,
        mix=named(offline.prompts, offline.mix),
        uncovered=sum(share for prompt, share in live.items() if prompt not in known),
    )
