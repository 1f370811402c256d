"""The baseline's scenario in mesa-frames, with its log written to Parquet.

    python benchmarks/with_mesa_frames.py SCENARIO.yaml USERS

mesa-frames 0.1.0a0 pins NumPy 1, so it needs an environment of its own.
"""

import sys

import numpy as np
import polars as pl
from mesa_frames import AgentSetPolars, ModelDF
from vectorised import tables, take_turn

opening, quality, moves, sensitivity, turns = tables(sys.argv[1])
rng = np.random.default_rng(1)


class Users(AgentSetPolars):
    def __init__(self, model, count):
        super().__init__(model)
        self.log = []
        self.agents = pl.DataFrame(
            {
                "unique_id": np.arange(count),
                "arm": rng.integers(len(quality), size=count),
                "prompt": np.searchsorted(opening, rng.random(count)),
            }
        )

    def step(self):
        arm, prompt = (self.agents[name].to_numpy() for name in ("arm", "prompt"))
        response, move = take_turn(rng, arm, prompt, opening, quality, moves, sensitivity)
        self.log.append(self.agents.with_columns(turn=len(self.log) + 1, response=response))
        self.agents = self.agents.with_columns(prompt=move).filter(pl.col("prompt") < len(moves))


model = ModelDF()
users = Users(model, int(sys.argv[2]))
model.agents += users
for _ in range(turns):
    model.agents.do("step")
log = pl.concat(users.log)
log.write_parquet("log.parquet")
print(len(log))
