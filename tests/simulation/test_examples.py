"""The shipped agents, against calculations that share no code with them."""

from collections import defaultdict

import numpy as np
import pytest
from pytest import approx

import simulator
from simulator.scenario import load, to_dict


def run(examples, name, out, settings=(), replicate=0):
    scenario, agents = examples / f"{name}.yaml", examples / f"{name}.py"
    options = {"set": settings, "replicate": replicate, "log": False}
    return simulator.run(scenario, agents=agents, out=out, **options).estimate


def bayesian_score(skills, turns):
    """The expected mean score, summed over every record of successes and failures."""
    records, total = {(0, 0, 0, 0): 1.0}, 0.0
    for _ in range(turns):
        after = defaultdict(float)
        for record, chance in records.items():
            beliefs = [(record[i] + 1) / (record[i] + record[i + 1] + 2) for i in (0, 2)]
            for kind, skill in enumerate(skills):
                asked = chance * beliefs[kind] / sum(beliefs)
                total += asked * skill
                for place, outcome in ((2 * kind, skill), (2 * kind + 1, 1 - skill)):
                    grown = tuple(count + (i == place) for i, count in enumerate(record))
                    after[grown] += asked * outcome
        records = after
    return total / turns


def test_bayesian_users_match_an_enumeration_of_their_beliefs(examples, tmp_path):
    result = run(examples, "bayesian_users", tmp_path)
    for name, skills in (("m0", (0.9, 0.1)), ("m1", (0.9, 0.5))):
        mean = result.models[name].mean
        assert mean.value == approx(bayesian_score(skills, 20), abs=4 * mean.se)
    composition = result.comparisons["m1"].composition
    assert composition.value < -10 * composition.se
    first, *_, last = result.comparisons["m1"].by_episode
    page = (examples.parent / "docs/reference/agents.md").read_text(encoding="utf-8")
    assert f"from {first.value:+.4f} in the first episode to {last.value:+.4f}" in page


def test_bayesian_users_who_notice_nothing_keep_their_mix(examples, tmp_path):
    settings = {"users.students.sensitivity": 0, "design.users": 1000}
    effect = run(examples, "bayesian_users", tmp_path, settings).comparisons["m1"].induced
    assert effect.value == approx(0.2, abs=4 * effect.se)


def peer_effect(treated):
    """In a large population of which this share has m1: the effect seen, over 16 episodes.

    With everyone treated, the comparison is a separate world in which nobody is.
    """
    convinced, effects = 0.0, []
    for _ in range(16):
        tries = 0.1 + 0.9 * treated * convinced
        own = convinced + (1 - convinced) * tries
        base = 0.1 if treated == 1 else tries
        effects.append(0.8 * (1 - own) + 1.6 * own - 0.8 * (1 - base))
        convinced += (1 - convinced) * tries * 0.8
    return np.mean(effects)


@pytest.mark.proof
def test_peers_bias_the_test_against_a_launch_to_everyone(examples, tmp_path):
    models = to_dict(load(examples / "peer_learning.yaml"))["models"]

    def world(name, replicate):
        settings = {"design.users": 1000}
        if name != "split":
            settings |= {f"models.{arm}": models[name] for arm in models}
        result = run(
            examples, "peer_learning", tmp_path / f"{name}{replicate}", settings, replicate
        )
        if name == "split":
            return result.comparisons["m1"].induced.value
        return np.mean([arm.mean.value for arm in result.models.values()])

    # Peers are not independent, so errors come from replicates, not from one run's intervals.
    tested = np.array([world("split", n) for n in range(8)])
    launched = np.array([world("m1", n) - world("m0", n) for n in range(8)])
    for found, expected in (
        (tested, peer_effect(0.5)),
        (launched, peer_effect(1)),
        (tested - launched, peer_effect(0.5) - peer_effect(1)),
    ):
        assert found.mean() == approx(expected, abs=4.5 * found.std(ddof=1) / 8**0.5)
    assert (tested > launched).all()
    assert (peer_effect(0.5), peer_effect(1)) == approx((0.92, 0.74), abs=0.005)  # as documented
