"""Fetch sessions and sizes, as a relay in front of the source sees them, and the limit on the rate."""

import random
import time
from collections.abc import Callable, Iterator

import pytest
from support import Cluster, Host, datastream, unique, wait_until, wire
from support.copying import Copy, Rig, first_arrivals, numbers
from support.hosts import Hosts
from support.relay import Fetch, Relay

MIB = 1 << 20
PARTITIONS = 50
A_FEW_PARTITIONS = 300  # The bytes of a Fetch that lists them; all would take over 1,500.

Distant = tuple[Cluster, Relay]


def relayed(own_kafka: Callable[..., Cluster], **spec: object) -> Iterator[Distant]:
    with Relay(0) as relay:
        cluster = own_kafka(relayed=relay.address, **spec)
        relay.serve(cluster.listener("RELAYED"))
        yield cluster, relay


@pytest.fixture(scope="module")
def distant(own_kafka: Callable[..., Cluster]) -> Iterator[Distant]:
    yield from relayed(own_kafka)


@pytest.fixture(scope="module")
def without_sessions(own_kafka: Callable[..., Cluster]) -> Iterator[Distant]:
    yield from relayed(own_kafka, properties={"max.incremental.fetch.session.cache.slots": 0})


def copy_through(rig: Rig, relay: Relay, topic: str, round_trip: float = 0) -> Copy:
    relay.round_trip = round_trip
    relay.fetches.clear()
    host = rig.host()
    host.create(topic, "mirror", relay.url(topic), rig.target.url("*"))
    return Copy(host, rig.source, rig.target, topic, topic, "mirror")


def send_and_await(copy: Copy, partition: int) -> None:
    ends = copy.ends()
    copy.source.produce(copy.topic, numbers(2, ends[partition]), partition=partition)
    ends[partition] += 2
    copy.await_ends(ends)


def in_session(relay: Relay, shared: bool) -> Fetch:
    """The next short request of a session: of the fetch that idle tasks share, or of a task's own."""
    seen = len(relay.fetches)

    def short() -> list[Fetch]:
        found = [each for each in relay.fetches[seen:] if each.epoch > 0 and each.size < A_FEW_PARTITIONS]
        return [each for each in found if (each.max_bytes == 1) == shared]

    return wait_until(short, "a fetch in a session")[0]


def evict(cluster: Cluster, session: int) -> None:
    wire.call(
        cluster.address(), 1, 10, wire.pack("iiiibii", -1, 0, 1, 1, 0, session, -1) + 2 * wire.array([])
    )


def test_fetches_list_only_what_has_changed_and_outlast_an_eviction(rig: Rig, distant: Distant) -> None:
    rig.source, relay = distant
    copy = copy_through(rig, relay, rig.topic(PARTITIONS))
    copy.await_idle()

    idle = in_session(relay, shared=True).session
    evict(rig.source, idle)
    wait_until(lambda: in_session(relay, shared=True).session != idle, "a new session")

    def own_sessions() -> set[int]:
        return {each.session for each in relay.fetches if each.epoch > 0 and each.max_bytes > 1}

    for partition in (3, 49, 3):
        send_and_await(copy, partition)
        for session in own_sessions():
            evict(rig.source, session)
    send_and_await(copy, 0)
    assert any(
        each.epoch > 0 and each.max_bytes > 1 and each.size < A_FEW_PARTITIONS for each in relay.fetches
    )
    assert first_arrivals(rig.target, copy.topic) == {0: [0, 1], 3: [0, 1, 2, 3], 49: [0, 1]}

    def closed() -> set[int]:
        return {each.session for each in relay.fetches if each.epoch <= 0}

    wait_until(lambda: own_sessions() <= closed(), "an idle task to give up its session")
    copy.await_idle()


