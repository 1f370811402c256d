"""The effect within one episode, in the limit of many episodes."""

import numpy as np

from simulator.effects.describe import Question
from simulator.effects.results import LongRun
from simulator.effects.split import Split
from simulator.rows import Floats, Scores
from simulator.scenario.resolved import Beta
from simulator.truth.chain import Answering, Chain, Walk, quadrature
from simulator.truth.solver import MOST_CARRIED, MOST_OPERATIONS, Solver

# The limit is not a polynomial in the sensitivity, so a Beta gets a generous, fixed quadrature.
_BETA_DEGREE = 200
_SQUARINGS = 50
_NOBODY = 1e-9


def long_runs(solver: Solver, question: Question, scores: Scores) -> dict[str, LongRun]:
    scenario, names, control = solver.scenario, question.models, question.control
    if scenario.has_activity:
        return dict.fromkeys(names, LongRun("Users have an activity, which ends their episodes."))
    models, _, memories, prompts, responses, _ = solver.tables.remember.shape
    states, turns = solver.tables.drift.shape[1], scenario.design.turns
    grids = [quadrature(segment.sensitivity, _BETA_DEGREE) for segment in scenario.users.values()]
    carried = sum(len(nodes) for nodes, _ in grids) * (memories * states) ** 2 * prompts * responses
    work = models * turns * carried * (states * prompts + 10 * memories + 100)
    if carried > MOST_CARRIED or work > MOST_OPERATIONS / 10:
        return dict.fromkeys(names, LongRun("There are too many states to work out a limit."))

    counts, totals = np.zeros((2, models, turns, prompts, responses))
    cycles = np.zeros(models, bool)
    for model, segment in np.argwhere(solver.users).tolist():
        nodes, weights = grids[segment]
        answering = Answering.alone(solver.tables, model, segment)
        chain = Chain(solver.tables, solver.moves[segment], answering, segment, nodes)
        settled, cycling = _settle(chain, turns)
        cycles[model] |= cycling
        start = settled * (solver.tables.shares[segment] * weights[:, None, None])
        for _, turn, answered in Walk(chain, start, np.ones((1, turns))):
            rows = answered.sum((0, 1, 2))
            counts[model, turn] += rows
            totals[model, turn] += rows * scores.given(model, segment)[0]

    staying = counts[:, 0].sum((1, 2))
    split = Split(counts.sum(3), totals.sum(3), question.weighting, control)
    limits = {}
    for model, name in enumerate(names):
        pair = [control, model]
        if gone := [names[m] for m in pair if staying[m] < _NOBODY]:
            who = " and ".join(gone)
            limits[name] = LongRun(
                f"In the end every user of {who} quits, so none is left to score."
            )
        elif cycles[pair].any():
            limits[name] = LongRun("States or memories go round in a cycle, and never settle.")
        elif model != control:
            said = "The limit of one episode's effect as episodes go on"
            if staying[pair].min() < 1 - _NOBODY:
                shares = " and ".join(f"{staying[m]:.1%} with {names[m]}" for m in pair)
                said += f", among the users who never quit ({shares})"
            if not question.weighting.splits:
                said += ", with prompts pooled"
            if states * memories > 1 and any(
                isinstance(segment.sensitivity, Beta) for segment in scenario.users.values()
            ):
                said += ", by numerical integration over sensitivities"
            parts = (effect.value[0] for effect in split.effects(model).values())
            rounding = 1e-12 * np.abs(split.score[pair]).max()
            performance, composition = (float(v) if abs(v) > rounding else 0.0 for v in parts)
            limits[name] = LongRun(said + ".", performance + composition, performance, composition)
    return limits


def _settle(chain: Chain, turns: int) -> tuple[Floats, bool]:
    """Where users open their episodes in the end, and whether that cycles instead."""
    nodes, *shape = chain.start.shape
    size = chain.start[0].size
    from_each = np.repeat(np.eye(size).reshape(size, 1, *shape), nodes, 1)
    walk = Walk(chain, from_each, np.ones((1, turns))).finish()
    # One more state holds those who quit, so that rows can be rescaled against rounding.
    episode = np.zeros((nodes, size + 1, size + 1))
    episode[:, :size, :size] = chain.drift(walk.resting).reshape(size, nodes, size).swapaxes(0, 1)
    gone = walk.gone + walk.resting * chain.quitting
    episode[:, :size, size], episode[:, size, size] = gone.sum((2, 3)).T, 1

    def limit(matrix: Floats) -> Floats:
        for _ in range(_SQUARINGS):
            matrix = matrix @ matrix
            matrix /= matrix.sum(2, keepdims=True)
        return chain.start.reshape(nodes, 1, size) @ matrix[:, :size]

    far = limit(episode)
    cycling = bool(np.abs(far @ episode - far).max() > _NOBODY)
    return far[:, 0, :size].reshape(chain.start.shape), cycling
