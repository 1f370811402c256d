"""`explore`: serve the page until Ctrl-C."""

import os
import socket
from contextlib import suppress
from importlib.util import find_spec
from numbers import Integral

from simulator.commands.explore.exploration import Exploration
from simulator.messages import InputError, missing_extra
from simulator.render.page import live
from simulator.scenario import ScenarioSource, Settings, read_draft
from simulator.store.summaries import repeated_run

_HOST = "127.0.0.1"


def explore(
    scenario: ScenarioSource, *, set: Settings = (), port: int = 0, browser: bool = True
) -> None:
    """Show a scenario's exact truth on a local page with sliders, until Ctrl-C.

    Args:
        scenario: A scenario file, a shipped name, a dict in the file's shape, or a run's folder.
        set: Changes to the scenario, by path.
        port: The port on 127.0.0.1. By default, any that is free.
        browser: Whether to open the page in a browser.

    Example:
        >>> simulator.explore("email-reversal")  # doctest: +SKIP
    """
    if not find_spec("nicegui"):
        raise missing_extra("The explorer", "explore")
    repeated_run(scenario)
    draft = read_draft(scenario, set)
    source = os.fsdecode(scenario) if isinstance(scenario, str | os.PathLike) else None
    exploration = Exploration(draft, source, set)
    exploration.conversations({})  # a scenario that cannot be shown is refused here
    live(exploration.charts(exploration.words({})[1])[0])  # and this loads what draws charts
    port = _free(port)

    from nicegui import app, ui
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from simulator.commands.explore.page import Page

    # Or a web site could read the page, by pointing a name of its own at this machine.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[_HOST, "localhost"])
    app.on_startup(lambda: print(f"Open http://{_HOST}:{port}, and stop with Ctrl-C.", flush=True))
    with suppress(KeyboardInterrupt):
        ui.run(
            lambda: Page(exploration).build(),
            host=_HOST,
            port=port,
            title="simulator",
            show=browser,
            reload=False,
            show_welcome_message=False,
        )


def _free(port: int) -> int:
    if not (isinstance(port, Integral) and 0 <= port < 2**16):
        raise InputError(f"--port is {port!r}. Give a number up to 65535, or leave it out.")
    try:
        with socket.create_server((_HOST, port)) as trial:
            return trial.getsockname()[1]
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"--port {port}: {cause}. Choose another, or leave it out.") from None
