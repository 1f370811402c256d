"""What we tell users when their input is wrong."""

import difflib
import unicodedata
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file, the place, the cause and the fix."""


_BIDI_CONTROLS = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def missing_extra(feature: str, extra: str) -> InputError:
    # Never by the bare name, under which a stranger could publish a package.
    return InputError(
        f'{feature} needs the {extra} extra. Run pip install "PATH[{extra}]", where PATH is the '
        "folder or the wheel that you installed simulator from."
    )


def failure(error: Exception) -> str:
    """Why one of many jobs failed, briefly enough to keep for each."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{error}"[:500]


def printable(text: str, keep: str = "") -> str:
    """Escape control characters, so that a label cannot drive the terminal."""
    return "".join(
        ascii(char)[1:-1]
        if char not in keep
        and (unicodedata.category(char) in ("Cc", "Cs") or char in _BIDI_CONTROLS)
        else char
        for char in text
    )


def listing(names: Iterable[str], most: int = 20) -> str:
    """Quote names for a message, cutting a long list short."""
    names = list(names)
    shown = ", ".join(repr(name[:80]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else all of them."""
    known = list(known)
    folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name[:200].casefold(), folded, n=1)
    if close:
        return f"Did you mean {folded[close[0]]!r}?"
    return f"Use one of {listing(known)}." if known else "None are defined."
