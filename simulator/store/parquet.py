"""Writes a run's tables as Parquet that polars, pandas, pyarrow and DuckDB all read alike.

The libraries' writers look for runs and repeats in every value, and take several times longer
than simulating it does. Our columns are dictionary codes already, so this only packs and frames
them, and lets zstd do the rest.
Numbered fields and constants are those of parquet.thrift, in apache/parquet-format.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from simulator.store.folders import atomic

_MAGIC = b"PAR1"
_TYPES = {"int32": 1, "int64": 2, "float64": 5}
_BYTE_ARRAY, _ZSTD = 6, 6
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_TEXT = {6: 0, 10: {1: {}}}
_UTC_MICROSECONDS = {6: 10, 10: {8: {1: True, 2: {2: {}}}}}
_ROWS_A_PAGE = 1 << 17
_TRUE, _FALSE, _I32, _I64, _BINARY, _LIST, _STRUCT = 1, 2, 5, 6, 8, 9, 12  # Thrift's types


@dataclass(frozen=True)
class Coded:
    """Positions in `values`: at most 65,536 distinct names or numbers. A negative code is null."""

    codes: np.ndarray
    values: Sequence[str] | np.ndarray


@dataclass(frozen=True)
class Times:
    """Microseconds since 1970, UTC."""

    values: np.ndarray


def write_parquet(path: Path, columns: Mapping[str, Any], *, complete: Sequence[str] = ()) -> None:
    """NaN becomes null. `complete` names columns that never hold nulls, which write faster."""
    own = [_Column(name, column, name not in complete) for name, column in columns.items()]
    rows = _Long(len(own[0].data))
    path.parent.mkdir(exist_ok=True)
    with atomic(path) as partial, partial.open("wb") as file:
        file.write(_MAGIC)
        chunks = [column.write(file) for column in own] if rows else []
        group = {1: chunks, 2: _Long(sum(chunk[3][6] for chunk in chunks)), 3: rows}
        footer = _struct(
            {
                1: 1,
                2: [{4: b"schema", 5: len(own)}, *(column.schema for column in own)],
                3: rows,
                4: [group] if rows else [],
                6: b"simulator",
                7: [{1: {}} for _ in own],  # statistics follow each type's usual order
            }
        )
        file.write(footer + len(footer).to_bytes(4, "little") + _MAGIC)


class _Column:
    def __init__(self, name: str, column: Any, nullable: bool) -> None:
        self.name, self.nullable = name.encode(), nullable
        self.dictionary = column.values if isinstance(column, Coded) else None
        self.data = column.codes if isinstance(column, Coded) else column
        meaning: Mapping[int, Any] = {}
        if isinstance(column, Times):
            self.data, meaning = column.values, _UTC_MICROSECONDS
        values = self.data if self.dictionary is None else self.dictionary
        if isinstance(values, np.ndarray):
            self.type = _TYPES[values.dtype.name]
        else:
            self.type, meaning = _BYTE_ARRAY, _TEXT
        self.schema = {1: self.type, 3: int(nullable), 4: self.name, **meaning}

    def write(self, file: BinaryIO) -> dict[int, Any]:
        """Returns the chunk's entry in the footer."""
        start, raw, first_data, codec = file.tell(), 0, None, pa.Codec("zstd", 1)
        for kind, about, body in self._pages():
            packed = codec.compress(body)
            header = _struct({1: kind, 2: len(body), 3: packed.size, **about})
            if kind == _DATA_PAGE and first_data is None:
                first_data = _Long(file.tell())
            file.write(header)
            file.write(packed)
            raw += len(header) + len(body)
        coded, statistics = self.dictionary is not None, None
        if not coded and self.data.dtype.kind == "i":
            statistics = {3: _Long(0), 5: _plain(self.data.max()), 6: _plain(self.data.min())}
        metadata = {
            1: self.type,
            2: [_PLAIN, _RLE, _RLE_DICTIONARY] if coded else [_PLAIN, _RLE],
            3: [self.name],
            4: _ZSTD,
            5: _Long(len(self.data)),
            6: _Long(raw),
            7: _Long(file.tell() - start),
            9: first_data,
            11: _Long(start) if coded else None,
            12: statistics,
        }
        return {2: _Long(0), 3: metadata}

    def _pages(self) -> Iterator[tuple[int, dict[int, Any], bytes]]:
        names = self.dictionary
        if names is not None:
            yield _DICTIONARY_PAGE, {7: {1: len(names), 2: _PLAIN}}, _plain(names)
        for start in range(0, len(self.data), _ROWS_A_PAGE):
            values, levels = self.data[start : start + _ROWS_A_PAGE], b""
            about = {
                1: len(values),
                2: _PLAIN if names is None else _RLE_DICTIONARY,
                3: _RLE,
                4: _RLE,
            }
            if self.nullable:
                present = ~np.isnan(values) if names is None else values >= 0
                run = _run(present, 1)
                values, levels = values[present], len(run).to_bytes(4, "little") + run
            if names is None:
                yield _DATA_PAGE, {5: about}, levels + _plain(values)
            else:
                width = next(bits for bits in (1, 2, 4, 8, 16) if len(names) <= 1 << bits)
                yield _DATA_PAGE, {5: about}, levels + bytes([width]) + _run(values, width)


def _run(codes: np.ndarray, width: int) -> bytes:
    """One bit-packed run, which holds a multiple of eight values. `width` is a power of two."""
    groups = -(-len(codes) // 8)
    packed = np.zeros(8 * groups, "<u2" if width > 8 else "u1")
    packed[: len(codes)] = codes
    while width < 8:
        pairs = packed.view("<u2")
        packed, width = (pairs | pairs >> 8 - width).astype("u1"), 2 * width
    return _varint(groups << 1 | 1) + packed.tobytes() if groups else b""


def _plain(values: Sequence[str] | np.ndarray | np.generic) -> bytes:
    if isinstance(values, np.ndarray | np.generic):
        return np.asarray(values, values.dtype.newbyteorder("<")).tobytes()
    return b"".join(len(text).to_bytes(4, "little") + text for text in map(str.encode, values))


# As much of Thrift's compact protocol as Parquet's headers and footer need.


class _Long(int):
    """A 64-bit field. A plain `int` is a 32-bit one."""


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def _struct(fields: dict[int, Any]) -> bytes:
    """Fields by number, rising by under 16 at a time. Those that are None are left out."""
    parts, last = [], 0
    for number, value in fields.items():
        if value is not None:
            kind, body = _value(value)
            parts += [bytes([number - last << 4 | kind]), body]
            last = number
    return b"".join([*parts, b"\0"])


def _value(value: Any) -> tuple[int, bytes]:
    if isinstance(value, bool):
        return _TRUE if value else _FALSE, b""
    if isinstance(value, int):
        return _I64 if isinstance(value, _Long) else _I32, _varint(value << 1 ^ value >> 63)
    if isinstance(value, bytes):
        return _BINARY, _varint(len(value)) + value
    if isinstance(value, dict):
        return _STRUCT, _struct(value)
    items = [_value(item) for item in value]
    kind, size = items[0][0] if items else _STRUCT, len(items)
    head = bytes([size << 4 | kind]) if size < 15 else bytes([0xF0 | kind]) + _varint(size)
    return _LIST, head + b"".join(body for _, body in items)
