"""Many datastreams share one client for each cluster, and the SDK's admin client uses it too."""

import os
import signal
import socket
from collections.abc import Callable

from support import Cluster, Host, unique, wait_until, weir, wire
from support.copying import PROBES, Rig, numbers

STREAMS = 60


def count(host: Host, what: str) -> int:
    return len(os.listdir(f"/proc/{host.process.pid}/{what}"))


def test_idle_datastreams_hold_no_threads_or_connections_and_still_copy(rig: Rig) -> None:
    host = rig.serve(kafka=rig.source)
    first = rig.copy(host, rig.topic())
    first.await_idle()
    threads, files = count(host, "task"), count(host, "fd")

    copies = [rig.copy(host, rig.topic()) for _ in range(STREAMS)]
    for copy in copies:
        copy.await_idle()
    wait_until(lambda: count(host, "task") <= threads + 8, "the threads to be shared")
    wait_until(lambda: count(host, "fd") <= files + STREAMS // 2, "the connections to be shared")

    # An idle partition's end stays fresh, and the shared fetch notices its next record.
    asked = first.positions()[0]["lastBrokerQueriedTime"]
    wait_until(lambda: first.positions()[0]["lastBrokerQueriedTime"] > asked, "a fresh end")
    for copy in copies[::10]:
        rig.source.produce(copy.topic, numbers(3))
        copy.await_ends([3])
    assert [copy.ends() for copy in copies[1::10]] == [[0]] * (STREAMS // 10)


def test_two_datastreams_of_one_idle_topic_both_copy(rig: Rig) -> None:
    host, topic = rig.host(), rig.topic()
    names = [unique("copy") for _ in range(2)]
    for name in names:
        host.create(name, "kafka", rig.source.url(topic), rig.target.url(name))
    for end in (1, 2):
        for name in names:
            wait_until(lambda name=name: host.status(name)["lag"] == 0, "no lag")  # type: ignore[misc]
        rig.source.produce(topic, [str(end)])
        for name in names:
            wait_until(lambda name=name, end=end: rig.target.offsets(name) == [end], "the copy")  # type: ignore[misc]


def test_a_silent_cluster_holds_up_no_other_datastream(rig: Rig) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        host = rig.host(**{"consumer.session.timeout.ms": 10_000})
        waiting = [unique("stream") for _ in range(8)]
        for name in waiting:
            # A group id spares the look-up of the destination's cluster id.
            host.create(
                name, "mirror", rig.source.url(rig.topic()), f"kafka://{address}/*", {"group.id": name}
            )
        copy = rig.copy(host, rig.topic())
        rig.source.produce(copy.topic, numbers(5))
        copy.await_ends([5])
        copy.await_idle()
        for name in waiting:
            wait_until(lambda name=name: address in str(host.status(name)["lastError"]), "the cause")  # type: ignore[misc]


def test_a_leader_that_cannot_be_fetched_from_is_named(rig: Rig, own_kafka: Callable[..., Cluster]) -> None:
    """The cluster takes a frozen broker for alive, as it does one that only this host cannot reach."""
    properties = {"broker.session.timeout.ms": 600_000, "offsets.topic.replication.factor": 1}
    rig.source, group = own_kafka(brokers=2, properties=properties), unique("group")
    coordinator = wait_until(lambda: wire.coordinator(rig.source.address(), group), "a coordinator")
    leader = 1 if coordinator == rig.source.address(2) else 2
    topic = rig.source.create_topic(unique("copy"), replicas=[[leader]])
    copy = rig.copy(rig.host(), topic, {"group.id": group})
    copy.await_idle()
    broker = rig.source.pid(leader)
    assert broker
    os.kill(broker, signal.SIGSTOP)
    try:
        copy.await_error(f"broker {leader}", "fetch")
        assert not copy.status()["healthy"]
    finally:
        os.kill(broker, signal.SIGCONT)
    rig.source.produce(topic, numbers(3))
    copy.await_ends([3])
    copy.await_idle()


def test_threads_do_not_grow_with_brokers(rig: Rig, own_kafka: Callable[..., Cluster]) -> None:
    hosts = []
    for source in (rig.source, own_kafka(brokers=3)):
        topic = source.create_topic(unique("copy"), 6)
        source.produce(topic, numbers(60))
        hosts.append(rig.serve(kafka=source))
        hosts[-1].create(topic, "mirror", source.url(topic), rig.target.url("*"))
        wait_until(lambda topic=topic: sum(rig.target.offsets(topic)) == 60, "the copy")  # type: ignore[misc]
    one, three = hosts
    wait_until(lambda: count(three, "task") <= count(one, "task"), "no more threads")


def test_a_plugin_reads_and_changes_topics_through_the_sdk(kafka: Cluster) -> None:
    topic = unique("made")
    env = {"WEIR_PLUGIN_PATH": str(PROBES["plugin.path"])}

    def shows(*ends: int) -> bool:
        printed = weir("probe-topic", kafka.url(topic), topic, env=env).stdout.split()
        return printed == ["1234567", *map(str, ends)]

    wait_until(lambda: shows(0, 0, 0), "the changes to reach the broker")
    kafka.produce(topic, numbers(4), partition=2)
    assert shows(0, 0, 4)
