"""What the example connector inherits from the Kafka base."""

import pytest
from support import datastream, unique, wait_until, weir
from support.copying import QUICK, Copy, connector
from support.program import BUILD, ROOT

EXAMPLE = ROOT / "examples/grep/grep.cpp"


@pytest.fixture
def host(serve, kafka):
    settings = connector("grep", QUICK | {"pausePartitionOnError": "true"}, "grep")
    return serve(kafka=kafka, settings={"plugin.path": BUILD / "tests/grep", **settings})


def test_it_has_under_100_lines():
    assert len(EXAMPLE.read_text().splitlines()) < 100


def test_it_gets_commits_pauses_positions_and_metrics(host, kafka, other_kafka):
    topic = kafka.create_topic(unique("logs"), partitions=2)
    kafka.produce(topic, ["ERROR a", "fine", "fine"], partition=0)
    kafka.produce(topic, ["fine", "ERROR b"], partition=1)
    host.create(topic, "grep", kafka.url(topic), other_kafka.url(topic), {"grep.text": "ERROR"})
    grep = Copy(host, kafka, other_kafka, topic, topic, "grep")
    group = f"weir-grep-{host.settings['coordinator.cluster']}-{topic}"

    def await_commits(*offsets):
        wanted = {(topic, partition): offset for partition, offset in enumerate(offsets)}
        wait_until(lambda: kafka.committed(group) == wanted, f"commits at {offsets}")

    await_commits(3, 2)  # Past the records that were dropped, too.
    assert sorted(grep.values()) == ["ERROR a", "ERROR b"]
    grep.await_idle()
    places = {index: (at["consumerOffset"], at["brokerOffset"]) for index, at in grep.positions().items()}
    assert places == {0: (3, 3), 1: (2, 2)}
    text = host.request("GET", "/metrics").text
    for name, count in {"weir_records_total": 5, "grep_matches_total": 2}.items():
        assert f'{name}{{connector="grep",datastream="{topic}"}} {count}\n' in text

    grep.pause("0")
    wait_until(lambda: grep.state()["manualPausedPartitions"], "the pause")
    kafka.produce(topic, ["ERROR held"], partition=0)
    kafka.produce(topic, ["ERROR c"], partition=1)
    await_commits(3, 3)
    wait_until(lambda: grep.status()["lag"] == 1, "the held record to count as lag")
    assert "ERROR held" not in grep.values()
    grep.resume("0")
    await_commits(4, 3)

    assert host.terminate() == 0
    kafka.produce(topic, ["ERROR d"], partition=1)
    host.start()
    await_commits(4, 4)
    assert sorted(grep.values()) == ["ERROR a", "ERROR b", "ERROR c", "ERROR d", "ERROR held"]
    grep.stop()
    assert topic in weir("stream", "offsets", topic, "--url", host.url).stdout


def test_a_record_that_the_destination_refuses_holds_its_partition(host, kafka, other_kafka):
    topic = kafka.create_topic(unique("logs"))
    other_kafka.create_topic(topic, configs={"max.message.bytes": 1000})
    kafka.produce(topic, ["ERROR a", "fine", "ERROR " + "x" * 5000, "ERROR b"])
    group = unique("group")
    host.create(
        topic, "grep", kafka.url(topic), other_kafka.url(topic), {"grep.text": "ERROR", "group.id": group}
    )
    grep = Copy(host, kafka, other_kafka, topic, topic, "grep")

    grep.await_error(f"{topic}-0 is held at offset 2")
    assert grep.pauses() == {0: "SEND_ERROR"}
    wait_until(lambda: grep.committed() == {0: 2}, "a commit just before the record")
    grep.reset(0, 3)
    wait_until(lambda: grep.committed() == {0: 4}, "the rest")
    assert grep.values() == ["ERROR a", "ERROR b"]


def test_a_bad_datastream_is_refused(host, kafka):
    good = {"grep.text": "ERROR"}
    for source, destination, metadata, words in [
        (kafka.url("logs"), kafka.url("errors"), {}, "grep.text"),
        ("logs", kafka.url("errors"), good, "source.connectionString"),
        (kafka.url("logs.*"), kafka.url("errors"), good, "source.connectionString"),
        (kafka.url("logs"), kafka.url("*"), good, "destination.connectionString"),
        (kafka.url("logs"), kafka.url("logs"), good, "is the source"),
    ]:
        reply = host.request("POST", "/datastream", datastream("bad", "grep", source, destination, metadata))
        assert reply.status == 400 and words in reply.text, reply.text
