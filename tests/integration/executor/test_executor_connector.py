"""The executor connector on four real brokers."""

import json
import math
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pytest
from support import Cluster, Host, unique, wait_until, weir, wire
from support.balancer import Balancer
from support.cluster import lists, placement
from support.executor import QUICK, Executor, fill, heavy_topic, rates
from support.host import datastream
from support.program import WEIR
from support.waiting import now_ms

Serve = Callable[..., Host]
BROKERS = (1, 2, 3, 4)
SLOW = {"executor.throttle": "10KiB/s"}
FAST = {"throttle": "500MiB/s"}


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster]) -> Cluster:
    # Small fetches, so that a throttle bites from the first megabyte on.
    return clean_kafka(brokers=4, properties={"replica.fetch.max.bytes": 200_000})


def assert_left_clean(cluster: Cluster, topic: str) -> None:
    wait_until(lambda: not rates(cluster), "the rates to go")
    assert not cluster.own_topic_configs(topic)
    assert not wire.reassignments(cluster.address())


@contextmanager
def slow_apply(executor: Executor, plan: Any, folder: Path) -> Iterator[None]:
    """`weir apply` is in mid-copy within the block, and has finished after it."""
    (folder / "plan.json").write_text(json.dumps(plan))
    command = [str(WEIR), "apply", str(folder / "plan.json"), "--yes", "--throttle", "10KiB/s"]
    with subprocess.Popen([*command, *executor.flags()]) as process:
        try:
            wait_until(lambda: wire.reassignments(executor.cluster.address()), "weir apply to start")
            yield
            weir("apply", "--throttle", FAST["throttle"], "--yes", *executor.flags())
            assert process.wait(90) == 0
        finally:
            process.kill()


def test_a_cluster_is_balanced_then_run_by_hand_then_healed(
    cluster: Cluster, serve: Serve, tmp_path: Path
) -> None:
    """With a collector, a balancer and an executor. At first brokers 1 and 2 hold nearly all data."""
    for topic, replicas in [("orders", [[1, 2]] * 16), ("clicks", [[2, 1]] * 8 + [[1, 3]] * 4)]:
        cluster.create_topic(topic, replicas=replicas)
        for index in range(len(replicas)):
            fill(cluster, topic, index, 100 + 3 * index)
    host = serve("--balance", kafka=cluster, settings=QUICK)
    host.create("executor", "executor", cluster.url("weir-plans"))
    balancer = Balancer(host, cluster, "balancer", "weir-metrics", "weir-plans")
    executor = Executor(host, cluster, "executor", "weir-plans", "weir-executions")
    check_one_approval_brings_the_cluster_into_band(balancer, executor)
    check_the_balancer_holds_back_while_weir_apply_runs_its_plan(balancer, executor, tmp_path)
    check_healing_empties_a_dead_broker_and_does_not_mark_it(balancer, executor)


def check_one_approval_brings_the_cluster_into_band(balancer: Balancer, executor: Executor) -> None:
    cluster = executor.cluster
    executor.wait_for("awaiting-approval", 1)
    executor.events("awaiting-approval")  # Their topic exists from here on.
    before = placement(cluster)
    executor.wait_for_gauge("awaitingApproval", 1)

    rejected_at = now_ms()
    assert executor.act("reject", {"sequence": 1})["plan"]["state"] == "rejected"
    executor.refuses("approve", 1, "plan 1 is")
    executor.wait_for("awaiting-approval", 2)
    assert balancer.published(2)["plan"]["createdAtMs"] >= rejected_at + 2000, "it did not snooze"
    executor.refuses("approve", 1, "plan 2 supersedes it")
    assert placement(cluster) == before

    executor.act("approve", {"sequence": 2})
    state = executor.wait_for("idle", 3, "empty")
    assert (state["execution"]["state"], state["execution"]["skipped"], state["healthy"]) == ("done", 0, True)
    shown = partial(executor.host.diag, "executor", "executor_state", datastream="executor")
    wait_until(lambda: shown() == executor.state(), "/diag to show the same state")

    after = placement(cluster)
    assert after == before | {
        (e["topic"], e["partition"]): e["replicas"] for e in balancer.plans()[1]["partitions"]
    }
    assert all(p.leader == p.replicas[0] for each in cluster.metadata().topics.values() for p in each)
    for counts in (
        Counter(n for each in after.values() for n in each),
        Counter(each[0] for each in after.values()),
    ):
        share = counts.total() / len(BROKERS)
        assert all(math.floor(0.95 * share) <= counts[n] <= math.ceil(1.05 * share) for n in BROKERS), counts
    logs = [wire.logs(cluster.address(n)) for n in BROKERS]
    sizes = [sum(log.size for log in each if log.topic in ("orders", "clicks")) for each in logs]
    assert all(abs(size / (sum(sizes) / len(BROKERS)) - 1) <= 0.055 for size in sizes), sizes
    assert_left_clean(cluster, "orders")

    for _ in range(5):
        balancer.wait_for_round(now_ms())
    assert balancer.state()["state"] == "balanced"
    assert balancer.sequences() == [1, 2, 3]
    asked = [("awaiting-approval", 1), ("rejected", 1), ("awaiting-approval", 2)]
    assert executor.events("done") == [*asked, ("approved", 2), ("started", 2), ("done", 2)]


