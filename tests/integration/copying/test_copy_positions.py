"""Where a copy starts, and what happens when the source or the destination moves under it."""

import subprocess
from collections.abc import Callable

import pytest
from support import Cluster, Spec, unique, wait_until
from support.copying import LASTING, Rig, numbers

RESET = "system.auto.offset.reset"


def test_starts(rig: Rig) -> None:
    host = rig.host()
    cases = [
        ("kafka", {}, 5),
        ("kafka", {RESET: "earliest"}, 0),
        ("kafka", {"system.start.position": '{"0":3}', RESET: "latest"}, 3),
        ("mirror", {}, 0),
        ("mirror", {RESET: "none"}, 0),
        ("mirror", {RESET: "latest"}, 5),
    ]
    copies = []
    for through, metadata, _ in cases:
        topic = rig.topic()
        rig.source.produce(topic, numbers(5))
        copies.append(rig.copy(host, topic, metadata, through))
    for copy, (_, _, first) in zip(copies, cases, strict=True):
        copy.await_idle()
        rig.source.produce(copy.topic, ["5"])
        copy.await_ends([6 - first])
        assert copy.values() == numbers(6 - first, first)


@pytest.mark.parametrize(("policy", "goes_on_from"), [("earliest", 50), ("latest", 60), ("none", 55)])
def test_retention_overtakes_the_commit(rig: Rig, policy: str, goes_on_from: int) -> None:
    copy = rig.copy(rig.host(), rig.topic(), {RESET: policy})
    copy.await_idle()
    rig.source.produce(copy.topic, numbers(10))
    copy.await_ends([10])
    copy.stop()
    rig.source.produce(copy.topic, numbers(50, 10))
    rig.source.delete_records(copy.topic, 0, 50)
    copy.start()
    if policy == "none":
        copy.await_error(f"{copy.topic}-0", "offset 10 is out of range", "reset-offsets")
        assert copy.pauses() == {0: "POSITION_LOST"}
        copy.reset(0, goes_on_from)
    else:
        copy.await_error(f"{copy.topic}-0", f"offsets 10 to {goes_on_from - 1} are lost")
        assert not copy.status()["healthy"]
        copy.accept_loss()
    copy.await_idle()
    assert copy.values() == numbers(10) + numbers(60 - goes_on_from, goes_on_from)
    assert copy.metric("numPositionsLost") == 1


@pytest.mark.parametrize(
    ("through", "meanwhile"),
    [("kafka", "stopped"), ("mirror", "stopped"), ("mirror", "paused"), ("mirror", "running")],
)
def test_topic_made_anew_is_reported_and_read_from_its_start(rig: Rig, through: str, meanwhile: str) -> None:
    copy = rig.copy(rig.host(), rig.topic(), through=through)
    rig.source.produce(copy.topic, numbers(10))
    wait_until(lambda: copy.committed() == {0: 10}, "a commit")
    if meanwhile == "stopped":
        copy.stop()
    elif meanwhile == "paused":
        copy.pause("0")
        wait_until(lambda: copy.metric("numConfigPausedPartitions"), "the pause")
    rig.source.delete_topic(copy.topic)
    rig.source.create_topic(copy.topic)
    rig.source.produce(copy.topic, numbers(15, 100))
    if meanwhile == "stopped":
        copy.start()
    elif meanwhile == "paused":
        copy.await_error("made anew")
        copy.resume("0")
    wait_until(lambda: set(copy.values()) == {*numbers(10), *numbers(15, 100)}, "all of the new topic")
    copy.await_error("was made anew", "accept-loss")
    assert not copy.status()["healthy"]


def test_a_wiped_destination_holds_the_copy_until_its_offsets_are_reset(
    rig: Rig, own_kafka: Callable[..., Cluster]
) -> None:
    rig.target = own_kafka()
    host = rig.host()
    copy = rig.copy(host, rig.topic())
    rig.source.produce(copy.topic, numbers(10_000))
    copy.await_ends([10_000])
    copy.stop()
    group = {"group.id": copy.group()}
    host.call("DELETE", f"/datastream/{copy.name}")
    old_id = rig.target.metadata().cluster_id
    rig.target.down()
    with Cluster.launch(rig.target.folder, Spec()) as copy.target:
        again = (copy.name, "mirror", rig.source.url(copy.topic), copy.target.url("*"), group)
        wait_until(lambda: host.create(*again) or True, "the name to be free")  # type: ignore[func-returns-value]
        rig.source.produce(copy.topic, ["10000"])
        copy.await_error(old_id, copy.target.metadata().cluster_id, "reset-offsets")
        assert (copy.pauses(), copy.ends()) == ({0: "DESTINATION_CHANGED"}, [0])
        assert host.diag("mirror", "consumer_offsets")[0]["committedOffsets"] == {copy.topic: {"0": 10_000}}
        copy.reset(0, 0)
        copy.await_ends([10_001])
        copy.await_idle()


