"""Copying without duplicates where its conditions are not met: each is noticed, and said."""

import time
from collections.abc import Callable

import pytest
from support import Cluster, Host, wait_until, wire
from support.cluster import Record
from support.copying import LASTING, PREFIX, Copy, Rig, numbers, produce_exactly

MAP_TOPIC = "__weir_copies"


@pytest.fixture(scope="module")
def guarded(own_kafka: Callable[..., Cluster]) -> Cluster:
    properties = {
        "producer.id.expiration.ms": 3_600_000,
        "producer.id.expiration.check.interval.ms": 200,
        "log.cleaner.backoff.ms": 200,
    }
    return own_kafka(secure=True, authorizer=True, users={"copier": "secret"}, properties=properties)


def producers(cluster: Cluster, topic: str) -> list[tuple[int, int]]:
    """The ids and epochs that the broker remembers for partition 0, from DescribeProducers."""
    request = b"\0\2" + bytes([len(topic) + 1]) + topic.encode() + b"\2" + wire.pack("i", 0) + b"\0\0"
    reply = wire.call(cluster.address(), 61, 0, request).skip(7 + len(topic) + 5)
    assert reply.number("h") == 0
    found = []
    for _ in range(reply.skip(1).number("b") - 1):
        found.append((reply.number("q"), reply.number()))
        reply.skip(25)
    return found


def crash_with_a_stale_commit(rig: Rig, copy: Copy, values: list[str]) -> None:
    rig.source.produce(copy.topic, values)
    wait_until(lambda: values[-1] in copy.values(), "the records")
    copy.host.kill()


def lazy_copy(rig: Rig, topic: str) -> Copy:
    """It commits only when it must."""
    copy = rig.copy(rig.host(LASTING, commitIntervalMs=600_000), topic)
    copy.await_idle()
    wait_until(lambda: " copied=" in copy.stamp(), "the commit of its start")
    return copy


def test_another_producer_in_the_partition_causes_no_duplicate(rig: Rig) -> None:
    topic = rig.topic()
    copy, expected = lazy_copy(rig, topic), []
    for turn in range(3):
        own, others = numbers(100, 100 * turn), [f"other {turn}"] * 50
        crash_with_a_stale_commit(rig, copy, own)
        rig.target.produce(topic, others)
        expected += own + others
        copy.host.start()
    rig.source.produce(topic, ["last"])
    wait_until(lambda: "last" in copy.values(), "the last record")
    assert copy.values() == [*expected, "last"]
    copy.await_idle()


@pytest.mark.parametrize("idle", [False, True])
def test_a_batch_out_of_turn_is_reported_until_it_is_accepted(rig: Rig, guarded: Cluster, idle: bool) -> None:
    rig.target = guarded
    topic = rig.topic()
    copy = lazy_copy(rig, topic)
    rig.source.produce(topic, ["new"])
    copy.await_ends([1])
    ((producer, epoch),) = producers(guarded, topic)
    old = [Record(0, 0, int(time.time() * 1000) - 2 * 3_600_000, None, "old", [])]
    produce_exactly(rig.source, topic, old)
    copy.await_ends([2])
    wait_until(lambda: not producers(guarded, topic), "the broker to forget the producer")

    produce_exactly(guarded, topic, old, (producer, epoch, 1))  # As a request that was held up would.
    if idle:
        copy.await_error("out of turn at offset 2")
    rig.source.produce(topic, ["last"])
    copy.await_error("out of turn at offset 2", "accept-loss")
    copy.await_ends([4])
    assert copy.values() == ["new", "old", "old", "last"]
    copy.host.kill()
    copy.host.start()
    copy.await_error("out of turn at offset 2")
    copy.accept_loss()
    copy.await_idle()
    copy.host.restart()
    rig.source.produce(topic, ["more"])
    copy.await_ends([5])
    copy.await_idle()


