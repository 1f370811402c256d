"""Rough costs, which decide how work is cut up and whether to start processes for it."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager

from simulator.messages import InputError
from simulator.parallel.pool import WorkerPool, worker_map
from simulator.parallel.workers import count_workers
from simulator.scenario import Scenario
from simulator.scenario.amounts import usual_steps
from simulator.simulation.own_agents import OwnAgents

_SECONDS_A_ROW = {"mesa": 1e-5, "discrete": 4e-8, "linear": 1e-7}
_MOST_SECONDS_IN_MESA = 5  # compiling takes about 20


def simulating_seconds(scenario: Scenario, *, mesa: bool) -> float:
    a_row = _SECONDS_A_ROW["mesa" if mesa else scenario.kind]
    return 3e-3 + scenario.design.users * usual_steps(scenario) * a_row


def quicker_in_mesa(scenario: Scenario) -> bool:
    """Whether Mesa would be done before the kernel, which must be compiled for its first use."""
    items = sum(
        own.size * (1 + len(own.segments) * own.history * scenario.design.turns)
        for own in scenario.benchmarks.values()
    )
    offline = items * len(scenario.models) * _SECONDS_A_ROW["mesa"]
    if simulating_seconds(scenario, mesa=True) + offline > _MOST_SECONDS_IN_MESA:
        return False
    from simulator.simulation.compiled import jit, kernel

    return not jit.is_cached(kernel.simulate if scenario.prompts else kernel.play_linear)


@contextmanager
def worker_pool(
    workers: int | None, scheduler: str | None, agents: OwnAgents | None
) -> Iterator[WorkerPool]:
    cores, asked = count_workers(workers), workers is not None or scheduler is not None
    if agents and agents.given:
        # Classes from a live session may lean on its state, so they travel only on request.
        cores = cores if asked else 1
        if cores > 1 or scheduler is not None:
            _check_portable(agents)
    with worker_map(cores, scheduler, processes=True) as mapped:
        yield WorkerPool(mapped, asked)


def _check_portable(agents: OwnAgents) -> None:
    import cloudpickle

    try:
        cloudpickle.dumps(agents)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Your agents cannot be sent to other processes ({error}). "
            "Use workers=1, or give the Python file that defines them."
        ) from None
