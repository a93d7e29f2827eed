"""Offsets are translated, and consumer groups follow their records to the destination."""

import json

from support import datastream, unique, wait_until, weir, wire
from support.applications import commit
from support.copying import IDENTITY, LASTING, Copy, Rig, numbers
from support.failover import await_group, await_offsets, member, report, stream


def transaction(rig: Rig, topic: str, values: list[str]) -> None:
    rig.source.produce(topic, values, f"-Xtransactional.id={unique('id')}", partition=0)


def with_gaps(rig: Rig, metadata: dict[str, str] | None = None) -> Copy:
    """Source offsets 5 to 9, 11 to 20 and 22 to 31 are 0 to 24 of the copy, and the source ends at 33."""
    topic = rig.topic()
    for first in (0, 10, 20):
        transaction(rig, topic, numbers(10, first))
    wait_until(lambda: rig.source.offsets(topic) == [33], "the markers")
    rig.source.delete_records(topic, 0, 5)
    copy = rig.copy(rig.host(), topic, metadata)
    copy.await_ends([25])
    return copy


def test_an_offset_is_translated_across_gaps_or_refused_with_the_cause(rig: Rig) -> None:
    copy = with_gaps(rig)

    def translate(offset: object, status: int = 0, partition: str = f"{copy.topic}-0") -> str:
        done = stream(
            copy.host, "translate", copy.name, "--partition", partition, "--offset", offset, status=status
        )
        return done.stdout + done.stderr

    for source, destination in {0: 0, 5: 0, 9: 4, 10: 5, 11: 5, 21: 15, 31: 24, 32: 25, 33: 25}.items():
        assert translate(source) == f"{destination}\n", source
    assert "has not been copied" in translate(34, 3)
    assert "has no map" in translate(0, 3, f"{copy.topic}-1")
    assert "does not read topic other" in translate(0, 2, "other-0")
    assert "as in orders-3" in translate(0, 2, "orders")
    assert "--offset" in translate("many", 2)
    assert (
        "there is no datastream"
        in stream(copy.host, "translate", "x", "--partition=a-0", "--offset=1", status=2).stderr
    )
    path = f"/datastream/{copy.name}/translate?partition={copy.topic}-0"
    assert copy.host.get(f"{path}&offset=12") == {
        "topic": copy.topic,
        "partition": 0,
        "offset": 6,
        "shared": False,
    }
    assert copy.host.request("GET", path).status == 400

    # Another client's record at the end is no part of the copy, and the destination alone can tell.
    def without_a_host() -> str:
        where = ["--bootstrap-server", rig.target.bootstrap, "--partition", f"{copy.topic}-0"]
        return weir("stream", "translate", copy.name, *where, "--offset", 33).stdout

    wait_until(without_a_host, "the stored position")
    copy.host.kill()
    rig.target.produce(copy.topic, ["foreign"])
    assert without_a_host() == "25\n"


def test_an_offset_from_before_the_map_is_not_guessed(rig: Rig) -> None:
    topic, group = rig.topic(), unique("app")
    rig.source.produce(topic, numbers(20))
    rig.target.create_topic(topic)
    rig.target.produce(topic, numbers(3))
    commit(rig.source, group, {(topic, 0): 9})
    copy = rig.copy(rig.host(), topic, {"system.start.position": '{"0":10}', "mirror.groups": group})
    copy.await_ends([13])
    refused = stream(copy.host, "translate", copy.name, f"--partition={topic}-0", "--offset=9", status=3)
    assert "before its map, which begins at 10" in refused.stderr
    copy.await_error(group, "before its map")
    assert not copy.status()["healthy"] and rig.target.committed(group) == {}
    commit(rig.source, group, {(topic, 0): 10})
    await_offsets(rig.target, group, {(topic, 0): 3})
    copy.await_idle()


def test_the_map_of_an_earlier_topic_of_that_name_translates_nothing(rig: Rig) -> None:
    copy = with_gaps(rig)
    asked = ("translate", copy.name, f"--partition={copy.topic}-0", "--offset=7")
    copy.stop()
    assert stream(copy.host, *asked).stdout == "2\n"
    rig.source.delete_topic(copy.topic)
    rig.source.create_topic(copy.topic)
    rig.source.produce(copy.topic, numbers(10))
    assert "was made anew" in stream(copy.host, *asked, status=3).stderr
    copy.start()
    copy.await_ends([35])
    assert stream(copy.host, *asked).stdout == "32\n"


