"""Invalid scenarios are refused with their file, line, key and cause."""

import pytest

from simulator.messages import InputError
from simulator.scenario import load, to_dict


def faults(source, settings=()):
    with pytest.raises(InputError) as caught:
        load(source, settings)
    return str(caught.value).splitlines()


ROW = "13: models.m0.quality.difficult"
WRITERS = "users.writers"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sensitivity", "sensitivty", f"20: {WRITERS}.sensitivty: unknown key. Did you mean 'sens"),
        ("    opening: routine\n", "", f"19: {WRITERS}.opening: is missing"),
        ("opening: routine", "opening: rutine", f"21: {WRITERS}.opening.rutine: unknown prompt"),
        ("opening: routine", "opening: leave", f"21: {WRITERS}.opening.leave: unknown prompt"),
        ("opening: routine", "opening: [routine]", f"21: {WRITERS}.opening: expected a distrib"),
        ("response: generic", "response: generik", f"24: {WRITERS}.reactions.1.when.response: unk"),
        ("response: generic", "response: []", f"24: {WRITERS}.reactions.1.when.response: has no"),
        ("response: generic", "response: ", f"24: {WRITERS}.reactions.1.when.response: has no val"),
        ("response: generic", "state: calm", f"24: {WRITERS}.reactions.1.when.state: unknown stat"),
        ("next: leave", "become: calm", f"23: {WRITERS}.reactions.0.become.calm: unknown state"),
        (", next: leave", "", f"23: {WRITERS}.reactions.0: does nothing"),
        (
            "  turns: 2",
            "  turns: 2\n  turns: 3",
            "4: design.turns: is given twice, first on line 3",
        ),
        ("generic: 0.3", "generic: 0.2", f"{ROW}: the probabilities add up to 0.9."),
        ("generic: 0.3", "generic: 0.29", f"{ROW}: the probabilities add up to 0.99."),
        ("generic: 0.3", "generic: 0,3", f"{ROW}.generic: '0,3' has a decimal comma. Write 0.3."),
        ("generic: 0.3", "generic:0.3", f"{ROW}: 'generic:0.3' has no value. Put a space"),
        ("generic: 0.3", "generic: -0.3", f"{ROW}.generic: -0.3 is out of range"),
        ("generic: 0.3", "generic: 30", f"{ROW}.generic: 30 is out of range"),
        ("difficult: {unusable: 0.7", "dificult: {unusable: 0.7", "13: models.m0.quality.dificult"),
        ("      difficult: {unusable: 0.7, generic: 0.3}\n", "", "11: models.m0.quality: lacks"),
        ("1.0", "0,8", f"20: {WRITERS}.sensitivity: '0,8' has a decimal comma"),
        ("1.0", ".nan", f"20: {WRITERS}.sensitivity: expected a finite number"),
        ("1.0", "true", f"20: {WRITERS}.sensitivity: expected a finite number"),
        ("1.0", "1e999", f"20: {WRITERS}.sensitivity: expected a finite number"),
        ("1.0", "{beta: [0, 1]}", f"20: {WRITERS}.sensitivity.beta.0: 0 is out of range"),
        ("1.0", "{beta: [1,5, 2]}", f"20: {WRITERS}.sensitivity.beta: has 3 Beta parameters"),
        ("20000", "20,000", "2: design.users: the comma in '20,000' is ambiguous. Write 20000"),
        ("20000", "20.000", "2: design.users: '20.000' is ambiguous"),
        ("20000", "2.5", "2: design.users: '2.5' is not a whole number"),
        ("20000", "5e9", "2: design.users: 5e9 is out of range. Use a value from 2 to 4,000,000,"),
        ("turns: 2", "turns: 1000\n  episodes: 101", "1: design: episodes x turns is 101 x 1,000"),
        ("turns: 2", "turns: 2\n  split: m0", "4: design.split: gives 'm1' no users"),
        ("difficult]", "difficult, routine]", "4: prompts.2: 'routine' is listed twice"),
        ("generic: {usable: 1}", "generic: {}", "7: responses.generic: has no metrics"),
        ("generic: {usable: 1}", "generic: {Usable: 1}", "7: responses.generic.Usable: differs"),
        ("{usable: 0}", "{usable: 1e101}", "6: responses.unusable.usable: 1e+101 is beyond"),
        ("{usable:", "{Turn:", "6: responses.unusable.Turn: the logs have a column 'turn'"),
        ("  m1:", '  "m\\e[1":', "14: models.m\\x1b[1: the name 'm\\x1b[1' holds a control"),
        ("  turns", "\tturns", "3: is indented with a tab"),
        ("  turns", "\xa0\xa0turns", "3: has the special space"),
        ("turns: 2", "turns:\xa02", "3: has the special space"),
        ("design:", "```yaml\ndesign:", "1: is a Markdown fence"),
        ("next: routine", "next: ｒoutine", f"24: {WRITERS}.reactions.1.next.ｒoutine: unknown"),
        ("difficult]", "difficult", "5: is not valid YAML"),
        ("20000", "!!python/object/apply:print [1]", "2: design.users: has the tag"),
        ("20000", "&a [*a]", "2: design.users.0: uses the alias 'a' before"),
        ("20000", "[" * 25 + "]" * 25, "2: design.users.0: is nested over 20 deep"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_one_edit_is_one_fault(email, old, new, message):
    (fault,) = faults(email(old, new))
    assert fault.startswith(f"s.yaml:{message}")


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("format: 2\nnovelty: 1", "format: is 2, and this release reads format 1"),
        ("kind: lineal", "kind: 'lineal' is not a choice here. Did you mean 'linear'?"),
        ("analysis: {control: m2}", "analysis.control: unknown model 'm2'"),
        ("analysis: {metric: useable}", "analysis.metric: unknown metric 'useable'. Did you"),
        ("    states: {a: {share: 0.5}, b: {}}", "users.writers.states: the states' shares add"),
        ("benchmarks: {b: {size: 9}}", "benchmarks.b.mix: is missing"),
        ("benchmarks: {b: {size: 1, mix: routine}}", "benchmarks.b.size: 1 is out of range"),
        ("benchmarks: {b: {size: 9, design: shadow, mix: routine}}", "benchmarks.b.mix: does not"),
        ("calendar: {enrolment: 14}", "calendar.enrolment: 14 has no unit"),
        ("calendar: {turn_gap: 5m}", "calendar.turn_gap: expected a duration"),
        ("calendar: {turn_gap: 0.5s}", "calendar.turn_gap: is under a second"),
        ("calendar: {start: 01/02/2026}", "calendar.start: expected an ISO date"),
        ("calendar: {end: 2026-01-05, enrolment: 0}", "calendar.end: is not after the start"),
        ("calendar: {end: 2026-01-08}", "calendar.end: is 3 days after the start, but enrolment"),
        ("calendar: {episode_gap: 20000w}", "calendar: timestamps could pass the year 9998"),
        ("flaws: {lost: {m2: 0.1}}", "flaws.lost.m2: unknown model"),
        ("flaws: {ratings: {metrics: stars}}", "flaws.ratings.metrics: unknown metric"),
        ("sweep: {method: exact}", "sweep: needs either 'vary' or 'points'"),
        ("sweep: {vary: {seed: '1:9'}}", "sweep.vary.seed: a grid needs a count"),
        ("sweep: {vary: {seed: '1:9'}, sample: sobol}", "sweep.size: is missing"),
        ("sweep: {vary: {seed: '1:9:3'}, sample: sobol, size: 4}", "sweep.vary.seed: a sample"),
    ],
)
def test_one_addition_is_one_fault(email, extra, message):
    (fault,) = faults(email(extra=extra))
    assert fault.startswith(f"s.yaml:26: {message}")


