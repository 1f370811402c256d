"""What to sweep: the scenario's `sweep` block, with the caller's choices in its place."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from simulator.messages import InputError, suggest
from simulator.scenario import Scenario, SweepPlan, parse_axis, to_dict
from simulator.scenario.grammar import grammar_of
from simulator.scenario.problems import Origin, Problems
from simulator.scenario.tree import Refusal, from_python

Vary = str | Iterable[str] | Mapping[str, Any]
Labels = str | Iterable[str] | Mapping[str, str]
Listed = Sequence[str | Mapping[str, Any]]

_FIXED = ("sweep", "kind", "format")
_LASTING = ("method", "replicates", "outcome", "labels")  # whatever is varied


def choose_plan(
    scenario: Scenario, vary: Vary, points: Listed, labels: dict[str, str], **choices: Any
) -> SweepPlan:
    """`vary` or `points` replaces the block's paths and sampling; `choices` replace their keys."""
    block = to_dict(scenario).get("sweep", {})
    asked = {"vary": _axes(vary), "points": [_point(point) for point in points]}
    if any(asked.values()):
        block = {key: block[key] for key in _LASTING if key in block} | asked
    elif not ({"vary", "points", "replicates"} & block.keys() or choices["replicates"]):
        raise InputError(
            f"{scenario.name}: nothing to vary. Give --vary PATH=VALUES, such as "
            "--vary 'users.*.sensitivity=0:1:11', or add a sweep block to the scenario. To "
            "repeat it as it is, give --replicates."
        )
    block["labels"] = block.get("labels", {}) | labels
    block = {key: value for key, value in block.items() if value}
    block |= {key: value for key, value in choices.items() if value is not None}

    # The flags are checked by the block's own rules.
    problems = Problems(Origin("sweep"))
    try:
        plan = grammar_of({}).fields["sweep"].shape.read(from_python(block), (), problems)
    except Refusal as refusal:
        problems.faults.append(refusal)
    problems.raise_faults()
    varied = paths_of(plan)
    for path in varied:
        if path.split(".")[0] in _FIXED:
            raise InputError(f"sweep: {path!r} cannot be varied. Vary a value of the scenario.")
    for path in labels:
        if path not in varied:
            raise InputError(f"--label {path!r} is not varied. {suggest(path, varied)}")
    return plan


def read_labels(given: Labels) -> dict[str, str]:
    if isinstance(given, Mapping):
        return dict(given)
    pairs = [text.partition("=") for text in ([given] if isinstance(given, str) else given)]
    for path, _, label in pairs:
        if not label.strip():
            raise InputError(f"--label {path[:200]}: expected PATH=TEXT, such as 'seed=Seed'.")
    return {path.strip(): label.strip() for path, _, label in pairs}


def paths_of(plan: SweepPlan) -> list[str]:
    listed = dict.fromkeys(path for point in plan.points for path in point)
    return [axis.path for axis in plan.axes] or list(listed)


def _axes(vary: Vary) -> dict[str, Any]:
    if isinstance(vary, Mapping):
        return {path: list(v) if isinstance(v, range) else v for path, v in vary.items()}
    axes = {}
    for text in [vary] if isinstance(vary, str) else vary:
        path = parse_axis(str(text)).path
        if path in axes:
            raise InputError(f"--vary names {path!r} twice. List all its values once, as a,b,c.")
        axes[path] = text.partition("=")[2]
    return axes


def _point(point: str | Mapping[str, Any]) -> Any:
    if not isinstance(point, str):
        return point
    pairs = [part.partition("=") for part in point.split(",")]
    values = {path.strip(): value.strip() for path, _, value in pairs}
    if len(values) < len(pairs) or not (all(values) and all(values.values())):
        raise InputError(
            f"--point {point[:200]}: expected PATH=VALUE,PATH=VALUE with each path once, such as "
            "design.turns=4,users.*.sensitivity=0.5."
        )
    return values
