"""The outcomes so far, in a file with a fixed place for each task, so that a sweep can resume."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simulator.commands.sweep.evaluate import Outcome
from simulator.commands.sweep.points import Integers
from simulator.rows import Floats

_BLOCK_BYTES = 4 * 2**20


def _checksum(task: int, numbers: Floats) -> int:
    """Never 0, which marks a task that has not been done, or has failed."""
    return zlib.crc32(numbers.tobytes(), task % 2**32) + 1


class Journal:
    """A record counts as done only if its checksum fits, so a damaged one is worked out again."""

    def __init__(self, path: Path, tasks: int, shape: tuple[int, int], *, fresh: bool) -> None:
        self.tasks, self._path = tasks, path
        self._record = np.dtype([("numbers", "<f8", shape), ("checksum", "<i8")])
        # Failed tasks are tried again on resuming, so their messages need not last.
        self.errors: dict[int, str] = {}
        self._messages: dict[str, str] = {}
        with path.open("wb" if fresh else "ab") as file:
            file.truncate(tasks * self._record.itemsize)

    def pending(self) -> NDArray[np.bool_]:
        """Whether each task is still to do."""
        pending = np.ones(self.tasks, bool)
        for first, records in self._records():
            numbers, checksums = records["numbers"], records["checksum"]
            for i in np.flatnonzero(checksums).tolist():
                pending[first + i] = checksums[i] != _checksum(first + i, numbers[i])
        return pending

    def add(self, outcomes: list[Outcome]) -> None:
        with self._path.open("r+b") as file:
            place = None
            for outcome in outcomes:
                if outcome.task != place:
                    file.seek(outcome.task * self._record.itemsize)
                record = np.array((outcome.numbers, 0), self._record)
                if outcome.error is None:
                    record["checksum"] = _checksum(outcome.task, record["numbers"])
                file.write(record.tobytes())
                place = outcome.task + 1
                if (error := outcome.error) is not None:
                    self.errors[outcome.task] = self._messages.setdefault(error, error)

    def blocks(self) -> Iterator[tuple[Integers, Floats]]:
        """Some tasks at a time, and their numbers by task, model and column."""
        for first, records in self._records():
            yield first + np.arange(len(records)), records["numbers"]

    def _records(self) -> Iterator[tuple[int, NDArray[np.void]]]:
        size = max(1, _BLOCK_BYTES // self._record.itemsize)
        with self._path.open("rb") as file:
            for first in range(0, self.tasks, size):
                yield first, np.frombuffer(file.read(size * self._record.itemsize), self._record)
