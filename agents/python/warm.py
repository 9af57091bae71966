"""`dryworld.serve` from the source tree, for a Python that has not installed the package."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))

from dryworld import serve  # noqa: E402

__all__ = ["serve"]
