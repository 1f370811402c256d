"""Valid scenarios are read as meant."""

import json
import pickle
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

from simulator.messages import InputError
from simulator.scenario import digest, json_schema, load, read_draft, shipped, to_dict
from simulator.scenario import resolved as s

DOCS = Path(__file__).parents[2] / "docs"


def test_defaults(email):
    scenario = load(email())
    assert (scenario.name, scenario.seed, scenario.notices) == ("s", 0, ())
    assert scenario.design == s.Design(20000, 2, 1, {"m0": 0.5, "m1": 0.5})
    assert scenario.analysis == s.Analysis("usable", "pooled", "m0")
    assert (scenario.calendar, scenario.flaws, scenario.sweep) == (None, None, None)


def test_every_key(every_key):
    scenario = load(every_key)
    pros, model = scenario.users["pros"], scenario.models["gpt-4.1"]
    assert scenario.notices == ()
    assert scenario.prompts == ("easy", "hard", "3.10")
    assert list(scenario.design.split.items()) == [("gpt-4", 0.25), ("gpt-4.1", 0.75)]
    assert list(scenario.responses["good"].items()) == [("right", 1), ("liked", 2.5)]
    assert [segment.share for segment in scenario.users.values()] == [0.2, 0.4, 0.4]
    assert pros.sensitivity == s.Beta(2, 5)
    assert pros.habit == (s.Habit(s.When(), {"same": 0.8, "leave": 0.2}),)
    assert list(pros.habit[0].next) == ["same", "leave"]
    assert pros.states["calm"] == s.State(1.0)
    assert pros.states["wary"].drift == {"calm": 0.1, "wary": 0.9}
    assert pros.reactions == (
        s.Reaction(s.When(("easy", "hard"), ("bad",), ("calm",)), {"leave": 1}, {"wary": 1}),
    )
    assert model.memory.names == ("new", "cold", "frozen", "warm")
    assert model.overrides[0].when == s.When(("hard",), None, None, ("pros",), ("frozen", "warm"))
    assert scenario.benchmarks["replay"] == s.Benchmark(20, "shadow")
    assert scenario.benchmarks["personas"] == s.Benchmark(30, "puppets", {"hard": 1}, ("pros",), 2)
    assert scenario.calendar == s.Calendar(
        datetime(2026, 3, 1, tzinfo=UTC), 14 * 86400, 129600, 45, datetime(2026, 4, 1, tzinfo=UTC)
    )
    assert scenario.flaws == s.Flaws(
        s.Ratings(("liked",), {"bad": 0.3, "good": 1}),
        s.Judge(("right",), {"bad": {"bad": 0.8, "good": 0.2}}),
        {"hard": {"hard": 0.75, "other": 0.25}},
        {"gpt-4": 0.1, "gpt-4.1": 0.1},
        {"gpt-4": 0.05},
        0.01,
    )
    axes = s.Axis("users.novices.sensitivity", (0, 1), True), s.Axis("design.turns", (2, 9))
    assert scenario.sweep == s.SweepPlan(axes, (), "sobol", 16, "simulate", 3)


def test_puppets_default_to_every_segment_and_the_test_s_episodes(every_key):
    puppets = load(every_key, ["benchmarks.plain.design=puppets"]).benchmarks["plain"]
    assert (puppets.segments, puppets.history) == (("pros", "novices", "others"), 4)


def test_linear(linear):
    scenario = load(linear, ["users.everyone.sensitivity=-1.5"])
    assert scenario.models["m1"] == s.LinearModel(0.2, 0.8, 1.0)
    assert scenario.users == {"everyone": s.LinearSegment(1.0, 0.0, -1.5, 1.0)}
    assert scenario.analysis.metric == "response"


@pytest.mark.parametrize("text", ["2e4", "20_000", "20 000", "20000.0", "'20000'", "020000"])
def test_whole_numbers(email, text):
    users = load(email("20000", text)).design.users
    assert (users, type(users)) == (20000, int)


