"""What arrives, and what becomes of records that cannot."""

import re
import subprocess
from dataclasses import replace

import pytest
from support import Record, unique, wait_until, weir
from support.copying import IDENTITY, LASTING, Rig, first_arrivals, numbers, produce_exactly

IN_2019 = 1_559_088_000_000


@pytest.mark.parametrize("through", ["kafka", "mirror"])
def test_records_arrive_unchanged(rig: Rig, through: str) -> None:
    plain = Record(0, 0, IN_2019, "key", "value", [])
    headers = [("b", "1"), ("a", None), ("b", ""), ("", "nameless")]
    variants = [replace(plain, value=None), replace(plain, value=""), replace(plain, key=None)]
    variants += [
        replace(plain, key=""),
        replace(plain, headers=headers),
        replace(plain, timestamp=IN_2019 - 5),
        replace(plain, timestamp=0),
    ]
    records = [replace(record, offset=offset) for offset, record in enumerate(variants * 2)]
    copy = rig.copy(rig.host(), rig.topic(configs={"retention.ms": -1}), through=through)
    for half in (records[: len(variants)], records[len(variants) :]):
        produce_exactly(rig.source, copy.topic, half)
        copy.await_ends([half[-1].offset + 1])
    assert rig.target.consume(copy.topic) == records


