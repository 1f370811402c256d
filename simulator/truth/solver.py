"""A scenario's users by period, model and segment, and the course that each of them takes."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from simulator.messages import InputError
from simulator.rows import Floats, Scores
from simulator.scenario.arrays import Tables, tabulate
from simulator.scenario.arrivals import Arrivals
from simulator.scenario.resolved import DiscreteScenario
from simulator.truth.chain import Answering, Chain, Moves, count_nodes, quadrature
from simulator.truth.course import Course, discounts
from simulator.truth.survival import survival

# Roughly a few minutes of arithmetic, and a few hundred megabytes in one array.
MOST_OPERATIONS = 2e12
MOST_CARRIED = 3e7
_STEP_OVERHEAD = 4e5


class TooLargeError(InputError):
    """The scenario can be simulated, but solving it would take too long."""


def memory_sizes(scenario: DiscreteScenario) -> list[int]:
    return [len(model.memories) or 1 for model in scenario.models.values()]


def count_operations(scenario: DiscreteScenario) -> float:
    """Roughly what solving takes. Raises `TooLargeError` if that is too much."""
    models, segments, steps = len(scenario.models), len(scenario.users), scenario.design.steps
    states = max(len(segment.states) or 1 for segment in scenario.users.values())
    *others, memories = sorted(memory_sizes(scenario))
    if not scenario.design.by_user:  # which model answers, and what each one remembers
        memories *= models * math.prod(others)
    elif scenario.design.mixed:
        memories *= others[-1]
    prompts, carried = len(scenario.prompts), 2 * models + 3
    if not scenario.analysis.weighting.splits:
        carried += 3 * len(discounts(steps)[0]) * len(scenario.metrics)
    nodes = [count_nodes(segment.sensitivity, steps) for segment in scenario.users.values()]
    cells = memories * states * prompts * len(scenario.responses)
    a_step = sum(nodes) * carried * cells * (states * prompts + 10 * memories + 100)
    operations = models * steps * (a_step + 2 * segments * _STEP_OVERHEAD)
    held = max(nodes) * (2 * models + 3) * cells
    if scenario.design.mixed:
        held = max(held, segments * max(steps, memories) * cells // states)
    if operations > MOST_OPERATIONS or held > MOST_CARRIED:
        raise TooLargeError(
            f"{scenario.name}: too large to solve exactly (about {operations:.0e} "
            f"operations on {max(nodes) * cells:,} cells). Use fewer turns, episodes, states "
            "or prompt types, a fixed sensitivity or the pooled weighting; or simulate it."
        )
    return operations


class Solver:
    """`enrolled` is the expected users by period, model and segment. A ramp has several periods.

    `weights`, by period and model, make each arm's users stand for everyone.
    """

    def __init__(self, scenario: DiscreteScenario, tables: Tables | None = None) -> None:
        count_operations(scenario)
        self.scenario, self.tables = scenario, tables or tabulate(scenario)
        shares, splits = self.tables.shares[None], self.tables.split[None]
        self.weights = np.ones(splits.shape)
        if scenario.design.ramp:
            arrivals = Arrivals(scenario)
            shares, splits, self.weights = arrivals.shares(), arrivals.splits, arrivals.weights()
        self.enrolled = scenario.design.users * splits[:, :, None] * shares[:, None]
        self.users = (self.enrolled * self.weights[..., None]).sum(0)
        self.moves = [Moves.of(self.tables, segment) for segment in range(len(scenario.users))]
        self._survival = survival(scenario)
        self._nodes = [
            quadrature(segment.sensitivity, chances[0].size)
            for segment, chances in zip(scenario.users.values(), self._survival, strict=True)
        ]

    def course(self, answering: Answering, segment: int, *, by_memory: bool = False) -> Course:
        nodes, weights = self._nodes[segment]
        chain = Chain(self.tables, self.moves[segment], answering, segment, nodes)
        return Course(chain, weights, self._survival[segment], by_memory)

    @cached_property
    def _courses(self) -> dict[tuple[int, int], Course]:
        return {
            (model, segment): self.course(Answering.alone(self.tables, model, segment), segment)
            for model, segment in np.argwhere(self.users).tolist()
        }

    def courses(self, model: int) -> Iterator[tuple[int, Course]]:
        """Of each segment that has users, when this model alone answers."""
        return ((segment, own) for (arm, segment), own in self._courses.items() if arm == model)

    def counts(self, weights: Floats | None = None) -> Floats:
        """Expected turns by model, segment, episode, turn, prompt and response."""
        design, weights = self.scenario.design, self.weights if weights is None else weights
        counts = np.zeros(
            (*self.users.shape, design.episodes, design.turns, *self.tables.quality.shape[3:])
        )
        for (model, segment), course in self._courses.items():
            users = self.enrolled[:, model, segment] * weights[:, model]
            present = np.einsum("p,pet->et", users, course.survival)
            counts[model, segment, : len(present)] = present[..., None, None] * course.rows[:, :, 0]
        return counts

    def states(self, model: int) -> dict[str, Floats]:
        """The share of a model's users who open each episode in a state of each name."""
        found: dict[str, Floats] = {}
        for segment, course in self.courses(model):
            label, own = list(self.scenario.users.items())[segment]
            users = self.enrolled[:, model, segment] * self.weights[:, model]
            shares = np.einsum("p,pez->ze", users, course.states()) / self.users[model].sum()
            for name, share in zip(own.states or [label], shares, strict=False):
                total = found.setdefault(name, np.zeros(self.scenario.design.episodes))
                total[: len(share)] += share
        return found

    def user_means(self, scores: Scores) -> tuple[Floats, Floats]:
        """The mean and variance of a user's average score, by period, model and segment."""
        # Scores are measured from their middle, so that large ones do not swamp the variance.
        middle = (scores.mean.max() + scores.mean.min()) / 2
        moments = np.zeros((2, *self.enrolled.shape))
        for (model, segment), course in self._courses.items():
            mean, variance = scores.given(model, segment)
            moments[:, :, model, segment] = course.averages(mean - middle, variance)
        means, variances = moments[0] + middle, np.maximum(moments[1] - moments[0] ** 2, 0)
        return means, scores.with_factor(means, variances)
