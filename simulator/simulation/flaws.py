"""Turns a clean log into the one that flawed logging would leave.

Each flaw has words of its own, so neither the conversations nor the other flaws change with it.
"""

from dataclasses import replace

import numpy as np

from simulator.draws import Purpose, Stream
from simulator.rows import Codes, Floats, Rows, run_lengths, run_starts
from simulator.scenario.arrays import metric_values
from simulator.scenario.flaw_arrays import tabulate_flaws
from simulator.scenario.resolved import DiscreteScenario

NEVER = 2**31


def reassignments(
    scenario: DiscreteScenario, replicate: int, user: Codes, model: Codes
) -> tuple[Codes, Codes]:
    """For each user: the slot from which they are logged in another arm (or NEVER), and which.

    Slots number a user's possible turns from 0, across episodes. The first is never affected.
    """
    whether, when, where, _ = Stream(scenario.seed, replicate).uniforms(Purpose.EXPOSURE, user)
    models = len(scenario.models)
    slot = 1 + (when * (scenario.design.steps - 1)).astype(np.int64)
    other = (model + 1 + (where * (models - 1)).astype(np.int64)) % models
    affected = whether < tabulate_flaws(scenario).both_arms
    return np.where(affected, slot, NEVER), other.astype(model.dtype)


def slots(scenario: DiscreteScenario, rows: Rows) -> Codes:
    return rows.episode.astype(np.int64) * scenario.design.turns + rows.turn


def observe(scenario: DiscreteScenario, replicate: int, rows: Rows) -> Rows:
    """Prompts index `FlawTables.prompts`. Responses and endings are not observed."""
    from simulator.simulation.compiled import kernel
    from simulator.simulation.compiled.engine import draw_rows, row_words

    flaws, stream = tabulate_flaws(scenario), Stream(scenario.seed, replicate)
    assert rows.response is not None
    counters = rows.user, rows.episode, rows.turn
    rating, judging, labelling = row_words(stream, Purpose.MEASURING, *counters)
    scores, model = rows.scores.copy(), rows.model
    if len(judged := np.flatnonzero(flaws.judged_metrics)):
        verdict = draw_rows(flaws.verdict, rows.response, judging)
        scores[judged] = metric_values(scenario)[judged].take(verdict, 1)
    if len(sparse := np.flatnonzero(flaws.sparse_metrics)):
        rated = draw_rows(_either(flaws.rated), rows.response, rating)
        scores[sparse] *= np.array([1.0, np.nan]).take(rated)
    if flaws.both_arms:
        heads = np.flatnonzero(run_starts(rows.user))
        moves = reassignments(scenario, replicate, rows.user[heads], model[heads])
        switch, other = (own.repeat(run_lengths(heads, len(rows))) for own in moves)
        model = np.where(slots(scenario, rows) >= switch, other, model)
    prompt = draw_rows(flaws.label, rows.prompt, labelling)
    seen = replace(rows, model=model, prompt=prompt, scores=scores, response=None, ending=None)
    if not (flaws.lost.any() or flaws.duplicated.any()):
        return seen
    losing, repeating, _ = row_words(stream, Purpose.DELIVERY, *counters)
    kept = draw_rows(_either(flaws.lost), model, losing)
    copies = kept * (2 - draw_rows(_either(flaws.duplicated), model, repeating))
    return seen.take(kernel.repeat(np.arange(len(rows)), copies.astype(np.int64)))


def _either(chances: Floats) -> Floats:
    """Distributions in which the outcome 0 has these chances, and 1 the rest."""
    return np.column_stack([chances, 1 - chances])
