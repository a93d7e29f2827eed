"""Hosts that share one cluster's datastreams, while none of them fails."""

import json
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Cluster, Host, certificates, unique, wait_until, weir
from support.balancer import Balancer, ring
from support.copying import QUICK, Copy, connector, first_arrivals, numbers
from support.echo import await_log, echo_stream, run_stream
from support.hosts import Hosts, all_status, instance, running

Serve = Callable[..., Host]


def test_three_hosts_share_the_datastreams(serve: Serve, kafka: Cluster) -> None:
    hosts = Hosts(serve, kafka, 3)
    a, b, c = hosts.members
    a.call("POST", "/datastream", echo_stream("each"))
    b.call("POST", "/datastream", echo_stream("six", {"maxTasks": 6}))
    for number, host in enumerate(hosts.members):
        host.call("POST", "/datastream", echo_stream(f"one{number}", connector="solo"))
        assert hosts.members[number - 1].get(f"/datastream/one{number}"), "it is there at once"
    hosts.await_running({"each": 3, "six": 6, "one0": 1, "one1": 1, "one2": 1})
    hosts.await_agreement()
    hosts.await_group()

    tasks = {hosts.entry(host)["name"]: sorted(running(host)) for host in hosts.members}
    assert [len(names) for names in tasks.values()] == [4, 4, 4]
    assert list(tasks) == [f"{socket.gethostname()}:{host.url.rsplit(':', 1)[1]}" for host in hosts.members]
    copying = {name: [task for task in names if not task.startswith("one")] for name, names in tasks.items()}
    for host in hosts.members:
        entry = hosts.entry(host)
        assert (entry["url"], entry["live"], entry["error"]) == (host.url, True, None)
        assert sorted(task["name"] for task in entry["tasks"]) == tasks[entry["name"]]
        counts = {"echo.numDatastreams": 2, "echo.numDatastreamTasks": 9, "numHosts": 3}
        counts |= {"solo.numDatastreams": 3, "solo.numDatastreamTasks": 3}
        assert host.metrics().items() >= counts.items()

        six = host.status("six")
        assert (six["tasks"], six["lag"], six["healthy"], six["hosts"]) == (6, 42, True, list(tasks))
        merged = all_status(host, "echo", "by_host")
        assert (merged["succeeded"], merged["errorMessages"], merged["status"]) == (True, "{}", copying)
        assert sorted(all_status(host, "echo", "joined")["status"]) == sorted(sum(copying.values(), []))
        assert host.diag("echo", "joined") == copying[entry["name"]]
        assert [host.diag("solo", "state", datastream=f"one{n}") for n in range(3)] == [
            [f"one{n}_0"] for n in range(3)
        ]

    b.action("each", "pause")
    assert hosts.runners("each") == []
    c.action("each", "resume")
    c.call("PUT", "/datastream/six", a.get("/datastream/six") | {"metadata": {"owner": "x", "maxTasks": "2"}})
    a.call("DELETE", "/datastream/one1")
    assert b.request("GET", "/datastream/one1").status == 404
    hosts.await_running({"each": 3, "six": 2, "one1": 0})


def test_one_of_twenty_racing_creates_wins_and_outlasts_compaction(serve: Serve, kafka: Cluster) -> None:
    eager = "segment.ms=200;min.cleanable.dirty.ratio=0.01;delete.retention.ms=200"
    hosts = Hosts(serve, kafka, 3, {"persisted.data.kafka.topic.additional.configs.map": eager})
    topic = hosts.members[0].state_topic
    together = threading.Barrier(20)

    def create(name: str, racer: int) -> int:
        together.wait()
        stream = echo_stream(name, {"racer": racer})
        return hosts.members[racer % 3].request("POST", "/datastream?stopped=true", stream).status

    def writes(name: str) -> list[str]:
        records = kafka.consume(topic)
        return [each.value for each in records if each.value and str(each.key).endswith(f"/weir/{name}")]

    # Until the log shows a race between hosts. The topic's last segment is never compacted.
    winners: dict[str, str] = {}

    def raced() -> bool:
        name = f"race{len(winners)}"
        with ThreadPoolExecutor(20) as pool:
            statuses = list(pool.map(create, [name] * 20, range(20)))
        assert_one_winner(statuses)
        winners[name] = str(statuses.index(201))
        return len(writes(name)) > 1

    def compacted() -> bool:
        hosts.members[0].call("POST", "/datastream?stopped=true", echo_stream(unique("roll")))
        return all(len(writes(name)) == 1 for name in winners)

    wait_until(raced, "two hosts to write at once")
    wait_until(compacted, "the losers to be compacted away")
    hosts.add()  # It reads only what compaction has left.
    for name, racer in winners.items():
        assert json.loads(writes(name)[0])["datastream"]["metadata"]["racer"] == racer
        assert {host.get(f"/datastream/{name}")["metadata"]["racer"] for host in hosts.members} == {racer}


