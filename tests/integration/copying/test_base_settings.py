"""Each setting of the Kafka base, beside a connector that leaves it alone."""

import re
from collections.abc import Callable, Mapping

import pytest
from support import Cluster, datastream, wait_until, weir
from support.copying import PROBES, Copy, Rig, connector, numbers

Check = Callable[[Rig, Copy, Copy], None]
REJECTED_SESSION = {"consumer.session.timeout.ms": 500, "consumer.heartbeat.interval.ms": 100}
JSON_ONLY = {"defaultValueSerde": "json"}


def pair(rig: Rig, changed: Mapping[str, object], both: Mapping[str, object]) -> tuple[Copy, Copy]:
    host = rig.host(PROBES | connector("usual", both) | connector("changed", {**both, **changed}))
    return rig.copy(host, rig.topic(), through="usual"), rig.copy(host, rig.topic(), through="changed")


def feed(*copies: Copy, record: str = "key:text") -> None:
    for copy in copies:
        copy.source.produce(copy.topic, [record], "-K:")


def refuses(part: str) -> Check:
    def check(rig: Rig, usual: Copy, changed: Copy) -> None:
        feed(usual, changed)
        usual.await_ends([1])
        changed.await_error(f"the serde json refuses its {part}", "offset 0")
        assert changed.ends() == [0]

    return check


def hashes_group(rig: Rig, usual: Copy, changed: Copy) -> None:
    feed(changed)
    changed.await_ends([1])
    assert usual.group().startswith(f"weir-{usual.name}-")
    assert changed.group().startswith(f"{changed.host.settings['coordinator.cluster']}.")
    assert changed.committed()


def commits_sooner(rig: Rig, usual: Copy, changed: Copy) -> None:
    wait_until(lambda: usual.committed() == changed.committed() == {0: 0}, "the starts to be committed")
    feed(usual, changed)
    usual.await_ends([1])
    feed(changed)
    wait_until(lambda: changed.committed() == {0: 2}, "a commit")
    assert usual.committed() == {0: 0}


def polls_more(rig: Rig, usual: Copy, changed: Copy) -> None:
    usual.await_idle()
    wait_until(lambda: changed.metric("numPolls") > 5 * usual.metric("numPolls") > 0, "more polls")


def gives_up_sooner(rig: Rig, usual: Copy, changed: Copy) -> None:
    def restart_cause(copy: Copy) -> str:
        return next((line for line in copy.host.log().splitlines() if f"{copy.name}_0 failed" in line), "")

    assert "2 polls failed in a row" in wait_until(lambda: restart_cause(changed), "a restart")
    assert "6 polls failed in a row" in wait_until(lambda: restart_cause(usual), "a restart")


def retries_sooner(rig: Rig, usual: Copy, changed: Copy) -> None:
    usual.await_error("1 poll failed")
    changed.await_error("3 polls failed")
    assert "1 poll failed" in usual.status()["lastError"]


def pauses(rig: Rig, usual: Copy, changed: Copy) -> None:
    feed(usual, changed)
    wait_until(lambda: changed.pauses() == {0: "SEND_ERROR"}, "a pause")
    wait_until(lambda: usual.metric("errorRate") > 2 * changed.metric("errorRate"), "more tries")
    assert usual.pauses() == {}


def resumes_sooner(rig: Rig, usual: Copy, changed: Copy) -> None:
    for copy in (usual, changed):
        copy.await_idle()
        copy.target.set_topic_configs(copy.topic, {"max.message.bytes": 1000})
        feed(copy, record="key:" + "x" * 5000)
    for copy in (usual, changed):
        copy.await_error("max.message.bytes")
        copy.target.set_topic_configs(copy.topic, {"max.message.bytes": 10_000})
    changed.await_ends([1])
    changed.await_idle()
    assert (usual.pauses(), usual.ends()) == ({0: "SEND_ERROR"}, [0])


def counts_slow_processing(rig: Rig, usual: Copy, changed: Copy) -> None:
    feed(usual, changed)
    usual.await_ends([1])
    wait_until(lambda: changed.metric("numProcessingOverThreshold") == 1, "the count")
    assert usual.metric("numProcessingOverThreshold") == 0


def joins_as(client_id: str) -> Check:
    def check(rig: Rig, usual: Copy, changed: Copy) -> None:
        usual.await_idle()
        changed.await_idle()
        groups = ["--group", usual.group(), "--group", changed.group()]
        rows = [
            line.split() for line in rig.source.tool("consumer-groups", "--describe", *groups).splitlines()
        ]
        clients = {row[0]: re.sub(r"\.\d+\.\w{8}", "", row[-1]) for row in rows if row}
        assert (clients[usual.group()], clients[changed.group()]) == ("weir", client_id.format(changed.name))

    return check


def has_no_positions(rig: Rig, usual: Copy, changed: Copy) -> None:
    usual.await_idle()
    changed.await_idle()
    assert (list(usual.positions()), changed.positions()) == ([0], {})


def misses_new_ends(rig: Rig, usual: Copy, changed: Copy) -> None:
    for copy in (changed, usual):
        copy.await_idle()
        copy.pause("0")
        wait_until(lambda copy=copy: copy.metric("numConfigPausedPartitions"), "the pause")  # type: ignore[misc]
        feed(copy)
    wait_until(lambda: usual.positions()[0]["brokerOffset"] == 1, "the end to be fetched")
    assert changed.positions()[0]["brokerOffset"] == 0


