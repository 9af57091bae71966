"""The shell steps of action.yml, but for the install, run as GitHub would run them."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

STEPS = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())["runs"]["steps"]


def step(name, args):
    [found] = [step for step in STEPS if step["name"] == name]
    inputs = {"${{ inputs.args }}": args, "${{ inputs.html }}": "page.html"}
    env = os.environ | {key: inputs[value] for key, value in found["env"].items()}
    shell = ["bash", "-eo", "pipefail", "-c", found["run"]]
    return subprocess.run(shell, env=env | {"GITHUB_OUTPUT": "output"}).returncode


@pytest.mark.parametrize(
    ("args", "code"),
    [
        ("run pay-invoice --seed 0 --agent careful", 0),
        ("run pay-invoice --seed 0 --agent idle", 1),
        ("run 'pay-invoice --agent careful", 2),
        ("run pay-invoice --seed 0 -- './$(touch expanded)'", 3),
    ],
)
def test_the_job_ends_as_the_command_did(args, code):
    assert step("Run dryworld", args) == code
    assert Path("output").read_text() == f"exit-code={code}\n"
    assert not Path("expanded").exists()


def test_the_report_is_of_the_store_that_the_command_wrote():
    assert step("Run dryworld", "run pay-invoice --seed 0 --agent careful") == 0
    args = "run pay-invoice --seed 0 --out 'my runs' -- true --out elsewhere"
    assert (step("Run dryworld", args), step("Write the report", args)) == (1, 0)
    page = Path("page.html").read_text()
    assert page.count('"is_latest":') == 1 and '"failed":1,' in page
