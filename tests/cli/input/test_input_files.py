"""`weir snapshot` on each kind of file that operators have, and on several at once."""

import gzip
import json
import re

import pytest
from support import FIXTURES, weir

INPUT = FIXTURES / "input"
TOPICS, LOG_DIRS, BROKERS = (f"kafka-4.1/{name}.txt" for name in ("topics", "log-dirs", "api-versions"))
NODE = "prometheus/node-broker2.prom"

# The cluster that the output of Kafka's tools was captured from.
PLACEMENT = {
    "audit.v2-0": [2, 1],
    "audit.v2-1": [3, 2],
    "pay-eu-2-0": [1, 2, 3],
    "pay-eu-2-1": [2, 3, 1],
    "pay-eu-2-2": [3, 1, 2],
    "solo-0": [3],
}
SIZES = dict(zip(PLACEMENT, (8009629, 0, 10171, 20291, 30411, 0), strict=True))
RACKS = {1: "zone-a", 2: "zone-b", 3: "row 4 (east)"}


def run(*files, status=0):
    return weir("snapshot", *(arg for file in files for arg in ("-i", file)), cwd=INPUT, status=status)


class Read:
    def __init__(self, *files):
        done = run(*files)
        self.warnings = done.stderr
        self.json = json.loads(done.stdout)
        self.brokers = {broker["id"]: broker for broker in self.json["brokers"]}
        self.topics = {topic["name"]: topic for topic in self.json["topics"]}
        self.partitions = {
            f"{name}-{partition['partition']}": partition
            for name, topic in self.topics.items()
            for partition in topic["partitions"]
        }

    def each_partition(self, key):
        return {name: partition[key] for name, partition in self.partitions.items() if key in partition}

    def each_broker(self, key):
        return {number: broker[key] for number, broker in self.brokers.items() if key in broker}

    def disk(self, broker):
        return self.brokers[broker].get("capacityBytes"), self.brokers[broker].get("freeBytes")