def test_a_lost_map_holds_only_a_partition_that_is_ahead_of_its_commit(rig: Rig, guarded: Cluster) -> None:
    rig.target = guarded
    topic = rig.topic()
    copy = lazy_copy(rig, topic)
    crash_with_a_stale_commit(rig, copy, numbers(5))
    guarded.delete_topic(MAP_TOPIC)
    copy.host.start()
    copy.await_error("map is gone", f"--partition {topic}-0 --to 0")
    rig.source.produce(topic, numbers(5, 5))
    assert copy.ends() == [5]
    copy.reset(0, 5)
    copy.await_ends([10])

    assert copy.host.terminate() == 0
    guarded.delete_topic(MAP_TOPIC)
    copy.host.start()
    rig.source.produce(topic, ["10"])
    copy.await_ends([11])
    copy.await_idle()
    assert copy.values() == numbers(11)


def test_records_that_the_destination_has_deleted_are_not_copied_again(rig: Rig) -> None:
    topic = rig.topic()
    copy = lazy_copy(rig, topic)
    rig.source.produce(topic, numbers(5))
    copy.await_ends([5])
    assert copy.host.terminate() == 0
    rig.target.delete_records(topic, 0, 5)
    copy.host.start()
    crash_with_a_stale_commit(rig, copy, numbers(5, 5))
    assert copy.values() == numbers(5, 5)

    # Nothing shows any more whose the records after the commit were.
    rig.target.delete_records(topic, 0, 10)
    copy.host.start()
    copy.await_error("deleted its last records", "from offset 5")
    copy.await_ends([15])
    assert copy.values() == numbers(5, 5)


def test_the_gaps_of_compacted_records_are_dropped_and_the_rest_still_translate(
    rig: Rig, guarded: Cluster
) -> None:
    rig.source = rig.target = guarded
    compact = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0.01}
    topic = rig.topic(configs=compact)

    def await_cleaning(name: str, first: str, after: str) -> None:
        def cleaned() -> bool:
            guarded.produce(topic, [f"{after}:"], "-K:")  # The active segment is not cleaned.
            return guarded.kcat("-C", "-t", name, "-c", "1", "-f", "%k").decode() == first

        wait_until(cleaned, f"the cleaning of {name}")

    guarded.produce(topic, [f"{n if n % 2 else 'even'}:" for n in range(100_000)], "-K:")
    await_cleaning(topic, "1", "even")
    copy = rig.copy(rig.host(partitionFetchIntervalMs=500), topic, {PREFIX: "copy."})
    copy.topic = f"copy.{topic}"
    wait_until(lambda: guarded.partitions(copy.topic) and copy.ends()[0] > 50_000, "the copy")
    guarded.produce(topic, [f"{n}:" for n in range(1, 100_000, 2) if n % 10_000 != 7], "-K:")
    await_cleaning(copy.topic, "7", "even")
    wait_until(lambda: "deleted or shortened" in copy.host.log(), "the upkeep")
    for record in guarded.consume(copy.topic, "-c", "10"):
        route = f"/datastream/{copy.name}/translate?partition={topic}-0&offset={record.key}"
        assert copy.host.get(route)["offset"] == record.offset == int(str(record.key)) // 2


def grant(cluster: Cluster, topic: str, unreadable: str | None) -> None:
    if unreadable:  # Otherwise it only adds, since a running task would notice the moment in between.
        wire.revoke(cluster.address(), "copier")
    cluster.allow("copier", "Describe", "Group", "*")
    cluster.allow("copier", "Create,Write,DescribeConfigs", "Topic", topic)
    for name in {topic, MAP_TOPIC} - {unreadable}:
        cluster.allow("copier", "Create,Read,Write,DescribeConfigs", "Topic", name)
    reads = {f"User:copier Read Topic {name}": name != unreadable for name in (topic, MAP_TOPIC)}
    wait_until(lambda: {acl: acl in wire.acls(cluster.address()) for acl in reads} == reads, "the ACLs")