def test_only_committed_transactions_are_copied_and_markers_are_no_lag(rig: Rig) -> None:
    copy = rig.copy(rig.host(stuckThresholdMs=500), rig.topic())
    transactional = f"-Xtransactional.id={copy.topic}"  # Its second producer aborts what the first left open.
    command = [
        "kcat",
        "-q",
        "-b",
        rig.source.bootstrap,
        "-P",
        "-t",
        copy.topic,
        transactional,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as aborted:
        assert aborted.stdin
        aborted.stdin.write((b"x" * 999 + b"\n") * 20)
        aborted.stdin.flush()
        wait_until(lambda: rig.source.offsets(copy.topic)[0], "the open transaction's records")
        copy.await_idle()
        aborted.kill()
    rig.source.produce(copy.topic, numbers(3), transactional)
    copy.await_ends([3])
    wait_until(lambda: copy.committed() == {0: rig.source.offsets(copy.topic)[0]}, "a commit past the marker")
    copy.await_idle()
    assert (copy.values(), copy.metric("stuckPartitions")) == (numbers(3), 0)


def test_one_oversized_record_holds_only_its_partition(rig: Rig) -> None:
    topic = rig.topic(3, {"max.message.bytes": 8 << 20})
    rig.target.create_topic(topic, 3)
    for partition in (0, 1):
        rig.source.produce(topic, numbers(1000), partition=partition)
    records = [*numbers(500), "x" * 3_000_000, *numbers(499, 501)]
    rig.source.produce(topic, records, "-Xmessage.max.bytes=8000000", partition=2)
    host = rig.host(LASTING, pausePartitionOnError="true")
    copy = rig.copy(host, topic)
    copy.await_error(f"{topic}-2", "offset 500", "3000000 bytes", "max.message.bytes")
    copy.await_ends([1000, 1000, 500])
    assert copy.pauses() == {2: "SEND_ERROR"} and not copy.status()["healthy"]
    assert "offset 500" in copy.state()["partitionErrors"][f"{topic}-2"]
    rig.source.produce(topic, ["1000"], partition=0)
    wait_until(lambda: copy.committed() == {0: 1001, 1: 1000, 2: 500}, "the delivered runs to be committed")

    weir("stream", "reset-offsets", copy.name, "--partition", f"{topic}-2", "--to", 501, "--url", host.url)
    wait_until(lambda: copy.committed()[2] == 1000, "the rest to be committed")
    host.restart()  # A reset is carried out once.
    copy.await_idle()
    assert copy.ends() == [1001, 1000, 999]
    assert first_arrivals(rig.target, topic)[2] == [*range(500), *range(501, 1000)]


@pytest.mark.parametrize("culprit", [0, 11, 700])
def test_a_refused_record_is_found_in_its_batch_and_nothing_overtakes_it(rig: Rig, culprit: int) -> None:
    topic = rig.topic(2)
    rig.target.create_topic(topic, 2, configs={"cleanup.policy": "compact"})
    records = [f"{number}:{number}" for number in range(30_000)]
    rig.source.produce(topic, records, "-K:", partition=1)
    records[culprit] = str(culprit)  # A compacted topic refuses a record with no key.
    rig.source.produce(topic, records, "-K:", partition=0)
    copy = rig.copy(rig.host(), topic, {"acceptDestinationSettings": "cleanup.policy"})
    copy.await_error(f"{topic}-0 is held at offset {culprit}", "cleanup.policy")
    wait_until(lambda: copy.committed() == {0: culprit, 1: 30_000}, "the delivered runs to be committed")
    assert copy.ends()[0] == culprit

    rig.target.set_topic_configs(topic, {"cleanup.policy": "delete"})
    copy.await_idle()
    assert first_arrivals(rig.target, topic) == dict.fromkeys(range(2), list(range(30_000)))


def test_trying_a_refused_record_again_does_not_repeat_those_placed_elsewhere(rig: Rig) -> None:
    topic = rig.topic()
    rig.target.create_topic(topic, 4, configs={"max.message.bytes": 5000})
    rig.source.produce(topic, ["large:" + "x" * 9000, *(f"{n}:{n}" for n in range(100))], "-K:")
    copy = rig.copy(rig.host(), topic, {IDENTITY: "false"})

    def tries() -> float:
        page = copy.host.request("GET", "/metrics").text
        return sum(map(float, re.findall(r"^weir_send_errors_total\S* (\S+)", page, re.MULTILINE)))

    wait_until(lambda: tries() >= 3, "three tries")
    assert sum(copy.ends()) < 100

    rig.target.set_topic_configs(topic, {"max.message.bytes": 20_000})
    copy.await_idle()
    assert len({record.key for record in rig.target.consume(topic)}) == 101


def test_batches_fit_a_small_limit_and_a_large_record_may_fit_compressed(rig: Rig) -> None:
    topic = rig.topic()
    rig.target.create_topic(topic, configs={"max.message.bytes": 5000})
    records = [*numbers(3000, width=100), "x" * 50_000, "last"]
    rig.source.produce(topic, records)
    copy = rig.copy(rig.host({"transportProvider.kafka.compression.type": "zstd"}), topic)
    copy.await_ends([len(records)])
    assert (copy.values(), copy.metric("errorRate")) == (records, 0)


def test_keys_stay_in_their_partitions_or_follow_javas_hash(rig: Rig) -> None:
    keyed = [f"key-{number}:{number}" for number in range(200)] + [":empty"]
    host, topic, narrow = rig.host(), rig.topic(10), rig.topic(10)
    for each in (topic, narrow):
        rig.source.produce(each, keyed, "-K:")  # By CRC32, so a copy that hashed again would differ.
    kept = rig.copy(host, topic)
    rig.target.create_topic(narrow, 3)
    hashed = rig.copy(host, narrow, {IDENTITY: "false"})
    expected = rig.topic(3)
    rig.source.produce(expected, keyed, "-K:", "-Xpartitioner=murmur2_random")
    for copy, like in ((kept, topic), (hashed, expected)):
        wait_until(lambda copy=copy: sum(copy.ends()) == len(keyed), "all records")  # type: ignore[misc]
        places = {record.key: record.partition for record in rig.target.consume(copy.topic)}
        assert places == {record.key: record.partition for record in rig.source.consume(like)}


def test_consumer_offsets_are_not_copied_unasked(rig: Rig) -> None:
    topic, group = rig.topic(), unique("readers")
    rig.source.produce(topic, numbers(100))
    rig.source.kcat("-G", group, topic, "-e", "-Xauto.offset.reset=earliest")
    assert rig.source.committed(group) == {(topic, 0): 100}
    rig.source.delete_records(topic, 0, 100)
    copy = rig.copy(rig.host(), topic)
    copy.await_idle()
    assert (copy.ends(), rig.target.committed(group)) == ([0], {})


def test_batches_shrink_to_a_limit_that_weir_does_not_know(rig: Rig) -> None:
    copy = rig.copy(rig.host(partitionFetchIntervalMs=600_000), rig.topic())
    copy.await_idle()
    rig.target.set_topic_configs(copy.topic, {"max.message.bytes": 8000})
    rig.source.produce(copy.topic, numbers(300, width=100))
    copy.await_ends([300])
    rig.source.produce(copy.topic, numbers(3000, 300, width=100))
    copy.await_ends([3300])
    assert (copy.values(), copy.metric("errorRate")) == (numbers(3300, width=100), 0)
