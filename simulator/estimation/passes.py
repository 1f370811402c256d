"""How estimators read data that does not fit in memory."""

from collections.abc import Callable, Iterable
from typing import Any

# Applies a function to every batch of rows, anywhere it likes, and yields the results in order.
Scan = Callable[[Callable[[Any], Any]], Iterable[Any]]


def add_up(batches: Iterable[list[Any]]) -> list[Any]:
    """Sum lists of results entry by entry, always in the same order."""
    totals: list[Any] = []
    for batch in batches:
        for index, addend in enumerate(batch if totals else ()):
            totals[index] += addend
        totals = totals or batch
    return totals
