"""The second pass over a log: what followed each row, counted by group of users."""

import math

import numpy as np
from numpy.typing import NDArray

from simulator.commands.fit.groups import Grouped
from simulator.commands.fit.responses import Responses
from simulator.commands.fit.survey import Survey, distinct_turns
from simulator.messages import InputError, counted
from simulator.rows import LEFT, QUITTED, Codes, Log, Rows, run_starts

# A row's fate is the next prompt's code, or the number of prompts plus one of these. The last
# three are partly known: went on, to an unseen prompt; left or quit; did anything but quit.
LEAVES, QUITS, STAYS, STOPS, RETURNS = range(5)
FATES = 5
UNKNOWN = -1

MOST_CELLS = 2_000_000
CHECKED_TURNS = 12
_MOST_TESTED_CELLS = 500_000
_FINE_HISTORY_CELLS = 20_000


def _lookup(counts: Codes | NDArray[np.bool_]) -> Codes:
    """Codes among the labels that have rows, and UNKNOWN for the rest."""
    return np.where(counts > 0, np.cumsum(counts > 0) - 1, UNKNOWN)


class Tally:
    """Everything that a fit needs of a log, in memory that does not grow with it."""

    def __init__(self, log: Log, found: Survey, responses: Responses) -> None:
        self.survey, self.responses, labels = found, responses, log.labels
        self.models = tuple(labels.models[code] for code in found.models)
        self.prompts = tuple(labels.prompts[code] for code in np.flatnonzero(found.prompts))
        named = labels.segments or ("everyone",)
        self.segments = tuple(named[code] for code in np.flatnonzero(found.segments))
        m, s, k, r = map(len, (self.models, self.segments, self.prompts, responses.names))
        if (cells := s * k * (r + 1) * (k + FATES)) > MOST_CELLS:
            raise InputError(
                f"{log.name}: {counted(s, 'segment')}, {k:,} prompt types and {r} responses make "
                f"{cells:,} moves to estimate, and the limit is {MOST_CELLS:,}. Merge prompt types "
                "or responses, or leave out --by."
            )
        g = self.groups = min(found.users, max(40, min(1000, 10_000_000 // cells)))
        self.checked_turns = min(found.lengths[0], CHECKED_TURNS)
        t = self.checked_turns + 1  # the last holds all later turns

        self.users = Grouped(g, s)
        self.openings = Grouped(g, s, k)
        self.moves = Grouped(g, s, k, r + 1, k + FATES)
        self.answers, self.scored, self.totals = (Grouped(g, m, k, r) for _ in range(3))
        self.turn_prompts = Grouped(g, m, t, k)
        self.turn_scored, self.turn_totals = Grouped(g, m, t), Grouped(g, m, t)
        self.turn_stops = Grouped(g, m, t, 2)
        # Each table to test is by stratum, then by what might matter, then by what came next.
        self._fine_history = s * (k * r) ** 2 * (k + 1) <= _FINE_HISTORY_CELLS
        shapes = {
            "history": (s * k * r, k * r if self._fine_history else r, k + 1),
            "position": (s * k * r, 4, k + 1),
            "model": (s * k * r, m, k + 1),
            "earlier_episodes": (s, r + 1, k),
        }
        self.adaptation = Grouped(g, s * k, r, k + 1)
        self.tested = {
            name: Grouped(g, *shape)
            for name, shape in shapes.items()
            if math.prod(shape) <= _MOST_TESTED_CELLS
        }
        self.lowest, self.highest = np.full(r, np.inf), np.full(r, -np.inf)
        self.squares = np.zeros(r)  # of scores, from the lowest of all
        self.censored = self.skips = self._users_seen = 0

        self._ordered = log.ordered
        self._models = _lookup(np.isin(np.arange(len(labels.models)), found.models))
        self._prompts, self._segments = _lookup(found.prompts), _lookup(found.segments)
        self._labels = responses.of_labels(labels.responses)
        for rows in distinct_turns(log):
            self._add(rows)

    def _add(self, rows: Rows) -> None:
        model, prompt = self._models[rows.model], self._prompts[rows.prompt]
        segment, score, kept = self._segments[rows.segment], rows.scores[0], model != UNKNOWN
        if not kept.any():
            return
        labelled = self.responses.source == "labels"
        response = self._labels[rows.response] if labelled else self.responses.of_scores(score)
        k, r = len(self.prompts), len(self.responses.names)

        arrives = np.zeros(len(rows), bool)
        arrives[kept] = run_starts(rows.user[kept])
        group = (self._users_seen + np.cumsum(arrives) - 1) % self.groups
        self._users_seen += int(arrives.sum())
        self.users.add(arrives, group, segment)
        opens = kept & (rows.turn == 0)
        self.openings.add(opens, group, segment, prompt)

        starts = run_starts(rows.user, rows.episode)
        step = np.diff(rows.turn, prepend=0)
        follows = ~starts & (step == 1)
        fate, seen_whole = self._fates(rows, prompt, starts, follows)
        self.moves.add(kept & (fate != UNKNOWN), group, segment, prompt, response, fate)
        self.skips += int((kept & ~starts & (step > 1)).sum())
        stopped = np.isin(fate - k, (LEAVES, QUITS, STOPS))
        self.censored += int((kept & np.isin(fate, (UNKNOWN, k + RETURNS))).sum())

        known, scored = kept & (response < r), kept & ~np.isnan(score)
        self.answers.add(known, group, model, prompt, response)
        both = known & scored
        self.scored.add(both, group, model, prompt, response)
        self.totals.add(both, group, model, prompt, response, values=score)
        np.minimum.at(self.lowest, response[both], score[both])
        np.maximum.at(self.highest, response[both], score[both])
        self.squares += np.bincount(response[both], (score[both] - self.survey.lowest) ** 2, r)

        turn = np.minimum(rows.turn, self.checked_turns)
        self.turn_prompts.add(kept, group, model, turn, prompt)
        self.turn_scored.add(scored, group, model, turn)
        self.turn_totals.add(scored, group, model, turn, values=score)
        self.turn_stops.add(kept & seen_whole, group, model, turn, stopped.astype(int))

        whole = known & seen_whole & (fate != k + STAYS)
        move, asked = np.minimum(fate, k), segment * k + prompt
        self.adaptation.add(whole, group, asked, response, move)
        after_known, answer_before = np.roll(known, 1), np.roll(response, 1)
        history = answer_before + (np.roll(prompt, 1) * r if self._fine_history else 0)
        position = np.where(rows.turn > 0, 1, 0) + np.where(rows.episode > 0, 2, 0)
        cell, later = asked * r + response, ~run_starts(rows.user)
        entries = {
            "history": (whole & follows & after_known, cell, history, move),
            "position": (whole, cell, position, move),
            "model": (whole, cell, model, move),
            "earlier_episodes": (
                opens & starts & (after_known | ~later),
                segment,
                np.where(later, answer_before, r),
                prompt,
            ),
        }
        for name, table in self.tested.items():
            chosen, *axes = entries[name]
            table.add(chosen, group, *axes)

    def _fates(
        self, rows: Rows, prompt: Codes, starts: NDArray[np.bool_], follows: NDArray[np.bool_]
    ) -> tuple[Codes, NDArray[np.bool_]]:
        """Each row's fate, and whether a next row would have been in the log.

        What can be known of a row depends on where it is, never on what the user did: keeping
        only the late rows that happen to have a successor would make users look loyal.
        """
        found, k = self.survey, len(self.prompts)
        if not self._ordered:
            return np.full(len(rows), UNKNOWN), np.zeros(len(rows), bool)
        time = np.zeros(len(rows)) if rows.time is None else rows.time
        at_limit = rows.turn >= found.lengths[0] - 1
        seen_whole = ~at_limit & (time < found.turns_cut)
        stop_known, stops = seen_whole, np.roll(starts, -1)
        if found.has_endings:
            assert rows.ending is not None
            # Some logs write `limit` on every last turn, whatever the user would have done.
            stop_known = ~at_limit | bool(found.stops[len(found.turns) - 1])
            stops = np.isin(rows.ending, (LEFT, QUITTED))
        if found.has_quits:
            quit_known, quits = stop_known, rows.ending == QUITTED
        else:
            quit_known = (rows.episode < len(found.episodes) - 1) & (time < found.episodes_cut)
            quits = np.roll(run_starts(rows.user), -1) & (stops | at_limit)
        if found.fixed_length:
            stop_known, quit_known = stop_known & ~at_limit, quit_known & ~at_limit
        following = np.roll(prompt, -1)
        goes_on = np.roll(follows, -1) & (following != UNKNOWN)
        fates = [
            (quit_known & quits, k + QUITS),
            (stop_known & stops, np.where(quit_known, k + LEAVES, k + STOPS)),
            (stop_known, np.where(goes_on, following, k + STAYS)),
            (quit_known, k + RETURNS),
        ]
        cases, choices = zip(*fates, strict=True)
        return np.select(cases, choices, UNKNOWN), seen_whole
