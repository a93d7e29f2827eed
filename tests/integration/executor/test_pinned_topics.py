"""Pins on five real brokers, with the replica lists read back by kcat."""

import json
from collections.abc import Callable
from pathlib import Path

from support import Cluster, Host, wait_until, weir
from support.balancer import Balancer
from support.executor import QUICK, Executor, fill

PINNED_TO = {1, 2, 3}
RACK_A = {1, 3, 5}


def seen_by_kcat(cluster: Cluster, topic: str) -> list[tuple[int, set[int]]]:
    """Each partition's leader and replicas."""
    partitions = json.loads(cluster.kcat("-L", "-J", "-t", topic))["topics"][0]["partitions"]
    return [(each["leader"], {replica["id"] for replica in each["replicas"]}) for each in partitions]


def await_pay_on(cluster: Cluster, brokers: set[int]) -> None:
    def pinned() -> bool:
        seen = seen_by_kcat(cluster, "pay")
        assert len(seen) == 6, seen
        assert all(len(on) == 2 and on <= brokers and leader in RACK_A for leader, on in seen), seen
        return True

    wait_until(pinned, f"pay to be on {brokers} and led from rack a", 90)


def test_a_pinned_topic_stays_pinned_through_a_scale_out_and_a_healing(
    own_kafka: Callable[..., Cluster], serve: Callable[..., Host], tmp_path: Path
) -> None:
    cluster = own_kafka(brokers=5, racks=["a", "b", "a", "b", "a"])
    cluster.stop(5)  # It joins later, with nothing on it.
    for topic in ("pay", "logs"):
        cluster.create_topic(topic, replicas=[[1, 2], [4, 1], [4, 3]] * 2)
        for index in range(6):
            fill(cluster, topic, index, 20)
    only_repairs = {"connector.balancer.balancer.goals": "none", "connector.balancer.balancer.topics": "pay"}
    host = serve("--balance", kafka=cluster, settings=QUICK | only_repairs)
    host.create("executor", "executor", cluster.url("weir-plans"), None, {"executor.mode": "auto"})
    balancer = Balancer(host, cluster, "balancer", "weir-metrics", "weir-plans")
    executor = Executor(host, cluster, "executor", "weir-plans", "weir-executions")
    flags = executor.flags()

    refused = weir("pin", "set", "pay", "--brokers", "1", *flags, status=3)
    assert "topic pay has 2 replicas, but would be allowed 1 broker" in refused.stderr
    weir("pin", "set", "pay", "--brokers", "1,2,3", "--leader-racks", "a", *flags)
    stored = json.loads(weir("pin", "list", "--json", *flags).stdout)
    assert stored["pins"] == [{"topic": "pay", "brokers": [1, 2, 3], "leaderRacks": ["a"]}]
    sized = json.loads(weir("capacity", "--capacity", "100GiB", "--json", *flags).stdout)
    assert [1, 2, 3] in [pool["brokerIds"] for pool in sized["otherPools"]]
    await_pay_on(cluster, PINNED_TO)
    wait_until(lambda: executor.state()["execution"]["state"] == "done", "the repair to end")

    cluster.start(5)
    plan = tmp_path / "plan.json"
    plan.write_text(json.dumps({"partitions": [{"topic": "pay", "partition": 0, "replicas": [5, 2]}]}))
    assert "rule 7 (pins): broker 5 gets a replica" in weir("verify", plan, *flags, status=3).stdout
    assert "rule 7 (pins)" in weir("apply", plan, "--yes", *flags, status=3).stdout
    weir("plan", "--topics", "pay,logs", "--capacity", "1GiB", "--goals", "disk", "-o", plan, *flags)
    weir("apply", plan, "--yes", *flags)
    wait_until(lambda: any(5 in on for _, on in seen_by_kcat(cluster, "logs")), "the new broker's replicas")
    await_pay_on(cluster, PINNED_TO)

    assert any(1 in on for _, on in seen_by_kcat(cluster, "pay"))
    stream = host.get("/datastream/balancer")
    stream["metadata"]["balancer.healAfterMs"] = "1"
    host.call("PUT", "/datastream/balancer", stream)
    cluster.stop(1)
    await_pay_on(cluster, PINNED_TO - {1})
    assert len(cluster.consume("pay")) == 120
    entries = [entry for each in balancer.plans() for entry in each["partitions"]]
    assert {"pin", "remove"} <= {entry["reason"] for entry in entries}
    assert all(set(entry["replicas"]) <= PINNED_TO for entry in entries)

    assert "No topic is pinned" in weir("pin", "drop", "pay", *flags).stdout
    assert 'there is no pin of "pay"' in weir("pin", "drop", "pay", *flags, status=3).stderr


def test_the_first_pin_must_leave_room_for_the_state_topic(own_kafka: Callable[..., Cluster]) -> None:
    flags = ["--bootstrap-server", own_kafka(brokers=1).bootstrap]
    refused = weir("pin", "set", "pay", "--brokers", "1", "--dedicated", *flags, status=3)
    assert "has 1 replica, but would be allowed 0 brokers" in refused.stderr
    assert "No topic is pinned" in refused.stdout
