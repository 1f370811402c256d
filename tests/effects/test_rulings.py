import numpy as np
import polars as pl

import simulator


def test_a_clear_gap_without_a_direction_is_not_too_close_to_call():
    new, noise = np.arange(400) % 2, np.resize([-1, -1, 1, 1], 400)
    columns = {"latency": 100 + 50 * new + noise, "quality": 10 - 5 * new + noise}
    log = pl.DataFrame({"user_id": range(400), "model": np.where(new, "new", "control"), **columns})
    own = simulator.estimate(log, metric="latency", guardrail="quality=1").comparisons["new"]
    assert own.decision == "hold"
    assert own.reason.startswith("new scores 50% higher than control on latency. It is 5.00 worse")
