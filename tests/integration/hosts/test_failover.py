"""Hosts that die or freeze, with the sessions and leases that users have."""

import shlex
import socket
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import WEIR, Cluster, Host, unique, wait_until, weir
from support.balancer import Balancer, applied, ring
from support.copying import Copy, connector, first_arrivals, numbers
from support.echo import WITH_ECHO, await_log, echo_stream, run_stream
from support.hosts import Hosts, all_status, frozen, instance, running

Serve = Callable[..., Host]

HOSTS_GROUP = "persisted.data.kafka.consumer.additional.configs.map"
TEN_MINUTES = 600_000
UNCOMMITTED = "-Xisolation.level=read_uncommitted"


def mirror(host: Host, source: Cluster, target: Cluster, tasks: int, through: str = "mirror") -> Copy:
    """It has a partition for each task."""
    topic = source.create_topic(unique("copy"), tasks)
    host.create(topic, through, source.url(topic), target.url("*"), {"maxTasks": tasks})
    return Copy(host, source, target, topic, topic, through)


def send(copy: Copy, start: int) -> None:
    for partition in range(len(copy.source.partitions(copy.topic))):
        copy.source.produce(copy.topic, numbers(10, start), "-Xenable.idempotence=false", partition=partition)


def await_arrival(copy: Copy, count: int) -> None:
    wanted = dict.fromkeys(range(len(copy.source.partitions(copy.topic))), list(range(count)))
    wait_until(lambda: copy.ends() and first_arrivals(copy.target, copy.topic) == wanted, "the records")


def await_shared(hosts: Hosts, copy: Copy) -> None:
    def held() -> list[int]:
        return [len(host.diag(copy.connector, "position", datastream=copy.name)) for host in hosts.members]

    wait_until(lambda: set(held()) == {1}, "a partition for each host")


def with_long_sessions(*connectors: str) -> dict[str, object]:
    """Whatever waited for a session to end would outlast the test."""
    settings: dict[str, object] = {HOSTS_GROUP: f"session.timeout.ms={TEN_MINUTES}"}
    for name in connectors:
        settings[f"connector.{name}.consumer.session.timeout.ms"] = TEN_MINUTES
    return settings


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_killed_hosts_work_runs_elsewhere_without_waiting_for_its_sessions(
    role: str, serve: Serve, kafka: Cluster, other_kafka: Cluster
) -> None:
    hosts = Hosts(serve, kafka, 3, with_long_sessions("mirror"))
    balancers = [Balancer.deploy(host, kafka) for host in hosts.members]
    copy = mirror(hosts.members[0], kafka, other_kafka, 3)
    await_shared(hosts, copy)
    hosts.await_group()
    leader = hosts.leader()
    victim = leader if role == "leader" else next(host for host in hosts.members if host is not leader)
    [balancer] = [each for each in balancers if hosts.runners(each.name) == [victim]]
    hosts.members.remove(victim)
    balancer.host = copy.host = survivor = hosts.members[0]
    balancer.show(ring(3))
    plan = balancer.published(1)
    send(copy, 0)
    await_arrival(copy, 10)
    stops = [host.log().count("has stopped") for host in hosts.members]

    victim.kill()
    killed = time.monotonic()
    survivor.call("POST", "/datastream", echo_stream("meanwhile"))

    send(copy, 10)
    await_arrival(copy, 20)
    balancer.show(applied(ring(3), plan))
    assert balancer.published(2)["partitions"] == []
    hosts.await_running({copy.name: 3, balancer.name: 1, "meanwhile": 2})
    took = time.monotonic() - killed
    print(f"the {role}'s work was done elsewhere after {took:.1f} s")
    assert took < 30
    hosts.await_agreement()
    assert all_status(survivor, "mirror", "position")["succeeded"]
    assert [host.log().count("has stopped") for host in hosts.members] == stops


def test_a_groups_only_member_is_replaced_on_another_host_and_after_a_restart(
    serve: Serve, kafka: Cluster, other_kafka: Cluster
) -> None:
    hosts = Hosts(serve, kafka, 2, with_long_sessions("mirror"))
    copy = mirror(hosts.members[0], kafka, other_kafka, 1)
    send(copy, 0)
    await_arrival(copy, 10)
    [victim] = hosts.runners(copy.name)
    hosts.members.remove(victim)
    victim.process.kill()  # Nobody collects it, so it stays a zombie.
    send(copy, 10)
    await_arrival(copy, 20)

    hosts.members[0].restart()
    send(copy, 20)
    await_arrival(copy, 30)


