"""Arguments and flags that several commands share, so that they read alike everywhere."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Scenario = Annotated[
    str,
    Argument(metavar="SCENARIO", help="A scenario file, a shipped scenario's name, or a run."),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="PATH=VALUE", help="Change a value of the scenario. Repeatable."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of a summary.")]
OutFolder = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="The folder to write. Default: a new one under outputs/."),
]
Force = Annotated[
    bool, Option("--force", help="Replace a folder that this command wrote with other settings.")
]
Workers = Annotated[int | None, Option("--workers", metavar="N", help="Default: all cores.")]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Send the work to this Dask scheduler."),
]
Agents = Annotated[
    Path | None,
    Option("--agents", metavar="FILE", help="Run this Python file, and use its Mesa agents."),
]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Also write the result as an HTML page.")
]
Figures = Annotated[
    Path | None, Option("--figures", metavar="DIR", help="Also write each chart to this folder.")
]
FigureFormat = Annotated[
    Literal["svg", "png", "pdf"], Option("--figure-format", help="Of the files under --figures.")
]

Log = Annotated[str, Argument(metavar="LOG", help="A file, a folder of files, or a run's folder.")]
Control = Annotated[
    str | None, Option("--control", metavar="NAME", help="The model that others are compared with.")
]
Weighting = Annotated[
    Literal["pooled", "turn", "user"] | None,
    Option("--weighting", help="What counts once: a prompt, a turn number or a user."),
]


def _column(flag: str, what: str) -> object:
    return Option(flag, metavar="COLUMN", help=what)


User = Annotated[str | None, _column("--user", "Who asked. Default: user_id.")]
Model = Annotated[str | None, _column("--model", "Which model answered. Default: model.")]
Episode = Annotated[str | None, _column("--episode", "The conversation. Default: episode, if any.")]
Turn = Annotated[str | None, _column("--turn", "The turn's number. Default: turn, if any.")]
Time = Annotated[str | None, _column("--time", "Orders rows without a turn. Default: timestamp.")]
Prompt = Annotated[str | None, _column("--prompt", "The prompt's type. Default: prompt.")]
Metric = Annotated[str | None, _column("--metric", "Default: score, or the only numeric column.")]
By = Annotated[str | None, _column("--by", "Also give results for each value of this column.")]
Missing = Annotated[
    list[str] | None,
    Option("--missing", metavar="TEXT", help="A further marker of a missing score. Repeatable."),
]
DropDuplicates = Annotated[
    bool, Option("--drop-duplicates", help="Keep one of each set of duplicate rows.")
]
Assignments = Annotated[
    str | None,
    Option(
        "--assignments", metavar="FILE", help="Who got which model, when LOG holds only events."
    ),
]
Experiment = Annotated[
    str | None, Option("--experiment", metavar="ID", help="Which experiment's assignments to use.")
]

Scores = Annotated[
    list[str] | None,
    Option("--scores", metavar="FILE", help="Offline results, per item or per type. Repeatable."),
]
ScoresModel = Annotated[str | None, _column("--scores-model", "In --scores. Default: model.")]
ScoresPrompt = Annotated[
    str | None, _column("--scores-prompt", "In --scores. Default: as --prompt, or prompt.")
]
ScoresMetric = Annotated[
    str | None, _column("--scores-metric", "In --scores. Default: as --metric, or score.")
]
ScoresItem = Annotated[str | None, _column("--scores-item", "In --scores. Default: item, if any.")]
Benchmark = Annotated[
    str | None, Option("--benchmark", metavar="NAME", help="Which of several in --scores to use.")
]
