"""Lag in seconds. Each bound comes from the test's own clock, so a slow machine passes too."""

import time

from support import wait_until, weir
from support.cluster import Record
from support.copying import Copy, Rig, produce_exactly

HOUR = 3600


def await_lag(copy: Copy, records: int, seconds: float) -> float:
    def reached() -> list[float]:
        status = copy.status()
        assert status["lag"] == records and status.get("lagSeconds", -1) >= seconds, status
        return [status["lagSeconds"]]

    return wait_until(reached, f"a lag of {records} records and {seconds} s")[0]


def aged(seconds: float, value: str) -> list[Record]:
    return [Record(0, 0, int(1000 * (time.time() - seconds)), None, value, [])]


def test_an_idle_partition_has_none_and_a_paused_one_counts_from_the_arrival(rig: Rig) -> None:
    topic, began = rig.topic(2), time.monotonic()
    produce_exactly(rig.source, topic, aged(HOUR, "old"))
    copy = rig.copy(rig.host(brokerOffsetsFetchIntervalMs=200), topic, {"maxTasks": 2})
    copy.await_ends([1, 0])
    assert await_lag(copy, 0, 0) == 0

    copy.pause("0")
    wait_until(lambda: copy.state()["manualPausedPartitions"], "the pause")
    produce_exactly(rig.source, topic, aged(HOUR, "just arrived"))
    assert await_lag(copy, 1, 2) <= time.monotonic() - began
    wait_until(lambda: [copy.positions()[n]["lagSeconds"] >= 2 for n in (0, 1)] == [True, False], "each")
    wait_until(lambda: 2000 <= copy.metric("lagMs") <= 1000 * (time.monotonic() - began), "the metric")
    listed = weir("stream", "list", "--url", copy.host.url).stdout.splitlines()[1].split()
    assert 2 <= int(listed[6].removesuffix("s")) <= time.monotonic() - began + 1

    copy.stop()
    copy.start()
    wait_until(lambda: copy.status()["lag"] == 1, "a task that has read nothing of that partition")
    assert "lagSeconds" not in copy.status()
    assert "weir_lag_seconds{" not in copy.host.request("GET", "/metrics").text
    copy.resume("0")
    assert await_lag(copy, 0, 0) == 0
    wait_until(lambda: "weir_lag_seconds{" in copy.host.request("GET", "/metrics").text, "the metric")


def test_a_held_backlog_is_as_old_as_its_first_record(rig: Rig) -> None:
    topic, began = rig.topic(), time.monotonic()
    rig.target.create_topic(topic, configs={"max.message.bytes": 1000})
    for age, value in ((3 * HOUR, "small"), (2 * HOUR, "x" * 2000), (HOUR, "small")):
        produce_exactly(rig.source, topic, aged(age, value))
    copy = rig.copy(rig.host(), topic)
    copy.await_error("held at offset 1")
    assert await_lag(copy, 2, 2 * HOUR) <= 2 * HOUR + time.monotonic() - began + 1
