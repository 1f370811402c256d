"""Arms in which a few users have much of the weight, as bots and whales do.

Such a user draws the mean towards their own score, so their residual is too small, and the arm
rests on fewer users than it has. Each influence is then divided by 1 − h, with h the user's share
of the weight, and the arm counts as 1/Σh² users.
"""

from dataclasses import dataclass
from itertools import groupby, islice
from typing import Self

import numpy as np

from simulator.effects.split import ratio
from simulator.estimation.samples import table
from simulator.rows import Codes, Floats

_NAMED = 3
# With more effective users than this, the remedy would widen an interval by about 1% or less.
_ENOUGH_USERS = 200


@dataclass
class UserWeights:
    """By arm: the sum of its users' weights, that of their squares, and the heaviest users."""

    total: Floats
    squares: Floats
    heaviest: list[tuple[float, int, int]]  # weight, user, arm

    @classmethod
    def of(cls, weight: Floats, user: Codes, arm: Codes, arms: int) -> Self:
        heaviest = []
        for own in np.flatnonzero(np.bincount(arm)).tolist():
            members = np.flatnonzero(arm == own)
            left = weight[members]
            for _ in range(min(_NAMED, len(members))):  # a partition is slow where many are tied
                top = left.argmax()
                heaviest.append((float(left[top]), int(user[members[top]]), own))
                left[top] = -np.inf
        return cls(table(arm, (arms,), weight), table(arm, (arms,), weight**2), heaviest)

    def __add__(self, other: "UserWeights") -> "UserWeights":
        ranked = sorted(self.heaviest + other.heaviest, key=lambda own: (own[2], -own[0]))
        by_arm = groupby(ranked, lambda own: own[2])
        heaviest = [own for _, users in by_arm for own in islice(users, _NAMED)]
        return UserWeights(self.total + other.total, self.squares + other.squares, heaviest)

    @property
    def effective(self) -> Floats:
        return ratio(self.total**2, self.squares)


class Dominance:
    """`users` is what each arm counts as: its number of users, unless it is `dominated`."""

    def __init__(self, weights: UserWeights, users: Codes, wanted: bool) -> None:
        self._weights = weights
        # Activity that varies no more than a geometric distribution's is ordinary.
        ordinary = np.minimum(_ENOUGH_USERS, users / np.where(users < 30, 3, 2))
        self.dominated = (weights.effective < ordinary) & wanted
        self.users = np.where(self.dominated, np.maximum(weights.effective, 2), users)

    def stretch(self, arm: int, weight: Floats) -> Floats:
        """What to multiply these users' influences by."""
        users = self.users[arm]
        # The root undoes the n/(n − 1) of every interval, which 1/(1 − h) has replaced.
        return np.sqrt((users - 1) / users) / (1 - weight / self._weights.total[arm])

    def heaviest(self) -> list[tuple[float, int, int]]:
        """The share, number and arm of the few users who weigh most in the dominated arms."""
        total = self._weights.total
        own = [
            (w / total[a], user, a) for w, user, a in self._weights.heaviest if self.dominated[a]
        ]
        ranked = sorted(own, reverse=True)[:_NAMED]
        return [entry for entry in ranked if entry[0] > ranked[0][0] / 10]
