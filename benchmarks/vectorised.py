"""The baseline's scenario as NumPy operations over all users at once, with no log.

python benchmarks/vectorised.py SCENARIO.yaml USERS
"""

import sys

import numpy as np
import yaml


def tables(path):
    """Cumulative chances for the opening, each response and each reaction, and the rest."""
    with open(path, encoding="utf-8") as file:
        scenario = yaml.safe_load(file)
    prompts, responses = scenario["prompts"], list(scenario["responses"])
    (segment,) = scenario["users"].values()

    def cumulative(chances, names):
        return np.cumsum([chances.get(name, 0) for name in names])[:-1]

    quality = [
        [cumulative(model["quality"][prompt], responses) for prompt in prompts]
        for model in scenario["models"].values()
    ]
    rules = {(r["when"]["prompt"], r["when"]["response"]): r["next"] for r in segment["reactions"]}
    moves = [[cumulative(rules[k, r], [*prompts, "leave"]) for r in responses] for k in prompts]
    opening = cumulative(segment["opening"], prompts)
    return (
        opening,
        np.array(quality),
        np.array(moves),
        segment["sensitivity"],
        scenario["design"]["turns"],
    )


def take_turn(rng, arm, prompt, opening, quality, moves, sensitivity):
    """Each user's response and next move; a move past the last prompt is leaving."""
    answering, reacting, moving = rng.random((3, len(arm)))
    response = (answering[:, None] >= quality[arm, prompt]).sum(1)
    reaction = (moving[:, None] >= moves[prompt, response]).sum(1)
    return response, np.where(reacting < sensitivity, reaction, np.searchsorted(opening, moving))


if __name__ == "__main__":
    opening, quality, moves, sensitivity, turns = tables(sys.argv[1])
    rng, users = np.random.default_rng(1), int(sys.argv[2])
    arm, prompt = (
        rng.integers(len(quality), size=users),
        np.searchsorted(opening, rng.random(users)),
    )
    counts = np.zeros(quality[..., 0].size * moves.shape[1], np.int64)
    for _ in range(turns):
        response, move = take_turn(rng, arm, prompt, opening, quality, moves, sensitivity)
        cell = (arm * len(moves) + prompt) * moves.shape[1] + response
        counts += np.bincount(cell, minlength=len(counts))
        arm, prompt = arm[move < len(moves)], move[move < len(moves)]
    print(counts.sum())
