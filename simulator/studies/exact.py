"""`exact`: a scenario's truth."""

from dataclasses import dataclass, replace

from simulator.effects.results import Result
from simulator.scenario import ScenarioSource, Settings, load
from simulator.studies.shown import Shown
from simulator.studies.stored import repeated_run
from simulator.truth import solve


@dataclass(frozen=True)
class Effects(Result, Shown):
    """Each model's mean and mix, and each comparison with the control."""

    def __str__(self) -> str:
        from simulator.reporting.effects_text import effects_text

        return effects_text(self)


def exact(scenario: ScenarioSource, *, set: Settings = ()) -> Effects:
    """Work out what a scenario's benchmarks and A/B test converge to, without simulating.

    Each `se` is the standard error that a test of `design.users` has.
    """
    repeated_run(scenario)
    resolved = load(scenario, set)
    truth = solve(resolved)
    return Effects(**vars(replace(truth, warnings=[*resolved.notices, *truth.warnings])))
