"""Times `run`, `report` and `estimate` with each size at ten times the usual, alone and in pairs.

python benchmarks/limits.py [corners] [pairs]
"""

import json
import sys
import tempfile
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
from timing import heading, row, timed

# Ten times those of the email example or, where it has one or none, of a richer shipped scenario.
USUAL = {"users": 20_000, "turns": 2, "episodes": 1, "prompts": 2, "responses": 3, "models": 2}
USUAL |= dict.fromkeys(("metrics", "segments", "states", "memories", "benchmarks"), 1)
USUAL |= {"items": 2_000}
LARGE = {name: 10 * size for name, size in USUAL.items()} | {"turns": 50, "prompts": 80}
CORNERS = [
    {"users": 40_000, "turns": 5, "prompts": 1_000, "models": 50},
    {"users": 100, "turns": 1_000, "sensitivity": {"beta": [2, 2]}, "weighting": "user"},
    {"users": 100, "turns": 1_000, "prompts": 1_000},
]


def scenario(sizes):
    size, rng = USUAL | sizes, np.random.default_rng(0)

    def names(kind):
        return [f"{kind}{index}" for index in range(size[kind])]

    def chances(among, most=1_000):
        chosen = rng.permutation(among)[:most].tolist()
        return dict(zip(chosen, rng.dirichlet([2] * len(chosen)).tolist(), strict=True))

    def model():
        own = {"quality": {prompt: chances(responses, 3) for prompt in prompts}}
        if size["memories"] > 1:
            rule = {"when": {"response": responses[0]}, "become": chances(names("memories"))}
            own["memory"] = {"start": "memories0", "rules": [rule]}
            own["overrides"] = [{"when": {"memory": "memories1"}, "quality": chances(responses)}]
        return own

    def segment():
        reaction = {"when": {"response": responses[0]}, "next": chances([*prompts, "leave"], 20)}
        own = {"sensitivity": size.get("sensitivity", 0.5), "opening": chances(prompts)}
        if size["states"] > 1:
            own["states"] = {name: {"share": p} for name, p in chances(names("states")).items()}
            reaction["become"] = chances(names("states"))
        return own | {"reactions": [reaction]}

    prompts, responses = names("prompts"), names("responses")
    return {
        "design": {name: size[name] for name in ("users", "turns", "episodes")},
        "analysis": {"weighting": size.get("weighting", "pooled")},
        "prompts": prompts,
        "responses": {r: {name: rng.random() for name in names("metrics")} for r in responses},
        "models": {name: model() for name in names("models")},
        "users": {name: segment() for name in names("segments")},
        "benchmarks": {
            name: {"mix": chances(prompts), "size": size["items"]} for name in names("benchmarks")
        },
    }


def show(sizes):
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "scenario.yaml"), Path(folder, "run")
        path.write_text(json.dumps(scenario(sizes)), encoding="utf-8")
        commands = ("run", path, "--out", out), ("report", out), ("estimate", out)
        done = [timed("-m", "simulator", *command) for command in commands]
        summary = out / "summary.json"
        row(
            ", ".join(f"{name} {size}" for name, size in sizes.items()) or "the usual",
            f"{json.loads(summary.read_bytes())['turns']:,}",
            *(f"{own.seconds:.1f}" for own in done),
            f"{max(own.megabytes for own in done):,.0f}",
            f"{summary.stat().st_size / 1e6:.1f}",
        )


if __name__ == "__main__":
    pairs = [
        {name: LARGE[name] for name in pair} for pair in combinations_with_replacement(LARGE, 2)
    ]
    heading("sizes", "turns", "`run`", "`report`", "`estimate`", "peak MB", "summary MB")
    show({})
    for part in sys.argv[1:] or ["corners"]:
        for sizes in {"corners": CORNERS, "pairs": pairs}[part]:
            show(sizes)
