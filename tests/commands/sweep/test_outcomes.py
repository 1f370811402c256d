import polars as pl
import pytest
from matplotlib.text import Text

import simulator
from simulator import InputError

QUIT = "users.developers.states.wary.drift.quit"
SHORT = {"design.episodes": 6, "design.users": 3000}


@pytest.fixture
def sweep(tmp_path):
    return lambda *what, **options: simulator.sweep(
        *what, out=tmp_path / "sweep", workers=1, **{"force": True} | options
    )


def truth(value):
    return simulator.exact("trust-and-churn", set=SHORT | {QUIT: value})


@pytest.mark.parametrize(
    ("outcome", "effect"),
    [
        ("wrong", lambda r: r.by_metric["wrong"].comparisons["bold"].induced),
        ("turns", lambda r: r.comparisons["bold"].turns_per_user),
        ("retention", lambda r: r.comparisons["bold"].retention),
        ("total:wrong", lambda r: r.by_metric["wrong"].comparisons["bold"].total_per_user),
    ],
)
def test_an_outcome_is_the_effect_that_exact_gives(sweep, outcome, effect):
    known = truth(0.3)
    wrong = known.by_metric["wrong"].comparisons["bold"].induced.value
    for method in ("exact", "simulate"):
        result = sweep("trust-and-churn", {QUIT: [0.3]}, set=SHORT, outcome=outcome, method=method)
        row = result.to_polars().row(by_predicate=pl.col("model") == "bold", named=True)
        assert row.get("true_outcome", row["outcome"]) == pytest.approx(effect(known).value)
        assert row["outcome"] == pytest.approx(effect(known).value, abs=4 * row["outcome_se"])
        assert row["effect_wrong"] == pytest.approx(wrong, abs=0.01 if method != "exact" else 1e-12)
        assert row["effect_solved"] == row["induced"]
        assert result.comparisons["bold"].losses == 1


def test_tipping_points_follow_the_outcome(sweep):
    result = sweep("trust-and-churn", {QUIT: "0:0.6:4"}, set=SHORT, outcome="total:solved")
    (tipping,) = result.tipping_points
    assert truth(tipping.value).comparisons["bold"].total_per_user.value == pytest.approx(
        0, abs=1e-8
    )
    assert result.plot("metrics")


def test_outcomes_that_are_refused(sweep):
    for scenario, outcome, said in (
        ("email-reversal", "total:usble", "Did you mean 'total:usable'"),
        ("email-reversal", "retention", "second episode"),
        ("linear-feedback", "turns", "nobody leaves"),
    ):
        with pytest.raises(InputError, match=said):
            sweep(scenario, "seed=1,2", outcome=outcome)


def test_log_spaced_values(sweep):
    vary = ["users.*.sensitivity=0.01:1:3:log", "design.turns=1:5:3:log"]
    results = sweep("email-reversal", vary).to_polars()
    assert set(results["users.*.sensitivity"]) == {0.01, 0.1, 1}
    assert set(results["design.turns"]) == {1, 2, 5}
    sampled = sweep("email-reversal", "users.*.sensitivity=0.01:1:log", sample="sobol", size=16)
    assert (sampled.to_polars()["users.*.sensitivity"] < 0.1).sum() == 8
    with pytest.raises(InputError, match="above 0"):
        sweep("email-reversal", "users.*.sensitivity=0:1:3:log")


def test_replicates_with_nothing_varied(sweep, tmp_path):
    result = sweep("email-reversal", replicates=3, set={"design.users": 500})
    run = simulator.run(
        "email-reversal", set={"design.users": 500}, replicate=2, out=tmp_path / "r"
    )
    assert result.to_polars()["induced"][2] == run.estimate.comparisons["m1"].induced.value
    assert "over 3 replicates" in simulator.report(result.folder).read_text()
    assert sweep(result.folder, force=False).comparisons == result.comparisons


def test_many_paths_fit_a_terminal(sweep):
    states = [f"users.{who}.states.wary.sensitivity" for who in ("developers", "learners")]
    vary = dict.fromkeys([QUIT, *states, "models.bold.quality.debug.bluffed"], "0:0.5")
    printed = str(sweep("trust-and-churn", vary, set=SHORT, sample="sobol", size=4))
    assert max(len(line) for line in printed.splitlines()[:-1]) <= 100 and f"A: {QUIT}" in printed


def test_a_figure_for_a_paper(sweep):
    what = "email-reversal", "users.*.sensitivity=0:1:3"
    few = {"set": {"users.writers.opening.difficult": 0.05}, "force": False}
    sweep(*what, **few)
    figure = sweep(*what, label="users.*.sensitivity=Sensitivity", **few).plot(None, (4, 3), False)
    texts = {text.get_text() for text in figure.findobj(Text)}
    assert {"Sensitivity", "0.3437"} <= texts and not any("runs from" in text for text in texts)
    assert figure.get_size_inches() == pytest.approx([4, 3])
    with pytest.raises(InputError, match="is not varied"):
        sweep(*what, label="seed=Seed", **few)


@pytest.mark.parametrize(
    "up", ["users.writers.opening.difficult=0.01:0.3:4:log", "design.assign=user,turn"]
)
def test_heat_maps(sweep, up):
    result = sweep("email-reversal", ["users.*.sensitivity=0:1:4", up])
    (panel,) = next(iter(result._view_().exhibits())).panels
    results = result.to_polars()
    assert sorted(panel.values.values()) == sorted(results["induced"])
    assert len(panel.hatched) == results["reversal"].sum() > 0
    assert result.plot("map").axes[0].get_yscale() == ("log" if "log" in up else "linear")


@pytest.mark.parametrize(
    ("vary", "wins", "losses", "better"),
    [
        ("analysis.metric=solved,cost", 1, 1, "unknown"),
        ("analysis.metric=cost", 0, 1, "lower"),
        ("metrics.solved.better=lower,higher", 1, 1, "unknown"),
    ],
)
def test_each_point_is_won_in_its_own_direction(sweep, coin, vary, wins, losses, better):
    coin["responses"] = {"failed": {"solved": 0, "cost": 0}, "solved": {"solved": 1, "cost": 1}}
    coin["metrics"] = {"solved": {"better": "higher"}, "cost": {"better": "lower"}}
    result = sweep(coin | {"analysis": {"metric": "solved"}}, vary)
    own = result.comparisons["m1"]
    assert (own.wins, own.losses, result.better) == (wins, losses, better)
