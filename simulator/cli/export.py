from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import simulator
from simulator.cli import options
from simulator.cli.output import show


def export(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder that `simulator run` wrote.")],
    to: Annotated[
        Literal["warehouse", "per-user", "otel"],
        Option(
            help="Write assignments and events (warehouse), each user's sums (per-user), "
            "or OpenTelemetry's OTLP JSON (otel)."
        ),
    ],
    out: options.OutFolder = None,
    format: options.FileFormat = None,
    clean: Annotated[bool, Option("--clean", help="Export the log without its flaws.")] = False,
    force: options.Force = False,
    json: options.Json = False,
) -> None:
    """Write a run's log for other A/B tools, with the true effects beside it."""
    result = simulator.export(run, to=to, out=out, format=format, clean=clean, force=force)
    show(result, json, result.warnings)
