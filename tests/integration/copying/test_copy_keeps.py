"""A copy keeps what its source keeps, on a destination whose brokers have other defaults."""

import random
import time
from collections.abc import Callable

import pytest
from support import Cluster, unique, wait_until
from support.cluster import Record
from support.copying import PREFIX, Copy, Rig, batches, numbers, produce_exactly

DAY_MS = 86_400_000


@pytest.fixture(scope="module")
def forgetful(own_kafka: Callable[..., Cluster]) -> Cluster:
    return own_kafka(
        properties={
            "log.retention.ms": 3_600_000,
            "log.retention.check.interval.ms": 200,
            "log.initial.task.delay.ms": 200,
            "log.cleanup.policy": "compact,delete",
            "log.message.timestamp.type": "LogAppendTime",
            "log.message.timestamp.before.max.ms": 60_000,
            "compression.type": "uncompressed",
        }
    )


def await_retention(cluster: Cluster) -> None:
    """Returns once the broker has deleted something, and so has looked at every topic."""
    configs = {"cleanup.policy": "delete", "retention.ms": 1}
    for _ in range(2):
        canary = cluster.create_topic(unique("canary"), configs=configs)
        cluster.produce(canary, ["x"])
        wait_until(lambda name=canary: cluster.offsets(name, earliest=True) == [1], "retention")  # type: ignore[misc]


def test_a_new_topic_gets_the_sources_effective_settings(rig: Rig, forgetful: Cluster) -> None:
    rig.target = forgetful
    topic, written = rig.topic(), int(time.time() * 1000) - 3 * DAY_MS
    produce_exactly(rig.source, topic, [Record(0, n, written + n, None, str(n), []) for n in range(5)])
    copy = rig.copy(rig.host(), topic)
    copy.await_ends([5])
    await_retention(forgetful)
    assert forgetful.consume(topic) == rig.source.consume(topic)
    copy.await_idle()


def test_an_existing_topic_that_would_lose_records_holds_its_source(rig: Rig, forgetful: Cluster) -> None:
    rig.target = forgetful
    stem = unique("kept")
    sound = {"cleanup.policy": "delete", "retention.ms": -1, "message.timestamp.type": "CreateTime"}
    for number, left_out in enumerate(sound):
        rig.source.produce(rig.source.create_topic(f"{stem}{number}"), ["key:value"], "-K:")
        forgetful.create_topic(f"{stem}{number}", configs={k: v for k, v in sound.items() if k != left_out})
    copy = rig.copy(rig.host(), rf"{stem}\d")
    causes = ["cleanup.policy=compact,delete", "retention.ms=3600000", "timestamp.type=LogAppendTime"]
    copy.await_error(*causes, f"--topic {stem}1 --add-config retention.ms=604800000")
    assert not copy.status()["healthy"] and all(cause in copy.host.log() for cause in causes)
    assert [forgetful.offsets(f"{stem}{number}") for number in range(3)] == [[0]] * 3

    forgetful.set_topic_configs(f"{stem}0", sound)
    copy.update({"acceptDestinationSettings": "retention.ms"})
    wait_until(lambda: [forgetful.offsets(f"{stem}{n}") for n in range(3)] == [[1], [1], [0]], "two to flow")
    assert "LogAppendTime" in copy.await_error(f"{stem}2")

    forgetful.set_topic_configs(f"{stem}2", sound)
    copy.await_idle()
    forgetful.set_topic_configs(f"{stem}2", {"cleanup.policy": "compact"})
    copy.await_error(f"{stem}2 is held", "cleanup.policy=compact")


def test_the_copy_is_compressed_as_its_source_is(rig: Rig, forgetful: Cluster) -> None:
    rig.target = forgetful
    topic = rig.topic(2, {"retention.bytes": 1_000_000, "segment.bytes": 1_048_576})
    words = random.Random(1).choices(["a" * 100, "b" * 100], k=60_000)
    rig.source.produce(topic, words, "-zgzip", "-Xlinger.ms=200", partition=0)
    large = ["-zgzip", "-Xmessage.max.bytes=3000000"]
    rig.source.produce(topic, ["x" * 2_000_000], *large, partition=1)
    for codec in ("lz4", "none", "zstd"):
        rig.source.produce(topic, [codec * 100], f"-Xcompression.codec={codec}", partition=1)
    copy = rig.copy(rig.host(), topic)
    copy.await_ends([60_000, 4])
    await_retention(forgetful)
    assert forgetful.offsets(topic, earliest=True) == [0, 0]
    assert [codec for codec, _, _ in batches(forgetful, topic, 1)] == ["gzip", "lz4", "none", "zstd"]


def test_each_name_that_is_left_out_is_reported_with_its_own_cause(rig: Rig) -> None:
    host, topic, absent = rig.host(), rig.topic(), unique("absent")
    long = rig.source.create_topic(unique("long").ljust(249, "g"))
    source = {"connectionString": rig.source.url(f"{topic}|other, {long}")}
    stream = {"name": "typo", "connectorName": "mirror", "source": source, "metadata": {"owner": "sre"}}
    reply = host.request("POST", "/datastream", stream)
    assert reply.status == 400 and "can select no topic" in reply.text and "a|b|c" in reply.text

    copy = rig.copy(host, f"{topic}|{absent}|{long}|{absent}-.*", {PREFIX: "east."})
    causes = [f"names topic {absent}, which", f"the destination of topic {long}"]
    copy.await_error(*causes)
    assert not copy.status()["healthy"] and all(cause in host.log() for cause in causes)
    rig.source.delete_topic(long)
    rig.source.create_topic(absent)
    copy.await_error(f"names topic {long}")

    waiting = rig.copy(host, f"{topic}|{absent}-.*")
    waiting.await_idle()
    waiting.await_error(f"{absent}-.*", "matches no topic yet")


def test_the_sources_serde_checks_each_record(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic()
    rig.source.produce(topic, ["{}", "not json", *numbers(2)])
    stream = {
        "name": "a b;c",
        "connectorName": "kafka",
        "source": {"connectionString": rig.source.url(topic), "payloadSerDe": "json"},
        "destination": {"connectionString": rig.target.url(topic)},
        "metadata": {"owner": "sre", "system.auto.offset.reset": "earliest"},
    }
    host.call("POST", "/datastream", stream)
    error = Copy(host, rig.source, rig.target, topic, "a b;c", "kafka").await_error("source.payloadSerDe")
    assert f"weir stream reset-offsets 'a b;c' --partition {topic}-0 --to 2" in error
    wait_until(lambda: rig.target.offsets(topic) == [1], "the record before it")
