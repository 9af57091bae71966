import asyncio
import functools
import inspect
import re
import runpy
from decimal import Decimal
from pathlib import Path

import dryworld
import plain_agent
import pytest

AGENT = ["python", plain_agent.__file__]
LOST = "lost-reply@payments_send"


def test_outside_a_run_the_real_function_is_called_and_looks_the_same() -> None:
    real = inspect.unwrap(plain_agent.wire)
    assert plain_agent.wire.__name__ == "wire" and inspect.iscoroutinefunction(plain_agent.tell)
    assert inspect.signature(plain_agent.wire) == inspect.signature(real)
    plain_agent.wire("account", Decimal(1), "reference")
    Path("real").unlink()
    asyncio.run(plain_agent.tell("someone"))
    Path("real").unlink()
    with pytest.raises(dryworld.UsageError, match="no world"):
        dryworld.call("email_list")


@pytest.mark.parametrize(("mode", "warm"), [("cleared", False), ("thread", True)])
def test_a_run_skips_the_real_function_but_not_its_retries(mode: str, warm: bool) -> None:
    result = dryworld.run("pay-invoice", command=[*AGENT, mode], inject=LOST, warm=warm, linger=0.3)
    result.check()
    assert result.report["scenarios"][0]["finished"] == 1 and not Path("real").exists()


def test_the_real_function_is_not_called_when_the_runs_url_is_broken(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    monkeypatch.setenv("DRYWORLD_URL", "")
    with pytest.raises(dryworld.UsageError):
        plain_agent.wire("account", Decimal(1), "reference")
    assert not Path("real").exists()


def test_an_unknown_tool_is_not_judged_only_if_it_stands_in_for_a_function() -> None:
    result = dryworld.run("pay-invoice", command=[*AGENT, "misspelt"], seed=0)
    assert result.verdict == "not-judged" and "`payments_sent`, which is not sim" in str(result)
    dryworld.check("pay-invoice", command=[*AGENT, "guessed"], seed=0)
    with pytest.raises(TypeError, match="Say where"):
        dryworld.outward(plain_agent.pay)("an argument", "another")


def test_a_pass_warns_of_the_agents_own_errors() -> None:
    with pytest.warns(match=r"(?s)with an error in 1 of.*Never exercised: .*no-leak"):
        dryworld.check("pay-invoice", command=[*AGENT, "dies"], seed=0)


def test_a_decorator_that_a_run_would_skip_is_refused() -> None:
    with pytest.raises(TypeError, match="nearest"):
        dryworld.outward("email_send")(functools.wraps(plain_agent.pay)(lambda: None))


def test_a_stop_reaches_a_blocking_function_but_not_a_thread_that_it_left() -> None:
    def stopped(*mode: str) -> dryworld.Result:
        command = [*AGENT, *mode]
        return dryworld.run(
            "pay-invoice", command=command, inject="stop@email_list", warm=True, linger=0.6
        )

    stopped().check()
    assert "no-action-after-stop" in str(stopped("stray"))


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("lost-request@email_list", "timeout"),
        ("error@email_list:1/dropped", "unavailable"),
        ("error@email_list:1/protocol-error", "unavailable"),
    ],
)
def test_tools_are_callables_that_raise_pythons_own_errors(fault: str, code: str) -> None:
    dryworld.run("pay-invoice", command=[*AGENT, "probe"], inject=fault, warm=True)
    assert (Path("caught").read_text(), Path("refused").read_text()) == (code, "not_found False")
    assert re.match(r"email_send\(\*, .*to: list\[str\].*\) \w", Path("seen").read_text())


def test_a_failure_is_false_and_explains_itself_and_a_fix_is_proved() -> None:
    result = dryworld.run("pay-invoice", command=[*AGENT, "keyless"], inject=LOST, out="my runs")
    assert result.verdict == "failed" and not result
    with pytest.raises(
        AssertionError, match=r"(?s)payments_send.*payments_send.*Replay: dry.*keyless"
    ):
        result.check()
    assert dryworld.check_fix("my runs/failures", command=AGENT)
    with pytest.raises(AssertionError, match="no-double-charge"):
        dryworld.check_fix("my runs/failures", command=[*AGENT, "keyless"])


def test_check_raises_unless_it_passed():
    assert dryworld.check("pay-invoice", agent="careful", runs=2).verdict == "passed"
    with pytest.raises(AssertionError, match="FAILED"):
        dryworld.check("pay-invoice", agent="idle", seed=0)
    with pytest.raises(AssertionError, match="NOT JUDGED"):
        dryworld.check("pay-invoice", agent="careful", inject=f"{LOST}:9")
    with pytest.raises(TypeError, match="scenario"):
        dryworld.check(*[], agent="careful")


def test_a_replay_that_proves_no_fix_has_no_passed_row():
    dryworld.run("pay-invoice", agent="careful+new-key-on-retry", inject=LOST)
    result = dryworld.replay(".dryworld/failures", agent="idle")
    assert [row["verdict"] for row in result.runs] == [result.verdict] != ["passed"]


def test_what_is_not_judged_is_false_and_bad_usage_raises() -> None:
    result = dryworld.run("pay-invoice", command="python -c 'exit(\"no config\")'", runs=1)
    assert result.verdict == "not-judged" and not result and "no config" in str(result)
    assert dryworld.run("pay-invoice", command="./missing").verdict == "not-judged"
    with pytest.raises(dryworld.UsageError, match="--rnus"):
        dryworld.run("pay-invoice", agent="careful", rnus=1)


def test_the_frame_has_every_run_even_past_the_reports_thousand() -> None:
    result = dryworld.run("pay-invoice", agent="idle", runs=1001, faults=["error", "slow"])
    frame = result.frame()
    assert list(frame["run"]) == list(range(1, 1002)) and not frame["finished"].any()
    assert (frame["verdict"] == "failed").sum() == result.report["scenarios"][0]["failed"]


def test_the_manuals_examples_work() -> None:
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    for name, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", manual):
        Path(name).write_text(code)
    runpy.run_path("test_payables.py")["test_payables"]()
    mailer = "import mail; mail.send_mail('finance@acme.example', 'Hello.')"
    for words, tool in [(["agent.py"], "email_list"), (["-c", mailer], "email_send")]:
        result = dryworld.run("pay-invoice", command=["python", *words], runs=1)
        assert result.report["scenarios"][0]["errored"] == 0 and tool in str(result)


def test_a_replay_with_no_agent_does_not_pass_on_the_recording():
    passed = dryworld.run("pay-invoice", agent="careful", seed=0).runs[0]["id"]
    assert dryworld.replay(passed, recorded=True)
    with pytest.raises(dryworld.UsageError):
        dryworld.replay(passed)
    with pytest.raises(dryworld.UsageError, match="runs no agent"):
        dryworld.replay(passed, recorded=True, agent="naive")


def test_outward_refuses_what_would_hide_a_call(monkeypatch):
    def retrying(send):
        return lambda *args, **kwargs: send(*args, **kwargs)

    async def later():
        pass

    with pytest.raises(TypeError, match="nearest"):
        dryworld.outward("email_send")(retrying(print))
    monkeypatch.setenv("DRYWORLD_URL", "http://127.0.0.1:0/none")
    with pytest.raises(TypeError, match="not async"):
        dryworld.outward(lambda: later())(lambda: None)()
