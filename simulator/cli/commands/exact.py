import simulator
from simulator.cli import options
from simulator.cli.output import reporter, show


def exact(
    scenario: options.Scenario,
    set: options.Set = None,
    report: options.Report = None,
    figures: options.Figures = None,
    figure_format: options.FigureFormat = "svg",
    json: options.Json = False,
) -> None:
    """Work out a scenario's true effects, without simulating."""
    write_report = reporter(report, figures, figure_format)
    result = simulator.exact(scenario, set=set or ())
    show(result, json, result.warnings)
    write_report(result)
