"""The pooled truth of every metric, and the biases that the scenario is known to cause."""

import math

from simulator.commands.export.answer_key import limits_by_flaw, pooled
from simulator.commands.generate.result import MIXING, RAMP, TrueEffect
from simulator.effects.results import Result
from simulator.scenario import Scenario
from simulator.truth import solve_effects

# Relative to the control's mean, a smaller difference is the solver's rounding.
_ROUNDING = 1e-11


def control_size(truth: Result) -> float:
    """What a lift is a share of."""
    return abs(truth.models[truth.control].mean.value or 0.0)


def true_effects(scenario: Scenario, metric: str) -> list[TrueEffect]:
    scenario = pooled(scenario, metric)
    truth, flawed = solve_effects(scenario), limits_by_flaw(scenario)
    size, found = control_size(truth), []
    for model, comparison in truth.comparisons.items():
        effect = comparison.induced.value or 0.0
        effect = 0.0 if abs(effect) < _ROUNDING * size else effect
        limits = {RAMP if scenario.design.by_user else MIXING: comparison.measured.value}
        limits |= {flaw: own.comparisons[model].induced.value for flaw, own in flawed.items()}
        distinct: dict[str, float] = {}
        for cause, limit in limits.items():
            if limit is not None and not any(
                math.isclose(limit, known, abs_tol=_ROUNDING * size)
                for known in (effect, *distinct.values())
            ):
                distinct[cause] = limit
        found.append(TrueEffect(model, metric, effect, effect / size if size else None, distinct))
    return found
