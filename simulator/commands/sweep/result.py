"""What a sweep found. Every point's numbers are in its folder's `results.parquet`."""

from dataclasses import dataclass, field
from typing import Literal

from simulator.effects.results import Quantity
from simulator.measures import Better, KindName, Metric
from simulator.notices import Notice

RESULTS = "results.parquet"
METRIC = "effect_"  # and then a metric's name, for its column
# Where a sweep has an outcome, these columns stand in for the main metric's.
OUTCOME_COLUMNS = {"true_induced": "true_outcome"} | {
    name + part: column + part
    for name, column in (("induced", "outcome"), ("performance", "outcome_performance"))
    for part in ("", "_se", "_low", "_high")
}

Point = dict[str, str | int | float]  # each varied path's value
Method = Literal["exact", "simulate"]
Layout = Literal["grid", "sample", "points"]
Effect = Literal["induced", "performance"]
Found = Literal["root", "interpolated", "step"]


@dataclass(frozen=True)
class TippingPoint:
    """Where `model`'s effect changes sign along `path`, with the other paths held `at`.

    A `root` is exact; `low` and `high` are then given only if the effect is zero all the way
    between them. An `interpolated` one has them as its interval. A `step` is on a path of
    whole numbers: `value` is the first swept value past the change, and `low` and `high` are the
    nearest at which the old and the new sign are clear.
    """

    path: str
    value: float
    model: str
    sign_above: int  # +1 if the model scores higher above the value, −1 if the control does
    found: Found
    low: float | None = None
    high: float | None = None
    at: Point = field(default_factory=dict)


@dataclass(frozen=True)
class BoundaryPoint:
    """A point on the edge of the reversal region, and the effect that is zero there."""

    model: str
    at: Point
    effect: Effect


@dataclass(frozen=True)
class PointEffects:
    """One model at one point, averaged over replicates.

    `true_induced` is the truth beside a simulation, and `flawed_induced` the exact limit of the
    estimate from a log with flaws. `feedback` and `user_variance` are for linear scenarios.
    In a sweep with an `outcome`, `induced` and its parts are the effect on that.
    """

    at: Point
    induced: Quantity
    performance: float | None = None
    composition: float | None = None
    tv: float | None = None
    reversal: bool = False
    true_induced: float | None = None
    flawed_induced: float | None = None
    feedback: float | None = None
    user_variance: float | None = None
    measured: float | None = None
    performance_se: float | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)  # the effects on the others


@dataclass(frozen=True)
class SweptModel:
    """One model against the control. `table` is an evenly spread selection of the points.

    The counts are of points. A simulated point wins, loses or reverses only beyond its interval.
    """

    points: int
    wins: int
    losses: int
    reversals: int
    lowest: PointEffects
    highest: PointEffects
    table: list[PointEffects]


@dataclass(frozen=True)
class Importance:
    """Sobol's indices: the share of an effect's variance that is due to one path.

    `first` counts the path alone, and `total` also its interactions. They have no value if the
    effect does not vary, or not beyond its noise.
    """

    first: Quantity
    total: Quantity


@dataclass(frozen=True)
class Failure:
    point: int
    replicate: int
    at: Point
    message: str


@dataclass(frozen=True)
class SweepSummary:
    """`tipping_points` are those of the `induced` column, and the next two lists those of
    `true_induced` and `flawed_induced`. `boundary` is given, in no order, when two paths vary.

    `failed` counts evaluations (a point in one replicate), and `failures` holds the first few.
    `better` is "unknown" if it differs between the points.
    """

    points: int
    tipping_points: list[TippingPoint]
    scenario: str
    paths: list[str]
    method: Method
    layout: Layout
    replicates: int
    kind: KindName
    metric: str
    weighting: str
    control: str
    comparisons: dict[str, SweptModel]
    better: Better = "higher"
    description: str | None = None
    flawed: bool = False
    searched: list[str] = field(default_factory=list)  # the paths searched for tipping points
    true_tipping_points: list[TippingPoint] = field(default_factory=list)
    flawed_tipping_points: list[TippingPoint] = field(default_factory=list)
    boundary: list[BoundaryPoint] = field(default_factory=list)
    failed: int = 0
    failures: list[Failure] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    outcome: str | None = None  # what is followed in place of `metric`; `better` is then its own
    importance: dict[str, dict[str, Importance]] = field(default_factory=dict)  # largest first
    best: dict[str, float] = field(default_factory=dict)  # each model's share of an exact sample
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def direction(self) -> int:
        return Metric(self.metric, self.better).direction

    def called(self, path: str) -> str:
        return self.labels.get(path, path)
