"""Which topics are copied, what their destinations are like, and which datastreams are refused."""

import re
from collections.abc import Callable
from typing import Any

from support import Cluster, datastream, unique, wait_until
from support.copying import IDENTITY, PREFIX, Rig, numbers


def test_a_new_topic_has_its_sources_count_and_settings_and_grows_with_it(rig: Rig) -> None:
    copied = {"cleanup.policy": "compact", "max.message.bytes": "2000000", "segment.ms": "3600000"}
    left = {"message.timestamp.type": "LogAppendTime", "leader.replication.throttled.replicas": "0:1"}
    topic = rig.topic(12, {**copied, **left, "min.insync.replicas": 2})
    copy = rig.copy(rig.host({"transportProvider.kafka.topic.retention.ms": 5000}), topic)
    copy.await_ends([0] * 12)
    settings = rig.target.topic_configs(topic)
    assert copied.items() <= settings.items() and not left.items() & settings.items()
    assert (settings["min.insync.replicas"], settings["retention.ms"]) == ("1", "5000")

    rig.source.set_topic_configs(topic, {"min.insync.replicas": 1})
    copy.await_idle()
    for count in (13, 14):  # First while it runs, then while it is stopped.
        if count == 14:
            copy.stop()
        rig.source.grow_topic(topic, count)
        rig.source.produce(topic, ["key:new"], "-K:", partition=count - 1)
        if count == 14:
            copy.start()
        copy.await_ends([0] * 12 + [1] * (count - 12))


def test_an_existing_topic_with_another_count_is_held_until_someone_decides(rig: Rig) -> None:
    topic = rig.topic(3, {"cleanup.policy": "compact"})
    rig.target.create_topic(topic, 1, configs={"cleanup.policy": "compact"})
    rig.source.produce(topic, ["key:value"], "-K:", partition=2)
    copy = rig.copy(rig.host(), topic)
    copy.await_error(topic, "3 partitions", "has 1", IDENTITY)
    assert copy.pauses() == dict.fromkeys(range(3), "TOPIC_NOT_CREATED") and copy.ends() == [0]
    copy.update({IDENTITY: "true"})
    copy.await_ends([0, 0, 1])


def test_partitions_await_a_topic_that_weir_cannot_make_or_that_goes(rig: Rig) -> None:
    topic = rig.topic()
    rig.source.produce(topic, numbers(3))
    copy = rig.copy(rig.host({"transportProvider.kafka.topic.replicationFactor": 3}), topic)
    copy.await_error("destination", topic)
    assert copy.pauses() == {0: "TOPIC_NOT_CREATED"} and not copy.status()["healthy"]
    rig.target.create_topic(topic)
    copy.await_ends([3])

    rig.target.delete_topic(topic)
    wait_until(lambda: copy.pauses() == {0: "TOPIC_NOT_CREATED"}, "the pause")
    rig.source.produce(topic, ["3"])
    rig.target.create_topic(topic)
    copy.await_ends([4])
    copy.await_error("destination topic was made anew", "from offset 0 are copied again")


def test_keys_are_placed_again_in_a_destination_made_anew_with_fewer_partitions(rig: Rig) -> None:
    topic = rig.topic()
    rig.target.create_topic(topic, 8)
    keyed = [f"{number}:{number}" for number in range(50)]
    rig.source.produce(topic, keyed, "-K:")
    copy = rig.copy(rig.host(), topic, {IDENTITY: "false"})
    wait_until(lambda: copy.committed() == {0: 50}, "a commit")
    rig.target.delete_topic(topic)
    rig.source.produce(topic, keyed, "-K:")
    wait_until(lambda: copy.committed() == {0: 100}, "a commit of the rest")
    assert len(copy.ends()) == 1 and set(copy.values()) == {str(number) for number in range(50)}


def test_a_pattern_matches_whole_names_and_finds_new_topics(rig: Rig) -> None:
    stem = unique("family")
    copy = rig.copy(rig.host(), rf"{stem}-\d+", {PREFIX: "east."})
    copy.await_error("no topic", "matches")
    assert not copy.status()["healthy"]
    for topic in (f"{stem}-1x", f"x{stem}-1", f"{stem}-1", f"{stem}-22"):
        rig.source.produce(rig.source.create_topic(topic), [topic])
    for topic in (f"{stem}-1", f"{stem}-22"):
        copy.topic = f"east.{topic}"
        copy.await_ends([1])
    assert {topic for topic in rig.target.metadata().topics if stem in topic} == {
        f"east.{stem}-1",
        f"east.{stem}-22",
    }


def test_internal_topics_are_never_matched(rig: Rig, own_kafka: Callable[..., Cluster]) -> None:
    rig.source = own_kafka()
    topic, prefix = rig.topic(), unique("all")
    rig.source.committed("any")
    copy = rig.copy(
        rig.host(
            {"persisted.data.backing.method": "kafka", "persisted.data.kafka.topic.name": "__weir_state"}
        ),
        ".*",
        {PREFIX: prefix},
    )
    copy.await_idle()
    assert {"__consumer_offsets", "__weir_state"} < set(rig.source.metadata().topics)
    assert [name for name in rig.target.metadata().topics if name.startswith(prefix)] == [prefix + topic]


