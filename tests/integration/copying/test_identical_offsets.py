"""`mirror.identicalOffsets`: each record has its source's offset, or its partition is held."""

from support import datastream, unique, wait_until
from support.copying import IDENTITY, PRODUCER, Copy, Rig, limit_writes, numbers

IDENTICAL = {"mirror.identicalOffsets": "true"}


def skip_offsets(rig: Rig, topic: str, count: int, partition: int = 0) -> None:
    rig.source.kcat("-P", "-t", topic, "-p", str(partition), "-zlz4", "-kkey", stdin=b"x\n" * count)
    rig.source.delete_records(topic, partition, rig.source.offsets(topic)[partition])


def await_same(copy: Copy) -> None:
    copy.await_ends(copy.source.offsets(copy.topic))
    assert copy.target.consume(copy.topic) == copy.source.consume(copy.topic) != []
    copy.await_idle()


def test_each_partition_begins_where_its_source_does(rig: Rig) -> None:
    topic = rig.topic(3)
    skip_offsets(rig, topic, 250_001)
    skip_offsets(rig, topic, 7, partition=2)
    for partition in range(3):
        rig.source.produce(topic, numbers(3), partition=partition)
    copy = rig.copy(rig.host(), topic, IDENTICAL | {"maxTasks": "3"})
    await_same(copy)
    assert rig.target.offsets(topic, earliest=True) == [250_001, 0, 7]

    copy.stop()
    rig.source.grow_topic(topic, 4)
    rig.source.produce(topic, ["later"], partition=3)
    copy.start()
    await_same(copy)

    rig.target.delete_topic(topic)
    await_same(copy)


def test_a_compacted_copy_from_the_end_keeps_its_policy(rig: Rig) -> None:
    topic = rig.topic(configs={"cleanup.policy": "compact"})
    rig.source.produce(topic, ["a:1", "b:1"], "-K:")
    copy = rig.copy(rig.host(), topic, IDENTICAL, through="kafka")
    rig.source.produce(topic, ["a:2"], "-K:")
    copy.await_ends([3])
    assert rig.target.consume(topic) == rig.source.consume(topic)[2:]
    assert rig.target.topic_configs(topic)["cleanup.policy"] == "compact"
    copy.await_idle()


def test_two_hosts_pad_at_once_through_crashes_while_retention_goes_on(rig: Rig) -> None:
    # Its batches hold 80 records, so the padding takes thousands of requests.
    topic = rig.topic(2)
    rig.target.create_topic(topic, 2, configs={"max.message.bytes": 1000})
    skip_offsets(rig, topic, 400_000)
    shared = IDENTICAL | {"group.id": unique("group")}
    # Under this quota it would take longer than the waits below allow, so both crashes fall within it.
    client = unique("slow")
    limit_writes(rig.target, client, 2000)
    hosts = [rig.host({"persisted.data.backing.method": "kafka", PRODUCER + "client.id": client})]
    hosts.append(rig.serve(kafka=rig.source, settings=hosts[0].settings))
    copy = rig.copy(hosts[0], topic, shared | {"maxTasks": "2"})
    for host, reached in zip(hosts, (1, 4000), strict=True):
        wait_until(lambda at=reached: copy.ends()[0] >= at, "some padding")  # type: ignore[misc]
        host.kill()
    assert copy.ends()[0] < 400_000
    limit_writes(rig.target, client, None)
    skip_offsets(rig, topic, 1234)
    for partition in range(2):
        rig.source.produce(topic, numbers(3), partition=partition)
    for host in hosts:
        host.start()
    await_same(copy)
    assert rig.target.offsets(topic, earliest=True) == [401_234, 0]


def test_a_stray_record_amid_the_padding_is_reported_and_not_deleted(rig: Rig) -> None:
    topic = rig.topic()
    rig.target.create_topic(topic, configs={"max.message.bytes": 300})
    skip_offsets(rig, topic, 1_000_000)
    copy = rig.copy(rig.host(), topic, IDENTICAL)
    copy.await_error("waits for its offsets", "empty records to go")
    rig.target.produce(topic, ["stray"])
    copy.await_error(f"someone has written to {topic}-0")
    assert "stray" in copy.values()


def test_records_in_a_partition_whose_padding_has_yet_to_begin_are_not_deleted(rig: Rig) -> None:
    topic = rig.topic(2)
    rig.target.create_topic(topic, 2, configs={"max.message.bytes": 300})
    skip_offsets(rig, topic, 1_000_000)
    skip_offsets(rig, topic, 2, partition=1)
    copy = rig.copy(rig.host(), topic, IDENTICAL)
    copy.await_error("waits for its offsets")
    rig.target.produce(topic, ["stray", "stray"], partition=1)
    copy.await_error(f"someone has written to {topic}-1")
    assert rig.target.offsets(topic, earliest=True)[1] == 0


def test_a_topic_with_records_is_refused_until_it_is_deleted(rig: Rig) -> None:
    topic = rig.topic()
    skip_offsets(rig, topic, 5)
    rig.source.produce(topic, ["a"])
    rig.target.produce(rig.target.create_topic(topic), numbers(9))
    copy = rig.copy(rig.host(), topic, IDENTICAL)
    copy.await_error(f"{topic}-0 already has records", "mirror.identicalOffsets")
    assert not copy.status()["healthy"] and copy.values() == numbers(9)
    rig.target.delete_records(topic, 0, 9)
    copy.await_error("begins at offset 5", "is at 9 already")
    rig.target.delete_topic(topic)
    await_same(copy)


def test_a_gap_holds_the_partition_until_the_key_is_turned_off(rig: Rig) -> None:
    topic = rig.topic()
    for values in (["a", "b"], ["c"]):
        rig.source.produce(topic, values, f"-Xtransactional.id={topic}")
    copy = rig.copy(rig.host(), topic, IDENTICAL)
    copy.await_error("offset 3 would get offset 2")
    assert copy.values() == ["a", "b"]
    copy.update({"mirror.identicalOffsets": "false"})
    wait_until(lambda: copy.values() == ["a", "b", "c"], "the rest")


def test_what_cannot_keep_offsets_is_refused(rig: Rig) -> None:
    host, source = rig.host(), rig.source.url(rig.topic())
    for key, value in ((IDENTITY, "false"), ("system.auto.offset.reset", "latest")):
        stream = datastream("bad", "mirror", source, rig.target.url("*"), IDENTICAL | {key: value})
        reply = host.request("POST", "/datastream", stream)
        assert reply.status == 400 and key in reply.text and "identicalOffsets" in reply.text
