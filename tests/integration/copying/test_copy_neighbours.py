"""A copy beside applications, other sites' copies, and servers that its logins are not meant for."""

import socket
from collections.abc import Iterator

import pytest
from support import ROOT, Cluster, datastream, unique, wait_until, wire
from support.copying import PREFIX, Copy, Rig, numbers

MARKED = {"mirror.originHeader": "true"}


def commit(cluster: Cluster, group: str, topic: str, offset: int, metadata: str = "") -> None:
    def done() -> bool:
        cluster.committed(group)  # Finds the coordinator.
        offsets = wire.array(
            [wire.text(topic) + wire.array([wire.pack("iq", 0, offset) + wire.text(metadata)])]
        )
        request = wire.text(group) + wire.pack("i", -1) + wire.text("") + wire.pack("q", -1) + offsets
        wire.call(cluster.address(), 8, 2, request)
        return cluster.committed(group) == {(topic, 0): offset}

    wait_until(done, "the commit")


def test_a_mirror_leaves_the_group_of_its_name_alone(rig: Rig) -> None:
    host, topic, name = rig.host(), rig.topic(), unique("billing")
    rig.source.produce(topic, numbers(10))
    commit(rig.source, name, topic, 7)
    host.create(name, "mirror", rig.source.url(topic), rig.target.url("*"))
    copy = Copy(host, rig.source, rig.target, topic, name, "mirror")
    wait_until(lambda: copy.committed() == {0: 10}, "a commit")
    assert copy.values() == numbers(10)
    assert rig.source.committed(name) == {(topic, 0): 7}


def test_offsets_of_others_are_taken_over_only_when_asked(rig: Rig) -> None:
    topic = rig.topic()
    rig.source.produce(topic, numbers(10))
    group = f"{rig.source.url(topic)}-to-{rig.target.url(topic)}"
    commit(rig.source, group, topic, 7)
    copy = rig.copy(rig.host(), topic, through="kafka")
    copy.await_error("weir did not commit", f"--partition {topic}-0 --to 7")
    copy.await_ends([0])
    assert copy.committed() == {0: 7}
    copy.reset(0, 7)
    wait_until(lambda: copy.committed() == {0: 10}, "a commit")

    copy.stop()  # From now on the group is weir's, and Kafka's own tool may move it.
    commit(rig.source, group, topic, 9)
    copy.start()
    copy.await_ends([4])
    assert copy.values() == ["7", "8", "9", "9"]


def test_a_mirror_of_the_first_release_goes_on_from_its_offset(rig: Rig) -> None:
    host, topic, name = rig.host(), rig.topic(), unique("old")
    rig.source.produce(topic, numbers(10))
    rig.target.produce(rig.target.create_topic(topic), numbers(6))
    words = (ROOT / "tests" / "fixtures" / "formats" / "offset-stamp-v1.txt").read_text().split()
    ids = {"source": "", "cluster": rig.target.metadata().cluster_id, "topic": "", "epoch": "0", "from": "0"}
    fields = dict(word.split("=") for word in words[1:]) | ids
    commit(rig.source, name, topic, 6, " ".join([words[0], *map("=".join, fields.items())]))
    host.create(name, "mirror", rig.source.url(topic), rig.target.url("*"), {"group.id": name})
    copy = Copy(host, rig.source, rig.target, topic, name, "mirror")
    copy.await_idle()
    assert copy.values() == numbers(10)


def test_two_sites_mirrors_of_one_name_each_get_every_record(rig: Rig) -> None:
    topic, name = rig.topic(4), unique("dr")
    for partition in range(4):
        rig.source.produce(topic, numbers(3), partition=partition)
    sites = [(rig.target, {}), (rig.source, {PREFIX: "dr."})]
    for target, metadata in sites:
        host = rig.host({"coordinator.cluster": "weir"})
        host.create(name, "mirror", rig.source.url(topic), target.url("*"), metadata)
    wait_until(lambda: rig.target.offsets(topic) == rig.source.offsets(f"dr.{topic}") == [3] * 4, "both")


def test_a_second_datastream_of_the_same_name_and_group_does_not_starve_the_first(rig: Rig) -> None:
    topic, name = rig.topic(4), unique("dr")
    copies = []
    for prefix in ("east.", "west."):
        host = rig.host()
        host.create(
            name, "mirror", rig.source.url(topic), rig.target.url("*"), {"group.id": name, PREFIX: prefix}
        )
        copies.append(Copy(host, rig.source, rig.target, prefix + topic, name, "mirror"))
        if prefix == "east.":
            copies[0].await_idle()
    copies[1].await_error("members of another datastream")
    for partition in range(4):
        rig.source.produce(topic, ["0"], partition=partition)
    copies[0].await_ends([1] * 4)
    assert not copies[1].status()["healthy"]


def test_mirrors_in_opposite_directions_copy_nothing_round(rig: Rig) -> None:
    topic, reverse = rig.topic(), Rig(rig.serve, rig.target, rig.source)
    rig.target.create_topic(topic)
    rig.source.produce(topic, ["from here"])
    rig.target.produce(topic, ["from there"])
    hosts = rig.host(), reverse.host()
    both = [rig.copy(hosts[0], topic), reverse.copy(hosts[1], topic)]
    (held,) = wait_until(lambda: [c for c in both if "loop" in str(c.status())], "one to be held")
    (flowing,) = [copy for copy in both if copy is not held]
    flowing.await_idle()
    assert (flowing.ends(), held.ends()) == ([2], [1])
    assert not held.status()["healthy"] and "mirror.originHeader" in held.status()["lastError"]

    for copy in both:
        copy.update(MARKED)
    held.await_error("would bring them there again", "system.auto.offset.reset")
    held.update({"system.auto.offset.reset": "latest"})
    held.await_idle()
    for copy in both:
        copy.source.produce(topic, [copy.name])
    flowing.await_ends([4])
    wait_until(lambda: (flowing.committed(), held.committed()) == ({0: 3}, {0: 4}), "both to read everything")
    assert (flowing.ends(), held.ends()) == ([4], [3])


