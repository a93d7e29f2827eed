"""What either cluster loses is copied again, or keeps the datastream unhealthy until it is accepted."""

import struct
from collections.abc import Callable
from pathlib import Path

import pytest
from support import Cluster, unique, wait_until, weir, wire
from support.copying import IDENTITY, LASTING, PREFIX, Copy, Rig, numbers


@pytest.fixture
def two_brokers(clean_kafka: Callable[..., Cluster]) -> Cluster:
    return clean_kafka(brokers=2)


def segment(cluster: Cluster, partition: str) -> Path:
    return cluster.folder / "node-2" / "data-1" / partition / f"{0:020}.log"


def restart_with(cluster: Cluster, logs: dict[str, bytes]) -> None:
    """Broker 2 comes back with these logs, as a replica that an unclean election has made leader."""
    cluster.stop(2)
    for partition, log in logs.items():
        folder = segment(cluster, partition).parent
        for file in [*folder.glob("0*"), folder / "leader-epoch-checkpoint"]:
            file.unlink()
        segment(cluster, partition).write_bytes(log)
    cluster.start(2)


def await_commit(copy: Copy, offset: int) -> None:
    wait_until(lambda: copy.committed() == {0: offset}, f"a commit of {offset}")


def drop_offsets(copy: Copy) -> None:
    """As Kafka does after offsets.retention.minutes."""

    def dropped() -> bool:
        wire.call(copy.source.address(), 42, 1, wire.array([wire.text(copy.group())]))
        return not copy.committed()

    wait_until(dropped, "the group to be deleted")


def test_a_position_outlasts_the_groups_offsets_and_a_gap_lasts_until_accepted(rig: Rig) -> None:
    host = rig.host(LASTING)
    whole, gapped = rig.copy(host, rig.topic()), rig.copy(host, rig.topic())
    for copy in (whole, gapped):
        rig.source.produce(copy.topic, numbers(10))
        copy.await_ends([10])
    assert host.terminate() == 0
    for copy in (whole, gapped):
        rig.source.produce(copy.topic, numbers(10, 10))
    rig.source.delete_records(gapped.topic, 0, 15)
    host.start()
    for copy in (whole, gapped):
        await_commit(copy, 20)
        copy.stop()
        drop_offsets(copy)
        rig.source.produce(copy.topic, ["20"])
    host.restart()
    for copy in (whole, gapped):
        copy.start()
        await_commit(copy, 21)
    whole.await_idle()
    assert (whole.values(), gapped.values()) == (numbers(21), numbers(10) + numbers(6, 15))

    gapped.await_error("offsets 10 to 14 are lost", f"weir stream accept-loss {gapped.name}")
    assert not gapped.status()["healthy"]
    weir("stream", "accept-loss", gapped.name, "--url", host.url)
    gapped.await_idle()
    host.restart()
    gapped.await_idle()


def test_a_tombstone_that_was_cleaned_during_a_pause_is_reported(rig: Rig) -> None:
    quick = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    host = rig.host()
    late = rig.copy(host, rig.topic(configs=quick | {"delete.retention.ms": 100}))
    in_time = rig.copy(host, rig.topic(configs=quick))
    for copy in (late, in_time):
        rig.source.produce(copy.topic, ["gone:1", "kept:1"], "-K:")
        await_commit(copy, 2)
        copy.stop()
        rig.source.produce(copy.topic, ["gone:2", "gone:"], "-K:", "-Z")

    def left(copy: Copy) -> list[str | None]:
        rig.source.produce(copy.topic, ["roll:1"], "-K:")
        return [record.value for record in rig.source.consume(copy.topic) if record.key == "gone"]

    wait_until(lambda: [left(late), left(in_time)] == [[], [None]], "compaction")
    for copy in (late, in_time):
        copy.start()
    in_time.await_idle()
    late.await_error(f"{late.topic}-0", "tombstones", "from offset 2")
    assert not late.status()["healthy"]

    rig.target.delete_topic(late.topic)
    late.await_idle()
    assert {record.key for record in rig.target.consume(late.topic)} == {"kept", "roll"}


def test_a_deleted_topic_or_another_prefix_is_filled_again(rig: Rig) -> None:
    topic = rig.topic(2)
    for partition in range(2):
        rig.source.produce(topic, numbers(10), partition=partition)
    copy = rig.copy(rig.host(), topic)
    copy.await_ends([10, 10])
    rig.target.delete_topic(topic)
    rig.source.produce(topic, ["10"], partition=0)
    copy.await_ends([11, 10])
    assert copy.values() == numbers(11) + numbers(10)

    copy.update({PREFIX: "dr."})
    copy.topic = f"dr.{topic}"
    copy.await_ends([11, 10])
    copy.await_idle()

    rig.source.produce(topic, ["11"], partition=0)
    copy.await_ends([12, 10])
    copy.update({PREFIX: ""})  # The first destination has all but that record.
    copy.topic = topic
    copy.await_ends([12, 10])
    copy.await_idle()

    copy.host.action(copy.name, "pause")
    wait_until(lambda: copy.host.log().count("has stopped") == 3, "the task to stop")
    copy.reset(1, 10)  # A reset does not hide what happens to the destination.
    rig.source.delete_records(topic, 1, 4)
    rig.target.delete_topic(topic)
    copy.start()
    copy.await_ends([12, 6])
    copy.await_error(f"{topic}-1", "offsets 0 to 3 are lost")
    assert not copy.status()["healthy"]


