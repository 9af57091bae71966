"""Sweeps on a local cluster that keeps to loopback."""

import os
import signal
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dryworld
import pytest

# Ray reads these as it is imported. Without the first, it finds its address by way of a public one.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import dryworld.ray  # noqa: E402
import ray  # noqa: E402
from ray._private.node import Node  # noqa: E402

# While `trap` exists, the third run that any process is given says so in `stuck`, and waits.
AGENT = """
import itertools, os, sys, time
sys.path.insert(0, sys.argv[1])
import dryworld, plain_agent
os.chdir(sys.argv[2])
count = itertools.count(1)
def work(task, env):
    if next(count) == 3:
        try:
            os.rename("trap", "sprung")
        except FileNotFoundError:
            pass
        else:
            os.symlink(str(os.getpid()), "stuck")
            time.sleep(600)
    return plain_agent.work(task, env)
dryworld.serve(work)
"""

# An agent that kills its shard's dryworld process, which is its grandparent.
SHARD_KILLER = """
import os, sys
open(sys.argv[1], "a").write("x")
shard = int(open(f"/proc/{os.getppid()}/stat").read().split()[3])
assert "--shard=1/1" in open(f"/proc/{shard}/cmdline").read()
os.kill(shard, 9)
"""


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as logs:
        # The dashboard's process asks for cloud metadata, even with it and usage reporting off.
        patch.setattr(Node, "start_api_server", lambda *args, **kwargs: None)
        ray.init(
            address="local",
            num_cpus=1,
            num_gpus=0,
            resources={"TPU": 0},  # Ray's search for TPUs would ask for it too.
            include_dashboard=False,
            object_store_memory=80 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=logs,
        )
        yield
        ray.shutdown()


def agent() -> list[str]:
    return ["python", "-c", AGENT, str(Path(__file__).parent), os.getcwd()]


def sweep() -> dryworld.Result:
    flags: dict[str, object] = {"faults": "lost-reply", "warm": True, "linger": 0.3}
    return dryworld.ray.run("pay-invoice", runs=8, shards=2, out="all", command=agent(), **flags)


def status(pid: int, field: str) -> str:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(field))


def is_alive(pid: int) -> bool:
    try:
        return status(pid, "State") != "Z"
    except OSError:
        return False


def kill_the_stuck_agents_worker() -> None:
    deadline = time.monotonic() + 120  # This only keeps a broken test from hanging.
    while not Path("stuck").is_symlink():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    stuck = worker = int(os.readlink("stuck"))
    os.remove("stuck")
    while not Path(f"/proc/{worker}/cmdline").read_bytes().startswith(b"ray::"):
        worker = int(status(worker, "PPid"))
    os.kill(worker, signal.SIGKILL)
    while is_alive(stuck):
        assert time.monotonic() < deadline, "the lost shard's agent lives on"
        time.sleep(0.01)


needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds workers in /proc")


@needs_proc
def test_a_worker_killed_part_way_changes_nothing() -> None:
    local = dryworld.run(
        "pay-invoice", runs=8, command=agent(), faults="lost-reply", warm=True, linger=0.3
    )
    Path("trap").touch()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(sweep)
        kill_the_stuck_agents_worker()
        distributed = running.result()
    distributed.check()
    assert len(distributed.report["lost"]) == 1
    assert distributed.report["scenarios"][0]["digest"] == local.report["scenarios"][0]["digest"]
    assert distributed.runs == local.runs and len({run["head"] for run in local.runs}) > 1
    assert dryworld.replay(*(run["id"] for run in distributed.runs), out="all", recorded=True)


@needs_proc
def test_a_shard_that_is_lost_twice_is_not_judged() -> None:
    command = ["python", "-c", SHARD_KILLER, os.path.abspath("tries")]
    result = dryworld.ray.run("pay-invoice", runs=1, shards=1, out="all", command=command)
    assert result.verdict == "not-judged" and "Shard 1/1 was lost twice" in str(result)
    assert Path("tries").read_text() == "xx"


def test_a_failure_comes_back_with_its_timeline_and_repro_file() -> None:
    result = dryworld.ray.run(
        "pay-invoice", runs=40, shards=2, out="all", agent="naive", faults="lost-reply"
    )
    assert result.verdict == "failed" and "payments_send" in str(result)
    assert dryworld.replay("all/failures", agent="careful")
    with pytest.raises(dryworld.UsageError, match="in use"):
        dryworld.ray.run("pay-invoice", runs=2, shards=2, out="all", agent="naive")
    with pytest.raises(dryworld.UsageError, match="no-such"):
        dryworld.ray.run("no-such", runs=1, shards=1, out="other", agent="naive")