def test_a_host_whose_process_cannot_be_seen_is_missed_by_its_port(
    serve: Serve, kafka: Cluster, other_kafka: Cluster, tmp_path: Path
) -> None:
    """It has process ids of its own, as in a container."""
    contained = "unshare --pid --fork --kill-child"
    if subprocess.run([*contained.split(), "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a namespace")
    (program := tmp_path / "weir").write_text(f'#!/bin/sh\nexec {contained} {shlex.quote(str(WEIR))} "$@"\n')
    program.chmod(0o755)
    hosts = Hosts(serve, kafka, 1, with_long_sessions("mirror"))
    hosts.members.append(serve(kafka=kafka, env=WITH_ECHO, settings=hosts.settings, program=program))
    copy = mirror(hosts.members[0], kafka, other_kafka, 2)
    await_shared(hosts, copy)
    send(copy, 0)
    await_arrival(copy, 10)
    hosts.members.pop().kill()
    send(copy, 10)
    await_arrival(copy, 20)
    hosts.await_agreement()


def rebalance_count(host: Host) -> list[str]:
    lines = host.request("GET", "/metrics").text.splitlines()
    counts = [line for line in lines if line.startswith("weir_rebalances_total")]
    assert counts
    return counts


def test_a_paused_host_keeps_its_work(serve: Serve, kafka: Cluster, other_kafka: Cluster) -> None:
    hosts = Hosts(serve, kafka, 2, with_long_sessions("mirror"))
    sleeper, other = hosts.members
    copy = mirror(other, kafka, other_kafka, 2)
    await_shared(hosts, copy)
    rebalances = rebalance_count(other)
    with frozen(sleeper):
        for _ in range(2):  # Each waits 3 s for its answer.
            assert not all_status(other, "mirror", "position")["succeeded"]
    send(copy, 0)
    await_arrival(copy, 10)
    assert rebalance_count(other) == rebalances
    assert ["has left the cluster" in host.log() for host in hosts.members] == [False, False]


def test_a_host_that_does_not_answer_is_named(serve: Serve, kafka: Cluster, other_kafka: Cluster) -> None:
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        hosts = Hosts(serve, kafka, 0)
        hidden = hosts.add({"httpAdvertisedUrl": url})
        balancer = Balancer.deploy(hidden, kafka)
        host = hosts.add()
        copy = mirror(host, kafka, other_kafka, 2)
        await_shared(hosts, copy)
        name = hosts.entry(hidden)["name"]

        merged = all_status(host, "mirror", "position")
        assert (merged["succeeded"], len(merged["status"])) == (False, 1)
        assert merged["errorMessages"].startswith(f"{{{name}=no answer from {url}")
        status = host.status(copy.name)
        assert (status["healthy"], status["lag"], name in status["lastError"]) == (False, None, True)
        assert [each["name"] for each in host.get("/hosts")["hosts"] if not each["live"]] == [name]
        reply = host.request("GET", balancer.route("snapshot"))
        assert (reply.status, name in reply.text) == (503, True)
        assert name in weir("stream", "list", "--url", host.url).stderr


def test_a_host_frozen_past_its_lease_commits_and_publishes_nothing(
    serve: Serve, kafka: Cluster, other_kafka: Cluster
) -> None:
    """It wakes with offsets that are due, offsets that it commits on stopping, and a plan to make."""
    settings = connector("mirror", {"commitIntervalMs": 200}) | connector(
        "lazy", {"commitIntervalMs": 3_600_000}
    )
    settings |= {"connector.balancer.commitIntervalMs": 3_600_000, "connectorNames": "mirror,lazy,balancer"}
    hosts = Hosts(serve, kafka, 1, settings)
    sleeper = hosts.members[0]
    balancer = Balancer.deploy(sleeper, kafka)
    balancer.host = heir = hosts.add()
    copies = [mirror(heir, kafka, other_kafka, 2, through) for through in ("mirror", "lazy")]
    for copy in copies:
        await_shared(hosts, copy)
        send(copy, 0)
        await_arrival(copy, 10)
    balancer.show(ring(3))
    first = balancer.published(1)
    assert hosts.runners(balancer.name) == [sleeper]
    name = hosts.entry(sleeper)["name"]

    def commits() -> list[object]:
        own = kafka.committed(f"weir-balancer-weir-{balancer.name}")
        return [own, *(copy.committed() for copy in copies)]

    with frozen(sleeper), ThreadPoolExecutor(40) as pool:
        waiting = [pool.submit(all_status, heir, "mirror", "position") for _ in range(40)]
        heir.call(
            "POST", "/datastream?stopped=true", heir.get(f"/datastream/{balancer.name}") | {"name": "x"}
        )
        assert not any(each.done() for each in waiting), "requests that wait for a host hold up no other"
        assert all(name in each.result()["errorMessages"] for each in waiting)

        for start in (10, 20):
            for copy in copies:
                send(copy, start)
        hosts.members.remove(sleeper)
        hosts.await_agreement()
        balancer.show(applied(ring(3), first))
        balancer.published(2)
        balancer.show(ring(2))
        balancer.published(3)
        for copy in copies:
            await_arrival(copy, 30)
            copy.stop()  # Kafka takes anybody's commit to a group without members.
            assert copy.committed() == {0: 30, 1: 30}
        before = commits()

    await_log(sleeper, "has stopped", 2)
    wait_until(lambda: not running(sleeper), "the woken host to end its tasks")
    hosts.members.append(sleeper)
    hosts.await_agreement()
    assert commits() == before
    epochs = [
        dict(record.headers)["weir-epoch"] for record in kafka.consume(balancer.destination, UNCOMMITTED)
    ]
    assert (balancer.sequences(), epochs) == ([1, 2, 3], ["1", "2", "2"])
    assert hosts.runners(balancer.name) == [heir]


def test_a_restarted_host_takes_up_its_own_work_without_waiting(serve: Serve, kafka: Cluster) -> None:
    hosts = Hosts(serve, kafka, 1)
    host = hosts.members[0]
    run_stream(host, "s")
    hosts.await_group()
    host.restart()
    assert running(host) == {"s_0": "s"}, "though its dead self is in the group for 10 s yet"
    assert [each["instance"] for each in host.get("/hosts")["hosts"]] == [instance(host)]

    other = hosts.add()
    hosts.await_running({"s": 2})
    host.restart()
    assert running(host) == {"s_0": "s"}
    hosts.await_agreement(timeout=5)
    assert other.log().count("starting task") == 1