def test_a_ring_of_three_is_held(rig: Rig) -> None:
    host, stem = rig.host(), unique("ring")
    ends = [(rig.source, f"{stem}-a"), (rig.target, f"{stem}-b"), (rig.source, f"{stem}-c")]
    for cluster, topic in ends:
        cluster.create_topic(topic)
    urls = [cluster.url(topic) for cluster, topic in ends]
    for number in range(3):
        host.create(f"{stem}-{number}", "kafka", urls[number], urls[(number + 1) % 3])
    wait_until(lambda: any("loop" in str(host.status(f"{stem}-{n}")) for n in range(3)), "a hold")


def test_a_pattern_takes_weirs_own_topics_only_by_name(rig: Rig) -> None:
    state = rig.source.create_topic(unique("state"))
    plain = rig.source.create_topic(f"{state}-not")
    if not rig.source.partitions("weir-plans"):
        rig.source.create_topic("weir-plans")
    host = rig.host({"persisted.data.kafka.topic.name": state})
    copy = rig.copy(host, f"(weir-pl|{state}).*")
    copy.await_idle()
    assert copy.state()["assignedTopicPartitions"] == [f"{plain}-0"]
    copy = rig.copy(host, f"{state}|{state}.*")
    copy.await_idle()
    assert copy.state()["assignedTopicPartitions"] == [f"{state}-0", f"{plain}-0"]


@pytest.fixture
def listener() -> Iterator[socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def was_called(server: socket.socket) -> bool:
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def test_a_login_goes_only_to_the_cluster_that_it_was_set_for(rig: Rig, listener: socket.socket) -> None:
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN"}
    login |= {"sasl.username": "weir", "sasl.password": "for-one-cluster"}
    reading = {f"consumer.{key}": value for key, value in login.items()}
    writing = {f"transportProvider.kafka.{key}": value for key, value in login.items()}
    topic, stranger = rig.topic(), f"127.0.0.1:{listener.getsockname()[1]}"
    source, there = rig.source.url(topic), rig.target.url("*")
    cases = [
        (rig.host(**reading), f"kafka://{stranger}/{topic}", there, "consumer.* has a login"),
        (rig.host(writing), source, f"kafka://{stranger}/*", "transportProvider.kafka.* has a login"),
        (
            rig.host(whiteListedClusters=rig.source.bootstrap),
            f"kafka://{rig.source.bootstrap},{stranger}/{topic}",
            there,
            f"{stranger} is not in whiteListedClusters",
        ),
    ]
    for host, source, destination, cause in cases:
        reply = host.request("POST", "/datastream", datastream("out", "mirror", source, destination))
        assert reply.status == 400 and cause in reply.text, reply.text
    assert not was_called(listener)


def test_a_mirror_that_resumes_after_a_failover_sends_nothing_back(rig: Rig) -> None:
    topic, reverse = rig.topic(), Rig(rig.serve, rig.target, rig.source)
    rig.source.produce(topic, numbers(5))
    forth = rig.copy(rig.host(), topic, {"group.id": unique("any name")})
    forth.await_ends([5])
    forth.stop()
    back = reverse.copy(reverse.host(), topic)
    back.await_error("would bring them there again", "system.auto.offset.reset")
    back.update({"system.auto.offset.reset": "latest"})
    back.await_idle()
    rig.target.produce(topic, numbers(5, 5))
    wait_until(lambda: back.committed() == {0: 10}, "a commit")

    forth.start()
    forth.await_error("go round in a loop")
    back.stop()
    forth.await_error("is held at offset 5", f"--partition {topic}-0 --to 10")
    assert forth.pauses() == {0: "RECORDS_RETURNED"}
    forth.reset(0, 10)
    rig.source.produce(topic, ["10"])
    forth.await_ends([11])
    assert forth.values() == back.values() == numbers(11)


def test_opposite_mirrors_with_prefixes_copy_no_copy(rig: Rig) -> None:
    stem, reverse = unique("both"), Rig(rig.serve, rig.target, rig.source)
    for cluster in (rig.source, rig.target):
        cluster.produce(cluster.create_topic(stem), ["one"])
    pattern = rf"([ab]\.){{0,3}}{stem}"
    both = [
        side.copy(side.host(), pattern, {PREFIX: prefix}) for side, prefix in [(rig, "a."), (reverse, "b.")]
    ]
    for copy, copied in zip(both, ["b.", "a."], strict=True):
        copy.await_error(f"topic {copied}{stem} is left out")
        copy.await_idle()
    for cluster, prefix in [(rig.source, "b."), (rig.target, "a.")]:
        assert {name for name in cluster.metadata().topics if stem in name} == {stem, prefix + stem}
        assert cluster.offsets(prefix + stem) == [1]


def test_a_mirror_that_is_made_again_keeps_a_group_of_its_name_that_it_wrote(rig: Rig) -> None:
    topic, name = rig.topic(), unique("again")
    for round, metadata in enumerate([{"group.id": name}, {}]):
        rig.source.produce(topic, numbers(5, 5 * round))
        host = rig.host()
        host.create(name, "mirror", rig.source.url(topic), rig.target.url("*"), metadata)
        wait_until(lambda end=5 * round + 5: rig.source.committed(name) == {(topic, 0): end}, "a commit")  # type: ignore[misc]
        assert host.terminate() == 0
    assert rig.target.offsets(topic) == [10]
