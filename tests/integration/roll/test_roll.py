"""`weir roll` and `weir broker ok-to-stop` on four real brokers."""

import json
import signal
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from support import Cluster, Host, unique, wait_until, wire
from support.applying import SMALL_FETCHES, Site, writing
from support.brokers import has_ended
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE, lists
from support.executor import Executor
from support.rolling import Rolls, watching_isrs

RACKS = ["a", "b", "c $(touch hacked)", "a"]
LISTS = [[1, 2, 3], [2, 3, 4], [3, 1, 2], [4, 3, 2], [2, 1, 3], [3, 4, 2]]
SESSION_SLOTS = 200
AT_ONCE = ("--yes", "--settle", "0s")


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster]) -> Cluster:
    # On a busy machine, a broker that is merely slow must not drop out of the ISRs.
    properties = {
        "broker.session.timeout.ms": 15_000,
        "max.incremental.fetch.session.cache.slots": SESSION_SLOTS,
    }
    return clean_kafka(brokers=4, racks=RACKS, properties={**SMALL_FETCHES, **properties})


@pytest.fixture
def rolls(cluster: Cluster, tmp_path: Path) -> Iterator[Rolls]:
    with closing(Rolls(cluster, tmp_path)) as opened:
        yield opened


@pytest.fixture
def topic(cluster: Cluster) -> str:
    """Two of its partitions are not led by their first replica."""
    name = cluster.create_topic(unique("orders"), replicas=LISTS, configs={"min.insync.replicas": 2})
    wanted = [[2, 1, 3], [4, 3, 2], *LISTS[2:]]
    for partition in (0, 1):
        wire.reassign(cluster.address(), name, partition, wanted[partition])
    wait_until(lambda: lists(cluster, name) == wanted, "the new order")
    return name


def blockers(rolls: Rolls, *args: object) -> Any:
    """The answer is unknown, with none, while a broker is slow to answer."""
    return wait_until(lambda: rolls.verdict(*args, status=3)["blockers"], "a blocker")


def test_a_roll_under_a_producer_outlasts_a_killed_weir(cluster: Cluster, rolls: Rolls, topic: str) -> None:
    before = rolls.layout()
    rolls.verdict("--rack", "a", "--wait", "1m", status=0)
    pids = {broker: cluster.pid(broker) for broker in cluster.ids}
    (rolls.folder / "hold-2").touch()
    (rolls.folder / "kill-3").touch()  # It is started again while Kafka still lists it.
    with writing(cluster, topic, size=500, per_second=50) as keys, watching_isrs(cluster, topic) as sizes:
        first = rolls.start("--exec", rolls.restart, "--settle", "1s", terminal=True)
        first.says("Begin?")
        assert "1, 4" in first.output and not rolls.status()
        first.type("y\n")
        wait_until(
            lambda: first.process.poll() is not None or rolls.node(2).get("left"), "broker 2 to leave", 400
        )
        assert first.process.poll() is None, first.output
        first.process.kill()
        wait_until(lambda: not cluster.pid(2), "its process to end", 240)

        assert [node["state"] for node in rolls.status()["nodes"]] == ["done", "started", "waiting", "done"]
        assert all(each.replicas[0] != 2 for each in cluster.partitions(topic))
        assert rolls.verdict(2, "--wait", "1m", status=0)["down"] == [2]  # Once all brokers know.
        assert blockers(rolls, 3)[0]["class"] == "under-min-isr"
        plan = Site(cluster, rolls.folder).file((topic, 2, [1, 3, 2]))
        assert "a rolling restart has not ended" in rolls.weir("apply", plan, "--yes", status=1)
        assert "a rolling restart has not ended" in rolls.weir("roll", "--exec", "true", "-y", status=1)

        (rolls.folder / "hold-2").unlink()
        assert "The roll is done" in rolls.weir("roll", "--resume", "--exec", rolls.restart)

    assert sorted(rolls.begun()) == [f"{n} broker {cluster.address(n)} {RACKS[n - 1]}" for n in cluster.ids]
    assert not list(rolls.folder.rglob("hacked"))
    assert all(cluster.pid(broker) not in (None, pid) for broker, pid in pids.items())
    assert sizes == {2, 3}
    assert keys and {record.key for record in cluster.consume(topic)} == set(keys)
    rolls.leaves(before)


def test_a_lagging_follower_stops_it(cluster: Cluster, rolls: Rolls, topic: str) -> None:
    site = Site(cluster, rolls.folder)
    lagging = site.topic([1, 2, 3], min_insync_replicas=2, **{FOLLOWER_LIST: "0:3"})
    site.set_rates(3, {FOLLOWER_RATE: 1})
    cluster.stop(3)
    site.fill(lagging, 0, 4096)
    cluster.start(3)
    wait_until(lambda: all(len(each.isr) == 3 for each in cluster.partitions(topic)), "broker 3")
    before = rolls.layout()

    def blocked() -> bool:
        found = blockers(rolls, "--rack", "a")
        return [each["topic"] for blocker in found for each in blocker["partitions"]] == [lagging]

    wait_until(blocked, "that partition alone to be in the way")
    text = rolls.weir("roll", 1, "--exec", rolls.restart, "--timeout", "2s", *AT_ONCE, status=3)
    assert "Reason: after 2s, it is not safe to stop broker 1" in text and f"{lagging}-0" in text
    assert not rolls.begun()
    rolls.leaves(before)
    assert "The roll is cancelled" in rolls.weir("roll", "--cancel")

    site.set_rates(3, {FOLLOWER_RATE: None})
    assert rolls.verdict("--rack", "a", "--wait", "100s", status=0)["brokers"] == [1, 4]