def check_the_balancer_holds_back_while_weir_apply_runs_its_plan(
    balancer: Balancer, executor: Executor, folder: Path
) -> None:
    cluster = executor.cluster
    # A collector would take the writes for traffic. Their means then drift as the window fills, which
    # rightly calls for a further plan.
    for name in ("balancer", "collector"):
        executor.host.action(name, "stop")
    for index in range(3):
        fill(cluster, cluster.create_topic(f"late-{index}", replicas=[[1, 2]]), 0, 200)
    filled = now_ms()
    executor.host.action("collector", "resume")
    wait_until(lambda: cluster.consume("weir-metrics", "-o-1")[0].timestamp > filled + 1000, "a new round")
    executor.host.action("balancer", "resume")
    executor.wait_for("awaiting-approval", 4)
    with slow_apply(executor, balancer.published(4), folder):
        executor.wait_for("waiting", 4, "running")
        weir("broker", "demote", 1, *executor.flags())  # At any other time this causes a plan.
        for _ in range(3):
            balancer.wait_for_round(now_ms())
        assert "plan 4 is being run" in balancer.wait_for("running", 4)["waitingFor"]
        weir("broker", "restore", 1, *executor.flags())
    assert not executor.wait_for("idle", 5, "empty")["ownExecution"]


def check_healing_empties_a_dead_broker_and_does_not_mark_it(balancer: Balancer, executor: Executor) -> None:
    cluster, host = executor.cluster, executor.host
    for name, settings in [
        ("balancer", {"balancer.healAfterMs": "1", "balancer.goals": "none", "balancer.topics": "clicks"}),
        ("executor", {"executor.mode": "auto"}),
    ]:
        stream = host.get(f"/datastream/{name}")
        host.call("PUT", f"/datastream/{name}", stream | {"metadata": stream["metadata"] | settings})
    assert any(3 in replicas for replicas in lists(cluster, "clicks"))
    cluster.stop(3)
    state = executor.wait_for("idle", 7, "empty")
    assert not any(3 in replicas for replicas in lists(cluster, "clicks"))
    summary = balancer.plans()[5]["plan"]
    assert summary["removeBrokers"] == summary["healedBrokers"] == [3]
    assert (state["execution"]["sequence"], state["execution"]["state"]) == (6, "done")
    assert host.get(balancer.route("brokers")) == []


def test_void_and_incomplete_plans_never_run(cluster: Cluster, serve: Serve) -> None:
    topic = cluster.create_topic(unique("light"), replicas=[[1, 2], [1, 2]])
    host = serve(kafka=cluster)
    executor = Executor.deploy(host, cluster)
    marks = executor.flags()

    executor.publish(1, topic, {0: [1, 4]}, createdAtMs=now_ms() - 86_400_001)
    executor.refuses("approve", 1, "planTtlMs")
    executor.publish(2, topic, {0: [1, 4]})
    executor.wait_for("awaiting-approval", 2)
    weir("broker", "remove", 4, *marks)
    executor.refuses("approve", 2, "removed or demoted brokers have changed")
    weir("broker", "restore", 4, *marks)
    executor.wait_for("awaiting-approval", 2)
    wire.reassign(cluster.address(), topic, 0, [2, 1])
    wait_until(lambda: lists(cluster, topic)[0] == [2, 1], "the other tool's change")
    assert "reassigned otherwise" in executor.wait_for("idle", 2, "void")["plan"]["why"]
    executor.refuses("approve", 2, "reassigned otherwise")
    executor.publish(3, topic, {1: [1, 9]})
    executor.refuses("approve", 3, "fails verification")

    executor.publish(4, topic, {1: [1, 4]})
    executor.wait_for("awaiting-approval", 4)
    same = {"parts": 2, "createdAtMs": now_ms()}
    executor.publish(5, topic, {1: [1, 3]}, part=2, **same)
    executor.wait_for("idle", 4, "void")
    executor.refuses("approve", 4, "supersedes")
    executor.refuses("approve", 5, "missing")
    assert executor.state()["execution"] is None and lists(cluster, topic) == [[2, 1], [1, 2]]

    executor.publish(5, topic, {0: [2, 3]}, part=1, **same)
    assert executor.act("approve", {"sequence": 5})["plan"]["entries"] == 2
    executor.wait_for("idle", 5, "done")
    assert lists(cluster, topic) == [[2, 3], [1, 3]]

    executor.publish(6, topic, {0: [2, 4]}, cluster="elsewhere")
    assert "elsewhere" in executor.wait_for("failed")["why"]
    wait_until(lambda: not host.status(executor.name)["healthy"], "the stream to be unhealthy")
    assert lists(cluster, topic) == [[2, 3], [1, 3]]


