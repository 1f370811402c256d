"""Drawn metrics, activity, rhythm, ramps and the period before, against hand calculations."""

import polars as pl
import pytest
from scipy import stats

import simulator
from simulator.scenario import load

LATENCY = {
    "better": "lower",
    "user_sd": 0.5,
    "draw": [
        {"when": {"response": "solved"}, "lognormal": {"mean": 300, "sd": 100}},
        {"gamma": {"mean": 100, "sd": 50}},
    ],
}


def turns(scenario, folder, settings=()):
    return pl.read_parquet(simulator.run(scenario, set=settings, out=folder).folder / "turns")


@pytest.mark.parametrize(
    "feature",
    [
        {"metrics": {"latency": {"user_sd": 0.5, "draw": [{"poisson": {"mean": 9}}]}}},
        {"design.before": 3},
        {"design.shadow": 0.5},
        {"calendar": {"weekdays": [5, 5, 5, 5, 5, 1, 1]}},
        {"users.writers.activity": {"poisson": {"mean": 2}}},
    ],
)
def test_a_feature_leaves_the_conversations_as_they_were(feature, tmp_path):
    small = {"design.users": 300, "design.episodes": 4}
    plain = turns("email-reversal", tmp_path / "plain", small)
    rows = turns("email-reversal", tmp_path / "with", small | feature).select(plain.columns)
    assert rows.equals(plain.join(rows, ["user_id", "episode"], "semi", maintain_order="left"))
    assert (len(rows) < len(plain)) == ("users.writers.activity" in feature)


def test_a_drawn_metric_s_effect_and_error(coin):
    settings = {"metrics": {"latency": LATENCY}, "analysis.metric": "latency"}
    effect = simulator.exact(coin, set=settings).comparisons["m1"].induced

    def of_a_user_s_mean(mean, sd):
        return (1 + 0.5**2) * (mean**2 + sd**2 / 2) - mean**2

    assert effect.value == pytest.approx(200)
    variance = (of_a_user_s_mean(300, 100) + of_a_user_s_mean(100, 50)) / 100
    assert effect.se == pytest.approx(variance**0.5)


def test_a_few_users_have_thousands_of_episodes(coin, tmp_path):
    coin["users"] = {
        "all": coin["users"]["all"] | {"activity": {"normal": {"mean": 1.5, "sd": 0}}},
        "bots": {"like": "all", "share": 0.01, "activity": {"normal": {"mean": 5000, "sd": 0}}},
    }
    rows = turns(coin, tmp_path, {"design.users": 1000, "design.episodes": 3000})
    most = rows.group_by("segment", "user_id").agg(pl.max("episode")).drop("user_id").unique()
    assert sorted(most.rows()) == [("all", 2), ("bots", 3000)]


def test_arrivals_follow_the_rhythm(coin, tmp_path):
    weekdays, hours = [4, 4, 4, 4, 2, 1, 1], [1] * 12 + [3] * 12
    calendar = {"enrolment": "7d", "weekdays": weekdays, "hours": hours}
    rows = turns(coin, tmp_path, {"design.users": 8000, "calendar": calendar})
    when = pl.col("timestamp").dt
    counts = rows.filter(turn=1).group_by(day=when.weekday(), late=when.hour() >= 12).len()
    expected = [8000 * day / 20 * part for day in weekdays for part in (0.25, 0.75)]
    assert stats.chisquare(counts.sort("day", "late")["len"], expected).pvalue > 0.001


def test_a_ramp_alone_separates_identical_models(coin):
    coin["models"]["m0"] = {"like": "m1"}
    coin["design"] |= {"split": {"m0": 0.9, "m1": 0.1}}
    coin["design"] |= {"ramp": [{"from": "1d", "split": {"m0": 0.5, "m1": 0.5}}]}
    coin["users"]["all"] |= {"arrives": [0, "1d"]}
    coin["users"]["late"] = {"like": "all", "arrives": ["1d", "2d"], "opening": "hard"}
    m1 = simulator.exact(coin).comparisons["m1"]
    assert m1.induced.value == pytest.approx(0, abs=1e-12)
    assert m1.measured.value == pytest.approx(0.1 / 0.6 - 0.9 / 1.4)


def test_like_changes_only_what_is_given(coin):
    short = coin["models"] | {"m1": {"like": "m0", "quality": {"easy": "solved"}}}
    assert load(coin | {"models": short}).models == load(coin).models
    circle = {"m0": {"like": "m1"}, "m1": {"like": "m0"}}
    with pytest.raises(simulator.InputError, match="like"):
        load(coin | {"models": circle})


def test_the_period_before_is_with_the_control_in_every_format(coin, tmp_path):
    run = simulator.run(
        coin, set={"design.before": 3, "analysis.control": "m1"}, out=tmp_path / "r"
    )
    for to, table in (("warehouse", "assignments"), ("per-user", "users")):
        simulator.export(run.folder, to=to, out=tmp_path / to)
        before = pl.read_parquet(tmp_path / to / table).select("pre_turns", "pre_solved")
        assert before.unique().rows() == [(6, 1.0)]
    simulator.export(run.folder, to="otel", out=tmp_path / "otel")
    assert "pre_solved" in (tmp_path / "otel" / "traces.jsonl").read_text()


def test_a_ramp_of_one_model_changes_no_split(coin, tmp_path):
    del coin["models"]["m0"]
    coin["design"]["ramp"] = [{"from": "2d", "split": "m1"}]
    estimate = simulator.run(coin, out=tmp_path).estimate
    assert estimate.models["m1"].mean.value == 1
    assert "split_changed" not in {notice.code for notice in estimate.warnings}