def test_a_command_that_restarts_nothing_stops_it_and_holds_plans_back(
    cluster: Cluster, rolls: Rolls, topic: str, serve: Callable[..., Host]
) -> None:
    host = serve(kafka=cluster)
    rolls.state_topic = host.state_topic
    plans = cluster.create_topic(unique("plans"), replication=3)
    executor = Executor(host, cluster, unique("executor"), plans, unique("events"))
    executor.create({"executor.mode": "auto"})
    executor.wait_for("idle")
    before = rolls.layout()[topic]
    runs = rolls.folder / "runs"

    def stops(*args: object) -> str:
        """With the command that comes last."""
        text = rolls.weir("roll", *args[:-1], "--exec", f"echo >> {runs}; {args[-1]}", *AT_ONCE, status=1)
        wait_until(lambda: rolls.layout()[topic] == before, "the lists and leaders to be as before")
        return text

    rolls.weir("roll", 2, "--exec", "false", *AT_ONCE, status=1)
    assert rolls.status()["stop"] == {
        "cause": "command",
        "why": "the command for broker 2 ended with status 1.",
    }
    nothing = "the command for broker 2 ended with status 0, but the broker has not restarted"
    assert nothing in stops("--resume", "--rerun", "--timeout", "5s", "true")
    assert nothing in stops("--resume", "true")
    assert nothing in stops("--resume", "--assume-restarted", "true")
    assert len(runs.read_text()) == 1

    assert "roll-stopped" in rolls.weir("check", status=None)
    executor.publish(1, topic, {2: [1, 3, 2]})
    assert "a rolling restart has stopped" in executor.wait_for("waiting", 1)["why"]
    assert rolls.layout()[topic] == before
    rolls.weir("roll", "--cancel")
    executor.wait_for("idle", 1, "done")


def test_a_session_that_followers_displace_is_no_restart(cluster: Cluster, rolls: Rolls) -> None:
    broker = cluster.address(3)

    def sessions(count: int, follower: int = -1) -> list[int]:
        return [wire.fetch_session(broker, follower=follower) for _ in range(count)]

    def close(ids: list[int]) -> None:
        for each in filter(None, ids):
            wire.fetch_session(broker, close=each)

    # Followers' sessions fill the cache, so that the one to make way for another is weir's.
    filling = sessions(SESSION_SLOTS, follower=9)
    try:
        close(filling[:16])
        run = rolls.start(3, "--exec", "true", "--timeout", "8s", *AT_ONCE)
        run.says("Running the command")
        filling += (later := sessions(40, follower=9))
        close(later[:8])
        assert "restarted" in run.ends(1)
        assert rolls.status()["stop"]["cause"] == "command"
    finally:
        close(filling)


def test_ctrl_c_spares_the_command_and_the_timeout_does_not(rolls: Rolls, topic: str) -> None:
    before = rolls.layout()
    pid = rolls.folder / "pid"
    run = rolls.start(3, "--exec", f"sleep 600 & echo $! > {pid}; wait", "--timeout", "5s", *AT_ONCE)
    wait_until(lambda: pid.exists() and pid.read_text(), "the command")
    run.process.send_signal(signal.SIGINT)
    assert "was still running after 5s, and weir ended it" in " ".join(run.ends(1).split())
    wait_until(lambda: has_ended(int(pid.read_text())), "the command's child to end")
    rolls.leaves(before)


def test_what_can_never_be_safe_and_bad_input_change_nothing(cluster: Cluster, rolls: Rolls) -> None:
    single = cluster.create_topic(unique("single"), replicas=[[4]])
    [blocker] = rolls.verdict(4, "--wait", "1h", status=3)["blockers"]
    assert (blocker["class"], blocker["partitions"][0]["topic"]) == ("never-safe", single)
    assert rolls.verdict(4, "--allow-downtime", status=0)["allowed"] == [blocker]
    assert "a quorum of 1 controller can spare none" in rolls.weir("broker", "ok-to-stop", 1000, status=3)
    assert "--allow-downtime" in rolls.weir("roll", "--exec", "true", "--yes", status=3)

    refusals: list[tuple[tuple[object, ...], str]] = [
        (("broker", "ok-to-stop"), "name the brokers"),
        (("broker", "ok-to-stop", 1, 9), "no broker or controller 9"),
        (("roll", "--rack", "z", "--exec", "true"), 'no broker is in the rack "z"'),
        (("roll", "--rack", " ", "--exec", "true"), "--rack"),
        (("roll", "", "--exec", "true"), "is not a broker id"),
        (("roll", 1), "give the command"),
        (("roll", 1, "--exec", "true"), "--yes"),
        (("roll", 1, "--resume", "--exec", "true"), "takes no brokers"),
        (("roll", "--rerun", "--exec", "true"), "--rerun has no effect"),
    ]
    for args, words in refusals:
        assert words in rolls.weir(*args, status=2)
    assert "has had no roll" in rolls.weir("roll", "--cancel", status=3)
    assert json.loads(rolls.weir("roll", "--status", "--json"))["roll"] is None
    assert not cluster.partitions(rolls.state_topic)
