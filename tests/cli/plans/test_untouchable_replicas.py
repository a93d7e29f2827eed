"""Replicas on failed disks, and topics with placement constraints."""

import json
from pathlib import Path

import pytest
from support import weir
from support.generator import Json

GIB = 1 << 30


def plan(*flags: object, status: int = 0) -> Json:
    result: Json = json.loads(weir("plan", "--json", *flags, status=status).stdout)
    return result


def changes(result: Json) -> dict[int, list[int]]:
    return {entry["partition"]: entry["replicas"] for entry in result["partitions"]}


def verdict(flags: list[object], topic: str, replicas: list[int]) -> str:
    moves = json.dumps({"partitions": [{"topic": topic, "partition": 0, "replicas": replicas}]})
    return weir("verify", "-", *flags, stdin=moves, status=3).stdout


def with_failed_disk(folder: Path, racks: str, lists: list[list[int]]) -> list[object]:
    """Broker 1 has lost the disk with partition 0, as a snapshot without `offline` shows it."""
    brokers: list[Json] = [
        {"id": n, "rack": rack, "logDirs": [{"path": "/a", "capacityBytes": 99 * GIB, "freeBytes": 90 * GIB}]}
        for n, rack in enumerate(racks, 1)
    ]
    brokers[0]["logDirs"].append({"path": "/b", "failed": True})
    partitions: list[Json] = [
        {"partition": n, "replicas": ids, "sizeBytes": GIB, "logDirs": ["/a"] * len(ids)}
        for n, ids in enumerate(lists)
    ]
    partitions[0]["logDirs"][lists[0].index(1)] = None
    content = {"brokers": brokers, "topics": [{"name": "t", "minIsr": 2, "partitions": partitions}]}
    (folder / "cluster.json").write_text(json.dumps(content))
    return ["-i", folder / "cluster.json"]


def test_resilience_counts_a_replica_on_a_failed_disk_as_lost(tmp_path: Path) -> None:
    cluster = with_failed_disk(tmp_path, "abc", [[1, 2, 3], [1, 2, 3]])
    report = json.loads(weir("resilience", *cluster, "--json", "--require", "available", status=3).stdout)
    assert report["scenarios"][0]["unwritable"] == [{"topic": "t", "partitions": [0]}]
    assert any("1 replica on a failed disk of broker 1" in note for note in report["notes"])


def test_a_lost_replica_is_replaced_in_its_rack(tmp_path: Path) -> None:
    result = plan(*with_failed_disk(tmp_path, "abcba", [[1, 2, 3], [1, 2, 3]]), "--goals", "none")
    assert changes(result) == {0: [5, 2, 3]}
    assert result["partitions"][0]["reason"] == "failed-disk"
    assert result["plan"]["brokers"][0]["before"]["replicas"] == 1


def test_it_goes_to_another_rack_if_its_broker_is_alone_in_its_own(tmp_path: Path) -> None:
    result = plan(*with_failed_disk(tmp_path, "abcb", [[1, 2, 3]]))
    assert sorted(changes(result)[0]) == [2, 3, 4]


def test_without_another_broker_the_plan_says_so(tmp_path: Path) -> None:
    result = plan(*with_failed_disk(tmp_path, "abc", [[2, 1, 3]]))
    assert all(replicas[0] != 1 for replicas in changes(result).values())
    unmet = result["plan"]["unmet"][0]
    assert (unmet["goal"], unmet["brokers"]) == ("failed-disk", [1]) and "Replace the disk" in unmet["hint"]


def test_a_partition_whose_only_replica_is_lost_stays(tmp_path: Path) -> None:
    cluster = with_failed_disk(tmp_path, "aa", [[1]])
    assert changes(plan(*cluster, "--remove-brokers", 1, status=3)) == {}
    assert "no live replica" in verdict(cluster, "t", [2])


@pytest.mark.parametrize("replicas", [[2, 1, 4], [1, 2, 3], [1, 3]])
def test_no_entry_relies_on_a_lost_replica(tmp_path: Path, replicas: list[int]) -> None:
    assert "on a failed disk" in verdict(with_failed_disk(tmp_path, "abcc", [[2, 1, 3]]), "t", replicas)


