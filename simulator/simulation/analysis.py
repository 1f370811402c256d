"""Estimates for a simulation whose batches have been counted."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from simulator.effects.benchmark_scores import Answered, add_benchmark
from simulator.effects.by_type import TypedEvidence
from simulator.effects.counts import (
    Terms,
    from_counts,
    headline_terms,
    later_half,
    with_breakdowns,
    with_squares,
)
from simulator.effects.describe import NO_EXTRAS, Extras, describe, with_metrics
from simulator.effects.results import Result
from simulator.effects.split import ratio
from simulator.estimation.checks import check_repeats, check_users, count_repeats
from simulator.estimation.passes import add_up
from simulator.estimation.study import Study
from simulator.messages import InputError
from simulator.notices import Warn
from simulator.parallel.workers import Map
from simulator.rows import Floats, Items, Rows, Scores
from simulator.scenario.arrays import scores_by_metric
from simulator.scenario.arrivals import overall_split
from simulator.scenario.resolved import Calendar, DiscreteScenario, LinearScenario
from simulator.scenario.stand_ins import FAILED
from simulator.simulation.benchmark_items import ask_benchmarks
from simulator.simulation.calendar import microseconds
from simulator.simulation.census import Census, counts_suffice, take_census
from simulator.simulation.flaws import observe
from simulator.simulation.pilot import corrected_squares
from simulator.simulation.replicate import Simulation
from simulator.truth import question_of

T = TypeVar("T")


@dataclass(frozen=True)
class Analysis:
    """With flaws, `estimate` is from the observed log; `clean` is then the other, given detail."""

    estimate: Result
    clean: Result | None = None


def estimate_replicate(
    simulation: Simulation, mapped: Map = map, extras: Extras = NO_EXTRAS
) -> Result:
    """One simulated test's means, effects and benchmarks, with intervals. Nothing is stored."""
    counted = mapped(partial(take_census, simulation, False), simulation.batches())
    (census,) = add_up([own] for own in counted)
    return analyse(simulation, census, mapped, detail=False, extras=extras).estimate


def analyse(
    simulation: Simulation,
    census: Census,
    mapped: Map,
    *,
    detail: bool,
    record: Callable[[Items], None] | None = None,
    extras: Extras = NO_EXTRAS,
) -> Analysis:
    """`record` is given each benchmark's items."""
    scenario, passes = simulation.scenario, _Passes(simulation, census, mapped, detail, extras)
    if isinstance(scenario, LinearScenario):
        from simulator.estimation.linear import estimate_linear

        question, segments = question_of(scenario), tuple(scenario.users)
        return Analysis(estimate_linear(census.counts, question, segments))

    seen = passes.from_rows(observed=True)[0] if simulation.flawed else None
    if seen and detail and scenario.flaws and scenario.flaws.duplicated:
        repeats = check_repeats(sum(passes.scan(count_repeats, observed=True)))
        seen = replace(seen, warnings=[*repeats, *seen.warnings])
    if seen and not (detail or scenario.benchmarks):
        return Analysis(seen)
    quick = counts_suffice(simulation, detail=detail)
    result, evidence = passes.from_counts(scenario) if quick else passes.from_rows(observed=False)
    values, live_mix = scores_by_metric(scenario), evidence.split.mix[evidence.question.control]
    for items in ask_benchmarks(scenario, simulation.engine, simulation.replicate, live_mix):
        if record:
            record(items)
        result = add_benchmark(
            result, evidence, _answered(simulation, items), values, detail=detail
        )
    return Analysis(result) if seen is None else Analysis(_with_benchmarks(seen, result), result)