def assert_one_winner(statuses: list[int]) -> None:
    if sorted(statuses) != [201] + [409] * 19:
        raise RuntimeError(statuses)  # To wait_until, an AssertionError means "not yet".


def test_a_host_joins_and_leaves_disturbing_only_its_own_work(serve: Serve, kafka: Cluster) -> None:
    hosts = Hosts(serve, kafka, 2)
    old = list(hosts.members)
    counts = {"four": 4, "pair": 2} | {f"one{number}": 1 for number in range(6)}
    for name, count in counts.items():
        old[0].call(
            "POST", "/datastream", echo_stream(name, {"maxTasks": count}, "solo" if count == 1 else "echo")
        )
    hosts.await_running(counts)
    before = [set(running(host)) for host in old]

    def stopped(host: Host) -> list[str]:
        return sorted(line.split()[-2] for line in host.log().splitlines() if line.endswith(" commits"))

    new = hosts.add()
    hosts.await_running(counts)
    hosts.await_group()
    moved = sorted(running(new))
    assert [len(running(host)) for host in hosts.members] == [4, 4, 4]
    assert sorted(stopped(old[0]) + stopped(old[1])) == moved
    assert [set(running(host)) for host in old] == [tasks - set(moved) for tasks in before]

    leaver = hosts.leader()
    hosts.members.remove(leaver)
    undisturbed = [stopped(host) for host in hosts.members]
    assert leaver.terminate() == 0
    deadline = time.monotonic() + 9  # A session and a lease last 10 s.
    hosts.await_running(counts, timeout=8)
    assert [stopped(host) for host in hosts.members] == undisturbed
    hosts.await_agreement(timeout=deadline - time.monotonic())


def test_stop_and_delete_wait_for_tasks_on_other_hosts(serve: Serve, kafka: Cluster, tmp_path: Path) -> None:
    hosts = Hosts(serve, kafka, 2)
    hosts.await_group()
    leader = hosts.leader()
    [follower] = [host for host in hosts.members if host is not leader]
    (hold := tmp_path / "hold").touch()
    names = [f"s{number}" for number in range(4)]
    for name in names:
        leader.call(
            "POST", "/datastream", echo_stream(name, {"echo.fault": "hang", "echo.while": hold}, "solo")
        )
    hosts.await_running(dict.fromkeys(names, 1))
    stopping, deleting = running(follower).values()
    for name in (stopping, deleting):
        await_log(follower, f"echo: hang of {name}")

    with ThreadPoolExecutor() as pool:
        stop = pool.submit(leader.action, stopping, "stop")
        leader.call("DELETE", f"/datastream/{deleting}")  # It waits 5 s in vain.
        assert [leader.status(name)["status"] for name in (stopping, deleting)] == ["STOPPING", "DELETING"]
        assert not stop.done()
        hold.unlink()
        stop.result()
    assert f"echo: {stopping}_0 commits" in follower.log()
    assert leader.status(stopping)["status"] == "STOPPED"
    wait_until(lambda: leader.request("GET", f"/datastream/{deleting}").status == 404, "the deletion")
    assert f"echo: {deleting}_0 commits" in follower.log()


def test_any_host_tells_of_faults_and_connectors_elsewhere(
    serve: Serve, kafka: Cluster, tmp_path: Path
) -> None:
    hosts = Hosts(serve, kafka, 1, {"connectorNames": "echo"})
    plain, special = hosts.members[0], hosts.add({"connectorNames": "echo,solo"})
    (fault := tmp_path / "fault").touch()
    run_stream(special, "s", {"echo.fault": "throw", "echo.while": fault}, "solo")
    wait_until(lambda: plain.status("s")["lastError"] == "the disk is on fire", "the other host's error")
    assert (plain.status("s")["healthy"], plain.status("s")["hosts"]) == (
        False,
        [hosts.entry(special)["name"]],
    )
    assert special.terminate() == 0
    wait_until(lambda: "no connector 'solo'" in str(plain.status("s")["lastError"]), "the lack of a host")


def test_offsets_are_merged_and_reset_from_any_host(
    serve: Serve, kafka: Cluster, other_kafka: Cluster
) -> None:
    hosts = Hosts(serve, kafka, 3, connector("mirror", QUICK))
    topic = kafka.create_topic(unique("copy"), 2)
    hosts.members[0].create(topic, "mirror", kafka.url(topic), other_kafka.url("*"), {"maxTasks": 2})
    hosts.await_running({topic: 2})
    runners = hosts.runners(topic)
    [idle] = [host for host in hosts.members if host not in runners]
    copies = [Copy(host, kafka, other_kafka, topic, topic, "mirror") for host in (idle, *runners)]
    wait_until(lambda: [len(copy.positions()) for copy in copies] == [0, 1, 1], "a partition for each task")
    assert len(copies[0].state()["assignedTopicPartitions"]) == 1
    for partition in (0, 1):
        kafka.produce(topic, numbers(3 + partition), partition=partition)

    def merged() -> bool:
        [entry] = all_status(idle, "mirror", "consumer_offsets")["status"]
        assert (entry["datastreamName"], entry["committedOffsets"]) == (topic, {topic: {"0": 3, "1": 4}})
        return True

    wait_until(merged, "one entry with both partitions")
    assert sorted(map(len, all_status(idle, "mirror", "position")["status"].values())) == [0, 1, 1]

    copies[0].pause("*")
    wait_until(lambda: all(copy.state()["manualPausedPartitions"] for copy in copies[1:]), "the pause")
    for partition in (0, 1):
        kafka.produce(topic, ["666", "7"], partition=partition)
        where = ("--partition", f"{topic}-{partition}", "--to", 4 + partition)
        weir("stream", "reset-offsets", topic, *where, "--url", idle.url)
    copies[1].resume("*")
    copies[0].await_ends([4, 5])
    assert first_arrivals(other_kafka, topic) == {0: [0, 1, 2, 7], 1: [0, 1, 2, 3, 7]}
    copies[0].stop()
    assert copies[0].committed() == {0: 5, 1: 6}


