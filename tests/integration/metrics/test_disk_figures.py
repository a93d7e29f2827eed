"""Shared volumes, tiered storage and a failed disk, on brokers with two log directories each."""

import json
import os
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest
from support import Cluster, Host, unique, wait_until, weir
from support.cluster import lists, run
from support.collecting import BYTES_IN, collect, round_where, rounds
from support.jvm import Distribution, program
from support.layout import QUICK_TIERING

Serve = Callable[..., Host]
MIB = 1 << 20


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster]) -> Cluster:
    return clean_kafka(brokers=3, log_dirs=2)


@pytest.fixture
def tiered(own_kafka: Callable[..., Cluster], tmp_path_factory: pytest.TempPathFactory) -> Cluster:
    classes = tmp_path_factory.mktemp("storage")
    java = Distribution().java("", [])
    source = Path(__file__).with_name("DiscardingStorage.java")
    run([program("javac"), "-proc:none", "-cp", java[java.index("-cp") + 1], "-d", classes, source])
    properties = QUICK_TIERING | {
        "remote.log.storage.manager.class.name": "DiscardingStorage",
        "remote.log.storage.manager.class.path": classes,
    }
    return own_kafka(log_dirs=2, properties=properties)


def live(cluster: Cluster) -> list[str]:
    return ["--bootstrap-server", cluster.bootstrap]


def snapshot(*flags: object, stdin: str = "") -> Any:
    return json.loads(weir("snapshot", *flags, stdin=stdin).stdout)


def partitions(taken: Any, topic: str) -> Any:
    return next(each["partitions"] for each in taken["topics"] if each["name"] == topic)


def collected(kafka: Cluster, metrics: str) -> str:
    return "".join(f"{record.value}\n" for record in kafka.consume(metrics))


def test_empty_directories_on_one_volume_count_it_once(
    cluster: Cluster, kafka: Cluster, serve: Serve
) -> None:
    volume = os.statvfs(cluster.folder)
    metrics = collect(serve(kafka=kafka), cluster.url(".*"), kafka)
    round_where(kafka, metrics, lambda _: True, "a round")
    taken = snapshot(*live(cluster))
    saved = snapshot("-i", "-", stdin=json.dumps(taken))
    for each in (taken, saved, snapshot("-i", "-", stdin=collected(kafka, metrics))):
        assert [broker["capacityBytes"] for broker in each["brokers"]] == [
            volume.f_blocks * volume.f_frsize
        ] * 3


def test_a_run_keeps_the_plans_racks_and_never_counts_on_more_disk_than_there_is(cluster: Cluster) -> None:
    topic = cluster.create_topic(unique("racked"), replicas=[[1, 2]])
    cluster.produce(topic, ["x" * 1000] * 100)
    flags = ["--topics", topic, "--goals", "none", "--remove-brokers", 2, "--rack", "1=a,2=b,3=b"]
    plan = json.loads(weir("plan", *live(cluster), *flags, "--capacity", "8PiB", "--json").stdout)
    assert [entry["replicas"] for entry in plan["partitions"]] == [[1, 3]]

    def is_refused(cause: str, **options: object) -> None:
        changed = json.dumps(plan | {"plan": plan["plan"] | {"options": plan["plan"]["options"] | options}})
        assert cause in weir("verify", "-", *live(cluster), stdin=changed, status=3).stdout
        assert cause in weir("apply", "-", "--yes", *live(cluster), stdin=changed, status=3).stdout

    is_refused("rule 4 (disk space)", capacity=100_000)
    is_refused("rule 4 (disk space)", maxDisk=1e-9)  # 8 PiB would have room even so.
    plan["plan"]["removeBrokers"] = []
    is_refused("rule 3 (racks)", rack=[{"id": n, "rack": rack} for n, rack in enumerate("aba", 1)])
    assert lists(cluster, topic) == [[1, 2]]


