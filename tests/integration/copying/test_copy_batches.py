"""The batches that weir reads and writes itself, beside those of librdkafka and Java."""

import time
from pathlib import Path

import pytest
from support import Cluster, unique, wait_until, weir
from support.cluster import run
from support.copying import CODECS, IDENTITY, PRODUCER, Rig, batches, limit_writes, numbers


@pytest.fixture(scope="module")
def every_codec(kafka: Cluster) -> str:
    """A partition for each codec from Java, and then one for each from kcat."""
    topic = kafka.create_topic(unique("codecs"), 2 * len(CODECS))
    program = str(Path(__file__).with_name("WriteCodecs.java"))
    run(kafka.kafka.java(program, [kafka.bootstrap, topic, *CODECS]))
    for partition, codec in enumerate(CODECS, len(CODECS)):
        records = [f"k{n}:{f'{n} ' * 80}" for n in range(300)]
        options = ["-K:", "-Hfrom=kcat", f"-Xcompression.codec={codec}", "-Xlinger.ms=60000"]
        kafka.produce(topic, records, *options, "-Xbatch.num.messages=300", partition=partition)
    written = [[batch[:2] for batch in batches(kafka, topic, index)] for index in range(2 * len(CODECS))]
    assert written == [[(codec, 300)] for codec in CODECS * 2]
    return topic


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_is_read_and_written_and_its_own_is_passed_on(
    rig: Rig, every_codec: str, codec: str
) -> None:
    host = rig.host({PRODUCER + "compression.type": codec})
    copy = unique("copy")
    start = {"system.auto.offset.reset": "earliest"}
    host.create(copy, "kafka", rig.source.url(every_codec), rig.target.url(copy), start)
    wait_until(lambda: rig.target.offsets(copy) == [300] * 2 * len(CODECS), "the copy")
    assert rig.target.consume(copy, "-Xcheck.crcs=true") == rig.source.consume(every_codec)
    for partition, source_codec in enumerate(CODECS * 2):
        written = batches(rig.target, copy, partition)
        assert {batch[0] for batch in written} == {codec}
        if source_codec == codec:
            assert written == batches(rig.source, every_codec, partition)


def test_small_batches_are_joined_up_to_the_producers_limit(rig: Rig) -> None:
    topic = rig.topic(configs={"message.timestamp.type": "LogAppendTime"})
    rig.source.produce(topic, numbers(600), "-Xbatch.num.messages=2")
    copy = rig.copy(rig.host({PRODUCER + "batch.num.messages": 50}), topic)
    copy.await_ends([600])
    assert rig.target.consume(topic) == rig.source.consume(topic)
    assert max(count for _, count, _ in batches(rig.target, topic)) == 50


def test_the_partitioner_can_be_chosen_and_records_without_keys_arrive(rig: Rig) -> None:
    topic, expected = rig.topic(), rig.topic(5)
    keyed = [f"key-{number}:{number}" for number in range(50)]
    rig.source.produce(topic, keyed + numbers(50, 50), "-K:")
    rig.source.produce(expected, keyed, "-K:", "-Xpartitioner=fnv1a")
    rig.target.create_topic(topic, 5)
    copy = rig.copy(rig.host({PRODUCER + "partitioner": "fnv1a_random"}), topic, {IDENTITY: "false"})
    wait_until(lambda: sum(copy.ends()) == 100, "all records")
    places = {record.key: record.partition for record in rig.target.consume(topic) if record.key}
    assert places == {record.key: record.partition for record in rig.source.consume(expected)}


def test_a_batch_that_expands_past_the_limit_holds_only_its_partition(rig: Rig) -> None:
    topic = rig.topic(2)
    rig.source.produce(topic, ["before"], partition=0)
    rig.source.produce(topic, ["x" * 500_000], "-zzstd", partition=0)
    rig.source.produce(topic, ["after"], partition=0)
    rig.source.produce(topic, ["other"], partition=1)
    limits = {"fetch.max.bytes": 100_000, "message.max.bytes": 100_000, "receive.message.max.bytes": 200_000}
    host = rig.host(**{f"consumer.{key}": value for key, value in limits.items()})
    copy = rig.copy(host, topic, {"mirror.originHeader": "true"})  # So that batches are unpacked.
    copy.await_error(f"{topic}-0", "ends at offset 1", "receive.message.max.bytes")
    copy.await_ends([1, 1])
    copy.reset(0, 2)
    copy.await_idle()
    assert copy.values() == ["before", "after", "other"]


def test_a_quota_is_waited_out_and_is_no_timeout(rig: Rig) -> None:
    client, topic = unique("slow"), rig.topic()
    limit_writes(rig.target, client, 10_000)
    # The broker allows 10 to 11 s of that rate at once, and then listens to nothing for 3.5 s or more.
    settings = {"client.id": client, "request.timeout.ms": 2500, "batch.num.messages": 1}
    copy = rig.copy(rig.host({PRODUCER + key: value for key, value in settings.items()}), topic)
    copy.await_idle()
    began = time.monotonic()
    rig.source.produce(topic, ["x" * 146_000, "next"], "-Xbatch.num.messages=1")
    copy.await_ends([2])
    assert time.monotonic() - began > 3.4, "the second record did not wait"
    assert "no answer in time" not in copy.host.log()


@pytest.mark.parametrize(
    "key", [PRODUCER + "sticky.partitioning.linger.ms", "connector.mirror.consumer.queued.min.messages"]
)
def test_a_setting_that_would_have_no_effect_is_refused(key: str) -> None:
    done = weir("serve", "--check", "--bootstrap-server", "127.0.0.1:1", "--override", f"{key}=5", status=2)
    assert key in done.stderr
