"""Draws whose counters are neighbours must be uncorrelated."""

from itertools import combinations, product

import numpy as np

from simulator.draws import Purpose, Stream
from verification.checks import two_sided, uniform


def _correlations(first, second):
    """For each pair of the four words."""
    scale = 12 * first.shape[1] ** 0.5
    return [two_sided(scale * np.mean((a - 0.5) * (b - 0.5))) for a, b in product(first, second)]


def independence(count):
    users, turn = np.arange(count), Purpose.TURN
    found = {name: [] for name in ("seeds", "replicates", "users", "turns", "episodes")}
    for seed in (0, 2, 41, 2**32 - 1, 2**40, 2**62):
        stream = Stream(seed)
        base = stream.uniforms(turn, 2 * users)
        neighbours = {
            "seeds": Stream(seed + 1).uniforms(turn, 2 * users),
            "replicates": Stream(seed, 1).uniforms(turn, 2 * users),
            "users": stream.uniforms(turn, 2 * users + 1),
            "turns": stream.uniforms(turn, 2 * users, 0, 1),
            "episodes": stream.uniforms(turn, 2 * users, 1, 0),
        }
        for name, draws in neighbours.items():
            found[name] += _correlations(base, draws)
    by_purpose = [Stream(1).uniforms(purpose, users) for purpose in Purpose]
    by_purpose.append(Stream(1).offline(0).uniforms(turn, users))
    found["purposes"] = [p for pair in combinations(by_purpose, 2) for p in _correlations(*pair)]
    for name, p_values in found.items():
        yield uniform(f"neighbouring {name} are uncorrelated", p_values)
