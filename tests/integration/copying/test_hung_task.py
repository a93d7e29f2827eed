"""A task that blocks for ever. The least threshold for that is a minute, so this test mostly waits."""

from support import wait_until
from support.copying import PROBES, Rig, connector, numbers


def test_hung_task_is_shown_and_replaced(rig: Rig) -> None:
    variants: dict[str, dict[str, object]] = {
        "patient": {"daemonThreadIntervalInSeconds": 1},
        "sleepy": {"nonGoodStateThresholdMs": 60_000},
        "watchful": {"nonGoodStateThresholdMs": 60_000, "daemonThreadIntervalInSeconds": 1},
    }
    settings: dict[str, object] = dict(PROBES)
    for name, own in variants.items():
        settings |= connector(name, own | {"defaultValueSerde": name, "taskKillTimeoutMs": 500})
        settings[f"serde.{name}.type"] = "hanging"
    host = rig.host(settings)
    copies = [rig.copy(host, rig.topic(4), {"maxTasks": 4}, through=name) for name in variants]
    for copy in copies:

        def shared_out(name: str = copy.connector) -> bool:
            return [len(task["topicPartitions"]) for task in host.diag(name, "partitions")] == [1] * 4

        wait_until(shared_out, "a partition for each task")
        copy.await_idle()
        rig.source.produce(copy.topic, ["hang"], partition=0)
        rig.source.produce(copy.topic, numbers(5), partition=1)
        copy.await_ends([0, 5, 0, 0])

    patient, sleepy, watchful = copies
    watchful.await_ends([1, 5, 0, 0], timeout=150)
    watchful.await_idle()
    assert not sleepy.status()["healthy"] and "nonGoodStateThresholdMs" in sleepy.status()["lastError"]
    assert "nonGoodStateThresholdMs" not in str(patient.status()["lastError"])
    replaced = [line for line in host.log().splitlines() if "replacing task" in line]
    assert len(replaced) == 1 and watchful.name in replaced[0]
