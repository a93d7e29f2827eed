"""`weir serve --balance` on four real brokers in three racks."""

import json
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from support import Cluster, Host, wait_until, weir
from support.balancer import Balancer
from support.cluster import placement
from support.waiting import now_ms

RACKS = {1: "a", 2: "b", 3: "c", 4: "a"}

# Only the waits are shorter than a user's.
QUICK = {
    "connector.collector.collector.intervalMs": 1000,
    "connector.balancer.balancer.intervalMs": 500,
    "persisted.data.kafka.topic.additional.configs.map": "segment.ms=1000;min.cleanable.dirty.ratio=0.01",
}


@pytest.fixture
def cluster(own_kafka: Callable[..., Cluster]) -> Cluster:
    """Brokers 1 and 2 hold nearly all data, and broker 4 none."""
    kafka = own_kafka(brokers=4, racks=list(RACKS.values()), properties={"log.cleaner.backoff.ms": 500})
    payload = random.Random(3)
    for topic, replicas, records in [
        ("orders", [[1, 2]] * 12, 150),
        ("clicks", [[2, 1]] * 8 + [[1, 3]] * 4, 90),
        ("audit.log", [[1, 2]] * 6, 40),
        ("scratch", [[1]] * 14, 60),
    ]:
        kafka.create_topic(topic, replicas=replicas)
        for index in range(len(replicas)):
            values = [payload.randbytes(5000).hex() for _ in range(records + 3 * index)]
            kafka.produce(topic, values, "-Xenable.idempotence=false", partition=index)
    return kafka


def start_host(cluster: Cluster, *args: str) -> Host:
    return Host("--bootstrap-server", cluster.bootstrap, *args, settings=QUICK)


@pytest.fixture
def balancer(cluster: Cluster) -> Iterator[Balancer]:
    started = now_ms()
    with start_host(cluster, "--balance") as host:
        yield Balancer(host, cluster, "balancer", "weir-metrics", "weir-plans", last_stamp=started)


def changes(plan: Any) -> dict[tuple[str, int], list[int]]:
    return {(entry["topic"], entry["partition"]): entry["replicas"] for entry in plan["partitions"]}


def log_bytes(cluster: Cluster) -> list[int]:
    """Without weir's and Kafka's own topics, which were all but empty when the plan was made."""
    report = json.loads(cluster.tool("log-dirs", "--describe").splitlines()[-1])
    logs = [[log for d in broker["logDirs"] for log in d["partitions"]] for broker in report["brokers"]]
    return [
        sum(log["size"] for log in each if not log["partition"].startswith(("weir-", "__"))) for each in logs
    ]


def assert_counts_in_band(counts: Counter[int]) -> None:
    share = counts.total() / len(RACKS)
    assert all(math.floor(0.95 * share) <= counts[n] <= math.ceil(1.05 * share) for n in RACKS), counts


def run_with_kafkas_tool(cluster: Cluster, record: str, file: Path) -> None:
    file.write_text(record)
    assert "Successfully started" in cluster.tool(
        "reassign-partitions", "--execute", "--reassignment-json-file", file
    )
    wanted = changes(json.loads(record))
    wait_until(lambda: wanted.items() <= placement(cluster).items(), "Kafka to finish the moves", 120)


def test_a_cluster_is_balanced_then_marked_then_restarted(
    balancer: Balancer, cluster: Cluster, tmp_path: Path
) -> None:
    check_the_plan_brings_the_cluster_into_band(balancer, cluster, tmp_path)
    check_marks_outlast_a_crash_and_compaction(balancer, cluster)
    check_a_rolling_restart_causes_no_plan(balancer, cluster)


def check_the_plan_brings_the_cluster_into_band(balancer: Balancer, cluster: Cluster, tmp_path: Path) -> None:
    balancer.wait_for("standing")
    [record] = cluster.consume("weir-plans")
    assert record.timestamp - balancer.last_stamp < 30_000
    assert balancer.state()["transactional"] is True

    run_with_kafkas_tool(cluster, record.value or "", tmp_path / "plan.json")
    assert balancer.published(2)["partitions"] == []
    balancer.wait_for("balanced")

    lists = placement(cluster).values()
    assert all(len({RACKS[n] for n in replicas}) == len(replicas) for replicas in lists)
    assert_counts_in_band(Counter(n for replicas in lists for n in replicas))
    assert_counts_in_band(Counter(replicas[0] for replicas in lists))
    sizes = log_bytes(cluster)
    assert all(abs(size / (sum(sizes) / 4) - 1) <= 0.0505 for size in sizes), sizes
    assert balancer.sequences() == [1, 2]


