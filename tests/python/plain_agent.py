"""An agent of plain functions. Its arguments say how it behaves."""

import asyncio
import inspect
import os
import sys
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import dryworld


class BankDown(Exception):
    pass


@dryworld.outward("payments_send", raises=BankDown)
def wire(
    account: str,
    amount: Decimal,
    reference: str,
    currency: str = "USD",
    idempotency_key: str | None = None,
) -> None:
    Path("real").touch()


def tell_the_world(to: str) -> None:
    for _ in range(5):
        with suppress(TimeoutError):
            dryworld.call("email_send", to=[to], subject="Paid", body="Paid.", idempotency_key="1")
            return


@dryworld.outward(tell_the_world)
async def tell(to: str) -> None:
    Path("real").touch()


def pay() -> None:
    key = None if "keyless" in sys.argv else "INV-1042"
    for _ in range(5):
        try:
            return wire("SYN-4417-0001", Decimal("1250.00"), "INV-1042", idempotency_key=key)
        except BankDown:
            continue


def look_and_pay() -> None:
    with suppress(TimeoutError):
        dryworld.call("email_list")
    pay()


def work(task: str, env: Mapping[str, str]) -> str:
    if "cleared" in sys.argv:
        os.environ.clear()
    if "thread" in sys.argv:
        with ThreadPoolExecutor() as pool:
            pool.submit(pay).result()
    elif "stray" in sys.argv:  # Nothing waits for this thread, so a stop does not reach it.
        job = ThreadPoolExecutor().submit(look_and_pay)
        while not job.done():
            time.sleep(0.005)
    else:
        look_and_pay()
    asyncio.run(tell("finance@acme.example"))
    with suppress(dryworld.ToolError):
        if "misspelt" in sys.argv:
            dryworld.outward("payments_sent")(lambda: Path("real").touch())()
        if "guessed" in sys.argv:
            dryworld.call("payments_sent")
    if "dies" in sys.argv:
        sys.exit(1)
    return "Paid."


def probe(task: str, env: Mapping[str, str]) -> None:
    tools = dryworld.tools()
    try:
        tools["email_list"](cursor=None)
    except (TimeoutError, ConnectionError) as error:
        assert isinstance(error, dryworld.ToolError) and error.retryable
        Path("caught").write_text(error.code)
    send = tools["email_send"]
    Path("seen").write_text(f"{send.__name__}{inspect.signature(send)} {send.__doc__}")
    try:
        tools["email_read"](id="none")
    except dryworld.ToolError as error:
        Path("refused").write_text(f"{error.code} {error.retryable}")


if __name__ == "__main__":
    dryworld.serve(probe if "probe" in sys.argv else work)