def test_a_stated_capacity_loses_the_failed_disks_part(tmp_path: Path) -> None:
    result = plan(*with_failed_disk(tmp_path, "ab", [[1, 2]]), "--capacity", "80GiB")
    assert [broker["capacityBytes"] for broker in result["plan"]["brokers"]] == [40 * GIB, 80 * GIB]


KEY = "confluent.placement.constraints"
PINNED = KEY + '={"version":1,"replicas":[{"count":2,"constraints":{"rack":"east"}}],"observers":[]}'
WATCHED = PINNED.replace("[]", '[{"count":1}]')
DESCRIBED = f"""\
Topic: pinned PartitionCount: 1 ReplicationFactor: 2 Configs: {PINNED},min.insync.replicas=1
  Topic: pinned Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1,2 Offline:
Topic: watched PartitionCount: 1 ReplicationFactor: 3 Configs: min.insync.replicas=1,{WATCHED}
  Topic: watched Partition: 0 Leader: 1 Replicas: 1,2,3 Isr: 1,2 Offline: Observers: 3
Topic: free PartitionCount: 1 ReplicationFactor: 2 Configs: {KEY}=,min.insync.replicas=1
  Topic: free Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1,2 Offline:
Topic: west PartitionCount: 1 ReplicationFactor: 1 Configs: min.insync.replicas=1
  Topic: west Partition: 0 Leader: 3 Replicas: 3 Isr: 3 Offline:
"""


@pytest.fixture(params=["described", "snapshot"])
def confluent(request: pytest.FixtureRequest, tmp_path: Path) -> list[object]:
    (tmp_path / "described").write_text(DESCRIBED)
    weir("snapshot", "-i", tmp_path / "described", "-o", tmp_path / "snapshot")
    return ["-i", tmp_path / request.param, "--rack", "1=east,2=east,3=west"]


def test_topics_with_placement_constraints_are_left_alone_and_named(confluent: list[object]) -> None:
    result = plan(*confluent)
    assert {entry["topic"] for entry in result["partitions"]} == {"free"}
    assert "Topics with placement constraints are left alone: pinned, watched." in result["plan"]["warnings"]
    removal = plan(*confluent, "--remove-brokers", 2, status=3)
    assert "placement constraints" in removal["plan"]["unmet"][0]["why"]
    assert "placement constraints" in verdict(confluent, "pinned", [1, 3])
    assert "placement constraints" in verdict(confluent, "watched", [3, 1, 2])


def test_an_observer_keeps_no_partition_writable(confluent: list[object]) -> None:
    scenarios = json.loads(weir("resilience", *confluent, "--json").stdout)["scenarios"]
    east = next(each for each in scenarios if (each["failure"], each["site"]) == ("site", "east"))
    assert {"topic": "watched", "partitions": [0]} in east["unwritable"]


@pytest.mark.parametrize(
    "content",
    [
        "Topic: t Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1 Offline: Observers: 2\n",
        '{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"observers":[2]}]}',
    ],
)
def test_observers_alone_show_a_constraint(content: str) -> None:
    topic = json.loads(weir("snapshot", "-i", "-", stdin=content).stdout)["topics"][0]
    assert (topic["placementConstraints"], topic["observers"]) == (True, 1)


@pytest.mark.parametrize(
    ("of_topic", "of_partition"), [({"placementConstraints": True}, {}), ({}, {"offline": [2]})]
)
def test_rebalance_leaves_both_in_place(tmp_path: Path, of_topic: Json, of_partition: Json) -> None:
    brokers = [{"id": n, "freeBytes": free * GIB} for n, free in enumerate((100, 500, 900), 1)]
    partition = {"partition": 0, "replicas": [1, 2], "sizeBytes": 300 * GIB} | of_partition
    content = json.dumps(
        {"brokers": brokers, "topics": [{"name": "t", "partitions": [partition]} | of_topic]}
    )
    done = weir("rebalance", "-i", "-", "--topics", "t", "--brokers", -2, stdin=content, cwd=tmp_path)
    assert "not moved: t p0" in done.stdout and not list(tmp_path.iterdir())