def test_the_largest_seed_is_exact(email):
    assert load(email(extra=f"seed: {2**63 - 1}")).seed == 2**63 - 1


@pytest.mark.parametrize("text", ["7e-2", "7%", "7 %", ".07", "7/100", "+0.07"])
def test_fractions(email, text):
    assert load(email("1.0", text)).users["writers"].sensitivity == 0.07


@pytest.mark.parametrize("name", ["no", "on", "3.10", "007", "日本語", "null", "a b", "2026-01-01"])
def test_names(email, name):
    scenario = load(email("difficult", name, "m1", name, extra=f"analysis: {{control: {name}}}"))
    assert scenario.prompts == ("routine", name)
    assert scenario.analysis.control == name
    assert scenario.users["writers"].reactions[2].next == {name: 1}


def test_null_is_left_out(email):
    assert load(email(extra="calendar: null\nflaws:\nseed: ~")) == load(email())


def test_true_and_false_are_scores(email):
    assert load(email("usable: 0}", "usable: false}", "usable: 1}", "usable: True}")) == load(
        email()
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings(email, encoding, newline):
    path = email("difficult", "日本語")
    expected = load(path)
    path.write_bytes(path.read_text("utf-8").replace("\n", newline).encode(encoding))
    assert load(path) == expected


def test_anchors_and_merges(email):
    path = email(
        *("design:", "x-base: &base {sensitivity: 0.25, opening: difficult}\ndesign:"),
        extra="  readers: {sensitivity: 0.5, <<: *base}",
    )
    assert load(path).users["readers"] == s.Segment(0.5, 0.5, {"difficult": 1})


@pytest.mark.parametrize("third", ["0.333", "0.33", "33.3%"])
def test_thirds_are_rescaled_with_a_note(email, third):
    row = f"{{unusable: {third}, generic: {third}, excellent: {third}}}"
    scenario = load(email("{unusable: 0.7, generic: 0.3}", row))
    assert list(scenario.models["m0"].quality["difficult"].values()) == pytest.approx([1 / 3] * 3)
    (notice,) = scenario.notices
    assert notice.code == "rescaled"
    assert notice.message.startswith("s.yaml:13: models.m0.quality.difficult: ")
    assert load(scenario).notices == scenario.notices
    assert load(to_dict(scenario)) == scenario


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("14d", 1209600), ("2 days", 172800), ("5min", 300), ("1d 12h", 129600), ("0", 0)],
)
def test_durations(email, text, seconds):
    assert load(email(extra=f"calendar: {{enrolment: {text}}}")).calendar.enrolment == seconds


@pytest.mark.parametrize(
    ("edits", "extra", "message"),
    [
        ((), "      - {next: quit}", "s.yaml:26: users.writers.reactions.3: can never match: earl"),
        (
            ("{response: unusable}", "{prompt: difficult, response: excellent}"),
            "",
            "s.yaml:23: users.writers.reactions.0: can never match: no model gives",
        ),
        (
            (),
            "    habit: [{next: same}, {when: {prompt: routine}, next: quit}]",
            "s.yaml:26: users.writers.habit.1: can never match",
        ),
    ],
)
def test_dead_rules(email, edits, extra, message):
    (notice,) = load(email(*edits, extra=extra)).notices
    assert notice.code == "unreachable_rule"
    assert notice.message.startswith(message)


def test_an_override_can_make_a_rule_reachable(email):
    path = email("{response: unusable}", "{prompt: difficult, response: excellent}")
    override = "models.m1.overrides=[{when: {prompt: difficult}, quality: excellent}]"
    assert load(path, [override]).notices == ()


def test_a_segment_left_without_users(email):
    path = email(extra="  readers: {share: 1, sensitivity: 0, opening: routine}")
    assert [notice.code for notice in load(path).notices] == ["empty_segment"]


