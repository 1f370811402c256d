"""The first pass over a log: counts and sums, which give every value."""

from dataclasses import dataclass, fields
from math import prod
from typing import Any, Self

import numpy as np

from simulator.estimation.views import Sample, starts, where


class Additive:
    """A dataclass of arrays, numbers and dicts of them, which batches add to in place."""

    def __iadd__(self, other: Self) -> Self:
        for name in (field.name for field in fields(self)):  # type: ignore[arg-type]
            mine, theirs = getattr(self, name), getattr(other, name)
            if isinstance(mine, dict):
                for key, value in theirs.items():
                    mine[key] = mine[key].__iadd__(value) if key in mine else value
            else:
                setattr(self, name, mine + theirs)
        return self


@dataclass
class StepTally(Additive):
    """By model and step. `reached` counts episodes for a turn, and users for an episode."""

    count: Any  # and by prompt
    total: Any
    reached: Any


@dataclass
class Extremes:
    low: Any
    high: Any

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


@dataclass
class Tally(Additive):
    """Everything but `in_several_arms` is by model first."""

    count: Any  # and by turn and prompt
    total: Any
    users: Any
    scored_users: Any
    per_user: Any  # sums of `Sample.per_user`
    missing: Any
    episodes: Any
    extremes: Extremes
    in_several_arms: int
    steps: dict[str, StepTally]


def table(index: Any, shape: tuple[int, ...], weights: Any = None) -> Any:
    return np.bincount(index, weights, prod(shape)).reshape(shape).astype(float, copy=False)


def tally(sample: Sample) -> Tally:
    view, rows = sample.view, sample.rows
    models, score = view.shape[0], sample.score[sample.used]
    extremes = Extremes(np.full(models, np.inf), np.full(models, -np.inf))
    np.minimum.at(extremes.low, sample.model[sample.used], score)
    np.maximum.at(extremes.high, sample.model[sample.used], score)
    has_score = ~np.isnan(sample.per_user[:, 0])

    steps = {}
    episodes: Any = np.zeros(models)
    if view.detail:
        # Within a user, one arm's rows stay in order of episode and turn.
        order: Any = (
            np.argsort(sample.unit, kind="stable") if sample.in_several_arms else slice(None)
        )
        model, episode, turn = sample.model[order], rows.episode[order], rows.turn[order]
        new_episode = starts(sample.unit[order], episode)
        episodes = np.bincount(model[new_episode], minlength=models)
        arrivals = {"turn": (turn, new_episode | starts(turn)), "episode": (episode, new_episode)}
        for name, length in view.steps.items():
            step, first = arrivals[name]
            chosen = where(first & (step < length))
            reached = table(model[chosen] * length + step[chosen], (models, length))
            steps[name] = _step_tally(sample, getattr(rows, name), length, reached)

    return Tally(
        count=table(sample.cell, view.shape),
        total=table(sample.cell, view.shape, score),
        users=np.bincount(sample.unit_model, minlength=models),
        scored_users=np.bincount(sample.unit_model[has_score], minlength=models),
        per_user=sample.by_model(np.nan_to_num(sample.per_user)),
        missing=np.bincount(sample.model[sample.counted & ~sample.scored], minlength=models),
        episodes=episodes,
        extremes=extremes,
        in_several_arms=sample.in_several_arms,
        steps=steps,
    )


def _step_tally(sample: Sample, step: Any, length: int, reached: Any) -> StepTally:
    models, _, prompts = sample.view.shape
    shown = where(sample.scored & (step < length))
    line = sample.model[shown] * length + step[shown]
    count = table(line * prompts + sample.rows.prompt[shown], (models, length, prompts))
    return StepTally(count, table(line, (models, length), sample.score[shown]), reached)
