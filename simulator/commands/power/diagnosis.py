"""A design judged by simulation: each estimator against each estimand, over replicates."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from simulator.commands.power.result import Diagnosis
from simulator.effects import intervals
from simulator.effects.monte_carlo import mean, rate, root
from simulator.effects.results import Comparison, Quantity, Result
from simulator.messages import InputError, failure
from simulator.notices import Notice, Warn
from simulator.parallel.pool import WorkerPool
from simulator.parallel.progress import progress
from simulator.rows import Floats
from simulator.simulation.analysis import estimate_replicate
from simulator.simulation.effort import simulating_seconds
from simulator.simulation.replicate import Simulation


def diagnose(
    simulation: Simulation, replicates: int, alpha: float, truth: Result | None, pool: WorkerPool
) -> tuple[dict[str, list[Diagnosis]], dict[str, float], list[Notice]]:
    """By compared model: its diagnoses, the A/B test's first, and that test's typical error.

    Replicates that fail are left out, with a warning.
    """
    scenario = simulation.scenario
    models = [name for name in scenario.models if name != scenario.analysis.control]
    names = ["induced", "performance"] if scenario.analysis.weighting.splits else ["induced"]
    if not scenario.design.by_user:
        names = ["measured", *names]
    elif scenario.design.mixed and scenario.analysis.weighting.splits:
        names += ["composition"]
    names += [f"benchmark:{name}" for name in scenario.benchmarks]
    each = simulating_seconds(scenario, mesa=simulation.uses_mesa)
    one = partial(_replicate, simulation, models, names, alpha)
    found = progress(
        pool.map(one, range(replicates), replicates, each), replicates, "Testing", "run"
    )
    drawn, done = np.empty((replicates, len(models), len(names), 2)), 0
    first_failure = ""
    for outcome in found:
        if isinstance(outcome, str):
            first_failure = first_failure or outcome
        else:
            drawn[done] = outcome
            done += 1
    if not done:
        raise InputError(f"Every replicate failed. The first: {first_failure}")
    drawn = drawn[:done]
    message = (
        f"{replicates - done:,} of {replicates:,} replicates failed, and the figures rest on the "
        f"other {done:,}, which may not be typical. The first: {first_failure}"
    )
    notices = [Warn.failed_points(message)] if done < replicates else []

    diagnoses: dict[str, list[Diagnosis]] = {}
    errors = {}
    for place, model in enumerate(models):
        estimands = _effects(truth.comparisons[model]) if truth else {}
        diagnoses[model] = []
        for index, estimator in enumerate(names):
            if estimator in ("induced", "performance") and not scenario.design.by_user:
                continue
            value, margin = drawn[:, place, index].T
            diagnoses[model] += [
                _diagnosis(estimator, name, estimands.get(name, Quantity()).value, value, margin)
                for name in (names if truth else [estimator])
            ]
        # Own agents may influence each other, which the spread of estimates sees and errors miss.
        live = _known(drawn[:, place, 0, 0])
        errors[model] = float(live.std(ddof=1)) if len(live) > 1 else math.nan
    return diagnoses, errors, notices


def _effects(comparison: Comparison) -> dict[str, Quantity]:
    offline = {f"benchmark:{name}": effect for name, effect in comparison.benchmarks.items()}
    live = "measured", "induced", "performance", "composition"
    return {name: getattr(comparison, name) for name in live} | offline


def _replicate(
    simulation: Simulation, models: list[str], names: list[str], alpha: float, replicate: int
) -> Floats | str:
    """By model and estimator, the estimate and half of its interval; or else why it failed."""
    try:
        result = estimate_replicate(replace(simulation, replicate=replicate))
    except Exception as error:
        return failure(error)
    found = np.full((len(models), len(names), 2), np.nan)
    for model, own in result.comparisons.items():
        for name, effect in _effects(own).items():
            if name in names:
                half = intervals.margin(effect, 1 - alpha)
                found[models.index(model), names.index(name)] = effect.value, half
    return found


def _diagnosis(
    estimator: str, estimand: str, truth: float | None, value: Floats, margin: Floats
) -> Diagnosis:
    """A replicate without an interval neither covers the truth nor is significant."""
    significant, known = np.abs(value) > margin, _known(value)
    bias = rmse = coverage = wrong_sign = Quantity()
    if truth is not None:
        bias, rmse = mean(known - truth), root(mean((known - truth) ** 2))
        coverage = rate(np.abs(value - truth) <= margin + 1e-12 * abs(truth))
        wrong_sign = rate(significant & (value * truth < 0)) if truth else Quantity()
    return Diagnosis(
        estimator=estimator,
        estimand=estimand,
        truth=truth,
        estimates=len(known),
        mean=mean(known),
        bias=bias,
        rmse=rmse,
        coverage=coverage,
        power=rate(significant),
        wrong_sign=wrong_sign,
    )


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]
