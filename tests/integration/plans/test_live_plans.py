"""`weir snapshot`, `weir plan` and `weir verify` on a real broker."""

import json
from pathlib import Path

import pytest
from support import Cluster, unique, weir


@pytest.fixture
def state() -> str:
    """A state topic of the test's own, as marks would reach every other test on the broker."""
    return unique("state")


def live(kafka: Cluster, state: str) -> list[str]:
    return ["--bootstrap-server", kafka.bootstrap, "--override", f"persisted.data.kafka.topic.name={state}"]


def test_a_snapshot_shows_real_sizes_and_plans_like_the_cluster(
    kafka: Cluster, state: str, tmp_path: Path
) -> None:
    topic = kafka.create_topic(unique("sized"), 2)
    kafka.produce(topic, ["x" * 1000] * 100, partition=1)
    saved = tmp_path / "cluster.json"
    weir("snapshot", *live(kafka, state), "--capacity", "1TiB", "-o", saved)

    snapshot = json.loads(saved.read_text())
    empty, filled = next(t["partitions"] for t in snapshot["topics"] if t["name"] == topic)
    assert (empty["sizeBytes"], filled["replicas"], filled["leader"]) == (0, [1], 1)
    assert 100_000 < filled["sizeBytes"] < 120_000
    assert [(broker["id"], broker["capacityBytes"]) for broker in snapshot["brokers"]] == [(1, 2**40)]

    grow = ["--assume-brokers", "2", "--topics", topic, "--replication-factor", "2", "--goals", "none"]
    from_file = json.loads(weir("plan", "-i", saved, *grow, "--json").stdout)
    from_cluster = json.loads(weir("plan", *live(kafka, state), "--capacity", "1TiB", *grow, "--json").stdout)
    assert from_cluster["partitions"] == from_file["partitions"]
    assert from_cluster["plan"]["bytesMoved"] == filled["sizeBytes"]
    assert from_cluster["plan"]["cluster"] == snapshot["cluster"]
    assert kafka.partitions(state) == [], "planning must create nothing"

    verdict = weir("verify", "-", *live(kafka, state), stdin=json.dumps(from_cluster))
    assert "broker 2 is only assumed" in verdict.stderr
    refusal = weir("apply", "-", "--yes", *live(kafka, state), stdin=json.dumps(from_cluster), status=3)
    assert "the cluster has no broker 2" in refusal.stdout


def test_a_live_plan_honours_and_lists_marks(kafka: Cluster, state: str) -> None:
    kafka.create_topic(unique("led"))
    weir("broker", "demote", 1, *live(kafka, state))
    command = ["plan", *live(kafka, state), "--goals", "none"]
    assert "weir broker restore 1" in weir(*command).stdout
    assert json.loads(weir(*command, "--json").stdout)["plan"]["demoteBrokers"] == [1]
    assert json.loads(weir(*command, "--json", "--ignore-marks").stdout)["plan"]["demoteBrokers"] == []


def test_unreadable_marks_stop_a_plan_unless_ignored(kafka: Cluster, state: str) -> None:
    weir("broker", "demote", 1, *live(kafka, state))
    key = str(kafka.consume(state)[-1].key).replace("/value/1/", "/value/2/")
    kafka.produce(state, [f'{key}|{{"version":99}}'], "-K|", partition=0)
    command = ["plan", *live(kafka, state), "--goals", "none"]
    assert "--ignore-marks" in weir(*command, status=1).stderr
    weir(*command, "--ignore-marks")