def test_all_faults_at_once_in_the_file_s_order(email):
    path = email(
        *("turns: 2", "turns: many", "generic: 0.3", "generic: 0.5"),
        *("next: leave", "next: leaves", "{usable: 0}", "{usable: 0, fast: 1}"),
        extra="sed: 1",
    )
    assert [fault.split(": ")[:2] for fault in faults(path)] == [
        ["s.yaml:3", "design.turns"],
        ["s.yaml:7", "responses.generic"],
        ["s.yaml:8", "responses.excellent"],
        ["s.yaml:13", "models.m0.quality.difficult"],
        ["s.yaml:23", "users.writers.reactions.0.next.leaves"],
        ["s.yaml:26", "sed"],
    ]


def test_a_prompt_named_like_a_reserved_word(email):
    assert faults(email("difficult", "quit")) == [
        "s.yaml:4: prompts.1: 'quit' is a reserved word. Rename it."
    ]


@pytest.mark.parametrize(
    "path",
    ["prompts", "responses", "benchmarks", "flaws", "calendar.end", "models.m0.memory"],
)
def test_linear_refuses_by_name(linear, path):
    written = owner = to_dict(load(linear, ["calendar={}"]))
    *parents, key = path.split(".")
    for parent in parents:
        owner = owner[parent]
    owner[key] = {}
    (fault,) = faults(written)
    assert fault.startswith(f"scenario: {path}: is not part of a linear scenario")


def test_aliases_that_expand_without_bound(email):
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    (fault,) = faults(email(extra="\n".join(["x-0: &a0 [1]", *levels])))
    assert fault.startswith("s.yaml:33: holds more than 2,000,000 keys and values")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "s.yaml: expected keys such as 'design' and 'models', found nothing"),
        (b"seed: 1\nname: caf\xe9", "s.yaml:2: is not UTF-8 or UTF-16 text"),
        (b"seed: 1\n---\nseed: 2", "s.yaml:3: starts a second YAML document"),
        (b"#" * (16 * 2**20 + 1), "s.yaml: is over 16 MB"),
    ],
    ids=["empty", "latin-1", "two documents", "large"],
)
def test_files_that_are_not_scenarios(email, content, message):
    path = email()
    path.write_bytes(content)
    assert faults(path)[0].startswith(message)


def test_a_mapping_that_contains_itself():
    written = {}
    written["design"] = written
    assert "Does it contain itself?" in faults(written)[0]


def test_a_flood_of_faults_is_cut_short(email):
    found = faults(email(extra="".join(f"key{n}: 1\n" for n in range(500))))
    assert (len(found), found[-1]) == (101, "Stopped after 100 faults; there may be more.")


def wide(prompts):
    names = [f"p{n}" for n in range(prompts)]
    return {
        "design": {"users": 10, "turns": 2},
        "prompts": names,
        "responses": {f"r{n}": {"score": n} for n in range(40)},
        "models": {"m": {"quality": dict.fromkeys(names, "r0")}},
        "users": {"u": {"sensitivity": 1, "opening": "p0"}},
    }


def test_table_sizes():
    assert len(load(wide(800)).prompts) == 800
    assert faults(wide(1001)) == ["scenario: prompts: has 1,001 prompts. The limit is 1,000."]
    assert "= 40,120,000. The limit is 30,000,000" in faults(wide(1000))[0]
    assert "= 10,400,000. The limit is 10,000,000" in faults(wide(26), ["design.turns=1e4"])[0]
