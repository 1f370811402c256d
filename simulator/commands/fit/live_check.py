"""A forecast against the candidate's own live rows, which the fit never saw."""

import math
from collections.abc import Mapping
from dataclasses import replace

from simulator.commands.fit.result import FitSummary, Forecast
from simulator.effects.results import Quantity
from simulator.measures import critical_value
from simulator.notices import Warn


def with_live_effects(summary: FitSummary, live: Mapping[str, Quantity]) -> FitSummary:
    """`live` is the measured A/B effect of each candidate that the log has."""
    forecasts = {
        name: replace(own, live=live[name], live_gap=_gap(own, live[name])) if name in live else own
        for name, own in summary.forecasts.items()
    }
    failures = [
        Warn.forecast_failed(
            f"{name}'s live rows give an effect of {own.live.value:+.4g}, and the forecast is "
            f"{own.induced.value:+.4g}. An assumption fails here: believe the rows, which "
            "`simulator estimate` explains.",
            [name],
        )
        for name, own in forecasts.items()
        if own.live_gap.sign
    ]
    return replace(summary, forecasts=forecasts, warnings=[*failures, *summary.warnings])


def _gap(forecast: Forecast, live: Quantity) -> Quantity:
    """Both effects subtract the control's mean, so taking them as independent is cautious."""
    expected = forecast.induced
    if live.value is None or live.high is None or expected.value is None or expected.high is None:
        return Quantity()
    gap = live.value - expected.value
    # Half-widths, and not errors, so that each keeps its degrees of freedom.
    half = math.hypot(live.high - live.value, expected.high - expected.value)
    return Quantity(round(gap, 6), half / critical_value(), gap - half, gap + half)