def test_any_host_answers_for_a_balancer_over_tls_with_tokens(
    serve: Serve, kafka: Cluster, tmp_path: Path
) -> None:
    certificates.issue(tmp_path, "ca", None, authority=True)
    certificates.issue(tmp_path, "host", "ca", hosts="IP:127.0.0.1")
    secure = {"httpToken": "write-0123456789abcdef", "httpReadToken": "read-0123456789abcdef"}
    secure |= {"httpTls.ca": tmp_path / "ca.pem", "httpTls.certificate": tmp_path / "host.pem"}
    hosts = Hosts(serve, kafka, 1, secure | {"httpTls.key": tmp_path / "host.key"})
    balancer = Balancer.deploy(hosts.members[0], kafka)
    runner, other = hosts.members[0], hosts.add()
    assert hosts.entry(other)["url"].startswith("https://") and hosts.runners(balancer.name) == [runner]
    balancer.host = other
    balancer.show(ring(3))
    assert balancer.published(1) == other.get(balancer.route("plan"))
    assert other.get(balancer.route("snapshot")) == runner.get(balancer.route("snapshot"))

    demote = balancer.route("brokers/2?action=demote&for=1h")
    reader = {"Authorization": f"Bearer {secure['httpReadToken']}"}
    assert other.request("GET", balancer.route("snapshot"), headers=reader).status == 200
    assert other.request("POST", demote, headers=reader).status == 403
    assert other.call("POST", demote) == runner.get(balancer.route("brokers")) != []
    unknown = other.request("POST", balancer.route("brokers/9?action=demote"))
    assert (unknown.status, "no broker 9" in unknown.text) == (404, True)

    stranger = serve(kafka=kafka, settings=runner.settings | {"httpToken": "other-0123456789abcdef"})
    refused = stranger.request("GET", balancer.route("snapshot"))
    assert (refused.status, "same httpToken" in refused.text) == (503, True)


def test_a_url_that_leads_to_another_host_is_named_and_does_not_loop(serve: Serve, kafka: Cluster) -> None:
    hosts = Hosts(serve, kafka, 1)
    first = hosts.members[0]
    run_stream(first, "here", connector="solo")
    second = hosts.add({"httpAdvertisedUrl": first.url.replace("127.0.0.1", "localhost") + "/"})
    run_stream(second, "there", connector="solo")
    wait_until(lambda: first.status("there")["hosts"] == [instance(second)], "its place")
    reply = first.request("GET", "/diag?q=status&type=connector&scope=solo&content=state&datastream=there")
    assert (reply.status, "httpAdvertisedUrl" in reply.text) == (503, True)
    assert (hosts.entry(second)["live"], first.status("there")["healthy"]) == (False, False)
    assert second.status("here")["healthy"]

    for url in ("host:80", "http://user:hunter2@host"):
        said = weir("serve", "--check", "--override", f"httpAdvertisedUrl={url}", status=2).stderr
        assert "httpAdvertisedUrl" in said and "hunter2" not in said


def test_an_assignment_is_rebuilt_if_damaged_and_left_if_newer(serve: Serve, kafka: Cluster) -> None:
    host = Hosts(serve, kafka, 1).members[0]
    run_stream(host, "old")
    kafka.produce(host.state_topic, ["v1/value/100/a/assignments/weir|{"], "-K|")
    await_log(host, "the stored assignment is damaged")
    await_log(host, "echo: old_0 runs", 2)

    kafka.produce(host.state_topic, ['v1/value/200/b/assignments/weir|{"version":2}'], "-K|")
    await_log(host, "the stored assignment is from a newer weir")
    host.call("POST", "/datastream", echo_stream("new"))
    wait_until(lambda: "newer weir" in str(host.status("new")["lastError"]), "the cause")
    assert running(host) == {"old_0": "old"}
    assert host.terminate() == 0
    stored = [
        each for each in kafka.consume(host.state_topic) if each.value and "assignments/" in str(each.key)
    ]
    assert stored[-1].value == '{"version":2}'
