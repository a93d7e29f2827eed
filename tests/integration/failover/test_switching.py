"""Cut-over, failover and failback, where something is in their way."""

import base64
import json
import os
import pty
import random
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from reference.test_reference import DECLARED, fields_missing
from support import WEIR, Cluster, unique, wait_until, weir, wire
from support.applications import commit
from support.copying import Copy, Rig, Serve, numbers
from support.failover import await_group, await_offsets, member, report, stream


@pytest.fixture(scope="module")
def guarded(own_kafka: Callable[..., Cluster]) -> list[Cluster]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: own_kafka(secure=True, authorizer=True), range(2)))


def mirrored(rig: Rig, group: str, through: str = "mirror", **configs: object) -> Copy:
    """Source offsets 3 to 19 are 0 to 16 of the copy, and the group is at 10 and 7."""
    topic = rig.topic(1, configs)
    rig.source.produce(topic, numbers(20))
    rig.source.delete_records(topic, 0, 3)
    commit(rig.source, group, {(topic, 0): 10})
    copy = rig.copy(
        rig.host(), topic, {"mirror.groups": group, "system.auto.offset.reset": "earliest"}, through
    )
    await_offsets(rig.target, group, {(topic, 0): 7})
    copy.await_ends([17])
    return copy


def values(cluster: Cluster, topic: str) -> list[str | None]:
    return [record.value for record in cluster.consume(topic)]


def saved(file: Path) -> list[Any]:
    return [json.loads(line) for line in file.read_text().splitlines()]


def pause(copy: Copy) -> None:
    copy.pause("0")
    wait_until(lambda: copy.state()["manualPausedPartitions"], "the pause")


def answered(copy: Copy, answer: bytes) -> int:
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    try:
        command = [str(WEIR), "stream", "cutover", copy.name, "--url", copy.host.url]
        return subprocess.run(command, stdin=terminal, capture_output=True, timeout=120).returncode
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_a_cutover_waits_or_refuses_until_nothing_would_be_lost(rig: Rig) -> None:
    group, other = unique("app"), unique("other")
    copy = mirrored(rig, group)
    first = (copy.topic, 0)
    at_once = ("--yes", "--timeout", "0s")
    commit(rig.source, other, {first: 4})
    assert other in report(copy, "cutover", "--dry-run")["notes"][0]
    assert "add --yes" in stream(copy.host, "cutover", copy.name, status=2).stderr
    assert answered(copy, b"n\n") == 3
    assert copy.host.request("POST", f"/datastream/{copy.name}/cutover?dryrun=true").status == 400
    assert "has not taken over" in report(copy, "failback", "--yes", status=3)["problems"][0]

    with member(rig.source, group, copy.topic):
        assert "has members" in report(copy, "cutover", *at_once, status=3)["waitingFor"][0]
    pause(copy)
    rig.source.produce(copy.topic, numbers(5, 20))
    assert (
        f"{copy.topic}-0 is copied up to offset 20 of 25"
        in report(copy, "cutover", *at_once, status=3)["waitingFor"]
    )
    copy.resume("0")
    copy.await_ends([22])
    commit(rig.target, group, {first: 1})
    assert "did not write" in report(copy, "cutover", "--yes", status=3)["problems"][0]
    commit(rig.target, group, {first: 7})

    commit(rig.source, group, {first: 24})
    assert answered(copy, b"y\n") == 0
    assert rig.target.committed(group) == {first: 21}
    rig.source.produce(copy.topic, ["late"])
    commit(rig.source, group, {first: 5})
    assert "since the cut-over" in report(copy, "cutover", "--yes", status=3)["problems"][0]
    assert copy.values() == numbers(22, 3) and rig.target.committed(group) == {first: 21}


