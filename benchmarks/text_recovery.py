"""How much of a known composition effect `estimate --text` finds, on logs with real prompts.

python benchmarks/text_recovery.py FOLDER [DRAWS]

FOLDER holds tables of `text` and `label`; see docs/methods/validation.md.
A label is a prompt's true type.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import heading, row

import simulator

TURNS, GAIN = 5, 0.03
USERS, FEW_USERS = 6_000, 400


def made_up_log(texts, users, shift, rng):
    """After the first turn, the treatment's users lean towards the types that score low."""
    kinds = texts.group_by("label", maintain_order=True).agg("text")
    quality = rng.permutation(np.linspace(0.3, 0.9, len(kinds)))
    usual = rng.dirichlet(np.full(len(kinds), 10))
    shifted = usual * np.exp(-shift * quality)
    shifted /= shifted.sum()
    user, turn = np.divmod(np.arange(users * TURNS), TURNS)
    new = user % 2 == 1
    draws = (rng.choice(len(kinds), len(user), p=mix) for mix in (shifted, usual))
    kind = np.where(new & (turn > 0), *draws)
    sizes = kinds["text"].list.len().to_numpy().astype(int)
    columns = {
        "user_id": user,
        "model": np.where(new, "new", "control"),
        "turn": turn + 1,
        "text": kinds["text"]
        .explode()
        .gather((sizes.cumsum() - sizes)[kind] + rng.integers(sizes[kind])),
        "score": (rng.random(len(user)) < quality[kind] + GAIN * new).astype(int),
    }
    return pl.DataFrame(columns), (shifted - usual) @ quality * (TURNS - 1) / TURNS


def recovered(texts, draws):
    shares = {}
    for seed in range(draws):
        log, truth = made_up_log(texts, USERS, 2, np.random.default_rng(seed))
        found = simulator.estimate(log, text="text").comparisons["new"].by_clusters
        for count, effect in found.items():
            shares.setdefault(count, []).append(effect.value / truth)
    return shares


def false_finds(texts, users, draws):
    """The types depend on the texts alone, so they are found once."""
    with tempfile.TemporaryDirectory() as folder:
        types, found = Path(folder, "types.json"), 0
        for seed in range(draws):
            log, _ = made_up_log(texts, users, 0, np.random.default_rng([users, seed]))
            if not seed:
                simulator.label(log, text="text", out=Path(folder, "log.csv"), save_types=types)
            result = simulator.estimate(log, text="text", types=types)
            found += result.comparisons["new"].composition.sign != 0
    return f"{found / draws:.1%}"


if __name__ == "__main__":
    draws = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    heading("texts", "share recovered, by clusters", "false finds", "in small logs")
    for name in ("clinc_domains", "banking77", "gsm8k_steps"):
        texts = pl.read_csv(Path(sys.argv[1], f"{name}.csv"))
        shares = recovered(texts, draws)
        finest = shares[max(shares)]
        means = ", ".join(f"{count}: {np.mean(own):.0%}" for count, own in shares.items())
        error = np.std(finest, ddof=1) / len(finest) ** 0.5
        nulls = (false_finds(texts, users, 20 * draws) for users in (USERS, FEW_USERS))
        row(name, f"{means} (± {error:.0%})", *nulls)
