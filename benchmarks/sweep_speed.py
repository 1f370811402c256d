"""Time per point of a sweep of the email example, beside a plain Mesa loop of 20,000 users.

    python benchmarks/sweep_speed.py [SIDE]

Sweeps are SIDE x SIDE (default 100) and timed as whole processes, with every core. Plain Mesa is
timed without its start-up, on one core. Memory is the peak of the largest single process.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCENARIO = Path(__file__).parent.parent / "scenarios" / "email-reversal.yaml"
USERS, MESA_POINTS = 20_000, 10
MESA_LOOP = f"""
import time, plain_mesa
scenario = plain_mesa.load({str(SCENARIO)!r})
start = time.perf_counter()
for point in range({MESA_POINTS}):
    scenario["users"]["writers"]["sensitivity"] = point / {MESA_POINTS - 1}
    plain_mesa.simulate(scenario, {USERS})
print(time.perf_counter() - start)
"""


def measure(*arguments):
    """Seconds, peak megabytes and output of one Python process."""
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, megabytes, output


def sweep(method, side):
    with tempfile.TemporaryDirectory() as folder:
        return measure(
            *("-m", "simulator", "sweep", str(SCENARIO), "--method", method, "--out", folder),
            *("--set", f"design.users={USERS}"),
            *("--vary", f"users.writers.sensitivity=0:1:{side}"),
            *("--vary", f"users.writers.opening.difficult=0:0.3:{side}"),
        )


def main(side):
    sweep("simulate", 2)  # fills the kernel's cache
    _, megabytes, output = measure("-c", MESA_LOOP)
    timings = [("plain Mesa", MESA_POINTS, float(output), megabytes)]
    for method in ("exact", "simulate"):
        # A tenth of the points, to show how memory grows.
        for own in (side, max(2, round(side / 10**0.5))):
            timings.append((f"`--method {method}`", own**2, *sweep(method, own)[:2]))
    baseline = float(output) / MESA_POINTS
    print("| | points | seconds | ms a point | times plain Mesa's speed | peak MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, points, seconds, megabytes in timings:
        each = seconds / points
        cells = f"{seconds:.1f} | {1000 * each:.2f} | {baseline / each:,.0f} | {megabytes:.0f}"
        print(f"| {name} | {points:,} | {cells} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