def starts_at_the_end(rig: Rig, usual: Copy, changed: Copy) -> None:
    topic = rig.topic()
    rig.source.produce(topic, numbers(3))
    late = rig.copy(changed.host, topic, through="changed")
    late.await_idle()
    assert (late.ends(), late.positions()[0]["consumerOffset"]) == ([0], 3)
    rig.copy(usual.host, topic, through="usual").await_ends([3])


def is_stuck_sooner(rig: Rig, usual: Copy, changed: Copy) -> None:
    feed(usual, changed)
    usual.await_error("refuses")
    wait_until(lambda: changed.metric("stuckPartitions") == 1, "a stuck partition")
    assert usual.metric("stuckPartitions") == 0


def has_no_histograms(rig: Rig, usual: Copy, changed: Copy) -> None:
    usual.await_idle()
    changed.await_idle()
    assert usual.metric("pollDurationMs.count") > 0 == changed.metric("pollDurationMs.count")


# commitTimeout needs a broker of its own, and the two settings for hung tasks are in test_hung_task.py.
TABLE: list[tuple[str, object, Mapping[str, object], Check]] = [
    ("defaultKeySerde", "json", {}, refuses("key")),
    ("defaultValueSerde", "json", {}, refuses("value")),
    ("isGroupIdHashingEnabled", "true", {"commitIntervalMs": 100}, hashes_group),
    ("commitIntervalMs", 100, {}, commits_sooner),
    ("pollTimeoutMs", 2, {}, polls_more),
    ("retryCount", 1, {**REJECTED_SESSION, "retrySleepDurationMs": 10}, gives_up_sooner),
    (
        "retrySleepDurationMs",
        10,
        {**REJECTED_SESSION, "retrySleepDurationMs": 600_000, "retryCount": 0},
        retries_sooner,
    ),
    ("pausePartitionOnError", "true", JSON_ONLY, pauses),
    ("pauseErrorPartitionDurationMs", 500, {"pausePartitionOnError": "true"}, resumes_sooner),
    ("processingDelayLogThreshold", 0, {}, counts_slow_processing),
    ("consumerFactoryClassName", "com.example.Tagging", {}, joins_as("weir-tagged")),
    ("enablePositionTracker", "false", {}, has_no_positions),
    ("enableBrokerOffsetFetcher", "false", {"brokerOffsetsFetchIntervalMs": 200}, misses_new_ends),
    ("consumer.auto.offset.reset", "latest", {}, starts_at_the_end),
    ("includeDatastreamNameInConsumerClientId", "true", {}, joins_as("weir-{}")),
    ("stuckThresholdMs", 300, JSON_ONLY, is_stuck_sooner),
    ("enableAdditionalMetrics", "false", {}, has_no_histograms),
]


@pytest.mark.parametrize(("key", "value", "both", "check"), TABLE, ids=[row[0] for row in TABLE])
def test_setting_changes_behaviour(
    rig: Rig, key: str, value: object, both: Mapping[str, object], check: Check
) -> None:
    check(rig, *pair(rig, {key: value}, both))


def test_commit_timeout_ends_the_wait_for_a_frozen_source(
    rig: Rig, own_kafka: Callable[..., Cluster]
) -> None:
    rig.source = own_kafka()
    usual, changed = pair(rig, {"commitTimeout": 300}, {})
    wait_until(lambda: usual.committed() == changed.committed() == {0: 0}, "the starts to be committed")
    for copy in (usual, changed):
        feed(copy)
        copy.await_ends([1])
    failures = changed.metric("numCommitFailures")  # A busy broker may have been that slow before.
    with rig.source.frozen(1):
        changed.host.action(changed.name, "pause")
        wait_until(lambda: changed.metric("numCommitFailures") > failures, "the commit to time out")
        wait_until(lambda: "took longer than commitTimeout (300 ms)" in changed.host.log(), "the warning")
        group = usual.group()
        assert usual.host.terminate() == 0
    assert f"group {group}: no answer before the task had to stop" in usual.host.log()


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("commitIntervalMs", "-1", "commitIntervalMs"),
        ("commitTimeoutMs", "soon", "commitTimeout"),
        ("consumerFactoryClassName", "com.example.Missing", "KafkaConsumerFactoryImpl"),
        ("consumer.auto.offset.reset", "middle", "earliest, latest, none"),
        ("consumer.fetch.min.bytes", "many", "consumer.fetch.min.bytes"),
        ("defaultValueSerde", "jsno", "json"),
        ("whiteListedClusters", "no-port", "whiteListedClusters"),
    ],
)
def test_bad_setting_stops_the_start(key: str, value: str, words: str) -> None:
    override = f"connector.mirror.{key}={value}"
    done = weir("serve", "--check", "--bootstrap-server", "127.0.0.1:1", "--override", override, status=2)
    assert words in done.stderr


def test_consumer_group_id_beats_the_stream_and_clusters_can_be_listed(rig: Rig) -> None:
    group = rig.topic()
    host = rig.host(**{"consumer.group.id": group, "whiteListedClusters": rig.source.bootstrap})
    copy = rig.copy(host, group, {"group.id": "unused"})
    wait_until(
        lambda: rig.source.committed(group) == {(copy.topic, 0): 0}, "a commit to the configured group"
    )
    other = datastream("other", "mirror", rig.target.url("t"), rig.source.url("*"))
    reply = host.request("POST", "/datastream", other)
    assert reply.status == 400 and "whiteListedClusters" in reply.text