class _Passes:
    """The later passes over a run, which simulate its rows again unless they were kept."""

    def __init__(
        self, simulation: Simulation, census: Census, mapped: Map, detail: bool, extras: Extras
    ) -> None:
        self.extras = extras
        # Both engines give the same rows, so repeating them is left to the fast one.
        if simulation.engine_name == "mesa":
            simulation = replace(simulation, engine_name="auto")
        self.simulation, self.census, self.mapped, self.detail = simulation, census, mapped, detail

    def scan(self, function: Callable[[Any], T], observed: bool = False) -> Iterable[T]:
        simulation = self.simulation
        seen = partial(_on_observed, simulation, function) if observed else function
        if self.census.kept:
            return map(seen, self.census.kept)
        return self.mapped(partial(_on_rows, simulation, seen), simulation.batches())

    def from_rows(self, *, observed: bool) -> tuple[Result, TypedEvidence]:
        from simulator.estimation.estimate import estimate_rows

        scenario, labels = self.simulation.discrete, self.simulation.labels(observed=observed)
        design, calendar = scenario.design, scenario.calendar or Calendar()
        question = replace(question_of(scenario), prompts=labels.prompts)
        others = (name for name in scenario.metrics if name != question.metric.name)
        burn = question.weighting.splits and not scenario.has_activity
        study = Study(
            name=scenario.name,
            question=question,
            labels=labels,
            other_metrics=tuple(
                map(scenario.metric, others if self.detail or self.extras.metrics else ())
            ),
            later=later_half(labels.episodes) if burn else None,
            timed=bool(design.ramp or (scenario.calendar and self.detail)),
            randomised=not self.simulation.agents,
            split=overall_split(scenario),
            ramp=tuple(microseconds(calendar.start) + round(1e6 * s.start) for s in design.ramp),
            assign=design.assign,
            probe=design.probe,
            shadows=scenario.shadows,
            detail=self.detail,
        )
        return estimate_rows(partial(self.scan, observed=observed), study)

    def from_counts(self, scenario: DiscreteScenario) -> tuple[Result, TypedEvidence]:
        """The same evidence, with the kernel summing users' influences in place of a row pass."""
        simulation, census, detail = self.simulation, self.census, self.detail
        question, values = question_of(scenario), scores_by_metric(scenario)
        own, users = values[question.metric], census.users.sum(1)
        counts = census.counts.sum(1)
        evidence = from_counts(
            question,
            counts,
            Scores(own),
            users,
            exact=False,
            steps=detail,
            totals=self.extras.totals,
        )
        plan = headline_terms(evidence, own)
        squares = corrected_squares(simulation, census, plan) or add_up(
            self.mapped(partial(_square_sums, simulation, plan), simulation.batches())
        )
        evidence = with_squares(evidence, plan, squares)
        result = describe(evidence, by_prompt=detail, totals=detail or self.extras.totals)
        if self.extras.metrics:
            others = (
                from_counts(replace(question, metric=metric), counts, Scores(its), users)
                for metric, its in values.items()
                if metric != question.metric
            )
            result = with_metrics(result, others)
        if detail:
            table = census.counts, census.scores(scenario), census.users, list(scenario.users)
            result = with_breakdowns(result, question, *table, {}, not scenario.has_activity)
            warnings = [*check_users(result, question.models, users), *evidence.cautions(result)]
            result = replace(result, warnings=warnings, checked=[Warn.few_users.name])
        return result, evidence


def _on_rows(simulation: Simulation, function: Callable[[Any], T], users: range) -> T:
    return function(simulation.simulate(users).rows)


def _on_observed(simulation: Simulation, function: Callable[[Rows], T], rows: Rows) -> T:
    return function(observe(simulation.discrete, simulation.replicate, rows))


def _square_sums(simulation: Simulation, plan: Terms, users: range) -> list[Floats]:
    return simulation.engine.square_sums(users, plan)


def _answered(simulation: Simulation, items: Items) -> Answered:
    scenario = simulation.discrete
    prompts, responses = len(scenario.prompts), len(scenario.responses)
    first = items.prompt.astype(np.intp) * responses
    counts = np.array(
        [[np.bincount(first + r, minlength=prompts * responses) for r in m] for m in items.response]
    ).reshape(*items.response.shape[:2], prompts, responses)
    asked = counts[0, 0].sum(1)
    if simulation.session is not None:
        counts[..., list(scenario.responses).index(FAILED)] = 0
        if (counts.sum(-1)[..., asked > 0] == 0).any():
            raise InputError(
                f"In the benchmark {items.name!r}, every call of a model on one prompt type "
                "failed. The other answers are kept: repeat the command to try those again."
            )
    return Answered(
        name=items.name,
        design=items.design,
        size=len(items.prompt),
        personas=items.personas,
        responses=tuple(scenario.responses),
        mix=asked / asked.sum(),
        chances=ratio(counts, counts.sum(-1, keepdims=True)),
    )


def _with_benchmarks(observed: Result, clean: Result) -> Result:
    """Logging flaws do not touch offline evaluations."""
    comparisons = {
        name: replace(own, benchmarks=clean.comparisons[name].benchmarks)
        for name, own in observed.comparisons.items()
        if name in clean.comparisons
    }
    by_metric = {
        m: _with_benchmarks(own, clean.by_metric[m]) for m, own in observed.by_metric.items()
    }
    return replace(
        observed,
        comparisons=observed.comparisons | comparisons,
        benchmarks=clean.benchmarks,
        by_metric=by_metric,
    )
