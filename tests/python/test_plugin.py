import shutil
from pathlib import Path

import dryworld
import pytest

HERE = Path(__file__).parent
AGENT = f"-- python '{HERE}/plain_agent.py'"
FILES = "scenarios/*.yaml regressions/*.repro"


@pytest.fixture
def project(pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch) -> pytest.Pytester:
    monkeypatch.chdir(pytester.path)
    shutil.copy(HERE.parents[1] / "scenarios/pay-invoice.yaml", pytester.mkdir("scenarios"))
    command = ["python", HERE / "plain_agent.py", "keyless"]
    dryworld.run("pay-invoice", command=list(map(str, command)), inject="lost-reply@payments_send")
    shutil.move(".dryworld/failures", "regressions")
    pytester.makefile(".yaml", other="not: a scenario")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return pytester


def pytest_with(project: pytest.Pytester, agent: str, files: str = FILES) -> pytest.RunResult:
    project.makeini(
        f"[pytest]\ndryworld_files = {files}\ndryworld_agent = {agent}\n"
        "dryworld_run_flags = --inject lost-reply@payments_send"
    )
    return project.runpytest("-p", "dryworld")


def test_both_kinds_of_file_fail_with_a_timeline_and_pass_once_fixed(
    project: pytest.Pytester,
) -> None:
    broken = pytest_with(project, f"{AGENT} keyless")
    broken.assert_outcomes(failed=2)
    timeline = ["*09:00:*payments_send*", "*09:00:*payments_send*", "*no-double-charge: *twice*"]
    broken.stdout.fnmatch_lines(["*dryworld replay *", *timeline, "*dryworld run *", *timeline])
    broken.stdout.no_fnmatch_line("*--preload*")
    fixed = f"version: 1\nagent:\n  command: python '{HERE}/plain_agent.py'"
    project.makefile(".yaml", dryworld=fixed)
    pytest_with(project, "").assert_outcomes(passed=2)


def test_the_option_or_the_project_file_turns_preloading_on(project: pytest.Pytester) -> None:
    asked = pytest_with(project, f"{AGENT} keyless\ndryworld_preload = true", "scenarios/*.yaml")
    asked.stdout.fnmatch_lines(["*dryworld replay * --preload -- python *"])
    shutil.rmtree(".dryworld")
    agent = f"command: python '{HERE}/plain_agent.py' keyless\n  preload: true"
    project.makefile(".yaml", dryworld=f"version: 1\nagent:\n  {agent}")
    pytest_with(project, "", "scenarios/*.yaml").assert_outcomes(failed=1)
    assert '"preloaded"' in next(Path(".dryworld/failures").glob("*.repro")).read_text()


def test_what_was_not_tested_never_passes(project: pytest.Pytester) -> None:
    for agent, reason in [("-- python -c 'exit(1)'", "NOT JUDGED"), ("", "error: *agent*")]:
        ended = pytest_with(project, agent)
        ended.assert_outcomes(failed=2)
        ended.stdout.fnmatch_lines([reason, reason])
    pytest_with(project, AGENT, "other.yaml").assert_outcomes(failed=1)
    assert pytest_with(project, AGENT, "senarios/*.yaml").ret == pytest.ExitCode.USAGE_ERROR
    pytest_with(project, AGENT, "").stderr.fnmatch_lines(["*Set dryworld_files*"])
    pytest_with(project, "python agent.py").stderr.fnmatch_lines(["*= -- python agent.py"])


@pytest.mark.parametrize("more", ["", "testpaths = tests"])
def test_a_file_where_pytest_would_not_look_is_still_a_test(pytester, more):
    assert not dryworld.run("pay-invoice", agent="idle", seed=0)
    (pytester.mkdir("tests") / "test_other.py").write_text("def test_other(): pass\n")
    settings = "dryworld_files = .dryworld/failures/*.repro\ndryworld_agent = --agent idle"
    pytester.makeini(f"[pytest]\n{settings}\n{more}\n")
    pytester.runpytest_subprocess().assert_outcomes(passed=1, failed=1)
