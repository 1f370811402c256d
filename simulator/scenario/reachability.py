"""Warns of rules that can never match.

A set of situations is one integer, with a bit for each combination of the names that a rule can
ask about. So a rule is also found dead when only several earlier rules together cover it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from simulator.notices import Warn
from simulator.scenario.problems import Problems
from simulator.scenario.resolved import DiscreteScenario, Model, When
from simulator.scenario.tree import Place

_MOST_WORK = 2_000_000_000  # rules x situations; a warning is not worth a longer wait

Facts = Mapping[str, Mapping[str, int]]


class _Rule(Protocol):
    @property
    def when(self) -> When: ...


def warn_of_dead_rules(scenario: DiscreteScenario, problems: Problems) -> None:
    prompts = {"prompt": _numbered(scenario.prompts)}
    pairs = prompts | {"response": _numbered(scenario.responses)}
    produced_by_any = 0
    for name, model in scenario.models.items():
        produced = _produced(model, pairs)
        produced_by_any |= produced
        if not (model.memory or model.overrides):
            continue
        context = {
            "memory": _numbered(model.memories or [""]),
            "segment": _numbered(scenario.users),
        }
        if model.memory:
            place: Place = ("models", name, "memory", "rules")
            _check(model.memory.rules, place, pairs | context, problems, produced)
        if scenario.benchmarks:
            context["segment"] = _numbered([*scenario.users, ""])  # asked for no segment
        _check(model.overrides, ("models", name, "overrides"), prompts | context, problems)
    for name, segment in scenario.users.items():
        facts = pairs | {"state": _numbered(segment.states or [""])}
        _check(segment.reactions, ("users", name, "reactions"), facts, problems, produced_by_any)
        _check(segment.habit, ("users", name, "habit"), prompts, problems)
        for label, state in segment.states.items():
            _check(state.habit or (), ("users", name, "states", label, "habit"), prompts, problems)


def check_draws(scenario: DiscreteScenario, problems: Problems) -> None:
    """Every turn needs an amount to draw from."""
    if not scenario.drawn:
        return
    names: dict[str, Iterable[str]] = {"prompt": scenario.prompts, "response": scenario.responses}
    names |= {"segment": scenario.users, "model": scenario.models}
    facts = {key: _numbered(own) for key, own in names.items()}
    for metric, settings in scenario.drawn.items():
        place = ("metrics", metric, "draw")
        _check(settings.draw, place, facts, problems)
        covered = 0
        for rule in settings.draw:
            covered |= _matched(rule.when, facts)
        first, case = (~covered & covered + 1).bit_length() - 1, []
        for key, numbers in facts.items():
            first, index = divmod(first, len(numbers))
            case.append(f"{key} {list(numbers)[index]!r}")
        if not first:
            problems.fault(
                place, f"no rule matches {', '.join(case)}. End with one without 'when'."
            )


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _produced(model: Model, pairs: Facts) -> int:
    """The pairs of prompt and response that the model can produce."""
    prompts, responses = pairs["prompt"], pairs["response"]
    rows = [(1 << prompts[prompt], row) for prompt, row in model.quality.items()]
    rows += [(_matched(rule.when, {"prompt": prompts}), rule.quality) for rule in model.overrides]
    produced = 0
    for asked, row in rows:
        for response in row:
            produced |= asked << responses[response] * len(prompts)
    return produced


def _matched(when: When, facts: Facts) -> int:
    situations, stride = 1, 1
    for key, numbers in facts.items():
        inner, situations = situations, 0
        for name in getattr(when, key) or numbers:
            situations |= inner << numbers[name] * stride
        stride *= len(numbers)
    return situations


def _check(
    rules: Sequence[_Rule], place: Place, facts: Facts, problems: Problems, produced: int = 0
) -> None:
    """`produced` limits the pairs of prompt and response, which must be the first two facts."""
    if not rules:
        return
    situations = math.prod(map(len, facts.values()))
    if len(rules) * situations > _MOST_WORK:
        return
    possible = -1
    if produced:
        possible, width = produced, len(facts["prompt"]) * len(facts["response"])
        while width < situations:
            possible |= possible << width
            width *= 2
    covered = 0
    for index, rule in enumerate(rules):
        matched = _matched(rule.when, facts) & possible
        if not matched:
            cause = "no model gives such a response to such a prompt. Change it or remove it."
        elif not matched & ~covered:
            cause = "earlier rules take all of its cases. Move it up or remove it."
        else:
            covered |= matched
            continue
        problems.warn(Warn.unreachable_rule, (*place, index), f"can never match: {cause}")