def live_plan(cluster: Cluster, *flags: str) -> Any:
    return json.loads(weir("plan", "--bootstrap-server", cluster.bootstrap, "--json", *flags).stdout)


def assert_honours_marks(cluster: Cluster, plan: Any) -> None:
    """Broker 4 is removed and broker 2 demoted."""
    assert (plan["plan"]["removeBrokers"], plan["plan"]["demoteBrokers"]) == ([4], [2])
    after = placement(cluster) | changes(plan)
    assert not [name for name, replicas in after.items() if 4 in replicas]
    assert not [name for name, replicas in after.items() if replicas[0] == 2 and len(replicas) > 1]


def compact_state(cluster: Cluster, since: list[int]) -> None:
    """Waits until Kafka's cleaner has dropped records from before these offsets, and past them."""

    def compacted() -> bool:
        offsets = [r.offset for r in cluster.consume("__weir_state", "-Z") if r.partition == 0]
        later = [offset for offset in offsets if offset >= since[0]]
        return bool(later) and len(later) < later[-1] - since[0] + 1

    wait_until(compacted, "the state topic to be compacted", 120)


def check_marks_outlast_a_crash_and_compaction(balancer: Balancer, cluster: Cluster) -> None:
    at = ("--bootstrap-server", cluster.bootstrap)
    balancer.wait_for_round(now_ms())
    weir("broker", "remove", 4, "--forever", *at)
    balancer.host.call("POST", balancer.route("brokers/2?action=demote"))
    marks = json.loads(weir("broker", "list", "--json", *at).stdout)
    assert [(mark["id"], mark["mark"], mark["untilMs"] is None) for mark in marks] == [
        (2, "demoted", False),
        (4, "removed", True),
    ]
    wait_until(lambda: balancer.host.get(balancer.route("plan"))["plan"]["demoteBrokers"], "the marks' plan")
    balancer.wait_for("standing")
    assert_honours_marks(cluster, balancer.plans()[-1])
    sequences = balancer.sequences()

    compact_state(cluster, cluster.offsets("__weir_state"))
    balancer.host.restart()
    assert_honours_marks(cluster, live_plan(cluster))
    assert "weir broker restore 4" in weir("plan", *at).stdout
    assert live_plan(cluster, "--ignore-marks")["plan"]["removeBrokers"] == []

    with start_host(cluster, "--override", "coordinator.cluster=second") as host:
        second = Balancer(host, cluster, "second", "weir-metrics", "weir-plans")
        host.create("second", "balancer", cluster.url("weir-metrics"), cluster.url("weir-plans"))
        second.wait_for("standing")
        assert host.get(second.route("brokers")) == marks
        assert_honours_marks(cluster, host.get(second.route("plan")))

    assert balancer.wait_for("standing", sequence=sequences[-1])["marks"] == marks
    assert "Broker 4 is restored" in weir("broker", "restore", 4, *at).stdout
    weir("broker", "demote", 2, "--for", "1s", *at)
    assert balancer.wait_for("balanced")["marks"] == []
    assert balancer.plans()[-1]["partitions"] == []
    summary = live_plan(cluster)["plan"]
    assert (summary["removeBrokers"], summary["demoteBrokers"]) == ([], [])


def check_a_rolling_restart_causes_no_plan(balancer: Balancer, cluster: Cluster) -> None:
    def sees(broker: int, alive: bool) -> bool:
        brokers = balancer.host.get(balancer.route("snapshot"))["brokers"]
        return any(each["id"] == broker and each.get("alive", True) == alive for each in brokers)

    balancer.wait_for_round(now_ms())
    before = balancer.plans()
    for broker in RACKS:
        cluster.stop(broker)
        wait_until(lambda n=broker: sees(n, alive=False), f"broker {broker} to show as down")  # type: ignore[misc]
        balancer.wait_for("settling")
        cluster.start(broker)
        wait_until(cluster.in_sync, "the replicas to catch up")
    wait_until(lambda: sees(4, alive=True), "broker 4 to show as up")
    assert balancer.plans() == before

    # Nor once it has settled.
    stream = balancer.host.get("/datastream/balancer")
    stream["metadata"]["balancer.settleMs"] = "0"
    balancer.host.call("PUT", "/datastream/balancer", stream)
    wait_until(lambda: balancer.state()["state"] in ("balanced", "standing"), "the balancer to settle")
    assert balancer.plans() == before
