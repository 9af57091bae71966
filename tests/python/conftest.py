import os
import sys
from pathlib import Path

import pytest

pytest_plugins = ["pytester"]

# Ray and pandas are installed uncompiled, and each of Ray's processes would compile them again.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