@pytest.fixture
def save(tmp_path):
    def write(content, name="saved"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def text(name):
    return (INPUT / name).read_text()


@pytest.mark.parametrize("version", ["3.9", "4.1"])
def test_kafkas_three_tools_give_placement_sizes_and_racks(version):
    read = Read(*(f"kafka-{version}/{name}.txt" for name in ("topics", "log-dirs", "api-versions")))
    assert read.each_partition("replicas") == read.each_partition("isr") == PLACEMENT
    assert read.each_partition("sizeBytes") == SIZES
    assert read.each_broker("rack") == RACKS
    assert read.partitions["audit.v2-1"]["logDirs"] == ["/srv/kafka/data-2", "/srv/kafka/data-1"]
    assert read.topics["pay-eu-2"]["minIsr"] == 2
    assert read.topics["audit.v2"]["uncleanElection"]
    assert read.each_broker("capacityBytes") == {}
    assert read.warnings == ""


@pytest.mark.parametrize("file", [TOPICS, "kafka-4.1/kcat.json", "kafka-3.9/generate.txt"])
def test_a_placement_alone_has_live_brokers_and_no_sizes(file):
    read = Read(file)
    assert read.each_partition("replicas") == PLACEMENT
    assert read.each_partition("sizeBytes") == {}
    assert read.each_broker("alive") == {1: True, 2: True, 3: True}


def test_one_file_may_hold_the_output_of_several_commands(save):
    session = "".join(f"ops@jump:~$ ./dump {name}\n{text(name)}" for name in (LOG_DIRS, BROKERS, TOPICS))
    assert Read(save(session)).json == Read(TOPICS, LOG_DIRS, BROKERS).json


def test_a_saved_snapshot_reads_back_alone_and_with_its_sources(save):
    files = (TOPICS, LOG_DIRS, BROKERS, "cruise-control/capacity.json")
    saved = run(*files).stdout
    assert run(save(saved)).stdout == run(save(saved), *files).stdout == saved
    assert weir("snapshot", "-i", "-", stdin=saved).stdout == saved


def test_log_directories_alone_give_the_holders_with_a_warning():
    read = Read(LOG_DIRS)
    holders = {name: sorted(replicas) for name, replicas in read.each_partition("replicas").items()}
    assert holders == {name: sorted(replicas) for name, replicas in PLACEMENT.items()}
    assert read.each_partition("sizeBytes") == SIZES
    assert "do not show preferred leaders" in read.warnings


def test_log_directories_of_several_files_are_joined_unless_a_replica_moved(save):
    def logs(name, holdings):
        def directory(names):
            return {"logDir": "/d", "partitions": [{"partition": each, "size": 1} for each in names]}

        brokers = [{"broker": number, "logDirs": [directory(names)]} for number, names in holdings.items()]
        return save(json.dumps({"brokers": brokers}), name)

    first = logs("first", {1: ["t-0"], 2: []})
    read = Read(first, logs("other broker", {3: ["t-0"]}), logs("other topic", {1: [], 2: ["u-0"]}))
    assert read.each_partition("replicas") == {"t-0": [1, 3], "u-0": [2]}
    message = run(first, later := logs("later", {1: [], 2: ["t-0"]}), status=2).stderr
    assert f"the replicas of t-0: a log on broker 1 ({first}) but none there ({later})" in message


def test_the_current_assignment_is_chosen_by_its_title(save):
    current, title, proposed = text("kafka-4.1/generate.txt").partition("Proposed")
    assert Read(save(f"{title}{proposed}\n{current}")).each_partition("replicas") == PLACEMENT


def test_json_in_a_topics_settings_is_only_a_value(save):
    setting = 'confluent.placement.constraints={"version":1,"replicas":[{"count":2}]},min.insync.replicas=2'
    assert Read(save(edited(TOPICS, "min.insync.replicas=2", setting))).json == Read(TOPICS).json


@pytest.mark.parametrize("brokers", ["", '"brokers": [{"id": 1, "alive": false}],'])
def test_a_snapshot_without_a_live_broker_has_none_under_a_banner(brokers, save):
    topics = '[{"name": "t", "partitions": [{"partition": 0, "replicas": [1], "leader": 1, "isr": [1]}]}]'
    for banner in ("", LOG_LINES):
        assert Read(save(f'{banner}{{{brokers} "topics": {topics}}}')).each_broker("alive") == {1: False}


def test_a_partition_that_kcat_could_not_describe_is_left_out(save):
    listing = json.loads(text("kafka-4.1/kcat.json"))
    (solo,) = (topic for topic in listing["topics"] if topic["topic"] == "solo")
    solo["partitions"][0] |= {
        "error": "Broker: Leader not available",
        "leader": -1,
        "replicas": [],
        "isrs": [],
    }
    read = Read(save(json.dumps(listing)))
    assert read.partitions.keys() == PLACEMENT.keys() - {"solo-0"}
    assert "solo-0 is left out: Broker: Leader not available" in read.warnings


def test_cruise_controls_placeholder_capacity_is_flagged(save):
    stock = '{"brokerCapacities": [{"brokerId": "-1", "capacity": {"DISK": "100000"}}]}'
    assert "placeholder" in Read(TOPICS, save(stock)).warnings
    assert "placeholder" not in Read(TOPICS, "cruise-control/capacity.json").warnings


def test_only_some_brokers_need_their_list_of_apis(save):
    brokers = (
        "a:1 (id: 1 rack: a) -> (\n\tFetch(1): 4\n)\nb:1 (id: 2 rack: b) -> (\nc:1 (id: 3 rack: c) -> (\n"
    )
    assert Read(TOPICS, save(brokers)).each_broker("rack") == {1: "a", 2: "b", 3: "c"}


@pytest.mark.parametrize(
    "files",
    [
        ["kafka-3.9/moving-topics.txt"],
        ["kafka-4.1/moving-topics.txt", "kafka-4.1/execute.txt"],
        ["kafka-4.1/moving-list.txt", "kafka-4.1/kcat.json"],
        ["kafka-3.9/moving-list.txt", LOG_DIRS],
    ],
)
def test_a_running_move_stays_marked(files):
    read = Read(*files)
    assert read.partitions["audit.v2-0"]["replicas"] == [2, 3, 1]
    assert read.each_partition("adding") == {"audit.v2-0": [3]}
    assert read.each_partition("removing") == {"audit.v2-0": [1]}
    assert read.partitions.keys() == PLACEMENT.keys()


def test_a_move_that_leaves_no_mark_shows_as_a_mixed_replication_factor(save):
    moving = text("kafka-4.1/kcat.json").replace('[{"id":2},{"id":1}],', '[{"id":2},{"id":3},{"id":1}],', 1)
    assert "mixed replication factors: audit.v2." in Read(save(moving)).warnings


@pytest.mark.parametrize(
    "files",
    [
        ["kafka-3.9/down-topics.txt"],  # Still lists the dead broker as in sync for its last replica.
        ["kafka-4.1/down-topics.txt", "topicmappr/brokermetrics.json"],
        ["kafka-4.1/down-kcat.json"],
        [TOPICS, "kafka-4.1/down-api-versions.txt"],
    ],
)
def test_a_dead_broker_is_down(files):
    read = Read(*files)
    assert read.each_broker("alive") == {1: True, 2: True, 3: False}
    assert "taken to be down: 3." in read.warnings


def test_a_fenced_broker_is_down_and_keeps_its_rack(save):
    brokers = save(
        "a:1 (id: 1 rack: null isFenced: false) -> (\n"
        "b:1 (id: 2 rack: /dc 2/r4) -> ERROR: org.apache.kafka.common.errors.DisconnectException\n"
        "c:1 (id: 3 rack: c isFenced: true) -> (\n"
    )
    read = Read(TOPICS, brokers)
    assert read.each_broker("rack") == {2: "/dc 2/r4", 3: "c"}
    assert read.each_broker("alive") == {1: True, 2: True, 3: False}


def test_filtered_output_is_flagged_and_the_other_logs_are_load_that_cannot_move():
    read = Read("kafka-3.9/down-under-replicated.txt", LOG_DIRS)
    assert "down-under-replicated.txt is filtered" in read.warnings
    assert "cannot move: audit.v2-0, solo-0." in read.warnings
    assert read.each_broker("hiddenReplicas") == {1: 1, 2: 1, 3: 1}
    assert read.each_broker("hiddenBytes") == {1: 8009629, 2: 8009629}


def test_output_of_old_versions():
    read = Read("samples/kafka-2.3-topics.txt")
    assert read.each_partition("replicas") == {"events-0": [7, 40], "events-1": [40, 7]}
    assert read.each_partition("leader") == {"events-1": 40}
    assert read.topics["events"]["minIsr"] == 2
    assert "topic old is being deleted" in read.warnings


def test_future_logs_failed_directories_and_tiered_storage():
    read = Read(TOPICS, "samples/troubled-log-dirs.txt")
    assert read.each_partition("replicaSizeBytes") == {"audit.v2-0": [None, 100]}
    assert read.each_partition("sizeBytes") == {"audit.v2-0": 100}
    assert (read.disk(1), read.disk(2)) == ((3000, 2300), (None, None))
    assert (read.brokers[1]["hiddenReplicas"], read.brokers[1]["hiddenBytes"]) == (1, 7 + 30)
    assert read.brokers[2]["logDirs"] == [{"path": "/d1", "failed": True}, {"path": "/d2"}]
    assert "/d1 of broker 2 has failed" in read.warnings


def test_directories_on_one_volume_share_its_space():
    shared = Read(TOPICS, LOG_DIRS, "2=prometheus/msk-broker2.prom")
    assert shared.disk(2) == (10**12, 6 * 10**11)
    assert [each["freeBytes"] for each in shared.brokers[2]["logDirs"]] == [3 * 10**11] * 2


def test_directories_with_the_same_free_space_and_other_logs_are_one_volume(save):
    read = Read(save(text(LOG_DIRS).replace('"error":', '"totalBytes":1e9,"usableBytes":4e8,"error":')))
    assert read.disk(1) == (10**9, 4 * 10**8)
    assert read.disk(3) == (2 * 10**9, 8 * 10**8)  # Both are nearly empty, as two new disks would be.


def test_topicmappr_metrics_and_a_capacity_file():
    read = Read(
        TOPICS,
        "topicmappr/brokermetrics.json.gz",
        "topicmappr/partitionmeta.json",
        "cruise-control/capacity.json",
    )
    sizes = (4_200_000_000, 1024, 10**9, 2 * 10**9, 3 * 10**9, 0)
    assert read.each_partition("sizeBytes") == dict(zip(PLACEMENT, sizes, strict=True))
    assert read.each_broker("freeBytes") == {1: 250_000_000_001, 2: 1_500_000_000_000, 3: 640_000_000_000}
    assert read.each_broker("capacityBytes") == {1: 768 * 2**30, 2: 2 * 2**40, 3: 2**40}
    assert read.each_broker("networkOutCapacityBytesPerSec") == {
        1: 102_400_000,
        2: 102_400_000,
        3: 40_960_000,
    }


def test_an_underscore_stands_for_a_dot_only_if_one_topic_can_be_meant(save):
    lines = (
        f"Topic: {name} Partition: 0 Leader: 1 Replicas: 1 Isr: 1\n" for name in ("a.b_c", "a_b.c", "d.e")
    )
    sizes = save('{"a_b_c": {"0": {"Size": 1}}, "d_e": {"0": {"size": 2}}}', "sizes")
    read = Read(save("".join(lines)), sizes)
    assert read.each_partition("sizeBytes") == {"d.e-0": 2}
    assert "left out: a_b_c-0." in read.warnings


def test_of_two_moments_the_larger_size_and_the_smaller_free_space_count():
    read = Read(
        TOPICS, LOG_DIRS, "topicmappr/partitionmeta.json", "topicmappr/brokermetrics.json", f"2={NODE}"
    )
    assert read.partitions["audit.v2-0"]["sizeBytes"] == 4_200_000_000
    assert read.disk(2) == (1_500_000_000_000, 700_000_000_000)
    assert "log-dirs.txt and topicmappr/partitionmeta.json differ widely on sizes" in read.warnings


@pytest.mark.parametrize(
    ("file", "disk"),
    [
        ("2=prometheus/jmx-broker2.prom", (None, None)),
        ("2=prometheus/msk-broker2.prom", (10**12, 6 * 10**11)),
        ("2=prometheus/redpanda-broker2.prom", (10**12, 6 * 10**11)),
        ("prometheus/strimzi.prom", (10**12, 6 * 10**11)),
    ],
)
def test_prometheus_text_gives_a_brokers_sizes_and_disk(file, disk):
    read = Read(TOPICS, file)
    assert read.partitions["audit.v2-0"]["replicaSizeBytes"][0] == 4_200_000_000
    assert read.partitions["audit.v2-0"]["sizeBytes"] == 4_200_000_000
    assert "sizeBytes" not in read.partitions["pay-eu-2-2"]
    assert read.disk(2) == disk
    assert read.each_broker("hiddenBytes") == {}


def test_ways_to_say_whose_disk_it_is(save):
    one_disk = (10**12, 6 * 10**11)
    assert Read(TOPICS, f"2:/srv/kafka/data-1/={NODE}").disk(2) == one_disk
    assert Read(TOPICS, f"2:/srv/kafka/data-1,/={NODE}").disk(2) == (102 * 10**10, 609 * 10**9)
    msk = text("prometheus/msk-broker2.prom")
    assert Read(TOPICS, save(msk.replace("{", '{broker="2",'))).disk(2) == one_disk
    by_host = save(msk.replace("{", '{instance="k2.example.net:9100",'))
    read = Read(TOPICS, "prometheus/kminion.prom", by_host)
    assert (read.disk(2), read.each_broker("rack")) == (one_disk, RACKS)


def test_redpandas_own_disk_figures_win_over_the_machines(save):
    both = save(text("prometheus/redpanda-broker2.prom") + text(NODE))
    assert Read(TOPICS, f"2={both}").disk(2) == (10**12, 6 * 10**11)
    assert "no mount points" in run(TOPICS, "2:/data=prometheus/redpanda-broker2.prom", status=2).stderr


def test_a_scrape_without_an_id_still_gives_sizes():
    read = Read(TOPICS, "prometheus/msk-broker2.prom")
    assert read.partitions["audit.v2-0"]["sizeBytes"] == 4_200_000_000
    assert read.each_broker("freeBytes") == {}
    assert "Give the file as `-i ID=prometheus/msk-broker2.prom`" in read.warnings


def test_a_scrape_that_ends_within_any_sample_is_flagged(save):
    scrape = text("prometheus/strimzi.prom") + "jvm_threads_current 12"
    assert "may be cut off" in Read(TOPICS, save(scrape)).warnings
    assert "may be cut off" not in Read(TOPICS, save(scrape + "\n")).warnings


def test_only_the_latest_sample_of_a_series_counts(save):
    samples = ((9, 1000), (5, 3000), (7, 2000))
    lines = (f'kafka_log_size{{topic="solo",partition="0"}} {size} {at}\n' for size, at in samples)
    read = Read(TOPICS, save("".join(lines)))
    assert (read.each_partition("sizeBytes"), read.json["takenAtMs"]) == ({"solo-0": 5}, 3000)


def test_a_round_of_weirs_own_series():
    read = Read("samples/round.prom")
    assert read.each_broker("rack") == {1: "a", 2: "b"}
    assert read.each_partition("sizeBytes") == {"orders-0": 700}
    assert read.each_partition("bytesInPerSec") == {"orders-0": 25}


LOG_LINES = (
    "SLF4J: Class path contains multiple SLF4J bindings.\n"
    "[2026-03-14 10:00:00,120] WARN Connection to k9:9092 (id: -1 rack: null) failed {retry}\n"
    "\tat org.apache.kafka.clients.NetworkClient.poll(NetworkClient.java:585)\n"
    "%3|1773482400.120|FAIL|rdkafka#producer-1| [thrd:k9:9092/bootstrap]: Connect failed\n"
)


def with_json(content, change):
    """Rewrites each line that is a JSON object, or the whole if that is one."""
    if content.startswith("{"):
        return change(json.loads(content))
    return re.sub(r"^\{.*", lambda line: change(json.loads(line[0])), content, flags=re.MULTILINE)


def pretty(content):
    return with_json(content, lambda value: json.dumps(value, indent=2, sort_keys=True))


def numbers_as(convert):
    def change(value):
        return json.dumps(json.loads(json.dumps(value), parse_int=convert, parse_float=convert))

    return lambda content: with_json(content, change)


def logs_amid(content):
    lines = pretty(content).splitlines(keepends=True)
    return "".join(lines[: len(lines) // 2] + [LOG_LINES] + lines[len(lines) // 2 :])


HABITS = {
    "crlf": lambda content: content.replace("\n", "\r\n"),
    "bom": lambda content: content.encode("utf-8-sig"),
    "powershell": lambda content: content.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": lambda content: content.encode("utf-16-be"),
    "gzip": lambda content: gzip.compress(content.encode()),
    "gzip of utf-16": lambda content: gzip.compress(content.encode("utf-16")),
    "prompts": lambda content: (
        f"Last login: Sat Mar 14\n\x1b[32mops@k1\x1b[0m:~$ ./dump\n{content}\nops@k1:~$ "
    ),
    "logs above": lambda content: LOG_LINES + '{"level":"warn","message":"slow"}\n' + content,
    "logs amid": logs_amid,
    "one space": lambda content: content.replace("\t", " "),
    "indented": lambda content: re.sub("(?m)^", "    ", content.expandtabs()),
    "web page": lambda content: content.replace("\t", "\u00a0 \u00a0"),
    "no last line end": lambda content: content.rstrip("\n"),
    "pretty": pretty,
    "strings": numbers_as(str),
    "floats": numbers_as(float),
}
KINDS = {
    TOPICS: [],
    "kafka-3.9/log-dirs.txt": [TOPICS],
    BROKERS: [TOPICS],
    "kafka-4.1/generate.txt": [],
    "kafka-4.1/moving-list.txt": [],
    "kafka-4.1/kcat.json": [],
    "topicmappr/brokermetrics.json": [TOPICS],
    "topicmappr/partitionmeta.json": [TOPICS],
    "cruise-control/capacity.json": [TOPICS],
    "prometheus/strimzi.prom": [TOPICS],
    "samples/round.prom": [],
    "snapshot": [],
}


@pytest.mark.parametrize("kind", KINDS)
def test_files_as_people_save_them_give_the_same_result(kind, save):
    content = run(TOPICS, LOG_DIRS, BROKERS).stdout if kind == "snapshot" else text(kind)
    clean = run(save(content), *KINDS[kind]).stdout
    for habit, change in HABITS.items():
        assert run(save(change(content), habit), *KINDS[kind]).stdout == clean, habit


def head(name, lines):
    return "".join(text(name).splitlines(keepends=True)[:lines])


def edited(name, old, new):
    assert old in text(name)
    return text(name).replace(old, new, 1)


SIZE = 'kafka_log_log_size{topic="solo",partition="0"}'
REFUSED = {
    ": the file is empty": " \n",
    ', line 1: "topic,partition" does not start a kind of file': "topic,partition\na,1\n",
    ', line 1: JSON that starts with the key "hello"': '{"hello": 1}',
    ", line 1: it has only log lines": LOG_LINES,
    ", line 1: it has a zero byte": b"\x7fELF\x02\x01\x01\x00",
    ": it is a zip archive": b"PK\x03\x04\x14",
    ", byte 40: the gzip data is cut off": gzip.compress(text(TOPICS).encode())[:40],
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
