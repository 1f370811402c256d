"""Scenario files, and the frozen form they resolve to."""

from simulator.scenario.axes import parse_axis
from simulator.scenario.draft import Draft, ScenarioSource, load, read_draft
from simulator.scenario.dump import digest, to_dict
from simulator.scenario.grammar import json_schema
from simulator.scenario.resolved import (
    FORMAT,
    LEAVE,
    QUIT,
    RESERVED,
    DiscreteScenario,
    Distribution,
    Flaws,
    LinearScenario,
    Scenario,
    SweepPlan,
    Value,
)
from simulator.scenario.settings import Settings
from simulator.scenario.sources import shipped

__all__ = [
    "FORMAT",
    "LEAVE",
    "QUIT",
    "RESERVED",
    "DiscreteScenario",
    "Distribution",
    "Draft",
    "Flaws",
    "LinearScenario",
    "Scenario",
    "ScenarioSource",
    "Settings",
    "SweepPlan",
    "Value",
    "digest",
    "json_schema",
    "load",
    "parse_axis",
    "read_draft",
    "shipped",
    "to_dict",
]