def test_python_values(email):
    written = to_dict(load(email()))
    written["design"]["users"] = np.int64(50)
    written["prompts"] = np.array(written["prompts"])
    written["users"]["writers"]["sensitivity"] = {"beta": (np.float32(2), 3)}
    written["calendar"] = {"start": date(2027, 1, 2), "turn_gap": timedelta(minutes=2)}
    scenario = load(written)
    assert json.loads(json.dumps(to_dict(scenario)))["design"]["users"] == 50
    assert scenario.users["writers"].sensitivity == s.Beta(2, 3)
    assert scenario.calendar == s.Calendar(datetime(2027, 1, 2, tzinfo=UTC), turn_gap=120)


def test_a_scenario_built_in_python_is_checked(email):
    scenario = load(email())
    with pytest.raises(InputError, match=r"design\.turns: 0 is out of range"):
        load(replace(scenario, design=replace(scenario.design, turns=0)))


def test_round_trips(every_key, tmp_path):
    for path in [every_key, *shipped().values()]:
        scenario = load(path)
        (tmp_path / "copy.json").write_text(json.dumps(to_dict(scenario), indent="\t"))
        assert load(tmp_path / "copy.json") == scenario
        assert digest(load(to_dict(scenario))) == digest(scenario)
        assert pickle.loads(pickle.dumps(read_draft(path))).resolve() == scenario


def test_digest(email):
    original = digest(load(email()))
    respelt = email("{unusable: 0.7, generic: 0.3}", "{generic: 30%, unusable: 7e-1} # hard")
    assert digest(load(respelt)) == original
    assert digest(load(email("[routine, difficult]", "[difficult, routine]"))) != original
    assert digest(load(email(), ["seed=1"])) != original


def test_manifests(every_key, tmp_path):
    scenario = load(every_key, {"name": "😀"})
    manifest = {"tool": "simulator", "format": 1, "scenario": to_dict(scenario)}
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert load(tmp_path) == load(tmp_path / "manifest.json") == scenario
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 2}))
    with pytest.raises(InputError, match=r"manifest\.json: has format 2, and this release reads"):
        load(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest)[:-9])
    with pytest.raises(InputError, match=r"manifest\.json: is damaged"):
        load(tmp_path)


def test_shipped_names(email):
    path = email("20000", "5")
    Path("email-reversal").mkdir()
    assert load("email-reversal").design.users == 20000
    with pytest.raises(InputError, match="Did you mean 'email-reversal'"):
        load("email-reversl")
    path.rename("email-reversal.yaml")
    assert load("email-reversal").design.users == 5


def test_the_published_schema_is_current():
    published = json.loads((DOCS / "scenario.schema.json").read_text("utf-8"))
    assert published == json_schema(), "Regenerate it as docs/reference/scenarios.md says."


def test_the_schema_accepts_our_files_and_refuses_a_misspelt_key(every_key):
    jsonschema.Draft7Validator.check_schema(json_schema())
    validator = jsonschema.Draft7Validator(json_schema())
    for path in [every_key, *shipped().values()]:
        typed = json.loads(json.dumps(yaml.safe_load(path.read_text("utf-8")), default=str))
        validator.validate(typed)
        validator.validate(to_dict(load(path)))
        assert not validator.is_valid(typed | {"sed": 1})


def test_the_reference_s_example_loads_and_it_names_every_key(tmp_path):
    page = (DOCS / "reference" / "scenarios.md").read_text("utf-8")
    (tmp_path / "example.yaml").write_text(page.split("```yaml\n")[1].split("```")[0])
    assert load(tmp_path / "example.yaml").prompts == ("routine", "difficult")

    def keys(schema):
        children = schema.values() if isinstance(schema, dict) else schema
        own = set(schema.get("properties", ())) if isinstance(schema, dict) else set()
        return own.union(*(keys(each) for each in children if isinstance(each, dict | list)))

    assert [key for key in keys(json_schema()) if f"{key}`" not in page] == []