def test_a_broker_without_sessions_gets_whole_fetches(rig: Rig, without_sessions: Distant) -> None:
    rig.source, relay = without_sessions
    copy = copy_through(rig, relay, rig.topic(PARTITIONS))
    copy.await_idle()
    wait_until(lambda: any(each.max_bytes == 1 for each in relay.fetches), "the task to be idle")
    for partition in (7, 0):
        send_and_await(copy, partition)
    assert {(each.session, each.epoch) for each in relay.fetches} <= {(0, 0), (0, -1)}


def noise(count: int) -> list[str]:
    """Records of 1,000 bytes."""
    chance = random.Random(count)
    return [chance.randbytes(500).hex() for _ in range(count)]


def test_fetches_from_a_distant_backlog_grow_and_shrink_again(rig: Rig, distant: Distant) -> None:
    rig.source, relay = distant
    topic, values = rig.topic(), noise(60_000)
    rig.source.produce(topic, values)
    copy = copy_through(rig, relay, topic, round_trip=0.3)

    def largest() -> int:
        return max((each.max_bytes for each in relay.fetches), default=0)

    # A fetch doubles only after a round in which nothing but the link was slow, which on a busy
    # machine may be rare. So the backlog is kept up until there have been enough of those.
    def grown() -> bool:
        if largest() > 4 * MIB:
            return True
        if len(values) - sum(copy.ends()) < 30_000:
            more = noise(15_000)
            rig.source.produce(topic, more)
            values.extend(more)
        return False

    wait_until(grown, "a fetch of over 4 MiB", 180)
    copy.await_ends([len(values)], 180)
    assert largest() <= 16 * MIB
    wait_until(lambda: relay.fetches[-1].max_bytes <= 4 * MIB, "small fetches")
    assert copy.values() == values


def test_the_rate_is_for_all_tasks_and_hosts_together(
    serve: Callable[..., Host], kafka: Cluster, other_kafka: Cluster
) -> None:
    """Partitions wait for their turn for longer than makes one stuck, and that is no fault."""
    rate, partitions, each = 500_000, 24, 200
    topic = kafka.create_topic(unique("limited"), partitions)
    host = Hosts(serve, kafka, 2, {"connector.mirror.stuckThresholdMs": 5000}).members[0]
    metadata = {"maxTasks": 4, "maxReadRate": f"{rate}B/s"}
    host.create(topic, "mirror", kafka.url(topic), other_kafka.url("*"), metadata)
    copy = Copy(host, kafka, other_kafka, topic, topic, "mirror")
    wait_until(lambda: len(copy.positions()) == partitions / 2, "the hosts to share the partitions")
    copy.await_ends([0] * partitions)

    began = time.monotonic()
    for partition in range(partitions):
        kafka.produce(topic, noise(each), "-Xlinger.ms=50", partition=partition)
    errors = set()

    def copied() -> int:
        count = sum(copy.ends())
        # Each task may be ahead by half a second and by a batch.
        assert count * 1000 <= rate * (time.monotonic() - began + 2.5), "the limit was exceeded"
        return count

    while copied() < partitions * each:
        assert time.monotonic() - began < 120, copy.status()
        errors.add(str(copy.status()["lastError"]))
    assert not [error for error in errors if "stuck" in error]

    copy.update({"maxReadRate": "1GB/s"})  # At its task's old share this would take two minutes.
    kafka.produce(topic, noise(15_000), partition=0)
    copy.await_ends([each + 15_000] + [each] * (partitions - 1))


@pytest.mark.parametrize("rate", ["100", "fast", "10MB", "0B/s", "-1MB/s"])
def test_a_rate_needs_units_and_must_let_something_pass(rig: Rig, rate: str) -> None:
    topic = rig.topic()
    body = datastream(topic, "mirror", rig.source.url(topic), rig.target.url("*"), {"maxReadRate": rate})
    reply = rig.host().request("POST", "/datastream", body)
    assert (reply.status, "maxReadRate" in reply.text) == (400, True), reply.text
