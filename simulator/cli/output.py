"""Results go to standard output, and everything else to standard error."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from simulator.messages import printable
from simulator.notices import Notice
from simulator.user_files import user_path

# They change where the work is done or put, never the result, and may name a person or a host.
_INCIDENTAL = (
    "--report",
    "--figures",
    "--figure-format",
    "--figure-size",
    "--scheduler",
    "--workers",
)
_MOST_ALIKE = 10


class Printable(Protocol):
    def to_dict(self) -> dict[str, Any]: ...

    def details(self) -> str: ...


def show(
    result: Printable, as_json: bool, warnings: Iterable[Notice], details: bool = False
) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=1, allow_nan=False))
    else:
        print(result.details() if details else result)
    sys.stdout.flush()
    by_code: dict[str, list[str]] = {}
    for notice in dict.fromkeys(warnings):
        by_code.setdefault(notice.code, []).append(notice.message)
    for code, messages in by_code.items():
        if more := messages[_MOST_ALIKE:]:
            messages[_MOST_ALIKE:] = [f"{len(more):,} more like these. --json lists them all."]
        for message in messages:
            print(printable(f"warning [{code}]: {message}"), file=sys.stderr)


def show_path(page: Path, figures: Path | None, as_json: bool) -> None:
    figures = figures and user_path(figures)
    paths = {"report": str(page), "figures": figures and str(figures)}
    print(json.dumps(paths, indent=1) if as_json else _written(page, figures))


def show_calls(planned: dict[str, int], dry_run: bool, as_json: bool) -> None:
    parts = ", ".join(f"{count:,} for {purpose}" for purpose, count in planned.items())
    said = f"At most {sum(planned.values()):,} calls are planned: {parts}."
    if dry_run:
        print(json.dumps({"calls": planned}, indent=1) if as_json else printable(said))
    else:
        print(printable(said), file=sys.stderr)


def presenter(
    page: Path | None,
    figures: Path | None,
    figure_format: str,
    size: str | None = None,
    headlines: bool = True,
) -> Callable[..., None]:
    """A `show` that also writes --report and --figures. Bad ones are refused before any work."""
    if page is None and figures is None and size is None and headlines:
        return show
    from simulator.commands.report.command import Destination

    page, figures = page and user_path(page), figures and user_path(figures)
    destination = Destination(page, figures, figure_format, size, headlines)

    def show_and_write(result: Any, *how: Any) -> None:
        try:
            show(result, *how)
        finally:  # even if `| head` has closed the pipe
            destination.write(result, shlex.join(["simulator", *_shareable(sys.argv[1:])]))
            print(_written(page, figures), file=sys.stderr)

    return show_and_write


def _written(page: Path | None, figures: Path | None) -> str:
    lines = (f"{what}: {to}" for what, to in (("Figures", figures), ("Report", page)) if to)
    return "\n".join(map(printable, lines))


def _shareable(arguments: Sequence[str]) -> Iterator[str]:
    """The command line, with each absolute path cut to the part that names nobody."""
    remaining = iter(arguments)
    for argument in remaining:
        flag, equals, value = argument.partition("=")
        if flag in _INCIDENTAL:
            if not equals:
                next(remaining, None)
        elif flag == "--endpoint":
            model = (value if equals else next(remaining, "")).partition("=")[0]
            yield from (flag, f"{model}=URL")
        elif flag == "--no-headlines":
            continue
        elif os.path.isabs(argument) or not equals:
            yield _anonymous(argument)
        else:
            yield f"{flag}={_anonymous(value)}"


def _anonymous(argument: str) -> str:
    path = Path(argument)
    if not path.is_absolute():
        return argument
    inside = path.is_relative_to(Path.cwd()) and not Path.home().parent.is_relative_to(Path.cwd())
    return str(path.relative_to(Path.cwd())) if inside else path.name
