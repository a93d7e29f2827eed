"""Tasks that fail or hang, leases, and what the host finds in its store."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import FIXTURES, wait_until, weir
from support.echo import await_log, await_status, echo_host, echo_stream, run_stream


@pytest.fixture
def fault(tmp_path: Path) -> Path:
    """The fault lasts while this file does."""
    (path := tmp_path / "fault").touch()
    return path


def test_a_failing_task_is_restarted_alone_and_shown_until_it_recovers(fault: Path) -> None:
    with echo_host() as host:
        run_stream(host, "good")
        run_stream(host, "bad", {"echo.fault": "throw", "echo.while": fault})
        run_stream(host, "odd", {"echo.fault": "throw-int", "echo.while": fault}, "solo")
        await_log(host, "echo: bad_0 runs", 5)
        for wait in ("50ms", "100ms", "200ms", "400ms"):
            assert f"task bad_0 failed, and restarts in {wait}: the disk is on fire" in host.log()
        assert (host.status("bad")["healthy"], host.status("bad")["lastError"]) == (
            False,
            "the disk is on fire",
        )
        assert "not a std::exception" in host.status("odd")["lastError"]
        assert [task["statusCode"] for task in host.get("/health")["connectors"][0]["tasks"]] == [
            "ERROR",
            "OK",
        ]
        assert host.metrics()["echo.numTaskRestarts"] >= 4 and host.metrics()["echo.bad.healthy"] == 0

        fault.unlink()
        wait_until(lambda: host.status("bad")["healthy"], "it to recover")
        assert host.status("bad")["lastError"] is None and host.log().count("echo: good_0 runs") == 1


def test_set_up_is_retried_and_holds_up_no_other_stream(fault: Path) -> None:
    with echo_host() as host:
        for name in ("fail-prepare", "hang-prepare"):
            host.call("POST", "/datastream", echo_stream(name, {"echo.fault": name, "echo.while": fault}))
        run_stream(host, "good")
        wait_until(lambda: host.status("fail-prepare")["lastError"] == "the destination is away", "the cause")
        assert host.status("fail-prepare")["status"] == "INITIALIZING"
        await_log(host, "echo: hang-prepare of")
        host.call("DELETE", "/datastream/hang-prepare")

        fault.unlink()
        await_status(host, "fail-prepare")
        await_log(host, "echo: prepared hang-prepare")
        assert host.request("GET", "/datastream/hang-prepare").status == 404


def test_blocked_tasks_and_requests_block_no_diagnostics(fault: Path) -> None:
    with echo_host() as host, ThreadPoolExecutor(20) as pool:
        run_stream(host, "hung", {"echo.fault": "hang", "echo.while": fault})
        slow: dict[str, object] = {"echo.fault": "slow-validate", "echo.while": fault}
        creates = [
            pool.submit(host.request, "POST", "/datastream", echo_stream(f"s{n}", slow)) for n in range(20)
        ]
        try:
            await_log(host, "echo: slow-validate", 16)
            for path in ("/diag?q=status", "/health", "/live", "/ready", "/metrics", "/datastream"):
                assert host.request("GET", path).status == 200
            assert not any(create.done() for create in creates)
        finally:
            fault.unlink()
        assert {create.result().status for create in creates} == {201}


def test_a_task_that_will_not_stop_is_left_behind_without_its_lease(fault: Path) -> None:
    with echo_host({"connector.solo.taskKillTimeoutMs": 300}) as host:
        run_stream(host, "s", {"echo.fault": "hang", "echo.while": fault, "maxTasks": 3}, "solo")
        await_log(host, "echo: hang of s")
        assert host.status("s")["tasks"] == 1
        host.action("s", "stop")
        assert host.metrics()["solo.numTaskStopFailures"] == 1
        host.action("s", "resume")
        await_log(host, "echo: s_0 runs in epoch 2")
        fault.unlink()
        assert host.terminate() == 0


def test_force_ends_a_stop_that_waits(fault: Path) -> None:
    with echo_host() as host, ThreadPoolExecutor(1) as pool:
        run_stream(host, "s", {"echo.fault": "hang", "echo.while": fault})
        await_log(host, "echo: hang of s")
        waiting = pool.submit(host.action, "s", "stop")
        await_status(host, "s", "STOPPING")
        host.action("s", "stop", {"force": True})
        waiting.result()
        assert host.status("s")["status"] == "STOPPED"


def test_cooperative_tasks_share_threads_and_one_that_hangs_is_left_behind(fault: Path) -> None:
    shared: dict[str, object] = {"echo.cooperative": "true"}
    with echo_host({"connector.echo.taskKillTimeoutMs": 300}) as host:

        def threads() -> int:
            return len(os.listdir(f"/proc/{host.process.pid}/task"))

        before = threads()
        run_stream(host, "hung", shared | {"echo.fault": "hang", "echo.while": fault, "maxTasks": 20})
        await_log(host, "echo: hang of hung", 20)
        for number in range(200):
            host.call("POST", "/datastream", echo_stream(f"s{number}", shared))
        await_log(host, "_0 runs", 201)
        host.action("hung", "stop")
        wait_until(lambda: host.metrics()["echo.numDatastreamTasks"] == 200, "the count of tasks")
        assert (host.metrics()["echo.numDatastreams"], host.metrics()["echo.numTaskStopFailures"]) == (
            201,
            20,
        )
        fault.unlink()
        wait_until(lambda: threads() <= before + 17, "the pool to shrink")

        stream = host.get("/datastream/s0")
        stream["metadata"]["echo.cooperative"] = "false"
        host.call("PUT", "/datastream/s0", stream)
        await_log(host, "echo: s0_0 runs", 2)
        assert host.terminate() == 0
        assert all(f"echo: s{number}_0 commits" in host.log() for number in range(200))


def test_task_counts() -> None:
    package = "com.linkedin.datastream.server.assignment"
    settings: dict[str, object] = {
        "connector.echo.strategy.maxTasks": 3,
        "connector.spread.type": "echo",
        "connector.spread.assignmentStrategyFactory": f"{package}.LoadbalancingStrategyFactory",
        "connector.spread.strategy.TasksPerDatastream": 8,
    }
    with echo_host(settings) as host:
        run_stream(host, "default")
        run_stream(host, "own", {"maxTasks": 2})
        stream = echo_stream("capped", connector="spread")
        stream["source"]["partitions"] = 5
        host.call("POST", "/datastream", stream)
        host.call(
            "PUT",
            "/datastream/own",
            host.get("/datastream/own") | {"metadata": {"owner": "o", "maxTasks": "1"}},
        )
        names = ("default", "own", "capped")
        wait_until(lambda: [host.status(name)["tasks"] for name in names] == [3, 1, 5], "the tasks")


def test_a_stream_is_deleted_when_its_time_is_up() -> None:
    with echo_host() as host:
        run_stream(host, "lasting", {"system.ttl.ms": 3_600_000})
        host.call("POST", "/datastream", echo_stream("brief", {"system.ttl.ms": 200}))
        wait_until(lambda: host.request("GET", "/datastream/brief").status == 404, "it to go")
        assert host.status("lasting")["status"] == "READY"


def test_stored_values_of_this_version_load_and_others_are_left_alone(tmp_path: Path) -> None:
    line = (FIXTURES / "formats" / "datastream-v1.txt").read_text()
    others = [
        'datastreams/weir/newer {"version":2,"anything":[]}\n',
        "datastreams/weir/damaged {\n",
        line.replace("orders", "orphan").replace('"echo"', '"gone"'),
        line.replace("/weir/", "/elsewhere/").replace("orders", "foreign"),
    ]
    (seed := tmp_path / "seed").write_text(line + "".join(others))
    with echo_host({"persisted.data.backing.method": "seeded", "seeded.file": seed}) as host:
        orders, orphan = host.get("/datastream")["elements"]
        assert orders == json.loads(line.split(" ", 1)[1])["datastream"]
        assert "no connector 'gone'" in host.status(orphan["name"])["lastError"]
        for name, cause in (("newer", "from a newer weir"), ("damaged", "is damaged")):
            path = f"/datastream/{name}"
            for method, target in (("POST", "/datastream"), ("DELETE", path), ("PUT", path), ("GET", path)):
                reply = host.request(method, target, echo_stream(name))
                assert reply.status == 409 and cause in reply.text
            assert cause in host.log() and cause in host.get("/health")["unreadableDatastreams"][name]
            assert cause in weir("stream", "list", "--url", host.url).stderr
        host.action("orders", "resume")
        await_log(host, "echo: orders_0 runs")
