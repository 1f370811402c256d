"""Renews the pages and pictures that are generated from the code. Run it with `make docs`."""

import json
import re
import tempfile
from pathlib import Path

import typer

import simulator
from simulator.cli import app
from simulator.notices import Warn

HERE = Path(__file__).parent
_OPENING = """# Commands

`make docs` generates this page from each command's `--help`. `SCENARIO` is a [file](scenarios.md),
a [shipped name](../gallery.md), or the folder of an earlier run. `LOG` is
[a table as you have it](logs.md). [Files and results](files.md) describes what is written, the
JSON, and exit statuses.
"""
_WARNINGS = """# Warnings

A command prints its warnings on standard error, and returns them under `warnings`. Each has a
`code`, which stays the same in later releases, a `message`, and a `subject`: the models, prompt
types, columns or files that it is about. `make docs` generates this page.

| code | meaning | what to do |
| --- | --- | --- |
"""


def commands():
    page = [_OPENING]
    for name, command in typer.main.get_command(app).commands.items():
        context = command.context_class(command, info_name=f"simulator {name}", terminal_width=100)
        page.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(page)


def warnings():
    rows = (f"| `{kind.name}` | {kind.meaning} | {kind.remedy} |\n" for kind in Warn)
    return _WARNINGS + "".join(sorted(rows))


def pages():
    schema = json.dumps(simulator.schema(), indent=1) + "\n"
    return {
        "reference/commands.md": commands(),
        "reference/warnings.md": warnings(),
        "scenario.schema.json": schema,
    }


def draw_gallery():
    """Each section gives a command, and names the chart in its picture's file."""
    pattern = r"^simulator (\w+) (\S+)\n```.*?\]\((pictures/\2\.([\w-]+)\.svg)\)"
    page = (HERE / "gallery.md").read_text(encoding="utf-8")
    for command, scenario, picture, chart in re.findall(pattern, page, re.MULTILINE | re.DOTALL):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            options = {} if command == "exact" else {"out": folder / "result"}
            result = getattr(simulator, command)(scenario, **options)
            simulator.report(result, folder / "page.html", figures=folder)
            (HERE / picture).write_bytes((folder / f"{chart}.svg").read_bytes())


if __name__ == "__main__":
    for name, text in pages().items():
        (HERE / name).write_text(text, encoding="utf-8")
    draw_gallery()
