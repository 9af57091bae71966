"""Tells the user's own code from the standard library and installed packages."""

import functools
import os
import site
import sys
import sysconfig

# What these packages draw or read on import names something inside the process, such as a context's
# key, and never becomes an idempotency key. numpy's generator is seeded anew in each life.
HARMLESS = {"fastmcp", "langchain", "langsmith", "numpy", "openai", "opentelemetry", "rich"}

INSTALLED_FOLDERS = tuple(
    os.path.join(os.path.realpath(folder), "")
    for folder in (
        sysconfig.get_path("stdlib"),
        os.path.dirname(os.__file__),
        os.path.dirname(__file__),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)
# The folders of packages that are the user's own although they are installed.
own_folders: list[str] = []


@functools.cache
def is_own_file(path: str) -> bool:
    """An editable install is the user's own, since its files are not in site-packages."""
    if path.startswith("<"):
        return False
    path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return path.startswith(tuple(own_folders)) or not path.startswith(INSTALLED_FOLDERS)


def importing_package() -> str | None:
    """The package of the innermost module that is being imported, if there is one."""
    frame = sys._getframe().f_back
    while frame:
        if frame.f_code.co_name == "<module>" and (spec := frame.f_globals.get("__spec__")):
            return str(spec.name).partition(".")[0]
        frame = frame.f_back
    return None