def test_a_copy_within_one_cluster_works_unless_it_feeds_itself(rig: Rig) -> None:
    rig.target = rig.source
    host, topic = rig.host(), rig.topic()
    rig.source.produce(topic, numbers(2))
    copy = rig.copy(host, topic, {PREFIX: "backup."})
    copy.topic = f"backup.{topic}"
    copy.await_ends([2])

    stem = unique("later")  # No topic shows the loop when the datastream is made.
    looping = rig.copy(host, f".*{stem}", {PREFIX: "a."})
    rig.source.produce(rig.source.create_topic(stem), numbers(2))
    looping.await_error("its own source", f"a.{stem}")
    assert rig.source.partitions(f"a.{stem}") == []


def test_the_origin_header_stops_a_two_way_loop(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic()
    rig.target.create_topic(topic)
    there = rig.copy(host, topic, {"mirror.originHeader": "true"})
    back = Rig(rig.serve, rig.target, rig.source).copy(host, topic, {"mirror.originHeader": "true"})
    rig.source.produce(topic, ["from here"], "-Htrace=1")
    rig.target.produce(topic, ["from there"])
    wait_until(lambda: there.committed() == back.committed() == {0: 2}, "both to have read everything")
    assert sorted(map(str, there.values())) == sorted(map(str, back.values())) == ["from here", "from there"]
    (copied,) = [record for record in rig.target.consume(topic) if record.value == "from here"]
    assert copied.headers == [("trace", "1"), ("weir.origin", rig.source.metadata().cluster_id)]


def test_a_destination_is_made_up_if_none_is_given(rig: Rig) -> None:
    host, topic = rig.host({"transportProvider.kafka.bootstrap.servers": rig.target.bootstrap}), rig.topic(2)
    name = unique("made up")
    host.create(name, "kafka", rig.source.url(topic))
    host.create("all", "mirror", rig.source.url(topic), metadata={"group.id": topic})
    assert host.get("/datastream/all")["destination"]["connectionString"] == rig.target.url("*")
    (stream,) = [each for each in host.get("/datastream")["elements"] if each["name"] == name]
    made = stream["destination"]["connectionString"].removeprefix(rig.target.url(""))
    assert re.fullmatch(name.replace(" ", "_") + r"_\d{14}", made)
    assert stream["source"]["partitions"] == stream["destination"]["partitions"] == 2
    rig.source.produce(topic, ["soon after the create"], partition=1)
    wait_until(lambda: rig.target.offsets(made) == rig.target.offsets(topic) == [0, 1], "both copies")


def test_bad_datastreams_get_400_and_are_not_stored(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic(2)
    source, there, everything = rig.source.url(topic), rig.target.url(topic), rig.target.url("*")
    alias = source.replace("127.0.0.1", "localhost")

    def kafka(metadata: dict[str, str] | None = None, **fields: Any) -> dict[str, Any]:
        stream = datastream("bad", "kafka", source, there, metadata)
        return stream | {end: stream[end] | extra for end, extra in fields.items()}

    cases = [
        (datastream("bad", "kafka", source, alias), "cluster id"),
        (datastream("bad", "mirror", source, alias.replace(topic, "*")), "cluster id"),
        (
            datastream("bad", "mirror", rig.source.url(".*"), rig.source.url("*"), {PREFIX: "a."}),
            "cluster id",
        ),
        (datastream("bad", "mirror", rig.source.url("(?!a).*"), everything), "RE2"),
        (datastream("bad", "mirror", source, there), "names only a cluster"),
        (datastream("bad", "mirror", source, everything, {PREFIX: "a b"}), PREFIX),
        (
            datastream("bad", "mirror", source, everything, {"mirror.originHeader": "yes"}),
            "mirror.originHeader",
        ),
        (datastream("bad", "mirror", source, everything, {"mirror.origin": "true"}), "mirror.originHeader"),
        (datastream("bad", "kafka", source, everything), "name one topic"),
        (datastream("bad", "kafka", source, "kafka://no-port/t"), "destination.connectionString"),
        (datastream("bad", "kafka", source + "-absent", there), "has no topic"),
        (datastream("bad", "kafka", "kafka://127.0.0.1:1/t", there), "127.0.0.1:1"),
        (kafka(source={"partitions": 3}), "source.partitions"),
        (kafka(destination={"payloadSerDe": "avro"}), "destination.payloadSerDe"),
        (kafka({"system.start.position": '{"0":1}'}), "partitions 0 to 1"),
        (kafka({"system.start.position": "{}"}), "partitions 0 to 1"),
        (kafka({"system.start.position": "[1]"}), "system.start.position"),
        (kafka({"system.auto.offset.reset": "first"}), "system.auto.offset.reset"),
        (kafka({"system.pausedSourcePartitions": "0,1"}), "system.pausedSourcePartitions"),
        (kafka({IDENTITY: "maybe"}), IDENTITY),
        (kafka({"acceptDestinationSettings": "retention.mss"}), "retention.ms?"),
        (kafka(source={"envelopeSerDe": "json"}), "source.envelopeSerDe"),
    ]
    for stream, words in cases:
        reply = host.request("POST", "/datastream", stream)
        assert reply.status == 400 and words in reply.text, (stream, reply.text)
    assert host.get("/datastream")["elements"] == []
