"""`weir snapshot` on each kind of file that operators have, and on several at once."""

import json

import pytest
from support import weir
from support.input_files import BROKERS, LOG_DIRS, LOG_LINES, NODE, TOPICS, Read, edited, run, text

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
    read = Read(save(edited(TOPICS, "min.insync.replicas=2", setting)))
    assert read.topics["pay-eu-2"].pop("placementConstraints")
    assert read.json == Read(TOPICS).json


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


def test_directories_with_the_same_free_space_are_one_volume(save):
    read = Read(save(text(LOG_DIRS).replace('"error":', '"totalBytes":1e9,"usableBytes":4e8,"error":')))
    assert read.disk(1) == (10**9, 4 * 10**8)
    assert read.disk(3) == (10**9, 4 * 10**8)  # Both are nearly empty.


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
