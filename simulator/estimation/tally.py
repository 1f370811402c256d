"""The first pass over a log: counts and sums, which give every value."""

from dataclasses import dataclass

import numpy as np

from simulator.effects.split import ratio
from simulator.estimation.dominance import UserWeights
from simulator.estimation.passes import Additive
from simulator.estimation.samples import Index, Sample, table, where
from simulator.estimation.trials import TrialTally
from simulator.rows import Codes, Floats, run_starts


@dataclass
class StepTally(Additive):
    """By model and step. `reached` counts episodes for a turn, and users for an episode."""

    count: Floats  # and by prompt
    total: Floats
    reached: Floats


@dataclass
class UserTally(Additive):
    """By model: weighted sums over its users."""

    weight: Floats
    scored_weight: Floats  # of those who have a score
    mean: Floats
    total: Floats
    scored: Floats
    turns: Floats
    returned: Floats
    squared_weight: Floats  # of those who have a score
    covariates: Floats  # and by covariate


@dataclass
class Extremes:
    low: float
    high: float

    def __add__(self, other: "Extremes") -> "Extremes":
        return Extremes(min(self.low, other.low), max(self.high, other.high))


@dataclass
class Tally(Additive):
    """The arrays are by model first."""

    count: Floats  # weighted, and by turn and prompt
    total: Floats
    users: Codes
    scored_users: Codes
    turns: Codes
    missing: Codes
    episodes: Floats
    per_user: UserTally
    extremes: Extremes
    weights: UserWeights
    trials: TrialTally
    in_several_arms: int
    moves: int  # from one turn of an episode to the next
    switches: int  # those moves at which the model changed
    ties: int  # those switches at which the turn's number did not, as in unmarked conversations
    repeats: int  # scores that follow another of the same user and arm
    changes: int  # those repeats that differ from it
    steps: dict[str, StepTally]


def tally(sample: Sample) -> Tally:
    subset, used = sample.subset, sample.used
    models, score = subset.shape[0], sample.score[used]
    _, scored, turns = sample.per_user
    episodes, steps = _steps(sample) if subset.detail else (np.zeros(models), {})
    rows, weight = sample.rows, scored * sample.unit_weight
    moves, repeats = ~run_starts(rows.user, rows.episode), ~run_starts(sample.unit[used])
    switches = moves & run_starts(rows.model)
    return Tally(
        count=table(sample.cell, subset.shape, sample.weights(used)),
        total=table(sample.cell, subset.shape, sample.weighted(score, used)),
        users=np.bincount(sample.unit_model, minlength=models),
        scored_users=np.bincount(sample.unit_model[scored > 0], minlength=models),
        turns=table(sample.unit_model, (models,), turns).round().astype(np.int64),
        missing=table(sample.unit_model, (models,), turns - scored).round().astype(np.int64),
        episodes=episodes,
        per_user=_users(sample),
        extremes=Extremes(float(score.min(initial=np.inf)), float(score.max(initial=-np.inf))),
        weights=UserWeights.of(weight, sample.unit_user, sample.unit_model, models),
        trials=TrialTally.of(sample),
        in_several_arms=sample.in_several_arms,
        moves=int(np.count_nonzero(moves)),
        switches=int(np.count_nonzero(switches)),
        ties=int(np.count_nonzero(switches & ~run_starts(rows.turn))),
        repeats=int(np.count_nonzero(repeats)),
        changes=int(np.count_nonzero(repeats[1:] & (score[1:] != score[:-1]))),
        steps=steps,
    )


def _users(sample: Sample) -> UserTally:
    total, scored, turns = sample.per_user
    has_score = np.sign(scored)
    columns = [np.ones(sample.units), has_score, ratio(total, scored), total, scored, turns]
    columns += [sample.returned, has_score * sample.unit_weight]
    covariates = np.array([sample.by_model(column) for column in sample.covariates.T])
    by_model = covariates.T if len(covariates) else np.empty((sample.subset.shape[0], 0))
    return UserTally(*(sample.by_model(column) for column in columns), covariates=by_model)  # type: ignore[misc]


def _steps(sample: Sample) -> tuple[Floats, dict[str, StepTally]]:
    """Each model's number of episodes, and its tallies by turn, episode and day."""
    (models, _, prompts), rows = sample.subset.shape, sample.rows
    # Within a user, one arm's rows stay in order of episode and turn.
    order: Index = np.argsort(sample.unit, kind="stable") if sample.in_several_arms else slice(None)
    model, episode, turn = sample.model[order], rows.episode[order], rows.turn[order]
    new_episode = run_starts(sample.unit[order], episode)
    turns = None if rows.stands_for is None else rows.stands_for[order]
    arrivals = {"turn": (turn, new_episode | run_starts(turn)), "episode": (episode, new_episode)}
    if rows.day is not None:
        arrivals["day"] = rows.day[order], run_starts(sample.unit[order], rows.day[order])
    steps = {}
    for name, length in sample.subset.steps.items():
        (arrival, first), step = arrivals[name], getattr(rows, name)
        arrives, shown = where(first & (arrival < length)), where(sample.scored & (step < length))
        line = sample.model[shown] * length + step[shown]
        cell = line * prompts + rows.prompt[shown]
        stood = None if turns is None else turns[arrives]
        steps[name] = StepTally(
            count=table(cell, (models, length, prompts), sample.weights(shown)),
            total=table(line, (models, length), sample.weighted(sample.score[shown], shown)),
            reached=table(model[arrives] * length + arrival[arrives], (models, length), stood),
        )
    opened = None if turns is None else turns[new_episode]
    return table(model[new_episode], (models,), opened), steps
