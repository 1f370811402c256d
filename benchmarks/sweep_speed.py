"""Time per point of a sweep of the email example, beside a plain Mesa loop of 20,000 users.

    python benchmarks/sweep_speed.py [SIDE]

Sweeps are SIDE x SIDE (default 100) and timed as whole processes, with every core. Plain Mesa is
timed without its start-up, on one core. Memory is the peak of the largest single process.
"""

import sys
from pathlib import Path

from timing import heading, row, timed

HERE = Path(__file__).resolve().parent
SCENARIO = HERE.parent / "scenarios" / "email-reversal.yaml"
USERS, MESA_POINTS = 20_000, 10
MESA_LOOP = f"""
import sys, time
sys.path.insert(0, {str(HERE)!r})
import plain_mesa
scenario = plain_mesa.load({str(SCENARIO)!r})
start = time.perf_counter()
for point in range({MESA_POINTS}):
    scenario["users"]["writers"]["sensitivity"] = point / {MESA_POINTS - 1}
    plain_mesa.simulate(scenario, {USERS})
print(time.perf_counter() - start)
"""


def sweep(method, side):
    return timed(
        *("-m", "simulator", "sweep", SCENARIO, "--method", method),
        *("--set", f"design.users={USERS}"),
        *("--vary", f"users.writers.sensitivity=0:1:{side}"),
        *("--vary", f"users.writers.opening.difficult=0:0.3:{side}"),
    )


def main(side):
    sweep("simulate", 2)  # fills the kernel's cache
    loop = timed("-c", MESA_LOOP)
    heading("method", "points", "seconds", "ms a point", "times plain Mesa", "peak MB")

    def show(name, points, seconds, megabytes):
        times = float(loop.output) / MESA_POINTS / (seconds / points)
        figures = f"{seconds:.1f}", f"{1000 * seconds / points:.2f}", f"{times:,.0f}"
        row(name, f"{points:,}", *figures, f"{megabytes:.0f}")

    show("plain Mesa", MESA_POINTS, float(loop.output), loop.megabytes)
    for method in ("exact", "simulate"):
        # A tenth of the points too, to show how memory grows.
        for own in (side, max(2, round(side / 10**0.5))):
            done = sweep(method, own)
            show(f"`{method}`", own**2, done.seconds, done.megabytes)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
