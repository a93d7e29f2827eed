"""Copying while hosts are killed and brokers go away."""

import time
from collections.abc import Callable
from pathlib import Path

import pytest
from support import ROOT, Cluster, unique, wait_until, wire
from support.copying import LASTING, PREFIX, Copy, Rig, first_arrivals, numbers


@pytest.fixture
def two_brokers(clean_kafka: Callable[..., Cluster]) -> Cluster:
    selector = {"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}
    return clean_kafka(brokers=2, racks=["a", "b"], properties=selector)


def await_flow(copy: Copy, partition: int, beyond: int) -> None:
    """Returns the moment that the partition grows, so that what follows hits records in flight."""
    deadline = time.monotonic() + 60
    while wait_until(copy.ends, "the destination topic")[partition] <= beyond:
        assert time.monotonic() < deadline, f"no flow for a minute: {copy.status()}"
        time.sleep(0.005)


def test_a_million_records_survive_three_kills_and_a_broker_restart(rig: Rig, two_brokers: Cluster) -> None:
    rig.target = two_brokers
    partitions, each = 4, 50_000
    topic = rig.topic(partitions)
    rig.target.create_topic(topic, replicas=[[1], [2], [1], [2]])
    host = rig.host(LASTING)
    copy = rig.copy(host, topic)
    copy.await_idle()

    def add_round(index: int) -> None:
        for partition in range(partitions):
            rig.source.produce(topic, numbers(each, index * each, width=30), partition=partition)

    host.kill()
    for index in range(3):
        add_round(index)
        copied = copy.ends()
        host.start()
        await_flow(copy, 0, copied[0])
        host.kill()
    add_round(3)
    copied = copy.ends()
    host.start()
    await_flow(copy, 1, copied[1])
    rig.target.stop(2)
    add_round(4)
    rig.target.start(2)
    back = time.monotonic()
    start = wait_until(copy.ends, "the partitions to be served", timeout=10)
    wait_until(
        lambda: copy.ends()[1] > start[1] or copy.status()["lag"] == 0, "flow", 10 - (time.monotonic() - back)
    )
    print(f"flow was back {time.monotonic() - back:.1f} s after the broker")

    wait_until(lambda: copy.committed() == dict.fromkeys(range(partitions), 5 * each), "the last commit")
    copy.await_idle()
    assert copy.ends() == [5 * each] * partitions
    assert first_arrivals(rig.target, topic) == dict.fromkeys(range(partitions), list(range(5 * each)))


def test_dead_partitions_do_not_hold_up_the_others(rig: Rig, two_brokers: Cluster) -> None:
    rig.target = two_brokers
    topic = rig.topic(4)
    rig.target.create_topic(topic, replicas=[[2], [2], [2], [1]])
    copy = rig.copy(rig.host(maxInFlightBytes="1MiB"), topic)
    copy.await_idle()
    rig.target.stop(2)
    for partition in range(4):
        rig.source.produce(topic, numbers(5000, width=1000), partition=partition)
    wait_until(lambda: copy.committed() == {0: 0, 1: 0, 2: 0, 3: 5000}, "the live partition to be copied")
    assert "acknowledged nothing" in copy.await_error(f"{topic}-0")
    assert sum(copy.state()["inFlightMessageCounts"].values()) < 4000

    rig.target.start(2)
    copy.await_ends([5000] * 4)
    assert first_arrivals(rig.target, topic) == dict.fromkeys(range(4), list(range(5000)))


def test_sigterm_commits_so_that_nothing_comes_twice(rig: Rig) -> None:
    topic = rig.topic(2)
    for partition in range(2):
        rig.source.produce(topic, numbers(50_000), partition=partition)
    host = rig.host(LASTING, commitIntervalMs=600_000, maxInFlightBytes="256KiB")
    copy = rig.copy(host, topic)
    group = copy.group()
    await_flow(copy, 0, 0)
    assert host.terminate() == 0
    copied = copy.ends()
    assert [rig.source.committed(group).get((topic, index), 0) for index in range(2)] == copied
    host.start()
    copy.await_idle()
    assert copy.ends() == [50_000, 50_000]


def test_tasks_hand_partitions_over_without_loss_or_duplicates(rig: Rig) -> None:
    topic = rig.topic(6)
    for partition in range(6):
        rig.source.produce(topic, numbers(20_000), partition=partition)
    host = rig.host(commitIntervalMs=600_000, maxInFlightBytes="256KiB")
    copy = rig.copy(host, topic, {"maxTasks": 3})
    wait_until(
        lambda: (
            [len(t["topicPartitions"].get(topic, [])) for t in host.diag("mirror", "partitions")] == [2] * 3
        ),
        "equal shares",
    )
    copy.await_idle()
    assert copy.ends() == [20_000] * 6


def test_a_caught_up_partition_without_a_leader_is_shown(rig: Rig, two_brokers: Cluster) -> None:
    rig.source = two_brokers
    topic = rig.source.create_topic(unique("copy"), replicas=[[1], [2]])
    copy = rig.copy(rig.host(), topic)
    copy.await_idle()
    rig.source.stop(2)
    copy.await_error("no leader", f"{topic}-1")
    assert not copy.status()["healthy"]
    rig.source.start(2)
    copy.await_idle()


def test_leaders_move_at_both_ends_without_loss_or_duplicates(rig: Rig, two_brokers: Cluster) -> None:
    rig.source = rig.target = two_brokers
    topic = two_brokers.create_topic(unique("copy"), replicas=[[1], [2]])
    moved = two_brokers.create_topic(f"moved.{topic}", replicas=[[2], [1]])
    copy = rig.copy(
        rig.host(maxInFlightBytes="64KiB", partitionFetchIntervalMs=60_000), topic, {PREFIX: "moved."}
    )
    copy.topic, each = moved, 20_000
    for turn, name in enumerate([topic, moved, topic, moved]):
        for partition in range(2):
            two_brokers.produce(topic, numbers(each, turn * each), partition=partition)
        leaders = [3 - partition.leader for partition in two_brokers.partitions(name)]
        for partition, leader in enumerate(leaders):
            wire.reassign(two_brokers.address(), name, partition, [leader])
        wait_until(lambda n=name, to=leaders: [p.leader for p in two_brokers.partitions(n)] == to, "a move")  # type: ignore[misc]
    copy.await_ends([4 * each] * 2)
    assert first_arrivals(two_brokers, moved) == dict.fromkeys(range(2), list(range(4 * each)))
    assert copy.metric("errorRate") == 0


def test_a_batch_whose_answer_never_came_is_not_written_twice(rig: Rig, two_brokers: Cluster) -> None:
    rig.target = two_brokers
    topic = rig.topic()
    rig.target.create_topic(topic, replicas=[[2]])
    copy = rig.copy(rig.host({"transportProvider.kafka.request.timeout.ms": 500}), topic)
    rig.source.produce(topic, ["0"])
    wait_until(lambda: copy.committed() == {0: 1}, "a commit")
    with rig.target.frozen(2):
        rig.source.produce(topic, numbers(9, 1))
        wait_until(lambda: "no answer in time" in copy.host.log(), "the request to time out")
    wait_until(lambda: copy.committed() == {0: 10}, "a commit")
    assert copy.values() == numbers(10)


def test_client_rack_reads_from_the_follower_in_that_rack(rig: Rig, two_brokers: Cluster) -> None:
    def written_by_follower() -> int:
        return int(Path(f"/proc/{two_brokers.pid(2)}/io").read_text().split("wchar:")[1].split()[0])

    rig.source = two_brokers
    topic = rig.source.create_topic(unique("copy"), replicas=[[1, 2]])
    rig.source.produce(topic, numbers(3000, width=1000))
    before = written_by_follower()
    rig.copy(rig.host(**{"consumer.client.rack": "b"}), topic).await_ends([3000])
    assert written_by_follower() - before > 2_000_000


def test_a_partition_without_a_leader_delays_only_its_own_start(rig: Rig, two_brokers: Cluster) -> None:
    rig.source = two_brokers
    topic = rig.source.create_topic(unique("copy"), replicas=[[1], [2]])
    for partition in range(2):
        rig.source.produce(topic, ["old"], partition=partition)
    rig.source.stop(2)
    copy = rig.copy(rig.host(), topic, {"system.auto.offset.reset": "latest"})
    wait_until(lambda: copy.committed() == {0: 1}, "the start of the partition that has a leader")
    rig.source.produce(topic, ["first"], partition=0)
    copy.await_ends([1, 0])
    rig.source.start(2)
    wait_until(lambda: copy.committed() == {0: 2, 1: 1}, "the start of the other")
    rig.source.produce(topic, ["second"], partition=1)
    copy.await_ends([1, 1])
    assert copy.values() == ["first", "second"]


def test_logs_that_were_cut_back_or_written_by_an_old_kafka(rig: Rig, two_brokers: Cluster) -> None:
    def segment(name: str) -> Path:
        return two_brokers.folder / "node-2" / "data-1" / name / f"{0:020}.log"

    rig.source = two_brokers
    cut = rig.source.create_topic(unique("cut"), replicas=[[2]])
    old = rig.source.create_topic(unique("old"), replicas=[[2], [2]], configs={"retention.ms": -1})
    rig.source.produce(cut, numbers(5))
    logs = {f"{cut}-0": segment(f"{cut}-0").read_bytes()}
    for partition, name in enumerate(["every-format", "gaps"]):
        logs[f"{old}-{partition}"] = (ROOT / "tests" / "fixtures" / "records" / f"{name}.log").read_bytes()
    rig.source.produce(cut, numbers(5, 5))
    host = rig.host()
    copy = rig.copy(host, cut)
    stopped = rig.copy(host, cut, {PREFIX: "stopped-"})
    wait_until(lambda: copy.committed() == stopped.committed() == {0: 10}, "the commits")
    stopped.stop()
    copy.pause("0")
    wait_until(lambda: copy.metric("numConfigPausedPartitions"), "the pause")
    rig.source.stop(2)
    for name, log in logs.items():
        for index in segment(name).parent.glob("0*"):
            index.unlink()
        segment(name).write_bytes(log)
    rig.source.start(2)

    # The new log has passed the position, so only the leader's epoch shows that it is another.
    rig.source.produce(cut, numbers(10, 100))
    copy.resume("0")
    copy.await_error(f"{cut}-0", "back to offset 5", "up to offset 10")
    copy.await_ends([20])
    assert (copy.values(), copy.metric("numPositionsLost")) == (numbers(10) + numbers(10, 100), 1)

    stopped.start()  # A new task has only the commit to go by.
    stopped.await_error(f"{cut}-0", "back to offset 5", "up to offset 10")
    wait_until(lambda: stopped.committed() == {0: 15}, "a commit in the new log")
    assert [record.value for record in rig.target.consume(f"stopped-{cut}")] == copy.values()

    copy = rig.copy(host, old)
    wait_until(lambda: copy.committed() == {0: 39, 1: 20}, "a commit past the empty batch")
    expected = [(f"v{n}", -1 if n < 12 else 1000 + n) for n in range(39)]
    expected += [
        (f"v{n}", 5000 if n in (6, 7, 14, 15) else 1000 + n) for n in (0, 2, 5, 6, 7, 10, 13, 14, 15)
    ]
    assert [(record.value, record.timestamp) for record in rig.target.consume(old)] == expected


def test_a_source_outage_is_shown_and_survived(rig: Rig, two_brokers: Cluster) -> None:
    rig.source = two_brokers
    copy = rig.copy(rig.host(), rig.topic(2))
    copy.await_idle()
    rig.source.stop(1, 2, kill=True)
    copy.await_error("source", "cannot reach Kafka at 127.0.0.1")
    assert not copy.status()["healthy"]
    rig.source.start(1, 2)
    for partition in range(2):
        rig.source.produce(copy.topic, numbers(100), partition=partition)
    wait_until(lambda: copy.committed() == {0: 100, 1: 100}, "the new records to be committed")
    copy.await_idle()
    assert first_arrivals(rig.target, copy.topic) == dict.fromkeys(range(2), list(range(100)))
