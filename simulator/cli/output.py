"""Results go to standard output, and everything else to standard error."""

import json
import sys
from collections.abc import Iterable
from typing import Any

from simulator.messages import Notice, printable


def show(result: Any, as_json: bool, warnings: Iterable[Notice]) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=1, allow_nan=False))
    else:
        print(result)
    sys.stdout.flush()
    for notice in dict.fromkeys(warnings):
        print(printable(f"warning [{notice.code}]: {notice.message}"), file=sys.stderr)
