"""What is kept of each simulated batch, and added up over a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.effects.results import BurnIn
from simulator.measures import Metric
from simulator.messages import InputError
from simulator.rows import Codes, Floats, Rows, Scores
from simulator.scenario.arrays import metric_values
from simulator.scenario.resolved import DiscreteScenario, Scenario
from simulator.simulation.batch import Batch, LinearBatch, count_turns
from simulator.simulation.replicate import Simulation
from simulator.truth.linear import LARGEST

# Rows up to this many stay in memory; beyond it, passes over them simulate them again.
ROWS_KEPT = 5_000_000


@dataclass
class Census:
    turns: int
    users: Codes  # model, segment
    counts: Any  # `Batch.counts`, or a linear run's `Regressions`
    kept: list[Rows]
    squares: Sequence[Floats] = ()  # `Batch.squares`
    observed: int = 0  # rows written to the observed log
    totals: Sequence[Floats] = ()  # of each drawn metric, in the cells of `counts`

    def __iadd__(self, other: "Census") -> "Census":
        self.turns += other.turns
        self.users += other.users
        self.counts += other.counts
        self.kept += other.kept
        self.squares = [a + b for a, b in zip(self.squares, other.squares, strict=True)]
        self.observed += other.observed
        self.totals = [a + b for a, b in zip(self.totals, other.totals, strict=True)]
        return self

    def scores(self, scenario: DiscreteScenario) -> dict[Metric, Scores]:
        """Each metric's mean in the cells of `counts`."""
        drawn = (Scores.averaged(totals, self.counts) for totals in self.totals)
        found = [*map(Scores, metric_values(scenario)), *drawn]
        return dict(zip(map(scenario.metric, scenario.metrics), found, strict=True))


def counts_suffice(simulation: Simulation, *, detail: bool) -> bool:
    """Whether the kernel can summarise the run by itself, without making rows.

    It gives errors for the main effects only, so a detailed summary of a small run uses rows.
    """
    scenario = simulation.scenario
    return (
        _kernel_counts(scenario)
        and scenario.analysis.weighting.splits
        and simulation.scripted
        and not simulation.flawed
        and not scenario.design.ramp
        and scenario.analysis.metric not in scenario.drawn
        and not (detail and simulation.most_rows <= ROWS_KEPT)
    )


def _kernel_counts(scenario: Scenario) -> bool:
    """Whether the kernel's table of turns is the run's."""
    ends = scenario.calendar and scenario.calendar.end
    return bool(scenario.prompts) and not (scenario.design.mixed or ends)


def _keeps_rows(simulation: Simulation, detail: bool) -> bool:
    small = simulation.most_rows <= ROWS_KEPT or not simulation.scripted
    return small and not counts_suffice(simulation, detail=detail)


def census_of(simulation: Simulation, batch: Batch | LinearBatch, *, detail: bool) -> Census:
    scenario = simulation.scenario
    arms = len(scenario.models), len(scenario.users)
    place = batch.users.model.astype(np.intp) * arms[1] + batch.users.segment
    users = np.bincount(place, minlength=arms[0] * arms[1]).reshape(arms)
    if isinstance(batch, LinearBatch):
        from simulator.estimation.linear import Regressions

        paths = batch.rows
        ends = (end(own) for end in (np.min, np.max) for own in (paths.prompt, paths.response))
        if not all(abs(end) < 1e6 * LARGEST for end in ends):
            raise InputError("The agents' prompts or responses overflow, or are not numbers.")
        return Census(paths.prompt.size, users, Regressions.of(paths, *arms, BurnIn(), detail), [])
    kept = [batch.rows] if _keeps_rows(simulation, detail) else []
    discrete = simulation.discrete
    drawn = batch.rows.scores[len(discrete.undrawn) : len(discrete.metrics)]
    totals = [count_turns(discrete, batch.rows, line) for line in drawn]
    return Census(len(batch.rows), users, batch.counts, kept, batch.squares, totals=totals)


def take_census(simulation: Simulation, detail: bool, users: range) -> Census:
    """Simulate a batch without recording it."""
    scenario = simulation.scenario
    needs_rows = simulation.uses_mesa or (detail and scenario.drawn) or not _kernel_counts(scenario)
    if needs_rows or _keeps_rows(simulation, detail):
        return census_of(simulation, simulation.simulate(users), detail=detail)
    counts, squares = simulation.engine.count(users, simulation.pilot)
    return Census(int(counts.sum()), counts[:, :, 0, 0].sum((2, 3)), counts, [], squares)
