"""Paths, `--set` and `--vary`."""

import pytest

from simulator.messages import InputError
from simulator.scenario import load, parse_axis, read_draft, to_dict
from simulator.scenario.resolved import Axis, Beta

ROW = "models.m0.quality.routine"


def at(scenario, *keys):
    value = to_dict(scenario)
    for key in keys:
        value = value[key]
    return value


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("seed=5", 5),
        ("design.episodes=3", 3),
        ("design.split.m1=10%", {"m0": 0.9, "m1": 0.1}),
        ("users.writers.opening.difficult=0.05", {"routine": 0.95, "difficult": 0.05}),
        ("users.writers.opening.routine=0.7", {"routine": 0.7, "difficult": 0.3}),
        ("users.writers.habit.leave=0.25", {"routine": 0.75, "leave": 0.25}),
        (f"{ROW}.generic=0.5", {"unusable": 0.25, "generic": 0.5, "excellent": 0.25}),
        (f"{ROW}.generic=1", {"generic": 1}),
        ("flaws.lost.m1=0.2", {"m1": 0.2}),
        ("flaws.classifier.routine.other=0.2", {"routine": 0.8, "other": 0.2}),
        ("flaws.judge.mistakes.unusable.generic=0.1", {"unusable": 0.9, "generic": 0.1}),
    ],
)
def test_one_setting(email, setting, expected):
    keys = setting.partition("=")[0].split(".")
    keys = keys[:-1] if isinstance(expected, dict) else keys
    assert at(load(email(), [setting]), *keys) == expected


def test_lists_and_flow_values(email):
    settings = [
        "users.writers.reactions.0.next={quit: 0.5, same: 0.5}",
        "users.writers.sensitivity={beta: [1, 2]}",
        "users.writers.sensitivity.beta.1=4",
    ]
    writers = load(email(), settings).users["writers"]
    assert writers.reactions[0].next == {"same": 0.5, "quit": 0.5}
    assert writers.sensitivity == Beta(1, 4)


@pytest.mark.parametrize("step", [1, -1])
def test_entries_set_together_keep_their_values(email, step):
    settings = [f"{ROW}.unusable=0.5", f"{ROW}.excellent=0.3"][::step]
    row = load(email(), settings).models["m0"].quality["routine"]
    assert row == {"unusable": 0.5, "generic": 0.2, "excellent": 0.3}


def test_a_later_setting_of_the_whole_wins(email):
    scenario = load(email(), [f"{ROW}.unusable=0.5", f"{ROW}=generic"])
    assert scenario.models["m0"].quality["routine"] == {"generic": 1}


def test_wildcards(every_key):
    scenario = load(every_key, {"users.*.sensitivity": 0.3, "models.*.quality.*.bad": 0.25})
    assert {segment.sensitivity for segment in scenario.users.values()} == {0.3}
    rows = [row for model in scenario.models.values() for row in model.quality.values()]
    assert rows == [{"bad": 0.25, "good": 0.75}] * 6


def test_dotted_names_and_aliases(every_key):
    models = load(every_key, ["models.gpt-4.1.quality.3.10.bad=0.5"]).models
    assert models["gpt-4.1"].quality["3.10"] == {"bad": 0.5, "good": 0.5}
    assert models["gpt-4"].quality["3.10"] == {"good": 1}


def test_shares(every_key):
    users = load(every_key, ["users.novices.share=0.7", "users.pros.states.calm.share=0.6"]).users
    assert [segment.share for segment in users.values()] == [0.1, 0.7, 0.2]
    assert [state.share for state in users["pros"].states.values()] == [0.6, 0.4]


def test_chances_are_not_rescaled(every_key):
    assert load(every_key, ["flaws.lost.gpt-4=0.5"]).flaws.lost == {"gpt-4": 0.5, "gpt-4.1": 0.1}


def test_a_state_starts_from_what_it_inherits(every_key):
    path = "users.pros.states.calm"
    settings = {f"{path}.habit.quit": 0.5, f"{path}.drift.wary": 0.1, f"{path}.opening.3.10": 0.5}
    calm = load(every_key, settings).users["pros"].states["calm"]
    assert calm.habit[0].next == {"same": 0.4, "leave": 0.1, "quit": 0.5}
    assert calm.drift == {"calm": 0.9, "wary": 0.1}
    assert calm.opening == {"easy": 0.25, "hard": 0.25, "3.10": 0.5}