def test_bytes_in_of_a_tiered_topic(tiered: Cluster, kafka: Cluster, serve: Serve) -> None:
    configs = {"remote.storage.enable": "true", "segment.bytes": MIB, "local.retention.bytes": 2 * MIB}
    topic = tiered.create_topic(unique("tiered"), configs=configs | {"retention.ms": -1})

    def local() -> int:
        return int(partitions(snapshot(*live(tiered)), topic)[0]["sizeBytes"])

    def write(megabytes: int) -> None:
        tiered.produce(topic, ["x" * 1000] * 1000 * megabytes, "-Xbatch.size=50000")
        wait_until(lambda: local() < 3 * MIB, "the oldest segments to leave the disk", 180)

    write(30)
    metrics = collect(serve(kafka=kafka), tiered.url(topic), kafka, intervalMs=2000)
    round_where(kafka, metrics, lambda each: each.values(BYTES_IN) == [0], "an idle round")
    written = 0
    while sum(each.values(BYTES_IN) > [0] for each in rounds(kafka, metrics)) < 5:
        write(5)
        written += 5_000_000
    wait_until(lambda: rounds(kafka, metrics)[-1].values(BYTES_IN) == [0], "the writes to be counted")
    counted = sum(
        sum(now.values(BYTES_IN)) * (now.time_ms - last.time_ms) / 1000
        for last, now in pairwise(rounds(kafka, metrics))
    )
    assert 0.6 < counted / written < 1.7


def test_a_replica_on_a_failed_disk_is_lost_and_replaced(
    own_kafka: Callable[..., Cluster], kafka: Cluster, serve: Serve, tmp_path: Path
) -> None:
    often = {"replica.high.watermark.checkpoint.interval.ms": 500}  # This write finds a failed disk.
    cluster = own_kafka(brokers=3, log_dirs=2, properties=often)
    topic = cluster.create_topic(unique("orders"), replicas=[[1, 2]] * 6, configs={"min.insync.replicas": 1})
    everywhere = cluster.create_topic(unique("everywhere"), replicas=[[2, 3, 1]] * 6)
    disk = cluster.folder / "node-1" / "data-2"

    def placed() -> list[str]:
        dirs = [each.get("logDirs", [None])[0] for each in partitions(snapshot(*live(cluster)), topic)]
        return dirs if all(dirs) else []

    lost = [index for index, path in enumerate(wait_until(placed, "the logs")) if path == str(disk)]
    assert 0 < len(lost) < 6
    disk.rename(tmp_path / "gone")
    disk.touch()
    wait_until(lambda: all(cluster.partitions(topic)[n].isr == [2] for n in lost), "the disk to fail", 120)

    metrics = collect(serve(kafka=kafka), cluster.url(topic), kafka)
    round_where(kafka, metrics, lambda _: True, "a round")
    (tmp_path / "round.prom").write_text(collected(kafka, metrics))
    (tmp_path / "topics.txt").write_text(cluster.tool("topics", "--describe"))
    (tmp_path / "dirs.txt").write_text(cluster.tool("log-dirs", "--describe"))
    files = ["-i", tmp_path / "topics.txt", "-i", tmp_path / "dirs.txt"]
    for source in (files, ["-i", tmp_path / "round.prom"], live(cluster)):
        report = json.loads(weir("resilience", *source, "--json").stdout)
        assert {"topic": topic, "partitions": lost} in report["scenarios"][0]["unwritable"]
        flags = ["--topics", topic, "--goals", "none", "--capacity", "10GB", "-o", tmp_path / "plan.json"]
        weir("plan", *source, *flags, "--rack", "1=a,2=b,3=b")  # The copies must leave rack a.
        entries = json.loads((tmp_path / "plan.json").read_text())["partitions"]
        assert {entry["partition"]: sorted(entry["replicas"]) for entry in entries} == {
            n: [2, 3] for n in lost
        }

    for source in (files, live(cluster)):
        known = ["--ignore", "disk-full,min-isr-too-high"]
        found = json.loads(weir("check", *source, "--json", *known, status=3).stdout)["findings"]
        [failed] = [each for each in found if each["level"] == "page"]
        assert failed["id"] == "disk-failed:1"
        assert {f"{topic}-{n}" for n in lost} <= set(failed["partitions"])

    weir("apply", tmp_path / "plan.json", "--yes", *live(cluster), timeout=300)
    wait_until(lambda: all(len(each.isr) == 2 for each in cluster.partitions(topic)), "two replicas in sync")

    # No broker is free to take these replicas, and that must not hold up a change of leader.
    assert any(1 not in each.isr for each in cluster.partitions(everywhere))
    flags = ["--topics", everywhere, "--goals", "leaders", "-o", tmp_path / "plan.json"]
    weir("plan", *live(cluster), *flags, "--demote-brokers", 2, status=None)
    weir("apply", tmp_path / "plan.json", "--yes", *live(cluster), status=None)
    assert all(each.leader != 2 for each in cluster.partitions(everywhere))
