"""Whether this code is inside a run, and where that run's world is."""

import os
from contextvars import ContextVar

# The URL of a warm agent's current run. A thread that was started without this context falls back
# on the process's own DRYWORLD_URL, which leads to whichever run is in progress.
RUN_URL: ContextVar[str | None] = ContextVar("dryworld_url", default=None)

# An agent that clears its environment must not thereby reach the real world.
_URL_AT_IMPORT = os.environ.get("DRYWORLD_URL")


def world_url() -> str | None:
    """The URL of the run's simulated world, or None outside a run.

    A URL that is empty or wrong still counts as being inside a run.
    """
    known = (RUN_URL.get(), os.environ.get("DRYWORLD_URL"), _URL_AT_IMPORT)
    return next((url for url in known if url is not None), None)
