import simulator
from simulator.cli import options
from simulator.cli.output import show


def exact(scenario: options.Scenario, set: options.Set = None, json: options.Json = False) -> None:
    """Work out a scenario's true effects, without simulating."""
    result = simulator.exact(scenario, set=set or ())
    show(result, json, result.warnings)
