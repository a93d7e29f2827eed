"""Saved tool output against the live cluster, and `weir resilience` against a real rack failure."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import wait_until, weir

RACKS = {1: "a", 2: "a", 3: "b", 4: "b"}

# name: (min.insync.replicas, each partition's replicas)
TOPICS = {
    "single.v1": (1, [[1], [3]]),
    "single-strict": (2, [[2], [4]]),  # Asks for more replicas than it has.
    "pair-loose": (1, [[1, 2], [1, 3], [4, 3]]),
    "pair-strict": (2, [[2, 3], [3, 4]]),
    "triple-2": (2, [[1, 2, 3], [1, 3, 4], [4, 2, 3]]),
    "quad-2": (2, [[1, 3, 2, 4]]),
    "quad-3": (3, [[3, 1, 4, 2]]),
}
PLACEMENT = {
    (name, index): replicas for name, (_, lists) in TOPICS.items() for index, replicas in enumerate(lists)
}


def write(cluster, partition, size=10):
    """Whether kcat gets one record acknowledged with acks=all. A refusal is not retried."""
    topic, index = partition
    servers = ",".join(map(cluster.address, cluster.running()))
    settings = ["-Xacks=all", "-Xretries=0", "-Xmessage.timeout.ms=8000"]
    command = ["kcat", "-P", "-b", servers, "-t", topic, "-p", str(index), *settings]
    return subprocess.run(command, input=b"x" * size, capture_output=True, timeout=60).returncode == 0


@pytest.fixture
def cluster(clean_kafka):
    cluster = clean_kafka(brokers=len(RACKS), racks=list(RACKS.values()), log_dirs=2)
    for name, (min_isr, replicas) in TOPICS.items():
        cluster.create_topic(name, replicas=replicas, configs={"min.insync.replicas": min_isr})
    for number, partition in enumerate(PLACEMENT, 1):
        wait_until(lambda p=partition, n=number: write(cluster, p, 1000 * n), f"a write to {partition}")
    return cluster


def snapshot(*args):
    taken = json.loads(weir("snapshot", *args).stdout)
    partitions = {(t["name"], p["partition"]): p for t in taken["topics"] for p in t["partitions"]}
    return taken, partitions


def facts(taken, partitions):
    keys = ("replicas", "leader", "sizeBytes", "replicaSizeBytes", "logDirs")
    return {
        "brokers": [(b["id"], b["rack"], b["alive"], b.get("hiddenBytes")) for b in taken["brokers"]],
        "min ISR": {topic["name"]: topic["minIsr"] for topic in taken["topics"]},
        "partitions": {name: [partition[key] for key in keys] for name, partition in partitions.items()},
    }


def test_saved_output_of_kafkas_tools_equals_the_live_snapshot(cluster, tmp_path):
    inputs = []
    for tool, *args in (["topics", "--describe"], ["log-dirs", "--describe"], ["broker-api-versions"]):
        (tmp_path / tool).write_text(cluster.tool(tool, *args))
        inputs += ["-i", tmp_path / tool]
    taken, partitions = snapshot(*inputs)
    assert {broker["id"]: broker["rack"] for broker in taken["brokers"]} == RACKS
    assert {name: partition["replicas"] for name, partition in partitions.items()} == PLACEMENT
    assert all(partitions[name]["sizeBytes"] > 1000 * n for n, name in enumerate(PLACEMENT, 1))

    live = ["--bootstrap-server", cluster.bootstrap]
    assert facts(taken, partitions) == facts(*snapshot(*live)) == facts(*snapshot(*live, *inputs))

    (tmp_path / "kcat").write_bytes(cluster.kcat("-L", "-J"))
    assert facts(*snapshot(*inputs, "-i", tmp_path / "kcat")) == facts(taken, partitions)


def test_scale_plans_from_the_cluster_of_topicmapprs_flag(cluster, tmp_path):
    words = ["scale", "--topics", "single.v1", "--brokers", "-2", "--capacity", "1GiB", "--locality-scoped"]
    words += ["--partition-size-threshold", "0", "--tolerance", "0.5", "--out-path", tmp_path]
    weir(*words, "--kafka-addr", cluster.bootstrap)
    entries = json.loads((tmp_path / "single.v1.json").read_text())["partitions"]
    assert [entry["replicas"] for entry in entries] == [[2], [4]]


def in_sync_everywhere(cluster, brokers):
    """Whether each partition's in-sync replicas are just those on these brokers."""
    topics = cluster.metadata().topics
    for (topic, index), replicas in PLACEMENT.items():
        expected, partition = set(replicas) & brokers, topics[topic][index]
        if expected and (set(partition.isr) != expected or partition.leader not in expected):
            return False
    return True


def test_stopping_a_rack_makes_just_the_predicted_partitions_unwritable(cluster):
    report = json.loads(weir("resilience", "--bootstrap-server", cluster.bootstrap, "--json").stdout)
    (scenario,) = (s for s in report["scenarios"] if s["failure"] == "site" and s["site"] == "a")
    predicted = {(entry["topic"], index) for entry in scenario["unwritable"] for index in entry["partitions"]}
    assert scenario["available"] == "some"

    wait_until(lambda: in_sync_everywhere(cluster, set(RACKS)), "every replica to be in sync")
    cluster.stop(1, 2)
    wait_until(lambda: in_sync_everywhere(cluster, {3, 4}), "rack a to leave every in-sync list")
    for partition in PLACEMENT.keys() - predicted:
        wait_until(lambda p=partition: write(cluster, p), f"a write to {partition}")
    with ThreadPoolExecutor(len(predicted)) as pool:
        written = dict(zip(predicted, pool.map(lambda p: write(cluster, p), predicted), strict=True))
    assert written == dict.fromkeys(predicted, False)
