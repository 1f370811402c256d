"""The first pass over a log: which labels it uses, how long it runs, and what its endings say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simulator.messages import InputError
from simulator.rows import CONTINUES, LEFT, QUITTED, Floats, Log, Rows, run_starts

MOST_DISTINCT = 20  # scores that may each be a response
_GAP_EDGES = np.append(0, np.geomspace(1, 1e17, 800))  # microseconds, in steps of 5%
_USUAL_GAPS = 0.995
# A length is fixed if this share of episodes have it, and this many times more users seem to
# depart at its last turn than at an earlier one.
_SAME_LENGTH, _SURGE = 0.9, 5


def distinct_turns(log: Log) -> Iterator[Rows]:
    """The batches, with one row for each turn: a repeated event is not a move."""
    for rows in log.batches():
        fresh = run_starts(rows.user, rows.episode, rows.turn, rows.model)
        yield rows.take(fresh) if log.ordered and not fresh.all() else rows


@dataclass
class Survey:
    """Of the rows of the models that are fitted. Counts are of rows, by the log's codes."""

    models: list[int]
    users: int
    prompts: NDArray[np.int64]
    segments: NDArray[np.int64]
    responses: NDArray[np.int64]
    turns: NDArray[np.int64]
    episodes: NDArray[np.int64]
    stops: NDArray[np.int64]  # by turn, rows whose ending is leave or quit
    ends: NDArray[np.int64]  # by turn, episodes' last rows
    vanishings: NDArray[np.int64]  # by turn, users' last rows, if before the highest episode
    distinct: Floats  # the scores, up to one more than MOST_DISTINCT
    lowest: float = np.inf
    highest: float = -np.inf
    has_endings: bool = False
    has_quits: bool = False
    # After these times, the log may have ended before the next turn, or the next episode.
    turns_cut: float = np.inf
    episodes_cut: float = np.inf
    fixed_length: int | None = None  # where conversations end by design, and seem to be abandoned

    @property
    def lengths(self) -> tuple[int, int]:
        """The turns and episodes that a user can have."""
        if self.fixed_length is None:
            return len(self.turns), len(self.episodes)
        # Nobody quits between episodes in such a fit, so everyone is given the usual number.
        return self.fixed_length, round(int(self.ends.sum()) / self.users)


def survey(log: Log, models: Sequence[int]) -> Survey:
    labels = log.labels
    sizes = len(labels.prompts), len(labels.segments) or 1, len(labels.responses)
    prompts, segments, responses, episodes = (np.zeros(n, int) for n in (*sizes, labels.episodes))
    turns, stops, ends, vanishings = np.zeros((4, labels.turns), int)
    counts = prompts, segments, responses, turns, episodes, stops, ends, vanishings
    found = Survey(list(models), 0, *counts, np.empty(0))
    gaps, first, last = np.zeros((2, len(_GAP_EDGES))), np.inf, -np.inf
    pairs = skips = 0
    for everyone in distinct_turns(log):
        within = ~run_starts(everyone.user, everyone.episode)[1:]
        pairs += int(within.sum())
        skips += int((within & (np.diff(everyone.turn) > 1)).sum())
        rows = everyone.take(np.isin(everyone.model, models))
        if not len(rows):
            continue
        _count(found, rows)
        if rows.time is not None:
            first, last = min(first, rows.time.min()), max(last, rows.time.max())
            gaps += _gaps(rows)
    if skips > pairs / 2:
        raise InputError(
            f"{log.name}: turn numbers skip in {skips:,} of {pairs:,} steps, so what follows a "
            "prompt is mostly unknown. Number each episode's prompts 1, 2, 3, or remove the turn "
            "column and order rows by --time."
        )
    if not len(found.distinct):
        raise InputError(f"{log.name}: no row to fit has a score. Check --metric and --missing.")
    found.turns, found.episodes = (np.trim_zeros(n, "b") for n in (found.turns, found.episodes))
    found.fixed_length = _fixed_length(found) if log.ordered else None
    if last > first:
        turn_wait, episode_wait = (_longest_usual(own) for own in gaps)
        # A log hardly longer than its episodes must still leave some moves to fit.
        found.turns_cut = last - min(turn_wait, (last - first) / 2)
        found.episodes_cut = min(last - episode_wait, found.turns_cut)
    return found


def _fixed_length(found: Survey) -> int | None:
    last = int(found.ends.argmax())
    if not last or found.ends[last] < _SAME_LENGTH * found.ends.sum():
        return None
    if found.has_endings:
        departures = found.stops[last]
    else:
        departures = found.ends[last] if last < len(found.turns) - 1 else 0
    if not found.has_quits and len(found.episodes) > 1:
        departures = max(departures, found.vanishings[last])
    return last + 1 if departures > _SURGE * found.ends[:last].mean() else None


def _count(found: Survey, rows: Rows) -> None:
    found.users += int(run_starts(rows.user).sum())
    ends = np.roll(run_starts(rows.user, rows.episode), -1)
    vanishes = np.roll(run_starts(rows.user), -1) & (rows.episode < len(found.episodes) - 1)
    for table, codes in (
        (found.prompts, rows.prompt),
        (found.segments, rows.segment),
        (found.responses, rows.response),
        (found.turns, rows.turn),
        (found.episodes, rows.episode),
        (found.ends, rows.turn[ends]),
        (found.vanishings, rows.turn[vanishes]),
    ):
        if codes is not None:
            table += np.bincount(codes, minlength=len(table))
    if rows.ending is not None:
        stopped = np.isin(rows.ending, (LEFT, QUITTED))
        found.stops += np.bincount(rows.turn[stopped], minlength=len(found.stops))
        found.has_endings |= bool((rows.ending != CONTINUES).any())
        found.has_quits |= bool((rows.ending == QUITTED).any())
    if len(scores := np.unique(rows.scores[0][~np.isnan(rows.scores[0])])):
        found.lowest = min(found.lowest, float(scores[0]))
        found.highest = max(found.highest, float(scores[-1]))
        found.distinct = np.union1d(found.distinct, scores)[: MOST_DISTINCT + 1]


def _gaps(rows: Rows) -> Floats:
    """Histograms of the waits between turns, and between episodes."""
    assert rows.time is not None
    same_user = ~run_starts(rows.user)[1:]
    same_episode = ~run_starts(rows.user, rows.episode)[1:]
    bins = np.searchsorted(_GAP_EDGES[:-1], np.diff(rows.time))
    kinds = (same_episode, same_user & ~same_episode)
    return np.array([np.bincount(bins[kind], minlength=len(_GAP_EDGES)) for kind in kinds], float)


def _longest_usual(histogram: Floats) -> float:
    return float(_GAP_EDGES[np.searchsorted(histogram.cumsum(), _USUAL_GAPS * histogram.sum())])