def test_a_group_is_taken_over_only_once_its_other_members_are_gone(rig: Rig) -> None:
    topic, group = rig.topic(), unique("brooklin")
    rig.source.produce(topic, numbers(10))
    command = ["kcat", "-q", "-b", rig.source.bootstrap, "-G", group, topic, "-Xclient.id=old-mirror"]
    command += ["-Xauto.offset.reset=earliest", "-Xauto.commit.interval.ms=100"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as stranger:
        try:
            wait_until(lambda: rig.source.committed(group) == {(topic, 0): 10}, "the other member's commit")
            copy = rig.copy(rig.host(), topic, {"group.id": group})
            copy.await_error(group, "old-mirror", "not weir's")
            assert not copy.status()["healthy"] and copy.state()["assignedTopicPartitions"] == []
        finally:
            stranger.terminate()
    rig.source.produce(topic, ["10"])
    copy.await_ends([1])
    assert copy.values() == ["10"]


def test_members_of_the_newer_consumer_protocol_count_too(
    rig: Rig, own_kafka: Callable[..., Cluster]
) -> None:
    source = rig.source
    if source.kafka.version.startswith("3."):  # There the protocol is off by default.
        source = own_kafka(properties={"group.coordinator.rebalance.protocols": "classic,consumer"})
    topic, group = source.create_topic(unique("orders")), unique("app")
    source.produce(topic, numbers(10))
    flags = ["--bootstrap-server", source.bootstrap, "--topic", topic, "--group", group, "--from-beginning"]
    for setting in ["group.protocol=consumer", "client.id=new-app", "auto.commit.interval.ms=100"]:
        flags += ["--consumer-property", setting]
    host = rig.host()
    with subprocess.Popen(
        source.kafka.tool("console-consumer", flags), stdout=subprocess.DEVNULL
    ) as stranger:
        try:
            wait_until(lambda: source.committed(group) == {(topic, 0): 10}, "the other member's commit")
            host.create(topic, "mirror", source.url(topic), rig.target.url("*"), {"group.id": group})
            error = wait_until(lambda: host.status(topic)["lastError"], "the refusal")
            assert "not weir's" in error and "new-app" in error
        finally:
            stranger.terminate()
    source.produce(topic, ["10"])
    copied = wait_until(lambda: rig.target.partitions(topic) and rig.target.consume(topic), "the copy")
    assert [record.value for record in copied] == ["10"]


def test_pauses_by_hand_last_through_a_restart(rig: Rig) -> None:
    host = rig.host(LASTING)
    copy = rig.copy(host, rig.topic(3))
    copy.await_idle()
    copy.pause("*")
    copy.resume("1")
    copy.pause("7")
    assert (
        host.get(f"/datastream/{copy.name}")["metadata"]["system.pausedSourcePartitions"]
        == f'{{"{copy.topic}":["0","2"]}}'
    )
    assert host.terminate() == 0
    for partition in range(3):
        rig.source.produce(copy.topic, numbers(5), partition=partition)
    host.start()
    copy.await_ends([0, 5, 0])
    wait_until(lambda: copy.status()["lag"] == 10, "the paused partitions' lag")
    assert copy.status()["healthy"] and copy.ends() == [0, 5, 0]
    copy.resume("*")
    copy.await_ends([5, 5, 5])


def test_bad_actions_are_refused_and_change_nothing(rig: Rig) -> None:
    copy, other = rig.copy(rig.host(), rig.topic()), rig.topic()
    copy.await_idle()
    path, first = f"/datastream/{copy.name}", f"{copy.topic}-0"
    before = copy.host.get(path)
    cases: list[tuple[str, object, str]] = [
        ("pauseSourcePartitions", {}, "sourcePartitions"),
        ("pauseSourcePartitions", {"sourcePartitions": [1]}, "sourcePartitions"),
        ("pauseSourcePartitions", {"sourcePartitions": {copy.topic: "zero"}}, "not a partition number"),
        ("pauseSourcePartitions", {"sourcePartitions": {other: "0"}}, "does not read"),
        ("resumeSourcePartitions", {"sourcePartitions": {copy.topic: None}}, "sourcePartitions"),
        ("resetOffsets", {"partition": "nodash", "offset": 0}, "orders-2"),
        ("resetOffsets", {"partition": first, "offset": 1.5}, "orders-2"),
        ("resetOffsets", {"partition": f"{copy.topic}-1", "offset": 0}, "has 1 partition"),
        ("resetOffsets", {"partition": first, "offset": 1}, "from 0 to 0"),
        ("resetOffsets", {"partition": first, "offset": -1}, "from 0 to 0"),
    ]
    for action, body, words in cases:
        reply = copy.host.request("POST", f"{path}?action={action}", body)
        assert reply.status == 400 and words in reply.text, (action, body, reply.text)
    assert copy.host.get(path) == before
