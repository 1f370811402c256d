"""Values worked out by hand for the two worked examples."""

import pytest

import simulator

RARE_OPENERS = "users.writers.opening={routine: 0.95, difficult: 0.05}"


def near(value):
    return pytest.approx(value, abs=6e-7)


@pytest.mark.parametrize(
    ("weighting", "m0", "m1", "induced", "se", "performance", "composition", "tv"),
    [
        ("turn", 0.866667, 0.811111, -0.055556, 0.003732, 0.022222, -0.077778, 0.388889),
        ("pooled", 0.868421, 0.815789, -0.052632, 0.003582, 0.021053, -0.073684, 0.368421),
    ],
)
def test_email(weighting, m0, m1, induced, se, performance, composition, tv):
    truth = simulator.exact("email-reversal", set={"analysis.weighting": weighting})
    own = truth.comparisons["m1"]
    assert [model.mean.value for model in truth.models.values()] == near([m0, m1])
    found = own.induced.value, own.induced.se, own.performance.value, own.composition.value
    assert [*found, own.tv.value] == near([induced, se, performance, composition, tv])
    assert own.benchmarks["balanced"].value == near(0.2)
    assert own.reversal


def test_email_by_user_has_no_split():
    truth = simulator.exact("email-reversal", set={"analysis.weighting": "user"})
    own = truth.comparisons["m1"]
    assert [model.mean.value for model in truth.models.values()] == near([0.825, 0.775])
    assert own.induced.value == near(-0.05)
    # A user's mean is 0, ½ or 1: with chances .1, .15, .75 under m0, and .1, .25, .65 under m1.
    variances = 0.15 / 4 + 0.75 - 0.825**2, 0.25 / 4 + 0.65 - 0.775**2
    assert own.induced.se == near((sum(variances) / 10_000) ** 0.5)
    assert own.performance.value is own.composition.value is own.tv.value is None


def test_email_second_turn():
    m0, m1 = (model.by_turn[1] for model in simulator.exact("email-reversal").models.values())
    assert (m0.present, m0.mix["routine"], m0.mean.value) == near((0.9, 8 / 9, 0.833333))
    assert (m1.present, m1.mix["routine"], m1.mean.value) == near((0.9, 1 / 9, 0.722222))


@pytest.mark.parametrize(
    ("settings", "sensitivity", "induced"),
    [
        ([], 0, 0),
        ([], 0.5, -0.026316),
        ([RARE_OPENERS], 0, 0.02),
        ([RARE_OPENERS], 1, -0.042635),
        ([RARE_OPENERS], 0.343709, 0),
    ],
)
def test_email_sensitivity(settings, sensitivity, induced):
    settings = [*settings, f"users.writers.sensitivity={sensitivity}"]
    own = simulator.exact("email-reversal", set=settings).comparisons["m1"]
    assert own.induced.value == near(induced)


def test_rounding_noise_is_no_reversal():
    own = simulator.exact("email-reversal", set=["users.*.sensitivity=0"]).comparisons["m1"]
    assert (own.induced.value, own.performance.value, own.reversal) == (0, 0, False)


@pytest.mark.parametrize(
    ("sensitivity", "induced", "variance"),
    [(0, 0.2, 0.082), (0.75, 0.462501, 0.450042), (1.25, 2.1, 11.767), (1.5, 10.20128, 448.830851)],
)
def test_linear(sensitivity, induced, variance):
    truth = simulator.exact("linear-feedback", set={"users.everyone.sensitivity": sensitivity})
    own = truth.comparisons["m1"]
    assert (own.induced.value, own.performance.value) == near((induced, 0.2))
    assert own.composition.value == near(induced - 0.2)
    assert truth.models["m0"].user_variance == near(variance)
    assert own.induced.se == near((2 * variance / 10_000) ** 0.5)


@pytest.mark.parametrize("command", [simulator.exact, simulator.run])
def test_overflow_is_refused_before_anything_is_written(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(simulator.InputError, match=r"overflows.*feedback is 8 a turn.*turn 6\d"):
        command("linear-feedback", set={"users.everyone.sensitivity": 10, "design.turns": 500})
    assert not list(tmp_path.iterdir())