@pytest.mark.parametrize("lacking", [MAP_TOPIC, "the destination"])
def test_without_its_acls_it_copies_at_least_once_and_says_why(
    serve: Callable[..., Host], rig: Rig, guarded: Cluster, lacking: str
) -> None:
    topic = rig.topic()
    denied = topic if lacking != MAP_TOPIC else MAP_TOPIC
    grant(guarded, topic, denied)
    address = guarded.listener("SASL_PLAINTEXT")
    login = {"bootstrap.servers": address, "security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    login |= {"sasl.username": "copier", "sasl.password": "secret"}
    host = serve(kafka=rig.source, settings={f"cluster.west.{key}": value for key, value in login.items()})
    host.create(topic, "mirror", rig.source.url(topic), f"kafka://{address}/*")
    copy = Copy(host, rig.source, guarded, topic, topic, "mirror")
    rig.source.produce(topic, numbers(5))
    copy.await_error("copied at least once", "ACL", denied)
    copy.await_ends([5])
    copy.await_idle()

    grant(guarded, topic, None)
    assert host.terminate() == 0
    host.start()
    wait_until(lambda: " copied=" in copy.stamp(), "the datastream to move over")
    crash_with_a_stale_commit(rig, copy, numbers(5, 5))
    host.start()
    rig.source.produce(topic, ["10"])
    wait_until(lambda: "10" in copy.values(), "the last record")
    assert copy.values() == numbers(11)
    wait_until(lambda: not copy.status()["lastError"], "nothing more to report")

    # Without its map it would repeat the records since its commit, so now it waits.
    crash_with_a_stale_commit(rig, copy, ["11"])
    grant(guarded, topic, denied)
    host.start()
    copy.await_error("is held", "ACL", denied)
    grant(guarded, topic, None)
    rig.source.produce(topic, ["12"])
    wait_until(lambda: "12" in copy.values(), "the copy to go on")
    assert copy.values() == numbers(13)


def test_a_reset_goes_on_at_another_cluster_with_lower_leader_epochs(rig: Rig, guarded: Cluster) -> None:
    topic = rig.topic()
    guarded.create_topic(topic)
    guarded.stop(1)
    guarded.start(1)
    rig.source.produce(topic, numbers(5))
    host, metadata = rig.host(), {"group.id": topic}
    host.create("first", "mirror", rig.source.url(topic), guarded.url("*"), metadata)
    wait_until(lambda: rig.source.committed(topic) == {(topic, 0): 5}, "the first copy")
    host.call("DELETE", "/datastream/first")
    copy = rig.copy(host, topic, metadata)
    copy.await_error("went to cluster")
    copy.reset(0, 0)
    copy.await_ends([5])


def test_the_maps_of_a_deleted_topic_go_although_their_datastream_is_gone(rig: Rig, guarded: Cluster) -> None:
    rig.target = guarded
    host = rig.host(partitionFetchIntervalMs=100)
    gone, other = (rig.copy(host, rig.topic()) for _ in range(2))
    for copy in (gone, other):
        rig.source.produce(copy.topic, ["one"])
        copy.await_ends([1])
    key = f"copy/{gone.group()}/"

    def stored() -> bool:
        """Whether its last write has a value, which takes far more than a deletion's record."""
        lines = guarded.kcat("-C", "-t", MAP_TOPIC, "-e", "-f", r"%S %k\n").decode().splitlines()
        sizes = [int(line.split()[0]) for line in lines if key in line and not line.startswith("-1")]
        return sizes[-1] > 100

    assert stored()
    host.call("DELETE", f"/datastream/{gone.name}")
    guarded.delete_topic(gone.topic)
    wait_until(lambda: not stored(), "the map to go")
    route = f"/datastream/{other.name}/translate?partition={other.topic}-0&offset=1"
    assert host.get(route)["offset"] == 1
