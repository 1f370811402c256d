"""A scenario as written: maps, lists and scalars, with the line that each came from.

A tree is never changed in place, because aliases and drafts share its branches.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from simulator.messages import printable
from simulator.scenario import limits

Key = str | int
Place = tuple[Key, ...]


class LocatedMap(dict[str, Any]):
    lines: dict[Key, int]


class LocatedList(list[Any]):
    lines: dict[Key, int]


class Refusal(Exception):
    """A value that cannot be read. Whoever catches this knows its file and place."""

    def __init__(self, cause: str, place: Place = (), line: int | None = None) -> None:
        super().__init__(cause, place, line)
        self.cause, self.place, self.line = cause, place, line


def dotted(place: Place) -> str:
    return ".".join(str(key)[: limits.NAME_LENGTH] for key in place)


def describe(value: object) -> str:
    """A value as a message names it."""
    if isinstance(value, dict):
        return "a map"
    if isinstance(value, list):
        return "a list"
    if value is None:
        return "nothing"
    text = repr(value)
    return printable(text if len(text) <= 80 else text[:77] + "...")


def child(node: Any, key: Key) -> Any:
    if isinstance(node, dict):
        return node.get(key)
    if isinstance(node, list) and isinstance(key, int) and key < len(node):
        return node[key]
    return None


def fetch(node: Any, place: Place) -> Any:
    for key in place:
        node = child(node, key)
    return node


def line_of(node: Any, place: Place) -> int | None:
    """The line of `place`, or of its nearest ancestor that the file has."""
    line = 1 if isinstance(node, LocatedMap) else None
    for key in place:
        line = getattr(node, "lines", {}).get(key, line)
        node = child(node, key)
    return line


def replaced(node: Any, place: Place, value: Any) -> Any:
    """A tree with `value` at `place`, which shares every other branch with `node`."""
    if not place:
        return value
    copy: Any = node.copy() if isinstance(node, list if isinstance(place[0], int) else dict) else {}
    copy[place[0]] = replaced(child(node, place[0]), place[1:], value)
    return copy


def from_python(value: object) -> Any:
    """Copy Python and NumPy objects into a tree."""
    if type(value) in (float, str):
        return value
    nodes = 0

    def convert(item: Any, place: Place) -> Any:
        nonlocal nodes
        nodes += 1
        if nodes > limits.NODES:
            raise Refusal(f"holds more than {limits.NODES:,} values. Make it smaller.")
        if len(place) > limits.DEPTH:
            raise Refusal(f"is nested over {limits.DEPTH} deep. Does it contain itself?", place[:3])
        if hasattr(item, "dtype") and hasattr(item, "tolist"):
            item = _from_numpy(item)
        if isinstance(item, Mapping):
            entries = {
                (name := _key(key, place)): convert(entry, (*place, name))
                for key, entry in item.items()
            }
            if len(entries) < len(item):
                raise Refusal("has a key twice, as a number and as text. Keep one.", place)
            return entries
        if isinstance(item, list | tuple | range):
            return [convert(entry, (*place, index)) for index, entry in enumerate(item)]
        return _scalar(item, place)

    return convert(value, ())


def _from_numpy(item: Any) -> Any:
    # In nanoseconds, NumPy hands times over as bare integers.
    if getattr(item.dtype, "kind", "") in ("m", "M"):
        item = item.astype(f"{item.dtype.kind}8[us]")
    return item.tolist()


def _key(key: object, place: Place) -> str:
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, Integral) and not isinstance(key, bool):
        return str(_scalar(key, place))
    raise Refusal(f"has the key {describe(key)}, which is not text. Put it in quotes.", place)


def _scalar(item: object, place: Place) -> Any:
    if item is None or type(item) in (float, bool):
        return item
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, date):
        return item.isoformat()
    if isinstance(item, timedelta):
        return f"{item.total_seconds()!r}s"
    if isinstance(item, Real | Decimal):
        try:
            approximation = float(item)
        except (OverflowError, ValueError):
            raise Refusal("is too large a number. Use a smaller one.", place) from None
        return int(item) if isinstance(item, Integral) else approximation
    raise Refusal(f"is a {type(item).__name__}. Use numbers, text, lists and mappings only.", place)
