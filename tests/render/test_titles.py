"""A headline, title or caption claims no more than the numbers show."""

import polars as pl

import simulator


def charts(result):
    return {exhibit.name: exhibit for exhibit in result._view_().exhibits()}


def test_an_effect_that_replicates_cannot_see_is_not_called_absent():
    class Same(simulator.LinearUserAgent):
        pass

    set = {"design.users": 20, "design.turns": 2, "models.*.sensitivity": 0.5}
    set |= {"models.m0.intercept": 0, "models.m1.intercept": 0.001}
    result = simulator.power("linear-feedback", set=set, agents=Same, replicates=4, workers=1)
    assert result.comparisons["m1"].users is None
    assert "users needed are unknown" in result._view_().headline
    assert charts(result)["power"].title == "The users needed are unknown"
    assert "no exact truth" in charts(result)["estimators"].title


def test_a_test_by_turn_is_not_called_a_benchmark(coin):
    result = simulator.power(coin, set={"design.assign": "turn"}, replicates=2, workers=1)
    assert charts(result)["estimators"].panels[0].rows[0].label == "The test as assigned"


def test_an_unclear_effect_is_no_decision_that_nothing_can_flip():
    scores = pl.DataFrame(
        {"model": ["old"] * 4 + ["new"] * 4, "prompt": "all", "score": [0, 1, 0, 1, 1, 0, 1, 1]}
    )
    result = simulator.screen(mix={"all": 1}, scores=scores, control="old")
    assert charts(result)["shift"].title == "new is too close to call before any shift"


def test_a_shift_spread_over_many_types_is_still_a_shift(coin):
    types = [f"t{n}" for n in range(300)]
    coin["prompts"] = types
    for name, response in (("m0", "failed"), ("m1", "solved")):
        coin["models"][name]["quality"] = dict.fromkeys(types, response)
    first, second = (dict.fromkeys(half, 1 / 150) for half in (types[:150], types[150:]))
    reactions = [
        {"when": {"response": "failed"}, "next": first},
        {"when": {"response": "solved"}, "next": second},
    ]
    coin["users"]["all"] |= {"opening": first, "reactions": reactions}
    result = simulator.exact(coin)
    assert round(result.comparisons["m1"].tv.value, 9) == 0.5
    assert "much the same" not in charts(result)["mix"].title


def test_a_chart_that_is_cut_short_does_not_say_that_nobody_leaves():
    rows = [
        (user, "ab"[user % 2], turn, (user + turn) % 3)
        for user in range(200)
        for turn in range(1, 4 if user < 4 else 3)
    ]
    log = pl.DataFrame(rows, ["user_id", "model", "turn", "score"], orient="row")
    caption = charts(simulator.estimate(log, control="a"))["turns"].caption
    assert "Too few users go beyond turn 2" in caption and "Nobody leaves" not in caption


def test_a_forecast_by_user_promises_no_replay():
    rows = [(user, turn, "all", (user + turn) % 2) for user in range(10) for turn in (1, 2)]
    log = pl.DataFrame(rows, ["user_id", "turn", "prompt", "score"], orient="row")
    scores = pl.DataFrame({"model": "new", "prompt": "all", "score": [1, 1, 1, 0]})
    result = simulator.fit(log, control="old", scores=scores, weighting="user", resamples=20)
    assert charts(result)["forecast"].title == "The live forecast for new is +0.2500"


def test_each_finding_from_a_flawed_log_names_its_model(coin, tmp_path):
    coin["models"]["m2"] = coin["models"]["m0"]
    said = " ".join(
        simulator.run(coin | {"flaws": {"duplicated": 0.1}}, out=tmp_path / "run")._view_().findings
    )
    assert said.count("That is the clean log") == 1 and "the A/B test of m2" in said
