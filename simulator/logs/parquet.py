"""Writes NumPy columns as Parquet that polars, pandas, pyarrow and DuckDB all read alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simulator.logs.folders import atomic

_RISING = ("user_id", "item", "event_id", "timestamp")
# Left to zstd alone, these are as small as with a dictionary and several times faster to write.
_REPETITIVE = ("user_id", "episode", "turn")


@dataclass(frozen=True)
class Coded:
    """Text, given as positions in `names`. A negative code is null."""

    codes: Any
    names: Sequence[str]


@dataclass(frozen=True)
class Times:
    """Microseconds since 1970, UTC."""

    values: Any


def _array(values: Any, kind: Any = None, valid: Any = None) -> Any:
    # Built from buffers, because `pyarrow.array` imports pandas.
    values = np.ascontiguousarray(values)
    mask = None
    if valid is not None and not valid.all():
        mask = pa.py_buffer(np.packbits(valid, bitorder="little"))
    kind = kind or pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [mask, pa.py_buffer(values)])


def _strings(names: Sequence[str]) -> Any:
    encoded = [name.encode() for name in names]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def _column(column: Any) -> Any:
    if isinstance(column, Coded):
        codes = _array(column.codes, valid=column.codes >= 0)
        return pa.DictionaryArray.from_arrays(codes, _strings(column.names), safe=False)
    if isinstance(column, Times):
        return _array(column.values, pa.timestamp("us", "UTC"))
    return _array(column, valid=~np.isnan(column) if column.dtype.kind == "f" else None)


def write_parquet(path: Path, columns: Mapping[str, Any], *, complete: Sequence[str] = ()) -> None:
    """NaN becomes null. `complete` names columns that never hold nulls, which write faster."""
    arrays = {name: _column(column) for name, column in columns.items()}
    schema = pa.schema([(name, a.type, name not in complete) for name, a in arrays.items()])
    rising = [name for name in arrays if name in _RISING]
    path.parent.mkdir(exist_ok=True)
    with atomic(path) as partial, partial.open("wb") as file:
        pq.write_table(
            pa.Table.from_arrays(list(arrays.values()), schema=schema),
            file,
            compression="zstd",
            use_dictionary=[name for name in arrays if name not in _RISING + _REPETITIVE],
            column_encoding={n: "DELTA_BINARY_PACKED" for n in rising if n not in _REPETITIVE},
            write_statistics=rising,
            write_batch_size=16_384,
            # Without Arrow's own schema, every reader sees labels as plain strings.
            store_schema=False,
        )
