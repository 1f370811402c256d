"""The peak memory of `simulator fit` on logs of 1 and 10 million rows, as a Markdown table.

python benchmarks/fit_memory.py [ROWS ...]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIO = Path(__file__).with_name("benchmark.yaml")


def command(*arguments):
    """Its JSON, and its own peak resident memory in bytes."""
    line = [sys.executable, "-m", "simulator", *map(str, arguments), "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(line)}")
    return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main():
    truth, _ = command("exact", SCENARIO)
    models, (name, effects) = truth["models"].values(), next(iter(truth["comparisons"].items()))
    rows_a_user = sum(own["turns"] for own in models) / sum(own["users"] for own in models)
    print("| rows | users | peak memory | induced effect, fitted | true |")
    print("| --- | --- | --- | --- | --- |")
    for rows in map(float, sys.argv[1:] or (1e6, 1e7)):
        with tempfile.TemporaryDirectory() as scratch:
            run, out = Path(scratch, "run"), Path(scratch, "fitted.yaml")
            users = f"design.users={round(1.002 * rows / rows_a_user)}"
            command("run", SCENARIO, "--set", users, "--out", run)
            fitted, peak = command("fit", run, "--out", out)
            induced = command("exact", out)[0]["comparisons"][name]["induced"]["value"]
        print(
            f"| {fitted['rows']:,} | {fitted['users']:,} | {peak / 1e9:.2f} GB | {induced:+.4f} | "
            f"{effects['induced']['value']:+.4f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
