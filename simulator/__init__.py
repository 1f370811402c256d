"""Simulate, solve and explain LLM evaluations in which users adapt to the model.

The names in `__all__` are the public API. Each loads on first use, to keep start-up short.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from simulator.version import __version__

if TYPE_CHECKING:
    from simulator.effects.results import Quantity
    from simulator.engines.agents.discrete import ModelAgent, UserAgent
    from simulator.engines.agents.experiment import Experiment
    from simulator.engines.agents.linear import LinearModelAgent, LinearUserAgent
    from simulator.messages import InputError
    from simulator.studies.estimate import estimate
    from simulator.studies.exact import Effects, exact
    from simulator.studies.export import ExportResult, export
    from simulator.studies.fit import FitResult, fit
    from simulator.studies.library import scenarios, schema
    from simulator.studies.power import PowerResult, power
    from simulator.studies.report import report
    from simulator.studies.run import RunResult, run
    from simulator.studies.screen import ScreenResult, screen
    from simulator.studies.sweep import SweepResult, sweep

_HOMES = {
    "Quantity": "effects.results",
    "ModelAgent": "engines.agents.discrete",
    "UserAgent": "engines.agents.discrete",
    "Experiment": "engines.agents.experiment",
    "LinearModelAgent": "engines.agents.linear",
    "LinearUserAgent": "engines.agents.linear",
    "InputError": "messages",
    "estimate": "studies.estimate",
    "Effects": "studies.exact",
    "exact": "studies.exact",
    "ExportResult": "studies.export",
    "export": "studies.export",
    "FitResult": "studies.fit",
    "fit": "studies.fit",
    "scenarios": "studies.library",
    "schema": "studies.library",
    "PowerResult": "studies.power",
    "power": "studies.power",
    "report": "studies.report",
    "RunResult": "studies.run",
    "run": "studies.run",
    "ScreenResult": "studies.screen",
    "screen": "studies.screen",
    "SweepResult": "studies.sweep",
    "sweep": "studies.sweep",
}

__all__ = [
    "Effects",
    "Experiment",
    "ExportResult",
    "FitResult",
    "InputError",
    "LinearModelAgent",
    "LinearUserAgent",
    "ModelAgent",
    "PowerResult",
    "Quantity",
    "RunResult",
    "ScreenResult",
    "SweepResult",
    "UserAgent",
    "__version__",
    "estimate",
    "exact",
    "export",
    "fit",
    "power",
    "report",
    "run",
    "scenarios",
    "schema",
    "screen",
    "sweep",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simulator' has no attribute {name!r}")
    return getattr(import_module(f"simulator.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
