"""Work sent to a Dask cluster. Tasks may run twice there, so each must be repeatable."""

import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from simulator.messages import InputError, listing, missing_extra
from simulator.parallel.workers import Map, in_order

_SECONDS_TO_CONNECT = 5


@contextmanager
def cluster_map(address: str) -> Iterator[Map]:
    client = _connect(address)
    from distributed import KilledWorker

    def submit(function: Callable[[Any], Any], item: Any) -> Any:
        # Bound together, so that Dask does not look inside the item for tasks of its own.
        return client.submit(partial(function, item), key=f"simulator-{uuid.uuid4().hex}")

    def mapped(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        threads = sum(client.nthreads().values())
        return in_order(submit, max(3 * threads, 32), function, items)

    try:
        _check_workers(client, address)
        yield mapped
    except KilledWorker as error:
        raise OSError(
            f"{address}: workers keep dying on one task, perhaps out of memory"
        ) from error
    except CancelledError as error:
        raise OSError(f"{address}: the scheduler went away, or cancelled the work") from error
    finally:
        client.close()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    advice = "Give the address that `dask scheduler` printed, such as tcp://10.0.0.5:8786."
    if not address.strip():
        raise InputError(f"--scheduler is empty. {advice}")
    try:
        get_address_host_port(address)  # a client given a malformed one hangs on exit
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError:
        cause = f"no Dask scheduler answered within {_SECONDS_TO_CONNECT} seconds"
    except (ValueError, TypeError, NotImplementedError) as error:
        cause = f"this address cannot be used ({error})"
    raise InputError(f"--scheduler {address}: {cause}. {advice}")


def _check_workers(client: Any, address: str) -> None:
    own = metadata.version("simulator")
    theirs = client.run(metadata.version, "simulator", on_error="return")
    if not theirs:
        print(f"{address} has no workers yet. Waiting for some.", file=sys.stderr)
    # A worker that cannot be reached is the scheduler's to deal with.
    if others := [w for w, v in theirs.items() if v != own and not isinstance(v, OSError)]:
        raise InputError(
            f"--scheduler {address}: the workers {listing(others, 5)} do not have simulator {own}. "
            "Install that version on every worker."
        )
