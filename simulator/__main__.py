"""The `simulator` command. Even importing it can be interrupted, and that is no fault."""

import gc
import signal
import sys

from simulator.parallel.garbage import collect_rarely

_INTERRUPTED = 130


def main() -> None:
    collect_rarely()
    # As an exception, so that temporary files are removed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from simulator.cli import main as command

        command()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    finally:
        gc.freeze()  # or everything would be searched once more on exit


if __name__ == "__main__":
    main()