def test_what_an_unclean_election_takes_from_the_destination_is_copied_again(
    rig: Rig, two_brokers: Cluster
) -> None:
    rig.target = two_brokers
    topic = rig.topic()
    two_brokers.create_topic(topic, replicas=[[1, 2]], configs={"unclean.leader.election.enable": "true"})
    # The map topic has no unclean elections, so the copy would wait for its last leader.
    two_brokers.create_topic("__weir_copies", replicas=[[2]], configs={"cleanup.policy": "compact"})
    rig.source.produce(topic, numbers(5))
    copy = rig.copy(rig.host(), topic)
    await_commit(copy, 5)
    two_brokers.stop(2)
    rig.source.produce(topic, numbers(5, 5))
    await_commit(copy, 10)
    two_brokers.stop(1)
    two_brokers.start(2)
    copy.await_error("from offset 5 on", "copied again")
    two_brokers.start(1)
    copy.await_idle()
    assert copy.values() == numbers(10)


def test_a_loss_is_found_while_stopped_beside_other_writers_and_with_keys_placed(
    rig: Rig, two_brokers: Cluster
) -> None:
    rig.target = two_brokers
    host = rig.host()
    copies = []
    for partitions in (1, 1, 2):
        topic = two_brokers.create_topic(unique("copy"), replicas=[[2]] * partitions)
        copies.append(
            rig.copy(host, rig.source.create_topic(topic), {IDENTITY: str(partitions == 1).lower()})
        )
    stopped, shared, keyed = copies
    logs = {}
    for first in (0, 20):
        for copy in copies:
            logs[f"{copy.topic}-0"] = segment(two_brokers, f"{copy.topic}-0").read_bytes()
            rig.source.produce(copy.topic, [f"{n}:{n}" for n in numbers(20, first)], "-K:")
            await_commit(copy, first + 20)
    wait_until(lambda: "ends=0:40:0:40" in shared.stamp(), "the leader to confirm its end")
    for copy in copies:
        copy.stop()
    restart_with(two_brokers, logs)
    two_brokers.produce(shared.topic, numbers(30, 100))
    for copy in copies:
        copy.start()

    stopped.await_ends([40])
    shared.await_ends([70])
    assert (stopped.values(), shared.values()) == (
        numbers(40),
        numbers(20) + numbers(30, 100) + numbers(20, 20),
    )
    stopped.await_idle()
    keyed.await_error("destination has lost records", "accept-loss")
    assert not keyed.status()["healthy"]


def test_after_two_unclean_elections_it_goes_on_where_the_logs_part(rig: Rig, two_brokers: Cluster) -> None:
    def elect_again() -> None:
        for leader in (1, 2):
            wire.reassign(two_brokers.address(), topic, 0, [leader])
            wait_until(lambda to=[leader]: two_brokers.partitions(topic)[0].replicas == to, "a move")  # type: ignore[misc]

    rig.source = two_brokers
    topic, unseen = (two_brokers.create_topic(unique("copy"), replicas=[[2]]) for _ in range(2))
    two_brokers.produce(topic, numbers(5))
    produce = ["-Xlinger.ms=60000", "-Xbatch.num.messages=3"]
    two_brokers.produce(unseen, ["x", "y", "z"], *produce)
    # The first leader's log: it has three records that no other replica got.
    log = segment(two_brokers, f"{topic}-0").read_bytes()
    log += struct.pack(">q", 5) + segment(two_brokers, f"{unseen}-0").read_bytes()[8:]
    for first in (5, 10):
        elect_again()
        two_brokers.produce(topic, numbers(5, first))
    copy = rig.copy(rig.host(), topic)
    await_commit(copy, 15)
    copy.stop()
    restart_with(two_brokers, {f"{topic}-0": log})
    two_brokers.produce(topic, numbers(10, 100))
    copy.start()
    await_commit(copy, 18)
    assert copy.values() == [*numbers(15), "x", "y", "z", *numbers(10, 100)]
    copy.await_idle()


def test_a_gap_is_found_in_what_had_not_begun_to_be_copied(rig: Rig) -> None:
    stem = unique("later")
    grown, held, new = (f"{stem}-{letter}" for letter in "abc")
    rig.source.create_topic(grown)
    rig.source.produce(rig.source.create_topic(held), numbers(10))
    rig.target.create_topic(held, configs={"retention.ms": 1000})
    copy = rig.copy(rig.host(), f"{stem}-.*")
    wait_until(lambda: len(rig.source.committed(copy.group())) == 2, "both starts to be committed")
    copy.stop()
    rig.source.grow_topic(grown, 2)
    rig.source.produce(grown, numbers(10), partition=1)
    rig.source.produce(rig.source.create_topic(new), numbers(10))
    for topic, partition in [(grown, 1), (held, 0), (new, 0)]:
        rig.source.delete_records(topic, partition, 6)
    rig.target.set_topic_configs(held, {"retention.ms": -1})
    copy.start()
    names = [f"{grown}-1", f"{held}-0", f"{new}-0"]
    copy.await_error(*(f"{name}: offset 0 is out of range, so offsets 0 to 5 are lost" for name in names))


def test_a_topic_that_is_deleted_with_unread_records_is_a_loss(rig: Rig) -> None:
    host, topic = rig.host(LASTING), rig.topic()
    rig.source.create_topic(f"{topic}-stays")
    copy = rig.copy(host, f"{topic}.*")
    copy.topic = topic
    copy.await_idle()
    copy.pause("0")
    wait_until(lambda: copy.metric("numConfigPausedPartitions"), "the pause")
    rig.source.produce(topic, numbers(4))
    wait_until(lambda: copy.status()["lag"] == 4, "the lag")
    rig.source.delete_topic(topic)
    copy.await_error("offsets 0 to 3 were unread")
    assert host.terminate() == 0
    host.start()
    copy.await_error("offsets 0 to 3 were unread")
    copy.accept_loss()
    copy.await_idle()
