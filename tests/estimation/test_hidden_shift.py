import numpy as np
import pytest

from simulator.effects.describe import Question
from simulator.estimation.hidden_shift import HiddenShift
from simulator.estimation.passes import two_passes
from simulator.estimation.samples import Subset
from simulator.measures import Metric, Weighting
from simulator.rows import Labels, Rows


def test_the_change_and_its_error_with_weights_and_users_in_several_arms():
    rng, labels = np.random.default_rng(0), Labels(("a", "b", "c"), ("x",), ("score",))
    user, episode, turn = np.indices((300, 2, 3)).reshape(3, -1)
    model, weight = (user + episode) % 3, rng.uniform(0.5, 2, 300)[user]
    score = rng.normal(size=len(user)) + rng.normal(size=300)[user] * turn
    score[::11] = np.nan
    rows = Rows(user, model, 0 * user, episode, turn, 0 * user, score[None], weight=weight)
    question = Question(Metric("score"), Weighting.POOLED, 0, labels.models, labels.prompts)
    halves = rows.take(user < 100), rows.take(user >= 100)
    ((fit, squares),) = two_passes(
        lambda f: map(f, halves), [HiddenShift(Subset(question, labels))]
    )

    change, influence = 0.0, np.zeros(300)
    for arm, later, sign in ((2, True, 1), (2, False, -1), (0, True, -1), (0, False, 1)):
        cell = (model == arm) & ((turn > 0) == later) & ~np.isnan(score)
        shares = weight[cell] / weight[cell].sum()
        mean, unbiased = shares @ score[cell], np.sqrt(cell.sum() / (cell.sum() - 1))
        change += sign * mean
        np.add.at(influence, user[cell], sign * unbiased * shares * (score[cell] - mean))
    assert fit.changes(squares)[2][1].value == pytest.approx(change)
    assert squares[2] == pytest.approx(influence @ influence)
