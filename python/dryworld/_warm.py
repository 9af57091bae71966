"""Runs an agent once or, if DRYWORLD_WARM is set, once for each `run` line on standard input.

A warm process pays for its imports only once. Each run has its own URLs, so `work` must take them
from its `env`. Work that a run leaves behind is reported, never cancelled: it is under test.
"""

import asyncio
import contextvars
import ctypes
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from types import FrameType

from ._command import UsageError
from ._context import RUN_URL

Answer = str | None
Work = Callable[[str, Mapping[str, str]], Answer | Awaitable[Answer]]

MAX_LINE = 16 << 20
# Seconds to wait before each check for leftover work, so that finished tasks can unwind.
IDLE_CHECK_DELAYS = (0, 0.001, 0.01, 0.04, 0.15)
# The module and function in which an idle thread of a pool waits for a job.
POOL_LOOPS = {("concurrent.futures.thread", "_worker"), ("anyio._backends._asyncio", "run")}


def serve(work: Work) -> None:
    """Makes an agent of `work(task, env)`, which returns its answer and may be async.

    With `--warm`, this process serves every run and this function does not return.
    """
    if "DRYWORLD_WARM" in os.environ:
        asyncio.run(serve_many(work))
    elif "DRYWORLD_TASK" in os.environ:
        answer = work(os.environ["DRYWORLD_TASK"], os.environ)
        print(asyncio.run(answer_text(answer)))
    else:
        raise UsageError("There is no task. Start this with `dryworld run SCENARIO -- COMMAND`.")


async def answer_text(answer: Answer | Awaitable[Answer]) -> str:
    value = await answer if inspect.isawaitable(answer) else answer
    return "" if value is None else str(value)


async def do_task(work: Work, task: str, env: Mapping[str, str]) -> str:
    RUN_URL.set(env["DRYWORLD_URL"])
    try:
        if inspect.iscoroutinefunction(work):
            return await answer_text(work(task, env))
        return await answer_text(await run_in_thread(lambda: work(task, env)))
    except SystemExit as error:  # It would end the event loop, and every later run with it.
        raise RuntimeError(f"The agent exited with {error.code}. Return an answer.") from error


async def run_in_thread(
    function: Callable[[], Answer | Awaitable[Answer]],
) -> Answer | Awaitable[Answer]:
    """Runs a blocking function in a new thread.

    If this is cancelled, `CancelledError` is raised in that thread, as Ctrl-C raises an exception
    in a program's main thread.
    """
    outcome: Future[Answer | Awaitable[Answer]] = Future()
    outcome.set_running_or_notify_cancel()

    def body() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    thread = threading.Thread(target=contextvars.copy_context().run, args=[body], daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        if not outcome.done():
            stop = ctypes.py_object(asyncio.CancelledError)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread.ident or 0), stop)
        raise


async def serve_many(work: Work) -> None:
    # Whatever else is printed goes to standard error, so that it cannot break a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    lines = asyncio.StreamReader(MAX_LINE)
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    runs: dict[str, asyncio.Task[str]] = {}

    async def report(run_id: str, before: set[object]) -> None:
        reply: dict[str, object] = {"type": "answer", "id": run_id}
        try:
            reply["answer"] = await runs[run_id]
        except asyncio.CancelledError:
            reply["answer"] = ""
        except BaseException:
            traceback.print_exc()
            reply["type"] = "error"
        del runs[run_id]
        before.add(asyncio.current_task())
        reply["idle"] = await becomes_idle(before)
        print(json.dumps(reply), file=replies, flush=True)
        if not reply["idle"]:
            while not await becomes_idle(before):
                pass
            print(json.dumps({"type": "idle", "id": run_id}), file=replies, flush=True)

    async for line in lines:
        message = json.loads(line)
        if message.get("type") == "run":
            before = activity()
            env = os.environ | message["env"]
            runs[message["id"]] = asyncio.create_task(do_task(work, message["task"], env))
            _reporter = asyncio.create_task(report(message["id"], before))
        elif message.get("type") == "stop" and message["id"] in runs:
            runs[message["id"]].cancel()
    sys.stdout.flush()
    os._exit(0)  # An ordinary exit would wait for leftovers.


async def becomes_idle(before: set[object]) -> bool:
    """Whether there is soon no child process, and no task, timer or thread but those `before`."""
    for seconds in IDLE_CHECK_DELAYS:
        await asyncio.sleep(seconds)
        if activity() <= before and not has_children():
            return True
    return False


def activity() -> set[object]:
    """The tasks, timers and busy threads of this process."""
    frames = sys._current_frames()
    threads = [t for t in threading.enumerate() if is_busy(frames.get(t.ident or 0))]
    scheduled = getattr(asyncio.get_running_loop(), "_scheduled", [])
    timers = [timer for timer in scheduled if not timer.cancelled()]
    return {*asyncio.all_tasks(), *timers, *threads}


def is_busy(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") in ("threading", "queue"):
        frame = frame.f_back
    return not frame or (frame.f_globals.get("__name__"), frame.f_code.co_name) not in POOL_LOOPS


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
