"""Our Parquet against three independent readers."""

from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from simulator.store.parquet import Coded, Times, write_parquet


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 9, 1000, 2**17, 2**17 + 3])
def test_every_kind_of_column_reads_back(rows, tmp_path):
    rng, path = np.random.default_rng(rows), tmp_path / "table.parquet"
    few, many = ["", "日本語", "a\0b" * 100], [f"type {index}" for index in range(1000)]
    codes, wide, full = (rng.integers(*ends, rows) for ends in ((-1, 3), (0, 1000), (0, 256)))
    floats = np.where(codes < 0, np.nan, rng.normal(size=rows))
    ids, times = rng.integers(-(2**62), 2**62, rows), rng.integers(0, 2**50, rows)
    epoch = datetime(1970, 1, 1, tzinfo=UTC)
    cases = {
        "id": (ids, ids.tolist()),
        "small": (wide.astype(np.int32), wide.tolist()),
        "float": (floats, [None if x != x else x for x in floats.tolist()]),
        "label": (Coded(codes.astype(np.int8), few), [None if c < 0 else few[c] for c in codes]),
        "wide": (Coded(wide.astype(np.int16), many), [many[c] for c in wide]),
        "full": (Coded(full, many[:256]), [many[c] for c in full]),
        "null": (Coded(np.full(rows, -1), [""]), [None] * rows),
        "number": (Coded(wide, np.arange(1000) / 4), (wide / 4).tolist()),
        "時": (Times(times), [epoch + timedelta(microseconds=t) for t in times.tolist()]),
    }
    for size in (1, 2, 3, 4, 5, 16, 17):  # at the edges of each packed width
        cases[f"of {size}"] = Coded(full % size, many[:size]), [many[c % size] for c in full]
    cases |= {f"more {index}": cases["small"] for index in range(8)}  # a long list in the footer
    write_parquet(path, {name: case[0] for name, case in cases.items()}, complete=["id", "wide"])

    frame = pl.read_parquet(path)
    assert frame.to_dict(as_series=False) == {name: case[1] for name, case in cases.items()}
    assert pl.from_arrow(pq.read_table(path)).equals(frame)
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'UTC'")
        assert database.read_parquet(str(path)).pl().equals(frame)
        large = database.execute("SELECT count(*) FROM read_parquet(?) WHERE id > 0", [str(path)])
        assert large.fetchone() == ((ids > 0).sum(),)
    for condition in (pl.col("label") == "日本語", pl.col("number") == 1.0, pl.col("id") < 0):
        assert pl.scan_parquet(path).filter(condition).collect().equals(frame.filter(condition))
