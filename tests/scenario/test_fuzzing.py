"""Whatever the input, the result is an `InputError` or a sound scenario."""

import copy
import json
import math
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.messages import InputError
from simulator.scenario import digest, load, parse_axis, read_draft, shipped, to_dict

FILES = [Path(__file__).with_name("every-key.yaml"), shipped()["linear-feedback"]]
WRITTEN = [to_dict(load(path)) for path in FILES]
DRAFTS = [read_draft(path) for path in FILES]

quick = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def places(node, place=()):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield (*place, key)
        yield from places(node[key], (*place, key))


PLACES = [list(places(written)) for written in WRITTEN]
WORDS = sorted({str(place[-1]) for each in PLACES for place in each} | {"*", "", "linear", "null"})
PIECES = [*"{}[],:-&*!|>#'\"%\t\n?~ ", "<<: ", "*table", "0,5", "1e999", "0/0", "---", "\\ud800"]

words = st.sampled_from(WORDS)
values = st.recursive(
    st.one_of(st.floats(0, 1), words, st.none(), st.booleans(), st.integers(), st.floats()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=4,
)
noise = st.lists(st.sampled_from(PIECES) | words | st.text(max_size=2), max_size=4).map("".join)
spots = st.sampled_from([(which, place) for which in (0, 1) for place in PLACES[which]])


def check(attempt):
    try:
        scenario = attempt()
    except InputError as error:
        assert all(line.isprintable() or not line.isascii() for line in str(error).split("\n"))
        return
    again = load(json.loads(json.dumps(to_dict(scenario), allow_nan=False)))
    assert (again, digest(again)) == (scenario, digest(scenario))
    assert math.isclose(sum(segment.share for segment in scenario.users.values()), 1, abs_tol=2e-9)


@quick
@given(st.sampled_from(FILES), st.floats(0, 1), st.integers(0, 12), noise)
def test_damaged_text(tmp_path_factory, path, where, length, insert):
    text = path.read_text("utf-8")
    start = int(where * len(text))
    damaged = tmp_path_factory.getbasetemp() / "damaged.yaml"
    damaged.write_text(text[:start] + insert + text[start + length :], "utf-8")
    check(lambda: load(damaged))


@quick
@given(spots, values)
def test_damaged_mappings(spot, value):
    which, place = spot
    written = owner = copy.deepcopy(WRITTEN[which])
    for key in place[:-1]:
        owner = owner[key]
    owner[place[-1]] = value
    check(lambda: load(written))


@quick
@given(st.lists(st.tuples(spots, st.lists(words, max_size=1), values), min_size=1, max_size=3))
def test_settings(changes):
    chosen = {".".join(map(str, [*place, *more])): value for (_, place), more, value in changes}
    check(lambda: DRAFTS[changes[0][0][0]].with_values(chosen).resolve())


@quick
@given(spots, noise)
def test_settings_as_text(spot, value):
    setting = ".".join(map(str, spot[1])) + "=" + value
    check(lambda: DRAFTS[spot[0]].with_values([setting]).resolve())


@quick
@given(st.text("0123456789:,.-e%/_ a=[]", max_size=9) | noise)
def test_axes(text):
    try:
        axis = parse_axis(f"a={text}")
    except InputError as error:
        assert str(error).startswith("--vary a=")
    else:
        assert len({type(value) for value in axis.values}) == 1
        assert all(isinstance(value, str) or math.isfinite(value) for value in axis.values)