def test_a_plain_habit_is_also_its_only_rule(every_key):
    plain = load(every_key, ["users.pros.habit.leave=0.5"])
    assert load(every_key, ["users.pros.habit.0.next.leave=0.5"]) == plain
    assert plain.users["pros"].habit[0].next == {"same": 0.5, "leave": 0.5}


def test_null_removes_a_key(every_key):
    assert load(every_key, ["flaws=null"]).flaws is None
    reaction = load(every_key, ["users.pros.reactions.0.when.state=~"]).users["pros"].reactions[0]
    assert reaction.when.state is None


def test_drafts_are_independent(email):
    draft = read_draft(email())
    before = draft.resolve()
    assert draft.with_values({"design.turns": 9}).resolve().design.turns == 9
    with pytest.raises(InputError, match=r"^design\.turns=0: design\.turns: 0 is out of range"):
        draft.with_values({"design.turns": 0}).resolve()
    assert draft.resolve() == before


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("seed", "expected PATH=VALUE"),
        ("seed=", "expected PATH=VALUE"),
        ("seed=[1", "is not valid YAML"),
        ("seed.x=1", "seed: is one value"),
        ("design.user=5", "design.user: unknown key. Did you mean 'users'?"),
        ("users.writer.sensitivity=1", "users: has no 'writer'. Did you mean 'writers'?"),
        ("models.m2={quality: {}}", "models: has no 'm2'"),
        ("users.writers.opening.dificult=0.1", "users.writers.opening: has no 'dificult'. Did"),
        ("flaws.classifier.routine.dificult=0.1", "flaws.classifier.routine: has no 'dificult'"),
        ("users.writers.reactions.3.next=quit", "users.writers.reactions: has no item '3'. Use 0"),
        ("users.writers.sensitivity=0,5", "users.writers.sensitivity: '0,5' has a decimal comma"),
        ("users.writers.reactions.0.next.leave=0.5", "users.writers.reactions.0.next: nothing"),
        ("users.writers.share=0.5", "users: nothing says where the remaining 0.5 should go"),
        (f"{ROW}.generic=1.5", "1.5 is out of range"),
        (f"{ROW}.*=0.5", f"{ROW}: the values set add up to 1.5"),
        ("benchmarks.*.size=5", "benchmarks: has no benchmarks for * to match"),
    ],
)
def test_refusals_name_the_setting(email, setting, cause):
    with pytest.raises(InputError) as caught:
        load(email(), [setting])
    assert str(caught.value).startswith(f"--set {setting}: {cause}")


def test_rescaling_does_not_hide_a_fault_of_the_file(email):
    path = email("generic: 0.8", "generic: 0.08")
    with pytest.raises(InputError, match=r"s\.yaml:12: .* add up to 0\.38\..* after --set"):
        load(path, [f"{ROW}.unusable=0.2"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("0:0.4:5", (0.0, 0.1, 0.2, 0.3, 0.4)),
        ("2:20:4", (2, 8, 14, 20)),
        ("1:-1:3", (1, 0, -1)),
        ("0%:50%:3", (0.0, 0.25, 0.5)),
        ("1e3, 2e3", (1000, 2000)),
        ("0,0.5", (0.0, 0.5)),
        ("[1, 2]", (1, 2)),
        ("turn,llama3:8b", ("turn", "llama3:8b")),
        ("0,7d", ("0", "7d")),
    ],
)
def test_axes(values, expected):
    assert repr(parse_axis(f"a.b={values}")) == repr(Axis("a.b", expected))


def test_a_bare_range_says_so():
    assert parse_axis("a=0:0.5") == Axis("a", (0, 0.5), bare_range=True)


def test_a_control_is_a_name_even_if_it_looks_like_a_number():
    assert parse_axis("analysis.control=3.10,3.1").values == ("3.10", "3.1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a", "expected PATH=VALUES"),
        ("a=", "expected a number or a name, found nothing"),
        ("a=0:1:0.1", "the last part of a range counts its values"),
        ("a=0:1:1e9", "Use a whole number from 2 to 100,000"),
        ("a=0:x:3", "expected a finite number"),
        ("a=0,1:0,9:5", "mixes commas with a range"),
        ("a=0,5,0,7", "has the value 0 more than once"),
        ("a=1:1:3", "Move the ends further apart"),
    ],
)
def test_bad_axes(text, cause):
    with pytest.raises(InputError, match=f"^--vary {text}: .*{cause}"):
        parse_axis(text)
