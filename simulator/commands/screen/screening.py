"""Screens a candidate from the control's mix and offline scores, allowing for their errors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from simulator.commands.screen.result import Screening, Verdict
from simulator.commands.screen.tipping import safe_shift, tipping_mix, tipping_moves
from simulator.effects.describe import named
from simulator.effects.intervals import quantities
from simulator.effects.moments import Variance
from simulator.effects.results import Quantity
from simulator.estimation.paired_scores import PairedScores
from simulator.measures import CONFIDENCE, critical_value
from simulator.rows import Floats

_DRAWS = 4_000


@dataclass(frozen=True)
class Mix:
    """`error` gives the variance of Σ share × value, where the shares are a log's."""

    shares: Mapping[str, float]
    error: Callable[[Mapping[str, float]], Variance | None] = lambda values: None


def screen_pair(mix: Mix, paired: PairedScores, shift: float | None) -> Screening:
    shares = np.array([mix.shares.get(prompt, 0.0) for prompt in paired.prompts])
    unscored = {k: share for k, share in mix.shares.items() if share and k not in paired.prompts}
    offline, (control, scores) = paired.differences(), paired.mean
    mix_error = mix.error(named(paired.prompts, offline.difference))
    if mix_error and min(users for _, users in mix_error.parts) < 2:
        mix_error = None
    error = offline.error(shares) + (mix_error or Variance(()))
    scale = float(np.abs(paired.mean).max())
    (performance,) = quantities(np.array([shares @ offline.difference]), error, scale)

    # Users may also move to a type that only the treatment was scored on.
    reachable = named(paired.prompts, scores) | dict(paired.treatment_only)
    live = np.array([mix.shares.get(prompt, 0.0) for prompt in reachable])
    effect, spread = performance.value or 0.0, float(np.ptp(list(reachable.values())))
    tipping = tipping_mix(effect, live, np.array(list(reachable.values())))
    certain = _certain_shift(paired, shares, sum(unscored.values()), performance, mix_error)
    if tipping:
        certain = min(tipping[0], 1.0 if certain is None else certain)
    verdict: Verdict | None = None
    if shift is not None:
        # At the tipping shift itself the models tie, which is not agreement.
        agree = certain is None or shift < certain - 1e-12
        verdict = "must_agree" if agree else "run_live_test"
    return Screening(
        performance=performance,
        range=spread,
        safe_shift=safe_shift(effect, spread),
        tipping_shift=tipping[0] if tipping else None,
        verdict=verdict,
        certain_shift=1.0 if certain is None else certain,
        tipping_mix=unscored | named(tuple(reachable), tipping[1]) if tipping else None,
        mix=named(tuple(reachable), live) | unscored,
        scores=reachable,
        control_scores=named(paired.prompts, control),
        uncovered=sum(unscored.values(), 0.0),
    )


def _certain_shift(
    paired: PairedScores,
    shares: Floats,
    unscored: float,
    performance: Quantity,
    mix_error: Variance | None,
) -> float | None:
    """A lower confidence bound on the tipping shift, or None if no shift can tip the effect.

    The worst effect within a given tv is concave in the scores, so a low quantile over scores
    drawn around the observed ones errs on the side of running the test.
    """
    if not performance.sign:
        return 0.0
    rng, (control, scores), slack = np.random.default_rng(0), paired.mean[:, None], np.zeros(1)
    if performance.se and performance.high is not None and performance.value is not None:
        # Widened from normal to t, so that a shift of 0 is judged as the interval judges it.
        widen = (performance.high - performance.value) / performance.se / critical_value()
        first, second = widen * rng.standard_normal((2, _DRAWS, len(shares)))
        if paired.variance is not None:
            base, own = np.sqrt(paired.variance)
            with np.errstate(invalid="ignore", divide="ignore"):
                alike = np.nan_to_num(paired.covariance / (base * own)).clip(-1, 1)
            scores = scores + own * first
            control = control + base * (alike * first + np.sqrt(1 - alike**2) * second)
        mix_se = np.sqrt(sum(part for part, _ in mix_error.parts)) if mix_error else 0.0
        slack = widen * mix_se * rng.standard_normal(_DRAWS)
    helpful = performance.sign * scores
    margin = performance.sign * ((scores - control) @ shares) + slack
    worst = helpful.min(-1, keepdims=True)
    for score in paired.treatment_only.values():
        worst = np.minimum(worst, performance.sign * score)
    if unscored:
        # Unscored types may be as bad as the scale allows.
        low, high = paired.span
        margin = margin - unscored * (high - low)
        worst = np.minimum(worst, low if performance.sign > 0 else -high)
    drop = np.broadcast_to(helpful - worst, (len(margin), len(shares)))
    shifts = np.nan_to_num(tipping_moves(np.maximum(margin, 0), shares, drop).sum(-1), nan=2.0)
    bound = float(np.quantile(shifts, (1 - CONFIDENCE) / 2, method="lower"))
    return None if bound > 1.5 else bound
