"""Times `simulator estimate` on shuffled Parquet rows, beside one polars group-by over them.

python benchmarks/estimate_scale.py [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import heading, row, timed

TURNS, PARTS = 20, 20
TYPES = ["chat", "email", "summary", "translate", "code", "debug", "maths", "research"]
GROUP_BY = """
import sys, polars as pl
rows = pl.scan_parquet(sys.argv[1] + "/*.parquet")
rows.group_by("user_id", "prompt").agg(pl.col("score").sum(), pl.len()).collect()
"""


def write_log(folder, rows):
    """Each user's turns are scattered over every file."""
    rng = np.random.default_rng(0)
    for index, part in enumerate(np.array_split(rng.permutation(rows), PARTS)):
        user, turn = np.divmod(part, TURNS)
        columns = {
            "user_id": user,
            "model": pl.Series(["control", "new"]).gather(user % 2),
            "turn": turn + 1,
            "prompt": pl.Series(TYPES).gather(rng.integers(len(TYPES), size=len(part))),
            "score": (rng.random(len(part)) < 0.7).astype(float),
        }
        pl.DataFrame(columns).write_parquet(Path(folder, f"{index}.parquet"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_log(sys.argv[2], int(sys.argv[3]))
        sys.exit()
    rows = int(float(sys.argv[1])) if len(sys.argv) > 1 else 100_000_000
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own: children inherit their parent's peak memory as their start.
        timed(Path(__file__).resolve(), "--write", folder, rows)
        base, ours = timed("-c", GROUP_BY, folder), timed("-m", "simulator", "estimate", folder)
    heading(f"on {rows:,} rows", "seconds", "times the group-by", "peak MB")
    for name, done in (("polars group-by", base), ("`estimate`", ours)):
        row(
            name,
            f"{done.seconds:.1f}",
            f"{done.seconds / base.seconds:.1f}",
            f"{done.megabytes:,.0f}",
        )