def test_groups_follow_forwards_and_back_until_they_run_at_the_destination(rig: Rig) -> None:
    stem = unique("app")
    moving, early, other = f"{stem}/moving", f"{stem}-early", unique("other")
    copy = with_gaps(rig, {"mirror.groups": f"{stem}.*"})
    first = (copy.topic, 0)
    copy.await_error("selects no group")
    commit(rig.target, early, {first: 1})
    for group in (early, other, moving):
        commit(rig.source, group, {first: 21}, "a note")
    await_offsets(rig.target, moving, {first: 15})
    wanted = wire.array([wire.text(copy.topic) + wire.integers([0])])
    reply = wire.call(rig.target.address(), 9, 1, wire.text(moving) + wanted)
    reply.skip(4).text()
    assert reply.skip(16).text() == "a note"
    await_group(copy.host, copy.name, early, "leftAlone", "which weir did not write")

    for source, destination in ((7, 2), (33, 25)):
        commit(rig.source, moving, {first: source})
        await_offsets(rig.target, moving, {first: destination})
        await_group(copy.host, copy.name, moving, "current")

    copy.pause("0")
    wait_until(lambda: copy.state()["manualPausedPartitions"], "the pause")
    rig.source.produce(copy.topic, numbers(10, 30))
    commit(rig.source, moving, {first: 38})
    await_group(copy.host, copy.name, moving, "behind")
    assert rig.target.committed(moving) == {first: 25}
    copy.resume("0")
    await_offsets(rig.target, moving, {first: 30})

    with member(rig.target, moving, copy.topic):
        commit(rig.source, moving, {first: 39})
        await_group(copy.host, copy.name, moving, "active")
        assert rig.target.committed(moving) == {first: 30}
    await_offsets(rig.target, moving, {first: 31})
    commit(rig.target, moving, {first: 34})
    commit(rig.source, moving, {first: 40})
    await_group(copy.host, copy.name, moving, "leftAlone", "offset 34")
    assert [rig.target.committed(group) for group in (moving, early, other)] == [{first: 34}, {first: 1}, {}]
    assert "left alone" in stream(copy.host, "offsets", copy.name).stdout
    assert copy.status()["healthy"]


def test_groups_go_on_following_when_either_of_two_hosts_is_killed(rig: Rig) -> None:
    topic, group = rig.topic(2), unique("app")
    for partition in (0, 1):
        rig.source.produce(topic, numbers(10), partition=partition)
    hosts = [rig.host(LASTING)]
    hosts.append(rig.host(hosts[0].settings))
    rig.copy(hosts[0], topic, {"mirror.groups": group})
    for turn, host in enumerate(hosts):
        wait_until(lambda: all(each.diag("mirror", "position") for each in hosts), "a task on each host")
        host.kill()
        offsets = {(topic, 0): 3 + turn, (topic, 1): 7 - turn}
        commit(rig.source, group, offsets)
        await_offsets(rig.target, group, offsets)
        host.start()


def test_an_idle_datastream_stores_nothing(rig: Rig) -> None:
    group = unique("app")
    idle = with_gaps(rig, {"mirror.groups": group})
    busy = rig.copy(idle.host, rig.topic(), {"mirror.groups": group})
    commit(rig.source, group, {(idle.topic, 0): 33})
    await_group(idle.host, idle.name, group, "current")
    wait_until(lambda: report(idle, "failover", "--dry-run")["partitions"][0]["copiedTo"] == 33, "its end")

    def last_write_after(rounds: range) -> int:
        for number in rounds:
            rig.source.produce(busy.topic, ["next"])
            commit(rig.source, group, {(busy.topic, 0): number})
            await_offsets(rig.target, group, {(idle.topic, 0): 25, (busy.topic, 0): number})
        keys = rig.target.kcat("-C", "-t", "__weir_copies", "-e", "-f", r"%o %S %k\n").splitlines()
        own = [line.split() for line in keys if idle.name.encode() in line]
        return max(int(offset) for offset, size, *_ in own if size != b"-1")

    assert last_write_after(range(1, 3)) == last_write_after(range(3, 6))


def test_settings_that_cannot_work_are_refused(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic()
    for metadata, words in (
        ({"mirror.groups": "a("}, "must be a pattern"),
        ({"mirror.group": "a"}, "Did you mean mirror.groups"),
        ({"mirror.groups": "a", IDENTITY: "false"}, "places records by key"),
        ({"mirror.takeOver": "no topic"}, "mirror.takeOver"),
    ):
        body = datastream("m", "mirror", rig.source.url(topic), rig.target.url("*"), metadata)
        reply = host.request("POST", "/datastream", body)
        assert reply.status == 400 and words in json.loads(reply.text)["message"], reply.text
