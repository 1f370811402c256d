"""Input past a limit is refused, and costly detail skipped, without the time that it asks for."""

import sys

import pytest

import simulator

ALIASES = "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
STATES = "{" + ", ".join(f"s{n}: {{share: {float(n == 0)}}}" for n in range(5000)) + "}"


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's resource limits")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "email-reversal", "--set", "design.users=1e15"], "4,000,000,000"),
        (["run", "email-reversal", "--set", "design.turns=1e9"], "10,000"),
        (["run", "email-reversal", "--set", "benchmarks.balanced.size=1e12"], "5,000,000"),
        (["exact", "email-reversal", "--set", f"users.writers.states={STATES}"], "limit is 100."),
        (["exact", "aliases.yaml"], "2,000,000 keys and values"),
        (
            ["sweep", "email-reversal", "--vary", "users.writers.sensitivity=0:1:1e12"],
            "2 to 100,000",
        ),
        (
            [
                "sweep",
                "email-reversal",
                "--vary",
                "seed=1:9999:9999",
                "--vary",
                "design.turns=1:9999:9999",
            ],
            "1,000,000 points",
        ),
        (["power", "email-reversal", "--replicates", "1000000000000"], "2 to 1,000,000"),
    ],
    ids=["users", "turns", "items", "states", "aliases", "values", "grid", "replicates"],
)
def test_refused_under_a_cap(cli, arguments, words):
    (cli.folder / "aliases.yaml").write_text(ALIASES + "prompts: *a11\n")
    assert words in cli(*arguments, status=2, preexec_fn=capped).stderr
    assert not (cli.folder / "outputs").exists()


def wide(coin, prompts, models, turns):
    names = [f"type{index}" for index in range(prompts)]
    quality = {name: {"failed": 0.5, "solved": 0.5} for name in names}
    opening = dict.fromkeys(names, 1 / prompts)
    return coin | {
        "design": {"users": 400, "turns": turns},
        "prompts": names,
        "models": {f"m{index}": {"quality": quality} for index in range(models)},
        "users": {"all": {"sensitivity": 1, "opening": opening}},
        "benchmarks": {"same": {"mix": opening, "size": 50}},
    }


@pytest.mark.parametrize("limit", ["split._MOST_PAIRS_OF_TYPES", "by_type._MOST_SHARES"])
def test_costly_detail_is_left_out_and_the_effects_stay(coin, limit, tmp_path, monkeypatch):
    scenario = wide(coin, prompts=20, models=3, turns=4)
    whole = simulator.run(scenario, out=tmp_path / "whole")
    monkeypatch.setattr(f"simulator.effects.{limit}", 100)
    brief = simulator.run(scenario, out=tmp_path / "brief")
    for full, own in ((whole.estimate, brief.estimate), (whole.truth, brief.truth)):
        codes = [{notice.code for notice in result.warnings} for result in (full, own)]
        assert codes[1] - codes[0] == {"detail_left_out"}
        for effect in ("induced", "performance", "composition"):
            before, after = (vars(getattr(r.comparisons["m1"], effect)) for r in (full, own))
            assert after == pytest.approx(before)
        by_type, by_step = own.comparisons["m1"].by_prompt, own.models["m1"].by_turn[0].mix
        assert (bool(by_type), bool(by_step)) == ("SHARES" in limit, "PAIRS" in limit)
    assert "detail_left_out" in brief._repr_html_()
    assert "detail_left_out" in simulator.report(brief.folder).read_text(encoding="utf-8")


def test_a_run_does_not_wait_for_a_slow_truth(coin, tmp_path):
    coin["users"]["all"]["sensitivity"] = {"beta": [2, 2]}
    slow = {"design.users": 20, "design.turns": 2000, "analysis.weighting": "user"}
    result = simulator.run(coin, set=slow, out=tmp_path)
    (notice,) = result.warnings
    assert (result.truth, notice.code) == (None, "no_exact_truth")
    assert "simulator exact" in notice.message
