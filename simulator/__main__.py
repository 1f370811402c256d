"""The `simulator` command. Even importing it can be interrupted, and that is no fault."""

import sys

_INTERRUPTED = 130


def main() -> None:
    try:
        from simulator.cli import main as command

        command()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


if __name__ == "__main__":
    main()
