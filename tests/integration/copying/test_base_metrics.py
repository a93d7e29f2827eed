"""One datastream is taken through all that its metrics and /diag queries tell of."""

import signal
import subprocess
import time
from collections.abc import Callable

from support import Cluster, wait_until
from support.copying import IDENTITY, Copy, Rig, connector, numbers

PER_STREAM_ONLY = {"eventCountsPerPoll", "numPolls", "timeSinceLastEventReceivedMs"}


def moves(copy: Copy, *names: str, to: float | None = None) -> None:
    """Each metric leaves zero, for the datastream and in the aggregate."""
    for name in names:
        for owner in [copy.name] if name in PER_STREAM_ONLY else [copy.name, "aggregate"]:

            def moved(name: str = name, owner: str = owner) -> bool:
                value = copy.metric(name, owner)
                assert value > 0 and to in (None, value), value
                return True

            wait_until(moved, f"{owner}.{name} to move")


def are_zero(copy: Copy, *names: str) -> None:
    wait_until(lambda: not any(map(copy.metric, names)), f"{names} to be 0")


def test_every_metric_moves(rig: Rig) -> None:
    settings = {"pausePartitionOnError": "true", "stuckThresholdMs": 500, "processingDelayLogThreshold": 0}
    host = rig.host(pollTimeoutMs=500, defaultValueSerde="json", **settings)
    assert host.metrics()["mirror.numDatastreams"] == host.metrics()["mirror.numDatastreamTasks"] == 0
    topic = rig.topic(3)
    rig.target.create_topic(topic, 2)
    copy = rig.copy(host, topic)
    moves(copy, "numAutoPausedPartitionsAwaitingDestTopic", "numPartitions", to=3)
    moves(copy, "numTopics", to=1)
    moves(copy, "rebalanceRate", "numPolls", "timeSinceLastEventReceivedMs")
    are_zero(copy, "eventsProcessedRate", "eventsByteProcessedRate", "eventCountsPerPoll", "errorRate")
    are_zero(copy, "numProcessingOverThreshold", "stuckPartitions", "numConfigPausedPartitions")
    assert host.metrics()["mirror.numDatastreams"] == host.metrics()["mirror.numDatastreamTasks"] == 1

    copy.update({IDENTITY: "true"})
    rig.source.produce(topic, numbers(100), partition=0)
    moves(copy, "eventsProcessedRate", "eventsByteProcessedRate", "eventCountsPerPoll")
    moves(copy, "numProcessingOverThreshold", "numCommits")
    are_zero(copy, "numAutoPausedPartitionsAwaitingDestTopic", "numAutoPausedPartitionsOnError")

    rig.source.produce(topic, ["not json"], partition=1)
    moves(copy, "errorRate")
    moves(copy, "numAutoPausedPartitionsOnError", "stuckPartitions", "lag", to=1)
    copy.pause("1")
    moves(copy, "numConfigPausedPartitions", to=1)
    are_zero(copy, "numAutoPausedPartitionsOnError", "stuckPartitions")

    host.process.send_signal(signal.SIGSTOP)
    time.sleep(4.2)  # Longer than the session.
    host.process.send_signal(signal.SIGCONT)
    moves(copy, "clientPollOverTimeout", "pollIntervalOverSessionTimeout")

    text = host.request("GET", "/metrics").text
    assert f'weir_records_total{{connector="mirror",datastream="{copy.name}"}} 100' in text
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_too_many_in_flight_pause_a_partition_until_they_are_acknowledged(
    rig: Rig, own_kafka: Callable[..., Cluster]
) -> None:
    limits = {
        "flowControlEnabled": "true",
        "maxInFlightMessagesThreshold": 20,
        "minInFlightMessagesThreshold": 5,
    }
    rig.target = own_kafka()
    topic = rig.topic()
    copy = rig.copy(rig.host(connector("mirror", limits)), topic)
    copy.await_idle()
    with rig.target.frozen(1):
        rig.source.produce(topic, numbers(50))
        wait_until(lambda: copy.state()["inFlightMessageCounts"] == {f"{topic}-0": 21}, "the limit")
        wait_until(lambda: copy.pauses() == {0: "EXCEEDED_MAX_IN_FLIGHT_MSG_THRESHOLD"}, "a pause")
        moves(copy, "numAutoPausedPartitionsOnInFlightMessages", to=1)
    copy.await_ends([50])
    copy.await_idle()
    assert copy.values() == numbers(50)
    are_zero(copy, "numAutoPausedPartitionsOnInFlightMessages")


def test_queries_have_brooklins_shapes(rig: Rig) -> None:
    began = time.time() * 1000
    host, topic = rig.host(), rig.topic(2)
    copy = rig.copy(host, topic, through="kafka")
    rig.source.produce(topic, numbers(42), partition=0)
    copy.await_ends([42, 0])
    copy.await_idle()
    copy.pause("1")
    wait_until(lambda: copy.state()["manualPausedPartitions"], "the pause")
    assert list(copy.state().items()) == [
        ("datastream", copy.name),
        ("assignedTopicPartitions", [f"{topic}-0", f"{topic}-1"]),
        ("autoPausedPartitions", {}),
        ("manualPausedPartitions", {topic: ["1"]}),
        ("inFlightMessageCounts", {}),
    ]

    group = f"{rig.source.url(topic)}-to-{rig.target.url(topic)}"
    (partitions,) = host.diag("kafka", "partitions")
    assert partitions.pop("sourceInstance")
    assert partitions == {
        "consumerGroupId": group,
        "topicPartitions": {topic: [0, 1]},
        "datastreams": [copy.name],
    }
    offsets = {
        "consumedOffsets": {topic: {"0": 41}},
        "committedOffsets": {topic: {"0": 42, "1": 0}},
        "consumptionLagMap": {topic: {"0": -1}},
        "consumerGroupId": group,
        "datastreamName": copy.name,
    }
    wait_until(lambda: host.diag("kafka", "consumer_offsets") == [offsets], "the offsets")

    busy, idle = host.diag("kafka", "position")
    assert began < busy["key"].pop("connectorTaskStartTime") <= busy["value"]["assignmentTime"]
    names = {"datastreamTaskPrefix": copy.name, "datastreamTaskName": f"{copy.name}_0"}
    assert busy["key"] == {"topic": topic, "partition": 0, **names}
    assert busy["value"]["brokerOffset"] == busy["value"]["consumerOffset"] == 42
    assert busy["value"]["lastRecordReceivedTimestamp"] == rig.source.consume(topic)[-1].timestamp
    assert began < busy["value"]["lastNonEmptyPollTime"] <= busy["value"]["lastBrokerQueriedTime"]
    assert idle["value"]["lastNonEmptyPollTime"] is idle["value"]["lastRecordReceivedTimestamp"] is None
    assert host.get("/health")["connectors"][0]["tasks"][0]["sourceCheckpoint"] == "{0=0-41}"
