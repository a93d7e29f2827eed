"""Killing, interrupting, steering and undoing `weir apply`."""

import json
import signal
import socket

import pytest
from support import wait_until
from support.applying import CRAWL, FAST, SMALL_FETCHES
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE, LEADER_RATE
from support.gate import ALTER_CONFIGS, ALTER_REASSIGNMENTS, Gate


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(brokers=3, properties=SMALL_FETCHES)


def holds_moves_of(topic):
    return lambda key, request: key == ALTER_REASSIGNMENTS and topic.encode() in request


def test_f16_a_run_that_is_killed_at_each_stage_is_finished_from_elsewhere(site):
    topic = site.topic([1, 2], [2, 1], [1, 2], kib=1024)
    site.set_rates(3, {FOLLOWER_RATE: 70_000_000})
    before = site.throttles()
    wanted = [[3, 2], [3, 1], [1, 3]]
    plan = site.file(*((topic, index, replicas) for index, replicas in enumerate(wanted)))

    with Gate(site.cluster.address(), holds_moves_of(topic)) as gate:
        run = site.start(plan, "--yes", "--concurrency", 2, *CRAWL, via=gate.address)
        gate.wait()
        run.kill()
    assert site.throttles()[3][FOLLOWER_RATE] == "1024" and FOLLOWER_LIST in site.throttles()[topic]
    assert site.moving() == {}

    run = site.start("--resume")
    site.copying(3, topic)
    run.kill()
    assert "Waiting for the lease" in run.output
    assert 1 <= len(site.moving()) <= 2

    def holds_clean_up(key, _request):
        return key == ALTER_CONFIGS and site.lists(topic) == wanted

    with Gate(site.cluster.address(), holds_clean_up) as gate:
        run = site.start("--resume", *FAST, via=gate.address)
        gate.wait()
        run.kill()
    assert site.throttles()[3][FOLLOWER_RATE] == str(100 << 20) and topic in site.throttles()

    assert "3 of 3 done" in site.apply("--resume")
    site.settles(topic, *wanted)
    site.leaves_throttles(before)
    assert len(site.cluster.consume(topic)) == 3 * 1024
    assert site.status()["holder"] is None


def test_a_second_run_is_refused_and_a_cancel_restores_the_lists_in_order(site):
    topic = site.topic([1, 2], [2, 1], kib=1024)
    plan = site.file((topic, 0, [3, 2]), (topic, 1, [1, 3]))
    run = site.start(plan, "--yes", *CRAWL)
    wait_until(lambda: len(site.moving()) == 2, "both moves")

    holder = f"{socket.gethostname()}, pid {run.process.pid}"
    assert holder in site.status()["holder"]
    assert holder in site.apply("--status")
    for second in ([site.file((topic, 0, [2, 1])), "--yes"], ["--resume"], ["--rollback", "--yes"]):
        assert holder in site.apply(*second, status=1)

    assert "is cancelled" in site.apply("--cancel")
    assert "is cancelled" in run.ends(3)
    site.settles(topic, [1, 2], [2, 1])  # Kafka's own cancel leaves [2, 1] and [1, 2].
    assert site.moving() == {}
    site.leaves_throttles({})
    assert "No plan is running" in site.apply("--cancel", status=3)


def test_the_throttle_of_a_running_move_changes_and_a_rollback_undoes_the_run(site):
    topic = site.topic([1, 2], [2, 1], kib=1024)
    plan = site.plan("--remove-brokers", 1, "--topics", topic, "--goals", "none")
    wanted = [entry["replicas"] for entry in json.loads(plan.read_text())["partitions"]]
    site.weir("broker", "demote", 1, "--forever")
    run = site.start(plan, *CRAWL, terminal=True)
    run.says("[y/N]")
    run.type("y\n")
    run.says("░")
    run.says(" left")
    site.copying(3, topic)

    site.apply("--throttle", "2KiB/s")
    wait_until(lambda: site.throttles()[3][FOLLOWER_RATE] == "2048", "the new rate")
    assert site.moving()
    site.apply(*FAST)
    assert "broker 1 still holds 1 replica (__weir_state-0)" in run.ends(3)
    assert sorted(site.lists(topic)) == sorted(wanted)
    assert site.marks() == [(1, "demoted"), (1, "removed")]
    assert "Nothing was changed" in site.apply(plan, "--yes", status=3)

    site.apply("--rollback", status=2)
    assert sorted(site.lists(topic)) == sorted(wanted)
    site.apply("--rollback", "--yes")
    site.settles(topic, [1, 2], [2, 1])
    assert site.marks() == [(1, "demoted")]  # That one was not the plan's.
    site.leaves_throttles({})


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP], ids=["ctrl-c", "hang-up"])
def test_an_interrupted_run_starts_nothing_more_and_stays_throttled(site, stop):
    topic = site.topic([1], [1], kib=1024)
    run = site.start(site.file((topic, 0, [2]), (topic, 1, [2])), "--yes", "--concurrency", 1, *CRAWL)
    site.copying(2, topic)
    run.process.send_signal(stop)
    assert f"weir apply --resume --bootstrap-server {site.cluster.bootstrap}" in run.ends(1)
    assert site.status()["holder"] is None
    assert site.throttles()[1][LEADER_RATE] == "1024"
    assert site.moving() == {(topic, 0): [2]}

    if stop == signal.SIGHUP:
        site.apply("--cancel")
        site.settles(topic, [1], [1])
    else:
        site.apply(*FAST)
        site.settles(topic, [2], [1])
        assert "No process is running it" in site.apply("--status")
        site.apply("--resume")
        site.settles(topic, [2], [2])
    site.leaves_throttles({})


def test_the_lease_outlasts_a_request_that_gets_no_answer(site):
    topic = site.topic([1], kib=64)
    with Gate(site.cluster.address(), holds_moves_of(topic)) as gate:
        run = site.start(site.file((topic, 0, [2])), "--yes", via=gate.address)
        gate.wait()
        gate.holds = lambda *_: False
        assert f"pid {run.process.pid}" in site.apply("--resume", status=1)
        run.ends()
    site.settles(topic, [2])
    site.leaves_throttles({})
