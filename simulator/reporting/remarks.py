"""Sentences on what an average hides. Each is said only when the numbers clearly call for it."""

import math
from collections.abc import Iterator, Mapping

from simulator.effects.results import Quantity, Result
from simulator.messages import listing
from simulator.reporting.layout import number, percent

# Many breakdowns are searched, so one must stand further from zero than a planned test would.
_STANDARD_ERRORS = 3.3
_ENOUGH_USERS = 30


def remarks(result: Result, name: str, truth: Result) -> Iterator[str]:
    if min(result.models[model].users for model in (name, result.control)) < _ENOUGH_USERS:
        return
    for remark in (_benchmark_mix, _over_time, _attrition, _metrics, _exceptions, _levels):
        yield from remark(result, name)
    yield from _long_run(truth, name)
    yield from _personas(result, name)


def _clear(effect: Quantity, exact: bool) -> int:
    if exact or not effect.value:
        return effect.sign
    if not effect.se or abs(effect.value) <= _STANDARD_ERRORS * effect.se:
        return 0
    # A wide interval beside a small error means that few users are behind it.
    return effect.sign if (effect.high or 0) - effect.value < 2.5 * effect.se else 0


def _gap(first: Quantity, second: Quantity) -> Quantity:
    if first.value is None or second.value is None:
        return Quantity()
    value = round(first.value - second.value, 12)
    if first.high is None or second.high is None:
        return Quantity(value)
    se = math.hypot(first.se or 0, second.se or 0)
    half = math.hypot(first.high - first.value, second.high - second.value)
    return Quantity(value, se, value - half, value + half)


def _signed(effect: Quantity) -> str:
    return number(effect.value, signed=True)


def _benchmark_mix(result: Result, name: str) -> Iterator[str]:
    for label, bridge in result.comparisons[name].bridges.items():
        half = abs(bridge.benchmark.value or 0) / 2
        step = bridge.benchmark_mix
        if _clear(step, result.exact) and abs(step.value or 0) > half:
            live = result.models[result.control].mix
            prompt = max(bridge.mix, key=lambda k: bridge.mix[k] - live.get(k, 0))
            yield (
                f"'{label}' is not production's mix: '{prompt}' is {percent(bridge.mix[prompt])} "
                f"of it and {percent(live.get(prompt, 0))} of {result.control}'s prompts, and "
                f"reweighting it moves its effect by {_signed(step)}."
            )
        if _clear(bridge.unexplained, result.exact) and abs(bridge.unexplained.value or 0) > half:
            yield (
                f"The same prompt types score differently live than on '{label}', which moves the "
                f"effect by {_signed(bridge.unexplained)}."
            )


def _over_time(result: Result, name: str) -> Iterator[str]:
    effects = result.comparisons[name].by_episode
    if len(effects) < 2 or not _clear(change := _gap(effects[-1], effects[0]), result.exact):
        return
    first, last = effects[0].value or 0, effects[-1].value or 0
    if abs(change.value or 0) < 0.25 * max(abs(first), abs(last)):
        return
    flips = _clear(effects[0], result.exact) * _clear(effects[-1], result.exact) < 0
    verb = "changes sign" if flips else "fades" if abs(last) < abs(first) else "grows"
    said = (
        f"The effect {verb} over time, from {_signed(effects[0])} in episode 1 to "
        f"{_signed(effects[-1])} in episode {len(effects)}"
    )
    later = result.after_burn_in
    if later and later.burn_in and name in later.comparisons:
        after = _signed(later.comparisons[name].induced)
        said += f"; with a burn-in to episode {later.burn_in.episodes + 1} it is {after}"
    yield said + "."


def _long_run(truth: Result, name: str) -> Iterator[str]:
    comparison = truth.comparisons.get(name)
    if comparison and comparison.long_run and truth.kind == "discrete":
        limit, now = comparison.long_run.induced, comparison.induced.value or 0
        if limit is not None and abs(limit - now) > max(0.25 * abs(now), 1e-9):
            yield f"In the long run the exact effect is {number(limit, signed=True)}."


