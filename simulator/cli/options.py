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
Details = Annotated[bool, Option("--details", help="Print every finding and table.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of a summary.")]
OutFolder = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="The folder to write. Default: a new one under outputs/."),
]
FileFormat = Annotated[
    Literal["parquet", "csv", "jsonl"] | None,
    Option(help="Write files in this format. Default: parquet, and always jsonl for otel."),
]
Force = Annotated[
    bool, Option("--force", help="Replace a folder that this command wrote with other settings.")
]
Workers = Annotated[
    int | None,
    Option("--workers", metavar="N", help="Work on this many cores at once. Default: all."),
]
Engine = Annotated[
    Literal["auto", "compiled", "mesa"],
    Option(
        "--engine", help="Simulate with this engine. All give the same rows, and mesa is slowest."
    ),
]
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
    Literal["svg", "png", "pdf"],
    Option("--figure-format", help="Write the charts of --figures in this format."),
]
FigureSize = Annotated[
    str | None,
    Option("--figure-size", metavar="WxH", help="Draw --figures at this size in inches: 3.5x2.8."),
]
NoHeadlines = Annotated[
    bool, Option("--no-headlines", help="Leave the title and caption off --figures.")
]

Log = Annotated[
    str, Argument(metavar="LOG", help="The log: a file, a folder of files, or a run's folder.")
]
Control = Annotated[
    str | None, Option("--control", metavar="NAME", help="The model that others are compared with.")
]
Weighting = Annotated[
    Literal["pooled", "turn", "user"] | None,
    Option(
        "--weighting",
        help="Count each prompt (pooled), turn number (turn) or user (user) once in a mean.",
    ),
]

Types = Annotated[
    Path | None,
    Option(
        "--types",
        metavar="FILE",
        help="Sort the text into these types: your own, or those saved by `simulator label`.",
    ),
]
Embedder = Annotated[
    str | None,
    Option(
        "--embedder",
        metavar="MODEL",
        help="Embed the text with this ONNX model, by its name on the Hugging Face hub or its "
        "folder. Default: Xenova/all-MiniLM-L6-v2, which is for English.",
    ),
]
Sample = Annotated[
    float | None,
    Option(
        "--sample",
        metavar="SHARE",
        help="Use only this share of the users, such as 0.1, so that there is less text to embed.",
    ),
]
