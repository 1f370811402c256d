"""A sweep in words."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from simulator.commands.sweep.outcome import in_words
from simulator.commands.sweep.result import (
    Importance,
    Point,
    SweepSummary,
    SweptModel,
    TippingPoint,
)
from simulator.messages import counted
from simulator.render.effects.sentences import with_interval
from simulator.render.formats import INTERVAL, brief, number, percent

_MOST_SPELT_OUT, _MOST_PATHS_NAMED = 4, 3
_SLIGHT = 0.01


def what_was_swept(summary: SweepSummary) -> str:
    how = "solved exactly"
    if summary.method == "simulate":
        how = "simulated " + (
            "once" if summary.replicates == 1 else f"{summary.replicates:,} times"
        )
    what, weighting = "Outcome" if summary.outcome else "Metric", setting(summary, "weighting")
    return (
        f"{summary.scenario}: {counted(summary.points, 'point')}, each {how}. "
        f"{what}: {followed(summary)}. Weighting: {weighting}."
    )


def followed(summary: SweepSummary) -> str:
    return in_words(summary.outcome) if summary.outcome else setting(summary, "metric")


def headline(summary: SweepSummary) -> str:
    if not summary.comparisons:
        return "There is nothing to compare"
    name, own = max(summary.comparisons.items(), key=lambda pair: pair[1].reversals)
    on = f" on {followed(summary)}" if summary.outcome else ""
    if summary.importance:
        tops = {next(iter(own)) for own in summary.importance.values() if _varies(own)}
        called = " and ".join(sorted(map(summary.called, tops))[:2])
        return (
            f"What matters most{on}: {called}" if tops else f"No varied value clearly matters{on}"
        )
    if len(summary.tipping_points) == 1:
        (point,) = summary.tipping_points
        about, who = "" if point.found == "root" else "about ", "The winner"
        if len(summary.comparisons) > 1:
            who = f"Between {brief(point.model)} and {brief(summary.control)}, the winner"
        where = f"{summary.called(point.path)} = {value_text(point.value, 4)}"
        held = f", with {where_text(point.at, summary.labels)}" if point.at else ""
        return f"{who}{on} changes at {about}{where}{held}"
    if not summary.paths:
        return f"{brief(name)}'s effect{on} is {with_interval(own.lowest.induced)}"
    wins = f"{brief(name)} wins{on} at {own.wins:,} of {own.points:,} points"
    wins += f" and loses at {own.losses:,}"
    return f"{wins}; a replay would mislead at {own.reversals:,}" if own.reversals else wins


def _varies(importance: dict[str, Importance]) -> bool:
    return next(iter(importance.values())).total.value is not None


def findings(summary: SweepSummary) -> list[str]:
    """A paragraph on each compared model, then one on failures if there were any."""
    said = [" ".join(_finding(summary, name, own)) for name, own in summary.comparisons.items()]
    if len(summary.best) > 2:
        shares = sorted(summary.best.items(), key=lambda pair: -pair[1])
        listed = ", ".join(
            f"{name} in {percent(share)}" for name, share in shares[:_MOST_SPELT_OUT]
        )
        said.append(f"Over the sampled space, the best model is {listed}.")
    if summary.failures:
        first = f", first at {where_text(at)}" if (at := summary.failures[0].at) else ""
        failed = counted(summary.failed, "evaluation")
        said.append(f"{failed} failed{first}, and nothing above counts them.")
    return said or ["No point has users in both the control and another arm. Raise design.users."]


def setting(summary: SweepSummary, key: str) -> str:
    if f"analysis.{key}" in summary.paths:
        return "the control" if key == "control" else "varied"
    return getattr(summary, key)


def value_text(value: str | float | None, digits: int = 6) -> str:
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "" if value is None else str(value)


def where_text(at: Point, labels: Mapping[str, str] | None = None) -> str:
    called = (labels or {}).get
    return ", ".join(f"{called(path, path)} = {value_text(value)}" for path, value in at.items())


def _finding(summary: SweepSummary, name: str, own: SweptModel) -> Iterator[str]:
    control, exact = setting(summary, "control"), summary.method == "exact"
    log = (" in a clean log" if exact else " in the flawed log") if summary.flawed else ""
    effect = f"The A/B effect of {name} against {control}{log}"
    if not summary.paths:
        yield f"{effect} is {with_interval(own.lowest.induced)}, over all replicates."
        return
    if name in summary.importance:
        yield from _importance(summary, name)
    yield from _tipping(summary, name, own)
    low, high = (number(end.induced.value, signed=True) for end in (own.lowest, own.highest))
    if low == high:
        yield f"{effect} is {low} at every point."
    elif len(summary.paths) > _MOST_PATHS_NAMED:
        yield f"{effect} runs from {low} to {high}."
    else:
        ends = (where_text(end.at, summary.labels) for end in (own.lowest, own.highest))
        yield f"{effect} runs from {low} ({next(ends)}) to {high} ({next(ends)})."
    rest, sampled = own.points - own.wins - own.losses, summary.layout == "sample"

    def part(count: int) -> str:
        return percent(count / own.points) if sampled else f"{count:,}"

    score = f"{name} wins {part(own.wins)} and loses {part(own.losses)}"
    if rest:
        ties = "tie" if rest == 1 else "ties"
        score += f"; {part(rest)} {ties if exact else 'too close to call'}"
    yield f"Of {counted(own.points, 'sampled point' if sampled else 'point')}, {score}."
    if own.reversals:
        where = f"{part(own.reversals)} of them" if sampled else counted(own.reversals, "point")
        yield (
            f"The ranking is reversed at {where}: the A/B test and a comparison on the control's "
            "own mix of prompts prefer different models."
        )
        if edge := len([point for point in summary.boundary if point.model == name]):
            yield f"The boundary of that region is traced at {edge:,} places."
    elif exact and own.lowest.performance is not None:
        yield "The ranking is reversed at none of them."
    yield from _flaws(summary, name, own)
    yield from _variance(summary, own)


def _importance(summary: SweepSummary, name: str) -> Iterator[str]:
    found = summary.importance[name]
    if not _varies(found):
        beyond = " by more than its noise" if summary.method == "simulate" else ""
        cause = (
            "Too many points failed" if summary.failed else f"{name}'s effect does not vary{beyond}"
        )
        yield f"{cause}, so no path can be said to matter."
        return
    (path, top), (second, next_best), *_ = found.items()
    low, high = percent(top.total.low), percent(top.total.high)
    yield (
        f"For {name}, {summary.called(path)} matters most: it has a part in "
        f"{percent(top.total.value)} of the effect's variance ({INTERVAL} {low} to {high}), and "
        f"causes {percent(top.first.value)} by itself."
    )
    close = (
        ", which is too close to rank"
        if (next_best.total.high or 0) >= (top.total.low or 0)
        else ""
    )
    if (next_best.total.high or 0) >= _SLIGHT:
        yield f"Next is {summary.called(second)}, at {percent(next_best.total.value)}{close}."
    if slight := [summary.called(k) for k, own in found.items() if (own.total.high or 0) < _SLIGHT]:
        yield f"Under {_SLIGHT:.0%}, within these ranges: {', '.join(slight)}."


def _tipping(summary: SweepSummary, name: str, own: SweptModel) -> Iterator[str]:
    found = [point for point in summary.tipping_points if point.model == name]
    yield from _crossings(summary, found, f"{name}'s effect changes sign", summary.direction)
    if not found and summary.searched:
        clear = "" if summary.method == "exact" else "clear "
        along = " or ".join(map(summary.called, summary.searched))
        yield f"{name} has no {clear}tipping point along {along}."
    elif not found and own.wins and own.losses and not summary.importance:
        yield "To find where the sign changes, sweep a grid of numbers."
    true = [point for point in summary.true_tipping_points if point.model == name]
    yield from _crossings(summary, true, "The true effect changes sign")


def _crossings(
    summary: SweepSummary, found: list[TippingPoint], opening: str, direction: int = 0
) -> Iterator[str]:
    """Given the metric's `direction`, each names its winner."""
    if len(found) <= _MOST_SPELT_OUT:
        for point in found:
            held = f", with {where_text(point.at, summary.labels)}" if point.at else ""
            verb = "wins" if point.sign_above == direction else "loses"
            above = f": above that, {point.model} {verb}" if direction else ""
            place = _place(replace(point, path=summary.called(point.path)))
            yield f"{opening} {place}{held}{above}."
        return
    ranges = []
    for path in dict.fromkeys(point.path for point in found):
        values = [point.value for point in found if point.path == path]
        ends = dict.fromkeys(value_text(end, 4) for end in (min(values), max(values)))
        ranges.append(f"{summary.called(path)} = {' to '.join(ends)}")
    yield f"{opening} at {len(found):,} tipping points, at {' and '.join(ranges)}."


