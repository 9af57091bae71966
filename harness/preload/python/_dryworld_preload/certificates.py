"""Puts off reading trusted certificates until a TLS connection needs them.

Each HTTP client reads them when it is made, though it may only ever call dryworld on loopback. And
a client that is made on import must read them in a life, whose sandbox swaps in our authority.
"""

import os
import ssl
from collections.abc import Callable
from typing import Any

from .origin import is_own_file
from .stand_in import replace_method

# The attribute of a context that holds the loads which it has yet to make.
PENDING = "_dryworld_pending_loads"


def install() -> None:
    context = ssl.SSLContext
    real_load, real_load_defaults = context.load_verify_locations, context.set_default_verify_paths

    def load(self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if capath is None and cadata is None and is_lasting_file(cafile):
            vars(self).setdefault(PENDING, []).append(lambda: real_load(self, cafile))
        else:
            real_load(self, cafile, capath, cadata)

    def load_defaults(self: Any) -> None:
        vars(self).setdefault(PENDING, []).append(lambda: real_load_defaults(self))

    replace_method(context, "load_verify_locations", load)
    replace_method(context, "set_default_verify_paths", load_defaults)
    for name in ("_wrap_socket", "_wrap_bio", "get_ca_certs", "cert_store_stats"):
        replace_method(context, name, after_loading(getattr(context, name)))


def is_lasting_file(path: object) -> bool:
    """Whether it is a package's or the machine's. The agent may remove a file of its own."""
    if not isinstance(path, str) or not os.path.isfile(path):
        return False
    return path == os.environ.get("SSL_CERT_FILE") or not is_own_file(path)


def after_loading(method: Callable[..., Any]) -> Callable[..., Any]:
    def with_certificates(self: ssl.SSLContext, *args: Any, **keywords: Any) -> Any:
        # Two threads may both make the loads, which does no harm.
        for load in vars(self).get(PENDING, ()):
            load()
        vars(self).pop(PENDING, None)
        return method(self, *args, **keywords)

    return with_certificates
