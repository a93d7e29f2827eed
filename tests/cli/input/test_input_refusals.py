"""Files that are damaged, ambiguous or at odds with each other are refused by name."""

import gzip

import pytest
from support.input_files import BROKERS, LOG_DIRS, LOG_LINES, NODE, TOPICS, edited, run, text


def head(name, lines):
    return "".join(text(name).splitlines(keepends=True)[:lines])


SIZE = 'kafka_log_log_size{topic="solo",partition="0"}'
REFUSED = {
    ": the file is empty": " \n",
    ', line 1: "topic,partition" does not start a kind of file': "topic,partition\na,1\n",
    ', line 1: JSON that starts with the key "hello"': '{"hello": 1}',
    ", line 1: it has only log lines": LOG_LINES,
    ", line 1: it has a zero byte": b"\x7fELF\x02\x01\x01\x00",
    ", line 1: it has a zero byte, so it is binary, an archive": b"PK\x03\x04\x14\x00",
    ", line 1: it has a zero byte, so it is binary, an archive, or UTF-16": text(TOPICS).encode("utf-16-le"),
    ": the gzip data is damaged": gzip.compress(text(TOPICS).encode())[:-8] + bytes(8),
    ": the gzip data is damaged. Copy": gzip.compress(text(TOPICS).encode()) + text(TOPICS).encode(),
    ": the gzip data is cut off": gzip.compress(text(TOPICS).encode())[:40],
    ": the UTF-16 text is cut off": text(TOPICS).encode("utf-16")[:-1],
    ", line 1: this is kcat's listing for people": "Metadata for all topics (from broker 1: k1:9092/1):\n",
    ", line 1: this is a list of topics to move": '{"version":1,"topics":[{"topic":"solo"}]}',
    ", line 1: this is a plan": '{"version":1,"partitions":[],"plan":{}}',
    ", line 1: the command that made this file failed": text("kafka-4.1/failed-topics.txt"),
    ", line 3: topic pay-eu-2 has 3 partitions, but the file lists 2": head(TOPICS, 5),
    ', line 2: the line has no "Isr:"': text(TOPICS).partition("Isr")[0],
    ', line 4: Replicas is "1,x,3"': edited(TOPICS, "1,2,3", "1,x,3"),
    ", line 4: partition pay-eu-2-0 lists broker 1 twice": edited(TOPICS, "1,2,3", "1,1,3"),
    ", line 1: several lines are joined": text(TOPICS).replace("\n", " "),
    ", line 9: the file ends inside the list of broker 2": head(BROKERS, 9),
    ', line 1: "zone?b" is not a name for the rack': edited(BROKERS, "zone-b", "zone\x19b"),
    ", line 1: no JSON follows": head(LOG_DIRS, 2),
    ", line 3: the file ends inside the JSON": text(LOG_DIRS)[:700],
    ", line 3: the JSON is not valid at column 25": edited(LOG_DIRS, '"broker":1,', '"broker":1 :'),
    ", at brokers[0].logDirs[0].partitions[0].size: expected a size": edited(LOG_DIRS, "20291", "-5"),
    ', at brokers[0].logDirs[0].partitions[0]: "size" is missing': edited(LOG_DIRS, '"size"', '"sise"'),
    ", at version: weir reads version 1": edited(LOG_DIRS, '"version":1', '"version":2'),
    ", at 1.StorageFree: expected a number": '{"1": {"StorageFree": "1,5"}}',
    ", at brokerCapacities[0].capacity.DISK: expected a number": edited(
        "cruise-control/capacity.json", "1048576", "1TB"
    ),
    ", line 1: the last number is cut off": f"{SIZE} 7.34",
    ", line 2: the last time stamp is cut off": f"{SIZE} 7 1767225600000\n{SIZE.replace('0', '1')} 7 17672",
    ', line 2: the line has no "LastKnownElr:"': text(TOPICS).partition("ownElr")[0],
    ", line 2: the last line is cut off": f"{SIZE} 7\n{SIZE[:25]}",
    ", line 1: these metrics have no partition sizes": "# TYPE up gauge\nup 1\n",
    ", line 3: nothing says which broker these disks belong to": text(NODE),
    ", line 2: the file has the metrics of more than one cluster": edited(
        "prometheus/strimzi.prom", "prod-kafka-2", "test-kafka-1"
    ),
    ", line 5: the file ends without a complete round": head("samples/round.prom", 5),
    ": nothing here says which brokers hold which partitions": text("topicmappr/partitionmeta.json"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_file_is_refused_with_its_name_the_place_and_the_cause(message, save):
    done = run(file := save(REFUSED[message]), status=2)
    assert f"{file}{message}" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (f"2={NODE}", "The file has /, /srv/kafka/data-1, /srv/kafka/data-2; choose as in `-i 2:"),
        (f"2:/data={NODE}", "nothing is mounted at /data"),
        ("1=prometheus/strimzi.prom", "the metrics of more than one machine"),
        (f"1={LOG_DIRS}", "only Prometheus text takes a broker's id"),
    ],
)
def test_metrics_are_never_given_to_a_broker_or_disk_by_guess(file, message):
    assert message in run(TOPICS, file, status=2).stderr


CONTRADICTIONS = {
    "the disk of broker 1": ("cruise-control/capacity.json", '{"1": {"StorageFree": 1e12}}'),
    "the replicas of audit.v2-0": (TOPICS, edited("kafka-4.1/generate.txt", "[2,1]", "[1,2]")),
    "the replicas of solo-0": (LOG_DIRS, "Topic: solo Partition: 0 Leader: 1 Replicas: 1 Isr: 1\n"),
    "the rack of broker 1": (BROKERS, edited(BROKERS, "zone-a", "zone-c")),
    "min.insync.replicas of topic pay-eu-2": (TOPICS, edited(TOPICS, "replicas=2", "replicas=3")),
    "the cluster": ("samples/round.prom", '{"cluster": "test", "brokers": [{"id": 1}]}'),
    "the disk capacity of broker 2": (
        "cruise-control/capacity.json",
        '{"brokers": [{"id": 2, "capacityBytes": 1000}]}',
    ),
    "the disk of broker 2": ("topicmappr/brokermetrics.json", '{"brokers": [{"id": 2, "capacityBytes": 9}]}'),
}


@pytest.mark.parametrize("subject", CONTRADICTIONS)
def test_files_that_contradict_each_other_are_both_named(subject, save):
    first, content = CONTRADICTIONS[subject]
    message = run(first, second := save(content), status=2).stderr
    assert f"contradict each other on {subject}:" in message
    assert first in message and str(second) in message
    assert run(second, first, status=2).stderr == message
