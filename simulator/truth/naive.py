"""The variance that an analyst would report who took every turn for an independent draw."""

from dataclasses import replace

import numpy as np

from simulator.effects.gauge import ROUNDING
from simulator.effects.split import NEGLIGIBLE, ratio
from simulator.scenario.resolved import DiscreteScenario, LinearScenario, Scenario
from simulator.truth import solve
from simulator.truth.solver import Solver


def naive_variances(scenario: Scenario) -> dict[str, float]:
    """Of each model's mean, with the `pooled` or the `turn` weighting."""
    return _discrete(scenario) if isinstance(scenario, DiscreteScenario) else _linear(scenario)


def _discrete(scenario: DiscreteScenario) -> dict[str, float]:
    solver = Solver(scenario)
    values = solver.tables.values[scenario.metrics.index(scenario.analysis.metric)]
    counts = solver.counts().sum((1, 2, 4))  # model, turn, response
    if scenario.analysis.weighting != "turn":
        counts = counts.sum(1, keepdims=True)
    rows = counts.sum(2)
    shares = ratio(counts, rows[..., None])
    spread = (shares * (values - (shares @ values)[..., None]) ** 2).sum(2)
    spread[spread < (ROUNDING * np.abs(values).max()) ** 2] = 0
    variances = ratio(spread, rows).sum(1) / (rows > NEGLIGIBLE).sum(1) ** 2
    return dict(zip(scenario.models, variances.tolist(), strict=True))


def _linear(scenario: LinearScenario) -> dict[str, float]:
    # In a single episode each user gives a turn one row, so its error tells the rows' variance.
    truth, found = solve(replace(scenario, design=replace(scenario.design, episodes=1))), {}
    for name, model in truth.models.items():
        means, errors = np.array([(step.mean.value, step.mean.se) for step in model.by_turn]).T
        spread = (errors**2).mean() * model.users + means.var()
        found[name] = float(spread / (model.users * scenario.design.steps))
    return found
