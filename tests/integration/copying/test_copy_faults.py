"""Copying while hosts are killed and brokers go away."""

import time
from collections.abc import Callable

import pytest
from support import Cluster, unique, wait_until
from support.copying import LASTING, Copy, Rig, first_arrivals, numbers


@pytest.fixture(scope="module")
def two_brokers(own_kafka: Callable[..., Cluster]) -> Cluster:
    return own_kafka(brokers=2)


def await_flow(copy: Copy, partition: int, timeout: float = 60) -> None:
    """Returns the moment that the partition grows, so that what follows hits records in flight."""
    deadline = time.monotonic() + timeout
    start = wait_until(copy.ends, "the destination topic", timeout)[partition]
    while copy.ends()[partition] == start:
        assert time.monotonic() < deadline, f"no flow for {timeout} s: {copy.status()}"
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
        host.start()
        await_flow(copy, 0)
        host.kill()
    add_round(3)
    host.start()
    await_flow(copy, 1)
    rig.target.stop(2)
    add_round(4)
    rig.target.start(2)
    back = time.monotonic()
    start = wait_until(copy.ends, "the partitions to be served", timeout=10)
    wait_until(
        lambda: copy.ends()[1] > start[1] or copy.status()["lag"] == 0, "flow", 10 - (time.monotonic() - back)
    )
    print(f"flow was back {time.monotonic() - back:.1f} s after the broker")

    copy.await_idle()
    print(f"duplicates: {sum(copy.ends()) - 5 * partitions * each}")
    assert first_arrivals(rig.target, topic) == dict.fromkeys(range(partitions), list(range(5 * each)))
    rig.source.delete_topic(topic)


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
    await_flow(copy, 0)
    assert host.terminate() == 0
    copied = copy.ends()
    assert [rig.source.committed(copy.name).get((topic, index), 0) for index in range(2)] == copied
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


def test_a_source_outage_is_shown_and_survived(rig: Rig, two_brokers: Cluster) -> None:
    rig.source = two_brokers
    copy = rig.copy(rig.host(), rig.topic(2))
    copy.await_idle()
    rig.source.stop(1, 2, kill=True)
    copy.await_error("source", "127.0.0.1", "does not answer")
    assert not copy.status()["healthy"]
    rig.source.start(1, 2)
    for partition in range(2):
        rig.source.produce(copy.topic, numbers(100), partition=partition)
    wait_until(lambda: copy.committed() == {0: 100, 1: 100}, "the new records to be committed")
    copy.await_idle()
    assert first_arrivals(rig.target, copy.topic) == dict.fromkeys(range(2), list(range(100)))
