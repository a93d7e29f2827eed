"""Hosts whose state is on a broker of its own, with Kafka's usual wait before a group forms."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import Cluster, Host, unique, wait_until
from support.copying import QUICK, Copy, connector, numbers
from support.echo import echo_stream
from support.hosts import Hosts

Serve = Callable[..., Host]


@pytest.fixture(scope="module")
def state(own_kafka: Callable[..., Cluster]) -> Cluster:
    return own_kafka(properties={"group.initial.rebalance.delay.ms": 3000})


def test_streams_go_on_and_changes_are_refused_whole(
    serve: Serve, state: Cluster, kafka: Cluster, other_kafka: Cluster
) -> None:
    hosts = Hosts(serve, state, 2, connector("mirror", QUICK))
    a, b = hosts.members
    topic = kafka.create_topic(unique("copy"))
    a.create(topic, "mirror", kafka.url(topic), other_kafka.url("*"), {"maxTasks": 1})
    copy = Copy(a, kafka, other_kafka, topic, topic, "mirror")
    a.call("POST", "/datastream", echo_stream("s", {"maxTasks": 2}))
    hosts.await_running({topic: 1, "s": 2})
    hosts.await_group()
    streams = a.get("/datastream")["elements"]
    changed = {each["name"]: each | {"metadata": each["metadata"] | {"owner": "new"}} for each in streams}
    changes = [
        ("POST", "/datastream", echo_stream("new")),
        ("POST", f"/datastream/{topic}?action=pause", None),
        ("POST", "/datastream/s?action=stop", None),
        ("DELETE", f"/datastream/{topic}", None),
        ("PUT", f"/datastream?ids={','.join(changed)}", {"entities": changed}),
    ]

    def refuse_changes(sent: int) -> None:
        with ThreadPoolExecutor(10) as pool:
            replies = [pool.submit(host.request, *change) for host in (a, b) for change in changes]
        assert [each.result().status for each in replies] == [503] * 10
        assert all(a.state_topic in each.result().text for each in replies)
        kafka.produce(topic, numbers(5, sent))
        copy.await_ends([sent + 5])
        wait_until(lambda: copy.committed() == {0: sent + 5}, "a commit")
        for host in (a, b):
            assert host.get("/datastream")["elements"] == streams
            assert host.status(topic)["healthy"]

    state.set_topic_configs(a.state_topic, {"max.message.bytes": 20})
    refuse_changes(0)
    state.set_topic_configs(a.state_topic, {"max.message.bytes": 1_000_000})
    state.stop(1, kill=True)
    refuse_changes(5)  # It takes longer than a session.
    state.start(1)

    wait_until(
        lambda: b.request("POST", "/datastream", echo_stream("later")).status in (201, 409), "a change"
    )
    hosts.await_running({topic: 1, "s": 2, "later": 2})
    hosts.await_group()
    assert [each for each in a.get("/datastream")["elements"] if each["name"] != "later"] == streams
    assert "has stopped" not in a.log() + b.log()
