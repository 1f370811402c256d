"""What `truth.json` holds: the true effects, and what the log's estimates converge to."""

from dataclasses import replace

from simulator.commands.export.result import Answer, AnswerKey
from simulator.commands.export.source import Source
from simulator.commands.run.result import RunSummary
from simulator.effects.results import Result
from simulator.measures import Weighting
from simulator.notices import Warn
from simulator.scenario import DiscreteScenario, Scenario
from simulator.store.summaries import read_summary
from simulator.truth import question_of, solve
from simulator.truth.flawed_limits import effects_of, flawed_limits, has_limits


def pooled(scenario: Scenario, metric: str | None = None) -> Scenario:
    """Analysed as A/B tools do, on this metric or else on its own."""
    analysis = scenario.analysis
    analysis = replace(analysis, weighting=Weighting.POOLED, metric=metric or analysis.metric)
    return replace(scenario, analysis=analysis)


def limits_by_flaw(scenario: Scenario) -> dict[str, Result]:
    flawed = scenario.flawed
    if isinstance(scenario, DiscreteScenario) and flawed and has_limits(scenario):
        return flawed_limits(scenario, question_of(scenario))
    return {}


def pooled_answer(scenario: Scenario, observed: bool) -> Answer:
    scenario = pooled(scenario)
    return Answer(solve(scenario), effects_of(limits_by_flaw(scenario)) if observed else {})


def answer_key(source: Source) -> AnswerKey:
    run = read_summary(source.folder, RunSummary)
    own = Answer(run.truth, run.flaws if source.observed else {})
    if run.truth is None:
        message = (
            "This run has no exact truth. In its place, truth.json has the estimate from the clean "
            "log under `simulated`, with its errors; more users make it sharper."
        )
        return AnswerKey(
            None,
            simulated=run.clean or run.estimate,
            experiment_id=source.experiment_id,
            warnings=[Warn.no_exact_truth(message)],
        )
    already_pooled = run.truth.weighting == Weighting.POOLED
    answer = own if already_pooled else pooled_answer(source.scenario, source.observed)
    return AnswerKey(own.truth, own.flaws, answer, experiment_id=source.experiment_id)
