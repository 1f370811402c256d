"""Whole processes, timed from start to exit, with their peak memory. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

# Every program is timed with its bytecode cached, as it is after an ordinary installation.
_ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    output: str


def timed(*arguments, python=sys.executable, repeats=1):
    """The median of `repeats` runs of Python with these arguments, each in a new, empty folder."""
    runs = sorted(
        (_once([python, *map(str, arguments)]) for _ in range(repeats)), key=lambda r: r.seconds
    )
    return runs[len(runs) // 2]


def _once(command):
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
    ):
        environment = _ENVIRONMENT | {"SIMULATOR_CACHE": folder}
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, cwd=folder, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            errors.seek(0)
            raise SystemExit(f"failed: {' '.join(command)}\n{errors.read()}")
        output.seek(0)
        unit = 1 if sys.platform == "darwin" else 1024
        return Timed(seconds, usage.ru_maxrss * unit / 1e6, output.read())


def heading(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