def test_auto_mode_runs_each_sequence_once(cluster: Cluster, serve: Serve) -> None:
    topic = cluster.create_topic(unique("light"), replicas=[[1, 2]])
    host = serve(kafka=cluster, settings={"connector.executor.executor.mode": "auto"})
    executor = Executor(
        host, cluster, unique("executor"), cluster.create_topic(unique("plans")), unique("events")
    )
    record = executor.record(2, topic, {0: [3, 2]})
    executor.send(executor.record(1, topic, {0: [4, 2]}), record)
    executor.create()
    executor.wait_for("idle", 2, "done")
    assert lists(cluster, topic) == [[3, 2]]
    assert executor.events("done") == [("approved", 2), ("started", 2), ("done", 2)]

    # The plan fits the cluster again, and the journal no longer shows its run.
    weir("apply", "--rollback", "--yes", *executor.flags())
    executor.send(record)
    assert host.terminate() == 0
    host.start()
    executor.name, executor.destination = unique("another"), unique("events")
    executor.create()
    assert executor.wait_for("idle", 2, "done")["execution"]["rollback"]
    executor.refuses("approve", 2, "plan 2 is done")

    executor.publish(3, topic, {0: [3, 2]})
    assert "rollback" in executor.wait_for("awaiting-approval", 3)["why"]
    assert lists(cluster, topic) == [[1, 2]]


def test_throttle_and_cancel(cluster: Cluster, serve: Serve) -> None:
    topic = heavy_topic(cluster)
    settings = SLOW | {"executor.mode": "auto"}
    executor = Executor.deploy(serve(kafka=cluster), cluster, settings)
    assert executor.post("cancel").status == 409
    executor.publish(1, topic, {0: [3, 2]})
    executor.wait_for_copy(topic)
    assert rates(cluster) == {"10240"}
    wait_until(lambda: executor.state()["ownExecution"], "the execution to show")
    executor.wait_for_gauge("running", 1)
    assert 0 < wait_until(lambda: executor.gauge("remainingBytes"), "the remaining bytes") < 6_100_000

    executor.act("throttle", {"throttle": "20KiB/s"})
    wait_until(lambda: rates(cluster) == {"20480"}, "the new rate")
    wait_until(lambda: executor.state()["execution"]["throttleBytesPerSec"] == 20480, "the new rate to show")
    assert executor.post("throttle", {"throttle": "auto:fast"}).status == 400
    executor.act("throttle", {"throttle": "auto:20KiB/s"})
    gauge = f"executor.ExecutorTask.{executor.name}.rateBytesPerSecond.3.receive"
    wait_until(lambda: executor.host.metrics().get(gauge) == 20480, "the broker's rate")
    assert executor.state()["execution"]["autoThrottle"] and executor.gauge("backedOffRates") == 0
    executor.refuses("reject", 1, "cancel")
    executor.refuses("cancel", 2, "not plan 2")
    executor.act("cancel")
    executor.wait_for("idle", 1, "cancelled")
    assert lists(cluster, topic) == [[1, 2]]
    assert_left_clean(cluster, topic)
    executor.refuses("approve", 1, "cancelled")

    executor.publish(2, topic, {0: [3, 2]})
    assert "cancelled" in executor.wait_for("awaiting-approval", 2)["why"]
    assert executor.events("awaiting-approval")[:3] == [("approved", 1), ("started", 1), ("cancelled", 1)]


def test_a_stall_and_a_skip_are_reported(cluster: Cluster, serve: Serve) -> None:
    topic = heavy_topic(cluster)
    settings = {"executor.mode": "auto", "executor.throttle": "1KiB/s", "executor.stallAfter": "1s"}
    executor = Executor.deploy(serve(kafka=cluster), cluster, settings)
    executor.publish(1, topic, {0: [1, 3]})
    wait_until(lambda: topic in (executor.host.status(executor.name)["lastError"] or ""), "the stall")
    state = executor.state()
    assert (state["healthy"], state["execution"]["state"]) == (False, "stalled")
    executor.wait_for_gauge("stalled", 1)

    cluster.delete_topic(topic)
    [skip] = wait_until(lambda: executor.wait_for("idle", 1, "done")["skips"], "the skip")
    assert topic in skip and "deleted" in skip
    wait_until(lambda: executor.state()["healthy"] and executor.gauge("skippedEntries") == 1, "the gauge")
    assert {("stalled", 1), ("skipped", 1)} <= set(executor.events("done"))
    wait_until(lambda: not rates(cluster), "the rates to go")