def _place(point: TippingPoint) -> str:
    low, high = value_text(point.low, 4), value_text(point.high, 4)
    if point.found == "interpolated":
        return f"at about {point.path} = {value_text(point.value, 4)} ({INTERVAL} {low} to {high})"
    if point.low is not None:
        return f"between {point.path} = {low} and {high}"
    return f"at {point.path} = {value_text(point.value)}"


def _flaws(summary: SweepSummary, name: str, own: SweptModel) -> Iterator[str]:
    limits = [row.flawed_induced for row in own.table if row.flawed_induced is not None]
    if limits:
        ends = dict.fromkeys(number(end, signed=True) for end in (min(limits), max(limits)))
        limit = ("between " if len(ends) > 1 else "") + " and ".join(ends)
        yield f"Over the points shown, the limit of the estimate from the flawed log is {limit}."
    found = [point for point in summary.flawed_tipping_points if point.model == name]
    yield from _crossings(summary, found, "That limit changes sign")


def _variance(summary: SweepSummary, own: SweptModel) -> Iterator[str]:
    known = [row.user_variance for row in own.table if row.user_variance is not None]
    if len(set(map(number, known))) > 1:
        yield (
            f"Over the points shown, the variance of a user's mean runs from {number(min(known))} "
            f"to {number(max(known))}."
        )
    levels = {round(row.feedback, 9) for row in own.table if row.feedback is not None}
    regimes = {
        "falls as 1/turns where feedback is below 1": any(-1 <= level < 1 for level in levels),
        "grows linearly where feedback is 1": 1 in levels,
        "grows exponentially where feedback exceeds 1 in size": any(abs(f) > 1 for f in levels),
    }
    if "design.turns" in summary.paths and levels:
        yield f"In long episodes it {'; it '.join(r for r, seen in regimes.items() if seen)}."
