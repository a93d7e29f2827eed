"""`weir stream audit` on real Kafka."""

import json
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from support import Cluster, unique, wait_until, weir
from support.cluster import Record
from support.copying import IDENTITY, LASTING, PREFIX, Copy, Rig, numbers, produce_exactly

COMPACTED = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0.01}
HOUR_MS = 3_600_000


def audit(copy: Copy, *flags: object, status: int = 0) -> Any:
    done = weir("stream", "audit", copy.name, "--url", copy.host.url, "--json", *flags, status=status)
    return json.loads(done.stdout)


def judge(rig: Rig, topic: str, *flags: object, status: int = 0) -> str:
    """Without a host, as for another tool's copy."""
    return weir("stream", "audit", rig.source.url(topic), rig.target.url("*"), *flags, status=status).stdout


def places(result: Any) -> list[tuple[Any, ...]]:
    keys = ("kind", "partition", "sourceOffset", "destinationOffset", "fields")
    return [tuple(each[key] for key in keys) for each in result["differences"]]


def records(count: int, age_ms: int = 0) -> list[Record]:
    start = int(time.time() * 1000) - age_ms
    return [Record(0, n, start + n, f"key{n}", f"value{n}", [("trace", str(n))]) for n in range(count)]


@contextmanager
def repeating(write: Callable[[int], None]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        for number in range(1_000_000):
            if stop.is_set():
                return
            write(number)

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()


def test_one_changed_byte_one_missing_and_one_extra_record_among_a_million(rig: Rig) -> None:
    topic = rig.topic()
    copy = rig.copy(rig.host(), topic)

    def copy_more(count: int) -> None:
        expected = copy.ends()[0] + count
        rig.source.produce(topic, numbers(count, rig.source.offsets(topic)[0], width=20), "-zlz4")
        copy.await_ends([expected])

    def skip(record: Record, instead: Record | None) -> None:
        copy.host.action(copy.name, "pause")
        wait_until(lambda: copy.status()["tasks"] == 0, "the task to end")
        produce_exactly(rig.source, topic, [record])
        if instead:
            produce_exactly(rig.target, topic, [instead])
        copy.reset(0, rig.source.offsets(topic)[0])
        copy.start()

    copy.await_ends([0])
    copy_more(250_000)
    assert audit(copy)["records"] == 250_000
    (original,) = records(1)
    skip(original, replace(original, value="valueO"))
    copy_more(249_999)
    skip(replace(original, value="lost"), None)
    copy_more(249_999)
    rig.target.produce(topic, ["stray"])
    copy_more(250_000)
    assert rig.source.offsets(topic) == copy.ends() == [1_000_000]

    result = audit(copy, status=3)
    assert [result[key] for key in ("records", "changed", "missing", "extra")] == [1_000_000, 1, 1, 1]
    assert places(result) == [
        ("changed", 0, 250_000, 250_000, ["value"]),
        ("missing", 0, 500_000, 500_000, []),
        ("extra", 0, 750_000, 749_999, []),
    ]
    assert judge(rig, topic, status=3).splitlines() == [
        f"{topic}-0: changed: source offset 250000 differs in its value from offset 250000 of "
        f"the destination's {topic}-0.",
        f"{topic}-0: missing: source offset 500000 is not in the destination's {topic}-0, "
        "where it would be at offset 500000.",
        f"{topic}-0: extra: offset 749999 of the destination's {topic}-0 is not in the source, "
        "where it would be at offset 750000.",
        "Different: 1 missing, 1 extra and 1 changed, of 1000000 records in 1 partition.",
    ]


def test_live_plain_compacted_and_transactional_topics_are_equal(rig: Rig) -> None:
    plain, compacted, transactional = rig.topic(3), rig.topic(2, COMPACTED), rig.topic()
    own_id = f"-Xtransactional.id={transactional}"
    command = ["kcat", "-q", "-b", rig.source.bootstrap, "-P", "-t", transactional, own_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as aborted:
        assert aborted.stdin
        aborted.stdin.write((b"x" * 999 + b"\n") * 20)
        aborted.stdin.flush()
        wait_until(lambda: rig.source.offsets(transactional)[0], "the open transaction's records")
        rig.target.create_topic(transactional)
        assert "behind a transaction that is open" in judge(rig, transactional)
        aborted.kill()

    def write(number: int) -> None:
        rig.source.produce(plain, numbers(500, 500 * number))
        updates = [f"{(7 * number + n) % 50}:{number if n % 9 else ''}" for n in range(30)]
        rig.source.produce(compacted, updates, "-K:", "-Z")
        rig.source.produce(transactional, numbers(3, 3 * number), own_id)

    def is_cleaned(cluster: Cluster) -> bool:
        ends = sum(cluster.offsets(compacted))
        return len(cluster.consume(compacted)) < ends / 2

    write(0)
    copy = rig.copy(rig.host(), f"{plain}|{compacted}|{transactional}", {"maxTasks": 2})
    with repeating(lambda number: write(number + 1)):
        wait_until(lambda: is_cleaned(rig.source) and is_cleaned(rig.target), "both cleaners")
        wait_until(lambda: all(map(rig.target.partitions, (plain, transactional))), "the other topics")
        for _ in range(5):
            result = audit(copy)
            assert result["partitions"] == 6 and result["records"] > 500
            assert "Equal" in judge(rig, copy.topic)

    def await_commit(value: str) -> None:
        rig.source.produce(transactional, [value], own_id)
        wait_until(lambda: rig.source.consume(transactional)[-1].value == value, "the commit marker")

    await_commit("last")
    audit(copy)
    copy.stop()
    rig.target.produce(compacted, ["stray:1"], "-K:", partition=1)
    await_commit("late")
    result = audit(copy, "--wait", "0s", status=3)
    found = {(each["topic"], each["kind"]) for each in result["differences"]}
    assert found == {(compacted, "extra"), (transactional, "missing")}


def test_it_waits_for_a_copy_that_is_behind_and_any_host_has_the_result(rig: Rig) -> None:
    topic, host = rig.topic(), rig.host(LASTING)
    copy = rig.copy(host, topic)
    path = f"/datastream/{copy.name}/audit"
    assert host.get(path) == {"number": 0, "running": None, "last": None}
    copy.await_ends([0])
    copy.stop()
    rig.source.produce(topic, numbers(5))
    result = audit(copy, "--wait", "200ms", status=3)
    assert result["missing"] == 5 and "stands still" in result["differences"][0]["message"]

    assert host.request("POST", path + "?sinse=1h").status == 400
    host.call("POST", path + "?wait=1h")
    assert host.get(path)["running"]["host"]
    host.call("DELETE", path)
    assert host.get(path) == {"number": 2, "running": None, "last": result}
    assert host.call("POST", path + "?wait=1h") == {"number": 3}
    copy.start()
    wait_until(lambda: host.get(path)["last"]["verdict"] == "equal", "the audit to end")

    copy.stop()
    rig.source.produce(topic, ["unread"])
    host.call("POST", path + "?wait=1h")
    assert host.terminate() == 0
    assert host.start().get(path)["last"]["records"] == 5
    host.call("DELETE", f"/datastream/{copy.name}")
    wait_until(lambda: host.request("GET", path).status == 404, "the datastream to go")
    host.create(copy.name, "mirror", rig.source.url(topic), rig.target.url("*"))
    assert host.get(path)["last"] is None


def test_opposite_mirrors_are_judged_by_their_own_records(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic()
    marked = {"mirror.originHeader": "true"}
    rig.source.produce(topic, ["east 1"], "-Htrace=1")
    there = rig.copy(host, topic, marked)
    wait_until(lambda: there.committed() == {0: 1}, "the first copy")
    assert audit(there)["records"] == 1 and "Equal" in judge(rig, topic)
    rig.target.produce(topic, ["west 1"])
    assert places(audit(there, status=3)) == [("extra", 0, 1, 1, [])]

    reverse = Rig(rig.serve, rig.target, rig.source)
    back = reverse.copy(host, topic, marked | {"system.auto.offset.reset": "earliest"})
    rig.source.produce(topic, ["east 2"])
    wait_until(lambda: there.committed() == back.committed() == {0: 3}, "both to have read everything")
    assert [audit(each)["records"] for each in (there, back)] == [2, 1]

    stem = unique("site")
    rig.source.produce(rig.source.create_topic(f"{stem}-orders"), ["a"])
    rig.target.produce(rig.target.create_topic(f"{stem}-stock"), ["b"])
    out = rig.copy(host, f".*{stem}-.*", {PREFIX: "east."})
    reverse.copy(host, f".*{stem}-.*", {PREFIX: "west."})
    out.await_error(f"west.{stem}-stock is left out")
    wait_until(lambda: rig.target.offsets(f"east.{stem}-orders") == [1], "the prefixed copy")
    assert audit(out)["partitions"] == 1


def test_retention_on_either_side_and_a_later_start(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic()
    produce_exactly(rig.source, topic, records(10, age_ms=2 * HOUR_MS) + records(10))
    copy = rig.copy(host, topic)
    copy.await_ends([20])
    rig.source.delete_records(topic, 0, 4)
    assert audit(copy)["records"] == 16 and "Equal: 16 records" in judge(rig, topic)

    rig.target.delete_records(topic, 0, 7)
    result = audit(copy, status=1)
    assert result["verdict"] == "incomplete" and "first 3 records" in result["notCompared"][0]
    assert "first 3 records" in judge(rig, topic, status=1)
    assert audit(copy, "--since", "1h")["records"] == 10
    assert "Equal: 10 records" in judge(rig, topic, "--since", "1h")

    later = rig.topic()
    rig.source.produce(later, numbers(5))
    from_end = rig.copy(host, later, through="kafka")
    rig.source.produce(later, numbers(2, 5))
    from_end.await_ends([2])
    result = audit(from_end)
    assert result["records"] == 2 and "start: 5 source offsets" in result["notes"][0]
    assert "5 missing" in judge(rig, later, status=3)

    # A mirror that is to begin at the beginning is not excused by having begun elsewhere.
    skipped = rig.topic()
    rig.source.produce(skipped, numbers(5))
    paused = rig.copy(host, skipped, {"system.pausedSourcePartitions": json.dumps({skipped: ["0"]})})
    wait_until(lambda: paused.status()["status"] == "READY", "the datastream")
    paused.reset(0, 2)
    paused.resume("0")
    wait_until(lambda: paused.committed() == {0: 5}, "the rest")
    assert audit(paused, status=3)["missing"] == 2


def test_records_that_were_copied_twice_are_extra_also_after_retention(rig: Rig) -> None:
    topic = rig.topic()
    rig.source.produce(topic, numbers(10))
    copy = rig.copy(rig.host(), topic)
    copy.await_ends([10])
    copy.reset(0, 2)
    copy.await_ends([18])
    rig.source.delete_records(topic, 0, 4)
    assert places(audit(copy, status=3)) == [("extra", 0, 10, 10, [])]

    # Not so those of an earlier topic, which had the same offsets.
    rig.source.delete_topic(topic)
    rig.source.produce(rig.source.create_topic(topic), numbers(7, 100))
    copy.await_ends([25])
    rig.source.delete_records(topic, 0, 4)
    assert audit(copy)["records"] == 3


def test_since_passes_over_the_older_records_that_a_copy_has_yet_to_bring(rig: Rig) -> None:
    topic, host = rig.topic(), rig.host()
    copy = rig.copy(host, topic)
    rig.source.produce(topic, ["a"])
    copy.await_ends([1])
    copy.stop()
    produce_exactly(rig.source, topic, records(5, age_ms=1000))
    produce_exactly(rig.source, topic, records(3, age_ms=-HOUR_MS // 2))
    path = f"/datastream/{copy.name}/audit"
    host.call("POST", path + "?since=1ms&wait=1h")
    wait_until(lambda: host.get(path)["running"]["partitions"], "the audit to wait")
    copy.start()
    result = wait_until(lambda: host.get(path)["last"], "the audit to end")
    assert (result["verdict"], result["records"]) == ("equal", 3), result


def test_a_destination_that_compacts_unasked_is_compared_record_by_record(rig: Rig) -> None:
    topic, written = rig.topic(), [replace(record, key="same") for record in records(3)]
    produce_exactly(rig.source, topic, written)
    produce_exactly(rig.target, rig.target.create_topic(topic, configs=COMPACTED), written[2:])
    assert "2 missing" in judge(rig, topic, status=3)

    paused = {"system.pausedSourcePartitions": json.dumps({topic: ["0"]})}
    meant = rig.copy(rig.host(), topic, paused | {"acceptDestinationSettings": "cleanup.policy"})
    assert "each key's last record" in audit(meant)["notes"][0]


def test_what_the_destination_takes_after_a_failover_is_no_difference(rig: Rig) -> None:
    plain, compacted = rig.topic(), rig.topic(configs={"cleanup.policy": "compact"})

    def write(cluster: Cluster, *lines: str) -> None:
        for topic in (plain, compacted):
            cluster.produce(topic, lines, "-K:")

    write(rig.source, "a:1", "b:1")
    copy = rig.copy(rig.host(), f"{plain}|{compacted}")
    wait_until(lambda: rig.target.offsets(plain) == rig.target.offsets(compacted) == [2], "the copy")
    weir("stream", "failover", copy.name, "--url", copy.host.url, "--yes")
    write(rig.target, "a:2", "c:2", "d:2")
    result = audit(copy)
    assert result["records"] == 4 and "since it took over: 6 offsets" in result["notes"][-1]

    # These never reach the destination. Those after them come from there, as by a failback.
    write(rig.source, "x:stranded", "y:stranded")
    stranded = audit(copy, "--wait", "1h", status=3)
    assert [stranded[key] for key in ("missing", "extra", "changed")] == [4, 0, 0]
    for topic in (plain, compacted):
        produce_exactly(rig.source, topic, rig.target.consume(topic)[2:])
    assert audit(copy, status=3)["missing"] == 4


def test_another_tools_copy_field_by_field(rig: Rig) -> None:
    topic, originals = rig.topic(), records(4)
    produce_exactly(rig.source, topic, originals)

    def compare(change: Callable[[Record], Record], *flags: str, status: int) -> str:
        name = rig.target.create_topic(unique("copy"))
        produce_exactly(rig.target, name, [change(record) for record in originals])
        urls = rig.source.url(topic), rig.target.url(name)
        return weir("stream", "audit", *urls, *flags, status=status).stdout

    changes: dict[str, Any] = {"key": None, "value": "", "headers": [("trace", None)], "timestamp": 1}
    for field, value in changes.items():
        report = compare(lambda r, f=field, v=value: replace(r, **{f: v}) if r.offset == 2 else r, status=3)  # type: ignore[misc]
        assert f"source offset 2 differs in its {field} from offset 2" in report

    def restamp(record: Record) -> Record:
        return replace(record, timestamp=record.timestamp + 99, headers=[])

    assert "Stopped early" in compare(restamp, status=3)
    assert "Ignored: timestamp and headers" in compare(restamp, "--ignore", "timestamp,headers", status=0)


def test_what_cannot_be_compared_never_passes(rig: Rig, tmp_path: Path) -> None:
    topic, absent = rig.topic(2), unique("absent")
    assert f"destination: {topic}\nDifferent: a topic is missing" in judge(rig, topic, status=3)
    assert absent in judge(rig, f"{absent}.*", status=1)
    rig.target.create_topic(topic, 1)
    assert "has only 1" in judge(rig, topic, status=1)
    rig.target.grow_topic(topic, 3)
    assert "Equal" in judge(rig, topic)
    assert f"names topic {absent}" in judge(rig, f"{topic}|{absent}", status=1)
    rig.target.produce(topic, ["stray"], partition=2)
    assert f"offset 0 of the destination's {topic}-2 is not in the source" in judge(rig, topic, status=3)
    source = rig.source.url(topic)
    assert "with itself" in weir("stream", "audit", source, source, status=1).stdout

    host = rig.host()
    by_key = rig.copy(host, topic, {IDENTITY: "false"})
    for arguments, words in [
        ([absent], "no datastream"),
        ([source], "name the copy"),
        ([by_key.name], "cannot be audited: its records are placed by key"),
        ([by_key.name, "--ignore", "value"], "timestamp"),
        ([by_key.name, "--source-config", "file"], "--source-config is for SOURCE"),
        ([source, "west"], "DESTINATION"),
        ([rig.source.url("a|b"), rig.target.url("a")], "does not end in *"),
        ([source, rig.target.url("*"), "--source-config", tmp_path / "none"], "none"),
    ]:
        assert words in weir("stream", "audit", *arguments, "--url", host.url, status=2).stderr


def test_a_cluster_that_denies_access_or_is_down_is_named(
    rig: Rig, own_kafka: Callable[..., Cluster], tmp_path: Path
) -> None:
    topic, rig.target = rig.topic(), own_kafka(secure=True, authorizer=True, users={"auditor": "secret"})
    produce_exactly(rig.source, topic, written := records(3))
    produce_exactly(rig.target, rig.target.create_topic(topic), written)
    login = "security.protocol=SASL_PLAINTEXT sasl.mechanism=PLAIN sasl.username=auditor sasl.password=secret"
    (config := tmp_path / "client.properties").write_text(login.replace(" ", "\n"))
    urls = rig.source.url(topic), f"kafka://{rig.target.listener('SASL_PLAINTEXT')}/*"

    def report(status: int) -> str:
        return weir("stream", "audit", *urls, "--destination-config", config, status=status).stdout

    for operation in ("Describe", "DescribeConfigs", "Read"):
        cause = f"the ACL {operation} on topic {topic}"
        wait_until(lambda cause=cause: cause in report(1), cause)  # type: ignore[misc]
        rig.target.allow("auditor", operation, "Topic", topic)
    wait_until(lambda: "Equal: 3 records" in report(0), "the last ACL")
    rig.target.down()
    assert rig.target.listener("SASL_PLAINTEXT") in report(1)