def test_it_waits_for_weir_apply(cluster: Cluster, serve: Serve, tmp_path: Path) -> None:
    heavy, light = heavy_topic(cluster), cluster.create_topic(unique("light"), replicas=[[1, 2]])
    executor = Executor.deploy(serve(kafka=cluster), cluster)
    moves = {"version": 1, "partitions": [{"topic": heavy, "partition": 0, "replicas": [1, 4]}]}
    with slow_apply(executor, moves, tmp_path):
        # An approved plan that has once been void does not start when the cause is gone.
        executor.publish(1, light, {0: [3, 2]})
        executor.act("approve", {"sequence": 1})
        weir("broker", "demote", 3, *executor.flags())
        executor.wait_for("idle", 1, "void")
        weir("broker", "restore", 3, *executor.flags())
        executor.refuses("approve", 1, "demoted brokers have changed")

        executor.publish(2, light, {0: [1, 3]})
        executor.act("approve", {"sequence": 2})
        state = executor.wait_for("waiting", 2, "approved")
        assert "weir apply" in state["holder"] and state["holder"] in state["why"]
        assert state["execution"]["state"] == "running" and not state["ownExecution"]
        executor.refuses("cancel", 2, "weir apply --cancel")
        assert lists(cluster, light) == [[1, 2]]
    executor.wait_for("idle", 2, "done")
    assert (lists(cluster, heavy), lists(cluster, light)) == ([[1, 4]], [[1, 3]])


def test_a_run_goes_on_after_kill_9_in_mid_copy(cluster: Cluster, serve: Serve) -> None:
    """On the restarted host and on another. The two run side by side, on brokers of their own."""
    runs = []
    for source, target in [(1, 2), (3, 4)]:
        topic = heavy_topic(cluster, [source])
        executor = Executor.deploy(serve(kafka=cluster), cluster, SLOW)
        executor.publish(1, topic, {0: [target]})
        runs.append((executor, topic, target))
    alone, paired = runs[0][0], runs[1][0]
    holder, paired.host = paired.host, serve(kafka=cluster, settings=paired.host.settings)
    for executor, topic, _ in runs:
        executor.act("approve", {"sequence": 1})
        executor.wait_for_copy(topic)
        executor.events("started")
    [runner] = [each for each in paired.host.get("/hosts")["hosts"] if each["tasks"]]
    assert not runner["self"]

    holder.kill()
    alone.host.restart()
    for executor, topic, target in runs:
        executor.events("resumed")
        assert wire.reassignments(cluster.address())[topic, 0] == [target]
        executor.act("throttle", FAST)
    for executor, topic, target in runs:
        executor.wait_for("idle", 1, "done")
        assert (lists(cluster, topic), cluster.offsets(topic)) == ([[target]], [600])
        assert executor.events("done")[-3:] == [("started", 1), ("resumed", 1), ("done", 1)]
    for _, topic, _ in runs:
        assert_left_clean(cluster, topic)


def test_bad_settings_and_requests_are_named(kafka: Cluster, serve: Serve) -> None:
    host = serve(kafka=kafka)
    for metadata, words in [
        ({"executor.mode": "yes"}, "executor.mode"),
        ({"executor.throtle": "1MiB/s"}, "executor.throttle"),
        ({"executor.throttle": "100"}, "executor.throttle"),
        ({"executor.rack": "a"}, "executor.rack"),
    ]:
        reply = host.request(
            "POST", "/datastream", datastream("e", "executor", kafka.url("p"), None, metadata)
        )
        assert reply.status == 400 and words in reply.text, reply.text
    assert (
        host.request(
            "POST", "/datastream", datastream("e", "executor", kafka.url("p"), kafka.url("p"))
        ).status
        == 400
    )
    assert host.request("GET", "/executor/e").status == 404

    executor = Executor.deploy(host, kafka)
    for action, body, words in [
        ("aprove", {"sequence": 1}, "approve"),
        ("approve", None, "sequence"),
        ("approve", "[1]", "JSON object"),
        ("approve", {"sequence": 1.5}, "sequence"),
        ("cancel", {"sequenc": 1}, "sequence"),
        ("throttle", {}, "20MiB/s"),
        ("throttle", {"throttle": "1B/s"}, "throttle"),
    ]:
        reply = executor.post(action, body)
        assert reply.status == 400 and words in reply.text, reply.text
    host.action(executor.name, "stop")
    executor.wait_for("stopped")
    executor.refuses("approve", 1, "paused or stopped")
