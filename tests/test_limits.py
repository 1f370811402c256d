"""Input past a limit is refused without the memory or the time that it asks for."""

import sys

import pytest

ALIASES = "x-0: &a0 [a, a, a, a, a, a, a, a, a]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
STATES = "{" + ", ".join(f"s{n}: {{share: {float(n == 0)}}}" for n in range(5000)) + "}"


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's resource limits")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "email-reversal", "--set", "design.users=1e15"], "4,000,000,000"),
        (["run", "email-reversal", "--set", "design.turns=1e9"], "10,000"),
        (["run", "email-reversal", "--set", "benchmarks.balanced.size=1e12"], "5,000,000"),
        (["exact", "email-reversal", "--set", f"users.writers.states={STATES}"], "limit is 100."),
        (["exact", "aliases.yaml"], "2,000,000 keys and values"),
        (
            ["sweep", "email-reversal", "--vary", "users.writers.sensitivity=0:1:1e12"],
            "2 to 100,000",
        ),
        (
            [
                "sweep",
                "email-reversal",
                "--vary",
                "seed=1:9999:9999",
                "--vary",
                "design.turns=1:9999:9999",
            ],
            "1,000,000 points",
        ),
        (["power", "email-reversal", "--replicates", "1000000000000"], "2 to 1,000,000"),
    ],
    ids=["users", "turns", "items", "states", "aliases", "values", "grid", "replicates"],
)
def test_refused_under_a_cap(cli, arguments, words):
    (cli.folder / "aliases.yaml").write_text(ALIASES + "prompts: *a11\n")
    assert words in cli(*arguments, status=2, preexec_fn=capped).stderr
    assert not (cli.folder / "outputs").exists()