def test_a_second_cutover_finds_a_forgotten_producer_in_an_open_transaction(rig: Rig) -> None:
    copy = rig.copy(rig.host(), rig.topic())
    wait_until(lambda: report(copy, "cutover", "--yes")["done"], "the cut-over of an empty partition")
    command = ["kcat", "-P", "-b", rig.source.bootstrap, "-t", copy.topic, f"-Xtransactional.id={copy.topic}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as producer:
        assert producer.stdin
        producer.stdin.write("\n".join(numbers(1000, width=100)).encode())
        producer.stdin.flush()
        wait_until(lambda: rig.source.offsets(copy.topic)[0], "the open transaction's records")
        assert "a transaction is open" in report(copy, "cutover", "--yes", status=3)["problems"][0]


def test_a_group_that_reads_other_topics_at_the_destination_is_not_left_behind(rig: Rig) -> None:
    group = unique("app")
    copy = mirrored(rig, group)
    rig.topics.append(rig.target.create_topic(unique("other")))
    with member(rig.target, group, rig.topics[-1]):
        commit(rig.source, group, {(copy.topic, 0): 15})
        assert "cannot get its offset" in report(copy, "cutover", "--yes", status=3)["problems"][0]
    wait_until(lambda: report(copy, "cutover", "--yes")["done"], "the member to leave")
    assert rig.target.committed(group) == {(copy.topic, 0): 12}


def test_groups_that_do_not_follow_are_not_passed_off_as_current(rig: Rig) -> None:
    copy = mirrored(rig, unique("app"))
    assert "do not follow" not in stream(copy.host, "offsets", copy.name).stdout
    assert report(copy, "failover", "--dry-run")["notes"] == []
    stream(copy.host, "pause", copy.name)
    assert "do not follow now" in stream(copy.host, "offsets", copy.name).stdout
    assert "as old as its last run" in report(copy, "failover", "--dry-run")["notes"][0]
    copy.update({"mirror.groups": "mistyped"})
    assert "has selected none" in report(copy, "failover", "--dry-run")["notes"][0]


def test_a_failover_tells_what_is_missing_and_a_failback_saves_it(rig: Rig, tmp_path: Path) -> None:
    group, file = unique("app"), tmp_path / "stranded.jsonl"
    copy = mirrored(rig, group, "kafka")
    first = (copy.topic, 0)
    copy.stop()
    rig.source.produce(copy.topic, ["lost"], "-Hwhy=late")
    rig.source.kcat("-P", "-t", copy.topic, stdin=b"\xff\xfe\n")
    commit(rig.source, group, {first: 21})
    copy.update({"system.pausedSourcePartitions": json.dumps({copy.topic: ["0"]})})
    copy.start()
    await_group(copy.host, copy.name, group, "behind")
    wait_until(
        lambda: report(copy, "failover", "--dry-run")["partitions"][0]["missing"] == 2, "the source's end"
    )
    rig.target.produce(copy.topic, ["early"])  # An application that did not wait for the failover.

    [row] = report(copy, "failover", "--yes")["partitions"]
    assert (row["copiedTo"], row["sourceEnd"], row["missing"], row["destinationEnd"]) == (20, 22, 2, 17)
    assert rig.target.committed(group) == {first: 17}
    copy.resume("0")
    rig.target.produce(copy.topic, ["new"])

    assert "--stranded FILE" in report(copy, "failback", "--yes", status=3)["problems"][0]
    assert copy.status()["status"] == "READY"
    file.write_text("my notes\n")
    assert (
        "holds something else"
        in stream(copy.host, "failback", copy.name, "--yes", "--stranded", file, status=2).stderr
    )
    file.unlink()
    report(copy, "failback", "--yes", "--stranded", file)
    lost, binary = saved(file)
    assert (lost["offset"], lost["value"], lost["headers"]) == (20, "lost", [{"key": "why", "value": "late"}])
    assert base64.b64decode(binary["value"]["base64"]) == b"\xff\xfe"
    wait_until(lambda: rig.source.offsets(copy.topic) == [24], "the copy back")
    assert rig.source.kcat("-C", "-t", copy.topic, "-e", "-o", "22").split() == [b"early", b"new"]
    assert copy.values() == [*numbers(17, 3), "early", "new"]
    await_offsets(rig.source, group, {first: 22})
    commit(rig.target, group, {first: 2})  # A rewind to before the failover.
    await_offsets(rig.source, group, {first: 5})


def test_an_audit_leaves_out_the_saved_records_and_no_others_in_each_turn(rig: Rig, tmp_path: Path) -> None:
    topic = rig.topic()
    rig.source.produce(topic, numbers(5))
    copy = rig.copy(rig.host(), topic)
    back = replace(copy, source=rig.target, target=rig.source, name=f"{copy.name}-back")
    copy.await_ends([5])
    copy.stop()
    rig.source.produce(topic, ["lost", "lost too"])
    report(copy, "failover", "--yes")
    rig.target.produce(topic, numbers(3, 5))
    report(copy, "failback", "--yes", "--stranded", tmp_path / "saved")
    back.await_ends([10])
    found = report(back, "audit")
    assert found["records"] == 8 and "saved by a failback: 2 records" in found["notes"][-1]

    report(back, "cutover", "--yes")
    report(back, "failback", "--yes")
    rig.source.produce(topic, numbers(1, 8))
    copy.await_ends([9])
    found = report(copy, "audit")
    assert found["records"] == 9 and "saved by a failback: 2 records" in found["notes"][-1]
    rig.target.produce(topic, ["lost"])
    assert report(copy, "audit", status=3)["extra"] == 1


def test_records_of_another_client_among_the_copied_are_not_taken_for_them(rig: Rig) -> None:
    group = unique("app")
    copy = mirrored(rig, group)
    rig.target.produce(copy.topic, ["foreign"] * 4)
    rig.source.produce(copy.topic, numbers(2, 20))
    copy.await_ends([23])
    copy.host.kill()  # Perhaps before it has stored where these lie.
    direct = ["stream", "failover", copy.name, "--bootstrap-server", rig.target.bootstrap, "--yes", "--json"]
    for _ in range(2):
        found = json.loads(weir(*direct, status=3).stdout)
        [row] = found["partitions"]
        assert (found["done"], row["copiedTo"], row["destinationEnd"]) == (True, 22, 23)
        assert "other clients write" in found["problems"][0]
    assert rig.target.committed(group) == {(copy.topic, 0): 7}


def test_stranded_keys_of_a_compacted_topic_get_the_new_sides_values(rig: Rig, tmp_path: Path) -> None:
    topic = rig.topic(1, {"cleanup.policy": "compact"})
    rig.source.produce(topic, ["a:1", "b:1", "c:1", "a:2"], "-K:")
    copy = rig.copy(rig.host(), topic)
    copy.await_ends([4])
    copy.stop()
    rig.source.produce(topic, ["a:lost", "c:lost", "d:lost"], "-K:")
    report(copy, "failover", "--yes")
    rig.target.produce(topic, ["c:2", "e:1"], "-K:")
    report(copy, "failback", "--yes", "--stranded", tmp_path / "saved")
    assert [record["key"] for record in saved(tmp_path / "saved")] == ["a", "c", "d"]
    wait_until(lambda: rig.source.offsets(topic) == [12], "the copy back")
    last = {record.key: record.value for record in rig.source.consume(topic, "-Z")}
    assert last == {"a": "2", "b": "1", "c": "2", "d": None, "e": "1"}
    stream(copy.host, "audit", f"{copy.name}-back")


def test_a_tail_that_grows_while_a_failback_waits_is_saved_once(rig: Rig, tmp_path: Path) -> None:
    group, file = unique("app"), tmp_path / "stranded.jsonl"
    copy = mirrored(rig, group)
    report(copy, "failover", "--yes")
    rig.source.produce(copy.topic, ["one", "two"])
    with ThreadPoolExecutor() as pool:
        with member(rig.source, group, copy.topic):
            failback = pool.submit(report, copy, "failback", "--yes", "--stranded", file)
            wait_until(lambda: file.exists() and file.read_text().count("\n") == 2, "the first records")
            rig.source.produce(copy.topic, ["three"])
        assert failback.result()["done"]
    assert [record["value"] for record in saved(file)] == ["one", "two", "three"]


def test_a_failback_from_a_side_that_stamps_anew_and_again_while_it_is_stopped(rig: Rig) -> None:
    topic, stamps = rig.topic(), "message.timestamp.type"
    rig.source.produce(topic, numbers(5))
    rig.target.create_topic(topic, configs={stamps: "LogAppendTime"})
    copy = rig.copy(rig.host(), topic, {"acceptDestinationSettings": stamps})
    copy.await_ends([5])
    report(copy, "cutover", "--yes")
    assert report(copy, "failback", "--yes")["done"]
    replace(copy, name=f"{copy.name}-back").stop()
    assert "weir stream resume" in report(copy, "failback", "--yes", status=3)["problems"][0]


def test_a_partition_that_the_new_side_gained_first_is_copied_back_whole(rig: Rig, tmp_path: Path) -> None:
    copy = mirrored(rig, unique("app"))
    report(copy, "cutover", "--yes")
    rig.target.grow_topic(copy.topic, 2)
    rig.target.produce(copy.topic, numbers(4), partition=1)
    rig.source.grow_topic(copy.topic, 2)
    rig.source.produce(copy.topic, ["late"], partition=1)
    copy.await_error("no longer copied", "further records")
    assert copy.ends()[1] == 4
    report(copy, "failback", "--yes", "--stranded", str(tmp_path / "stranded"))
    assert [record["value"] for record in saved(tmp_path / "stranded")] == ["late"]
    wait_until(lambda: rig.source.offsets(copy.topic) == [20, 5], "the copy back")


def test_a_topic_that_has_taken_over_does_not_grow_with_its_source(rig: Rig) -> None:
    copy = mirrored(rig, unique("app"))
    report(copy, "cutover", "--yes")
    rig.source.grow_topic(copy.topic, 2)
    copy.await_error("has taken over", "has grown to 2 partitions")
    assert copy.ends() == [17]
    assert report(copy, "failback", "--yes")["done"]
    rig.target.produce(copy.topic, ["new"])
    wait_until(lambda: rig.source.offsets(copy.topic) == [21, 0], "the copy back")


def test_a_failover_says_what_to_do_about_a_partition_without_a_map(rig: Rig) -> None:
    copied, held = rig.topic(), rig.topic()
    rig.target.create_topic(held, 3)
    for topic in (copied, held):
        rig.source.produce(topic, numbers(5))
    copy = replace(rig.copy(rig.host(), f"{copied}|{held}"), topic=copied)
    copy.await_ends([5])
    wait_until(lambda: report(copy, "failover", "--dry-run", status=3)["problems"], "the source's ends")
    found = report(copy, "failover", "--yes", status=3)
    [problem] = found["problems"]
    assert found["done"] and f"topic {held} has no map of offsets for partition 0" in problem
    assert "--reset-offsets" in problem
    [row] = (row for row in found["partitions"] if row["partition"] == f"{held}-0")
    assert (row["sourceEnd"], row["copiedTo"], row["missing"]) == (5, None, None)


def test_a_topic_that_the_old_side_has_lost_is_copied_whole(rig: Rig) -> None:
    group = unique("app")
    copy = mirrored(rig, group)
    copy.stop()
    report(copy, "failover", "--yes")
    rig.source.delete_topic(copy.topic)
    rig.source.create_topic(copy.topic)
    rig.source.produce(copy.topic, ["stray"])
    assert "made anew" in report(copy, "failback", "--yes", status=3)["problems"][0]
    rig.source.delete_topic(copy.topic)
    assert "from its beginning" in report(copy, "failback", "--dry-run")["notes"][0]
    report(copy, "failback", "--yes")
    await_offsets(rig.source, group, {(copy.topic, 0): 7})
    wait_until(lambda: values(rig.source, copy.topic) == numbers(17, 3), "the copy back")


def test_an_old_side_that_returns_with_a_shorter_or_another_log(
    rig: Rig, own_kafka: Callable[..., Cluster]
) -> None:
    rig.source = east = own_kafka()
    shorter, other = rig.topic(), rig.topic()
    logs = {topic: next(east.folder.glob(f"node-1/**/{topic}-0/*.log")) for topic in (shorter, other)}
    host, copies, sizes = rig.host(), [], {}
    for topic, log in logs.items():
        east.produce(topic, numbers(10))
        sizes[log] = log.stat().st_size
        east.produce(topic, numbers(5, 10))
        copies.append(rig.copy(host, topic))
        copies[-1].await_ends([15])
        copies[-1].stop()
    east.stop(1, kill=True)
    for log, size in sizes.items():
        os.truncate(log, size)  # As when the power fails before a flush.
    for copy in copies:
        assert report(copy, "failover", "--yes")["done"]
        rig.target.produce(copy.topic, numbers(5, 15))
    east.start(1)
    wait_until(lambda: east.offsets(shorter) == east.offsets(other) == [10], "the shorter logs")

    east.produce(other, numbers(8, 100))
    assert "no longer has the records" in report(copies[1], "failback", "--yes", status=3)["problems"][0]
    assert "lost its records from offset 10" in report(copies[0], "failback", "--dry-run")["notes"][0]
    report(copies[0], "failback", "--yes")
    wait_until(lambda: values(east, shorter) == numbers(20), "the copy back")


def test_a_cutover_that_hung_on_a_frozen_source_does_not_undo_a_failover(
    rig: Rig, guarded: list[Cluster]
) -> None:
    rig.source, group = guarded[0], unique("app")
    copy = mirrored(rig, group)
    pause(copy)
    rig.source.produce(copy.topic, ["stranded"])
    with ThreadPoolExecutor() as pool:
        with rig.source.frozen(1):
            cutover = pool.submit(copy.host.request, "POST", f"/datastream/{copy.name}/cutover")
            assert report(copy, "failover", "--yes")["done"]
        cutover.result()
    copy.resume("0")
    copy.await_error("taken over")
    assert copy.ends() == [17] and rig.target.committed(group) == {(copy.topic, 0): 7}


def test_the_references_samples_have_the_fields_of_real_replies(rig: Rig) -> None:
    copy = mirrored(rig, unique("app"))
    queries = {"translate": "offset=5", "stranded": "from=3&to=5"}
    for name in ("translate", "groups", "stranded", "cutover", "failover", "failback"):
        [route] = (each for each in DECLARED["routes"] if each["path"].endswith(f"}}/{name}"))
        query = f"?partition={copy.topic}-0&{queries[name]}" if name in queries else ""
        reply = copy.host.call(route["method"], f"/datastream/{copy.name}/{name}{query}")
        assert fields_missing(json.loads(route["reply"]), reply) == [], name


def test_after_a_drill_deleted_topics_are_copied_anew(rig: Rig) -> None:
    group = unique("app")
    copy = mirrored(rig, group)
    report(copy, "failover", "--yes")
    assert "by a failover" in report(copy, "cutover", "--yes", status=3)["problems"][0]
    rig.target.produce(copy.topic, ["drill"])
    commit(rig.source, group, {(copy.topic, 0): 12})
    rig.target.delete_topic(copy.topic)
    await_offsets(rig.target, group, {(copy.topic, 0): 9})
    wait_until(lambda: copy.values() == numbers(17, 3), "the new copy")


def test_each_command_goes_on_after_it_is_killed_anywhere(rig: Rig, tmp_path: Path) -> None:
    group, file, seed = unique("app"), tmp_path / "stranded.jsonl", random.randrange(1 << 32)
    print("seed", seed)
    chance = random.Random(seed)
    topic = rig.topic()
    rig.source.produce(topic, numbers(20))
    commit(rig.source, group, {(topic, 0): 10})
    host = rig.host({"persisted.data.backing.method": "kafka"})
    copy = rig.copy(host, topic, {"mirror.groups": group})
    await_offsets(rig.target, group, {(topic, 0): 10})
    copy.await_ends([20])

    def interrupted(*words: object) -> None:
        for _ in range(2):
            command = [str(WEIR), "stream", *map(str, words), "--yes", "--url", host.url]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
                time.sleep(chance.uniform(0, 1.3))  # It waits for nothing, but picks the moment.
                process.kill()
                host.restart()
        stream(host, *words, "--yes")

    interrupted("failover", copy.name)
    rig.source.produce(topic, numbers(3, 100))
    rig.target.produce(topic, numbers(5, 20))
    commit(rig.target, group, {(topic, 0): 22})
    interrupted("failback", copy.name, "--stranded", file)
    interrupted("cutover", f"{copy.name}-back")
    assert [record["value"] for record in saved(file)] == numbers(3, 100)
    assert values(rig.source, topic) == numbers(20) + numbers(3, 100) + numbers(5, 20)
    assert rig.source.committed(group) == {(topic, 0): 25}


def test_a_missing_acl_is_named_and_a_failover_with_a_login_goes_on_once_it_is_there(
    kafka: Cluster, guarded: list[Cluster], serve: Serve, tmp_path: Path
) -> None:
    west = guarded[1]
    topic, group, name = kafka.create_topic(unique("orders")), unique("app"), unique("stream")
    kafka.produce(topic, numbers(10))
    commit(kafka, group, {(topic, 0): 4})
    login = tmp_path / "client.properties"
    login.write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=weir\nsasl.password=weir-secret\n"
    )
    address = west.listener("SASL_PLAINTEXT")
    for each in (topic, "__weir_copies"):
        west.allow("weir", "Create,Read,Write,DescribeConfigs", "Topic", each)
    west.allow("weir", "Describe", "Group", group)
    host = serve(
        kafka=kafka, settings={"cluster.west.bootstrap.servers": address, "cluster.west.config": login}
    )
    host.create(name, "mirror", kafka.url(topic), f"kafka://{address}/*", {"mirror.groups": group})
    await_group(host, name, group, "leftAlone", f"--operation Read --group {group}")
    assert "--operation Read" in stream(host, "cutover", name, "--dry-run", status=3).stdout
    host.kill()

    direct = ["stream", "failover", name, "--bootstrap-server", address, "--command-config", login, "--yes"]
    assert "has taken over" in weir(*direct, status=3).stdout
    west.allow("weir", "Read", "Group", group)
    wait_until(lambda: weir(*direct), "the ACL")
    assert west.committed(group) == {(topic, 0): 4}


