from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import simulator
from simulator.cli import options
from simulator.cli.output import show


def generate(
    scenario: options.Scenario,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    set: options.Set = None,
    to: Annotated[
        Literal["warehouse", "per-user", "otel"],
        Option(help="Write each log in this shape, as `export` does."),
    ] = "warehouse",
    format: options.FileFormat = None,
    replicates: Annotated[int, Option(metavar="N", help="Write N independent logs.")] = 1,
    lift: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="Adjust each treatment until its true effect is this share of the control's "
            "mean, such as 2% or 0.",
        ),
    ] = None,
    effect: Annotated[
        float | None,
        Option(metavar="NUMBER", help="Set the true effect in the metric's own units instead."),
    ] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Write synthetic A/B logs with a known effect, to test a pipeline on."""
    result = simulator.generate(
        scenario,
        out=out,
        set=set or (),
        to=to,
        format=format,
        replicates=replicates,
        lift=lift,
        effect=effect,
        workers=workers,
        scheduler=scheduler,
        force=force,
    )
    show(result, json, result.warnings)
