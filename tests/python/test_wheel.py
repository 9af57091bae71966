"""The wheel alone, in a venv of its own, with nothing else on the PATH."""

import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

import dryworld
import pytest


def test_the_tests_use_the_wheel_which_is_typed_and_needs_nothing() -> None:
    package = Path(dryworld.__file__).parent
    assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
    assert all("extra ==" in need for need in metadata.requires("dryworld") or [])


def test_from_an_empty_folder_to_a_failure_and_its_fix(
    tmp_path_factory: pytest.TempPathFactory,
) -> None:
    home = tmp_path_factory.mktemp("venv")
    venv.create(home, symlinks=True)
    [wheel] = Path(sys.prefix, "dist").glob("*.whl")
    pip = [sys.executable, "-m", "pip", "--python", str(home / "bin/python")]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)

    def run_expecting(code: int, *words: str) -> str:
        env = {"PATH": str(home / "bin")}
        ended = subprocess.run(words, env=env, capture_output=True, text=True)
        assert ended.returncode == code, ended.stdout + ended.stderr
        return ended.stdout

    run_expecting(0, "dryworld", "init")
    found = run_expecting(1, "dryworld", "run")
    assert "no-double-charge" in found and "same idempotency key" in found
    agent = Path("example_agent.py")
    agent.write_text(agent.read_text().replace("-{attempt}", ""))
    run_expecting(0, "dryworld", "run", "--runs=10")
    run_expecting(0, "python", "-c", "import dryworld; dryworld.check_fix('.dryworld/failures')")