def test_writers_are_let_in_by_a_cutover_and_shut_out_when_that_side_is_a_standby_again(
    rig: Rig, guarded: list[Cluster]
) -> None:
    rig.source, rig.target = guarded
    topic, user = rig.topic(), unique("writer")
    rig.source.allow(user, "Write", "Topic", topic)
    rig.source.produce(topic, numbers(3))
    copy = rig.copy(rig.host(), topic, {"mirror.acls": "true"})
    grant = f"User:{user} Write Topic {topic}"
    wait_until(lambda: report(copy, "cutover", "--dry-run")["grants"], "the stored ACLs")
    assert grant not in wire.acls(rig.target.address())
    assert user in stream(copy.host, "cutover", copy.name, "--yes").stdout
    wait_until(lambda: grant in wire.acls(rig.target.address()), "the grant")

    back = f"{copy.name}-back"
    stream(copy.host, "failback", copy.name, "--yes")
    wait_until(lambda: stream(copy.host, "cutover", back, "--yes"), "the way back")
    stream(copy.host, "failback", back, "--yes")
    wait_until(lambda: grant not in wire.acls(rig.target.address()), "the grant to go")
    assert grant in wire.acls(rig.source.address())


def test_a_kafka_datastream_that_takes_over_skips_no_partition_without_an_offset(rig: Rig) -> None:
    topic, offsets = rig.topic(2), rig.target.create_topic(unique("offsets"))
    rig.topics.append(offsets)
    for index in (0, 1):
        rig.source.produce(topic, numbers(5), partition=index)
    rig.target.create_topic(topic, 2)
    rig.target.produce(topic, numbers(3), partition=0)
    key = json.dumps(["MirrorSourceConnector", {"cluster": "east", "partition": 0, "topic": topic}])
    rig.target.produce(offsets, [key + '|{"offset":2}'], "-K|")
    rig.copy(rig.host(), topic, {"mirror.takeOver": offsets}, "kafka").await_ends([5, 5])