def _attrition(result: Result, name: str) -> Iterator[str]:
    comparison, own, base = (
        result.comparisons[name],
        result.models[name],
        result.models[result.control],
    )
    total = _clear(comparison.total_per_user, result.exact)
    turns = _clear(comparison.turns_per_user, result.exact)
    # Missing scores lower a total too, and then it says nothing of who left.
    if own.missing_scores or base.missing_scores:
        return
    if total and total == turns and total != comparison.induced.sign:
        yield (
            f"The rate hides who stays: {name}'s users take {number(own.turns_per_user.value)} "
            f"turns against {number(base.turns_per_user.value)}, so its total {result.metric} per "
            f"user is {'higher' if total > 0 else 'lower'} ({_signed(comparison.total_per_user)})."
        )


def _induced(parts: Mapping[str, Result], name: str) -> dict[str, Quantity]:
    return {
        k: part.comparisons[name].induced for k, part in parts.items() if name in part.comparisons
    }


def _metrics(result: Result, name: str) -> Iterator[str]:
    overall = result.comparisons[name].induced.sign
    for metric, effect in _induced(result.by_metric, name).items():
        if (sign := _clear(effect, result.exact)) and sign != overall:
            winner = name if sign > 0 else result.control
            yield f"On {metric}, though, the A/B test prefers {winner} ({_signed(effect)})."


def _exceptions(result: Result, name: str) -> Iterator[str]:
    comparison = result.comparisons[name]
    types = {prompt: part.difference for prompt, part in comparison.by_prompt.items()}
    segments = _induced(result.by_segment, name)
    for kind, effects, overall in (
        ("on prompts of type", types, comparison.performance.sign),
        ("for segment", segments, comparison.induced.sign),
    ):
        contrary = [
            k for k, q in effects.items() if overall and _clear(q, result.exact) == -overall
        ]
        if contrary:
            contrary.sort(key=lambda k: -abs(effects[k].value or 0))
            sizes = ", ".join(_signed(effects[k]) for k in contrary[:3])
            way = "worse" if overall > 0 else "better"
            yield f"The average hides that {name} is {way} {kind} {listing(contrary, 3)} ({sizes})."
        elif effects is segments and len(segments) > 1:
            low, *_, high = sorted(segments, key=lambda k: segments[k].value or 0)
            gap = _gap(segments[high], segments[low])
            if (
                _clear(gap, result.exact)
                and (gap.value or 0) > abs(comparison.induced.value or 0) / 2
            ):
                yield (
                    f"The effect differs by segment: {_signed(segments[high])} for '{high}' and "
                    f"{_signed(segments[low])} for '{low}'."
                )


def _levels(result: Result, name: str) -> Iterator[str]:
    """Segments that one metric sets apart, and another does not."""

    def means(of: Result) -> dict[str, Quantity]:
        return {
            k: part.models[name].mean for k, part in of.by_segment.items() if name in part.models
        }

    own = means(result)
    if len(own) < 2:
        return
    low, *_, high = sorted(own, key=lambda k: own[k].value or 0)
    if not _clear(_gap(own[high], own[low]), result.exact):
        return
    for metric, other in result.by_metric.items():
        theirs = means(other)
        if {low, high} <= theirs.keys() and not _clear(
            _gap(theirs[high], theirs[low]), result.exact
        ):
            yield (
                f"With {name}, segment '{low}' has a lower {result.metric} than '{high}' "
                f"({number(own[low].value)} against {number(own[high].value)}), though they are "
                f"level on {metric} ({number(theirs[low].value)} and {number(theirs[high].value)})."
            )


def _personas(result: Result, name: str) -> Iterator[str]:
    for label, offline in result.benchmarks.items():
        model = offline.models[name]
        if not model.personas:
            continue
        scores = sorted(persona.mean.value or 0 for persona in model.personas.values())
        said = (
            f"On '{label}', {name} scores {number(model.stateless.mean.value)} with no history, "
            f"and from {number(scores[0])} to {number(scores[-1])} across personas"
        )
        unseen = [
            response
            for response, share in model.stateless.responses.items()
            if not share and any(own.responses[response] for own in model.personas.values())
        ]
        yield said + (f"; only personas ever get {listing(unseen, 3)}." if unseen else ".")
