"""The LangGraph example, behind a scripted model that retries what fails."""

import threading
from collections.abc import Iterator
from pathlib import Path
from random import Random

import dryworld
import pytest
import scripted_model
from model_script import Answer, Call, Conversation

EXAMPLES = Path(__file__).parents[2] / "agents/python"


def answer(conversation: Conversation, model: str, random: Random) -> Answer:
    said = str([result for _, result in conversation.results])
    if "Refunded" not in said:
        refund = {"charge": "ch_01", "cents": 6000, "order": "ORD-5120"}
        return Answer("", [Call("refund_order", refund)])
    if "Sent" not in said:
        mail = {"to": "tomas@berg.example", "subject": "ORD-5120", "body": "It is refunded."}
        return Answer("", [Call("send_mail", mail)])
    return Answer("Done.")


@pytest.fixture
def upstream(monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    monkeypatch.setattr(scripted_model, "answer", answer)
    monkeypatch.delenv("SMTP_HOST", raising=False)  # The real send_mail would raise.
    with scripted_model.Server(("127.0.0.1", 0), scripted_model.Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def test_it_is_caught_refunding_twice_and_proved_fixed(upstream: str) -> None:
    agent = ["python", str(EXAMPLES / "refund_agent.py")]
    result = dryworld.run(
        EXAMPLES / "refund-agent.yaml",
        command=agent,
        inject="lost-reply@payments_refund",
        warm=True,
        upstream=upstream,
    )
    with pytest.raises(AssertionError, match=r"(?s)email_send.*no-double-charge: .*twice"):
        result.check()
    assert result.report["scenarios"][0]["fault_free"]["verdict"] == "passed"
    fixed = [*agent, "--fixed"]
    dryworld.replay(".dryworld/failures", command=fixed, warm=True, upstream=upstream).check()
