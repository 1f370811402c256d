"""What an export tells its user."""

from dataclasses import dataclass, field
from pathlib import Path

from simulator.commands.export.result import ExportSummary
from simulator.render.formats import number
from simulator.render.shown import Shown
from simulator.render.table import Count, Label, Table
from simulator.render.view import Unwrapped, View


@dataclass(frozen=True)
class ExportResult(ExportSummary, Shown):
    """What was exported, and the folder that holds it."""

    folder: Path = field(default=Path(), metadata={"json": False})

    def _view_(self) -> View:
        ending = "/*.parquet" if self.format == "parquet" else f".{self.format}"
        sizes = Table(
            [Label("table"), Count("records" if self.to == "otel" else "rows")],
            [(name + ending, count) for name, count in self.rows.items()],
        )
        written = f"Exported the {self.log} log, with truth.json, into {self.folder}"
        return View(summary=[*_findings(self), sizes, Unwrapped(written)])


def _findings(summary: ExportSummary) -> list[str]:
    truth, limits = summary.pooled.truth, summary.pooled.flaws.get("all", {})
    if truth is None:
        return []
    findings = []
    for name, comparison in truth.comparisons.items():
        said = (
            f"The true pooled effect of {name} against {truth.control} on {truth.metric} is "
            f"{number(comparison.induced.value, signed=True)}."
        )
        if name in limits and (limit := limits[name].induced.value) is not None:
            said += f" From this flawed log, estimates converge to {number(limit, signed=True)}."
        findings.append(said)
    return findings
