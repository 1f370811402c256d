"""The garbage collector's setting, in the command's process and in its workers."""

import gc


def collect_rarely() -> None:
    """Our libraries make many lasting objects, which by default are searched over and over."""
    gc.set_threshold(200_000)
