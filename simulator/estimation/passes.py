"""The one path from rows to errors: a pass for the values, then one for users' influences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from operator import iadd
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from simulator.effects.moments import ArmMoments
from simulator.rows import Codes, Floats

T = TypeVar("T")

# Applies a function to every batch of rows, anywhere it likes, and yields the results in order.
Scan = Callable[[Callable[[Any], Any]], Iterable[Any]]


class Estimator(Protocol):
    """Each pass returns something for a batch of whole users, which `+=` sums over the batches."""

    def tally(self, batch: Any) -> Any:
        """Counts and sums."""

    def fit(self, tally: Any) -> "Fitted":
        """The values that the whole tally gives."""


class Fitted(Protocol):
    def moments(self, batch: Any) -> Any:
        """The `second_moments` of the batch's users' influences on those values."""


def two_passes(scan: Scan, estimators: Sequence[Estimator]) -> list[tuple[Any, Any]]:
    """Each estimator's `Fitted` and its summed moments. Empty if there are no batches."""
    tallies = add_up(scan(partial(_tallies, estimators)))
    if not tallies:
        return []
    fitted = [estimator.fit(own) for estimator, own in zip(estimators, tallies, strict=True)]
    return list(zip(fitted, add_up(scan(partial(_moments, fitted))), strict=True))


def _tallies(estimators: Sequence[Estimator], batch: object) -> list[Any]:
    return [estimator.tally(batch) for estimator in estimators]


def _moments(fitted: Sequence[Fitted], batch: object) -> list[Any]:
    return [own.moments(batch) for own in fitted]


@dataclass(frozen=True)
class Influences:
    """Some users of one arm, in order, and each one's influence on each of the arm's sources."""

    users: Codes
    on: Mapping[str, Floats]  # user, the source's own entry

    def matrix(self) -> Floats:
        return np.hstack(list(self.on.values()))


def second_moments(arms: Mapping[int, Influences], control: int) -> dict[int, ArmMoments]:
    matrices = {arm: influences.matrix() for arm, influences in arms.items()}
    found = {}
    for arm, own in matrices.items():
        columns, start = {}, 0
        for name, block in arms[arm].on.items():
            columns[name], start = slice(start, start + block.shape[1]), start + block.shape[1]
        found[arm] = ArmMoments(columns, own.T @ own, cubes=np.einsum("us,us,us->s", own, own, own))
        if arm != control and control in arms:
            _, here, there = np.intersect1d(
                arms[arm].users, arms[control].users, assume_unique=True, return_indices=True
            )
            if len(here):
                found[arm].shared = own[here].T @ matrices[control][there]
    return found


class Additive:
    """A dataclass of arrays, numbers and dicts of them, which batches add to in place."""

    def __iadd__(self, other: Self) -> Self:
        for name in (field.name for field in fields(self)):  # type: ignore[arg-type]
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, dict):
                for key, value in theirs.items():
                    mine[key] = iadd(mine[key], value) if key in mine else value
            elif isinstance(mine, Additive):
                mine += theirs
            else:
                setattr(self, name, mine + theirs)
        return self


def add_up(batches: Iterable[list[T]]) -> list[T]:
    """Sum lists of results entry by entry, always in the same order."""
    rest = iter(batches)
    totals: list[Any] = next(rest, [])
    for batch in rest:
        for index, addend in enumerate(batch):
            totals[index] += addend
    return totals
