"""What `weir apply` must not do to a cluster, and when it may call a run a success."""

import json
import shlex
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support import wait_until, wire
from support.applying import CRAWL, FAST, SMALL_FETCHES
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE, LEADER_LIST

STATE = "__weir_state"


@pytest.fixture
def cluster(clean_kafka):
    properties = {
        **SMALL_FETCHES,
        "min.insync.replicas": 2,
        "log.retention.check.interval.ms": 500,
        "log.initial.task.delay.ms": 500,
    }
    return clean_kafka(brokers=4, log_dirs=2, properties=properties)


def interrupt(run):
    run.process.send_signal(signal.SIGINT)
    return run.ends(1)


def test_the_next_run_or_a_cancel_removes_the_throttles_of_a_run_whose_state_was_lost(site):
    theirs = site.topic([1, 2], leader_replication_throttled_replicas="0:1")
    site.set_rates(4, {FOLLOWER_RATE: 70_000_000})
    before = site.throttles()

    def lose_a_run():
        topic = site.topic([1, 2], kib=1024)
        run = site.start(site.file((topic, 0, [3, 2])), "--yes", *CRAWL)
        site.copying(3, topic)
        run.kill()
        site.cluster.delete_topic(STATE)
        return topic

    def end_its_move(topic):
        wire.reassign(site.cluster.address(), topic, 0, [2, 1])
        wait_until(lambda: not site.moving() and site.lists(topic) == [[2, 1]], "the end of the lost move")

    topic = lose_a_run()
    said = site.apply(site.file((theirs, 0, [2, 1])), "--yes")
    assert site.status()["execution"]["throttlesLeft"] == [1, 2, 3]
    assert f"left on brokers 1, 2, 3 and topic {topic}" in said
    assert site.throttles()[3][FOLLOWER_RATE] == "1024" and site.moving()
    end_its_move(topic)
    site.apply(site.file((theirs, 0, [1, 2])), "--yes")
    site.leaves_throttles(before)
    assert site.status()["execution"]["throttlesLeft"] == []

    topic = lose_a_run()
    assert site.status()["throttlesLeft"] == [1, 2, 3]
    assert "Once its moves have ended" in site.apply("--cancel", status=1)
    end_its_move(topic)
    assert "They are removed" in site.apply("--cancel")
    site.leaves_throttles(before)


def test_retention_goes_on_after_a_cancel_during_a_move_between_directories(site):
    topic = site.topic([1], kib=1024, min_insync_replicas=1)
    (first,) = site.logs(1, topic)
    (other,) = {site.directory(1, 1), site.directory(1, 2)} - {first.directory}
    plan = site.file({"topic": topic, "partition": 0, "replicas": [1], "log_dirs": [other]})
    run = site.start(plan, "--yes", *CRAWL)
    wait_until(lambda: any(log.future for log in site.logs(1, topic)), "the copy")

    cancel = site.start("--cancel")
    wait_until(lambda: "first finishes" in cancel.output or cancel.process.poll() is not None, "the cancel")
    site.weir("apply", *FAST, status=None)
    cancel.ends()
    run.process.wait(60)
    site.cluster.set_topic_configs(topic, {"retention.ms": 1})
    wait_until(lambda: [log.size for log in site.logs(1, topic)] == [0], "retention")
    site.leaves_throttles({})


def test_a_broker_that_is_marked_in_mid_run_gets_no_more_replicas_or_leadership(site):
    topic = site.topic([1, 2], [1, 2], [1, 2], [1, 2], kib=512)
    wanted = [[1, 3], [1, 3], [4, 2], [1, 4]]
    plan = site.file(*((topic, index, replicas) for index, replicas in enumerate(wanted)))
    run = site.start(plan, "--yes", "--concurrency", 1, *CRAWL)
    site.copying(3, topic)
    site.weir("broker", "demote", 4)
    site.weir("broker", "remove", 3)
    wait_until(lambda: (topic, 0) not in site.moving(), "the copy to the removed broker to stop")
    site.apply(*FAST)
    said = run.ends(3)
    assert f"{topic}-1 was skipped: broker 3 is marked as removed" in said
    assert f"{topic}-2 was skipped: broker 4 is marked as demoted" in said
    site.settles(topic, [1, 2], [1, 2], [1, 2], [1, 4])

    # A rollback does not fill a broker that has been removed since.
    site.weir("broker", "remove", 2)
    assert "broker 2 is marked as removed" in site.apply("--rollback", "--yes", status=3)
    assert site.lists(topic)[3] == [1, 4]
    site.apply(site.file((topic, 0, [1, 3])), "--yes", "--ignore-marks")


def test_a_resumed_run_keeps_its_capacity_and_the_hint_can_be_pasted(site):
    topic = site.topic([1, 2], [1, 2], kib=1024)
    filler = site.topic([4], [4], min_insync_replicas=1)
    config = site.folder / "my client;x.properties"
    config.write_text("")
    plan = site.file((topic, 0, [1, 4]), (topic, 1, [1, 4]))
    flags = ("--concurrency", 1, "--capacity", "8MiB", "--command-config", config)
    run = site.start(plan, "--yes", *flags, *CRAWL)
    site.copying(4, topic)
    hint = interrupt(run).split("To finish:")[1].splitlines()[0]
    for partition in (0, 1):
        site.fill(filler, partition, 4096)

    site.apply("--resume", *FAST, status=3)
    assert site.lists(topic) == [[1, 4], [1, 2]]
    assert "broker 4" in site.status()["skipped"][0]["why"]
    assert shlex.split(hint)[-2:] == ["--command-config", str(config)]


def remove_setting(cluster, topic, key):
    wire.edit_configs(cluster.address(), wire.TOPIC, topic, {key: None})


@contextmanager
def removing(cluster, topic, key):
    """As an operator does that puts a topic's settings back. Yields the values that it has removed."""
    enough, removed = threading.Event(), []

    def remove():
        while not enough.wait(2):
            if value := cluster.own_topic_configs(topic).get(key):
                remove_setting(cluster, topic, key)
                removed.append(value)

    with ThreadPoolExecutor(1) as pool:
        remover = pool.submit(remove)
        try:
            yield removed
        finally:
            enough.set()
    remover.result()


def test_removed_lists_are_put_back_and_nothing_begins_while_that_goes_on(site):
    # One list goes at a time, so that the other keeps the move from ending however late weir is.
    topic = site.topic([3, 2], [3, 2], kib=4096)
    plan = site.file((topic, 0, [3, 4]), (topic, 1, [3, 4]))
    run = site.start(plan, "--yes", "--concurrency", 1, "--stall-after", "1h", *CRAWL)
    site.copying(4, topic)
    lists = site.throttles()[topic]
    assert lists[FOLLOWER_LIST] == "0:4"
    remove_setting(site.cluster, topic, FOLLOWER_LIST)
    run.says(f"of topic {topic} during a move")
    wait_until(lambda: site.throttles()[topic] == lists, "the follower list")

    with removing(site.cluster, topic, LEADER_LIST) as removed:
        wait_until(lambda: len(removed) >= 4, "the leader list to come back again and again")
        assert set(removed[-1].split(",")) == set(lists[LEADER_LIST].split(","))
        site.apply(*FAST)
        run.says("someone keeps removing")
        wait_until(lambda: site.status()["execution"]["done"] == 1, "the running move to end")
        since = site.status()["execution"]["updatedAtMs"]
        wait_until(lambda: site.status()["execution"]["updatedAtMs"] > since, "later steps")
        assert site.lists(topic) == [[3, 4], [3, 2]]
    site.apply("--cancel")
    run.ends(3)
    site.leaves_throttles({})


def test_a_run_fails_if_a_broker_that_it_empties_or_demotes_gets_a_new_topic(site):
    topic = site.topic([4, 1], [3, 1], kib=512)
    plan = site.plan("--remove-brokers", 4, "--demote-brokers", 3, "--goals", "none")
    run = site.start(plan, "--yes", "--json", *CRAWL)
    wait_until(lambda: (topic, 0) in site.moving(), "the move")
    late = site.topic([3, 4])
    site.apply(*FAST)
    said = run.ends(3)
    report = json.loads(said[said.index('{"cluster"') :])
    causes = [f"broker 3 still leads 1 partition ({late}-0)", f"broker 4 still holds 1 replica ({late}-0)"]
    assert report["unmet"] == [{"broker": 3, "why": causes[0]}, {"broker": 4, "why": causes[1]}]
    assert report["execution"]["warnings"] == causes and report["skipped"] == []

    for again in (["--resume"], [plan, "--yes"]):
        assert causes[1] in site.apply(*again, status=3)
    site.cluster.delete_topic(late)
    site.apply("--resume")


def test_a_plain_file_that_empties_a_broker_fails_again_on_a_second_try(site):
    topic = site.topic([4, 1], kib=512)
    plan = site.file((topic, 0, [2, 1]))
    run = site.start(plan, "--yes", *CRAWL)
    wait_until(lambda: (topic, 0) in site.moving(), "the move")
    late = site.topic([4])
    site.apply(*FAST)
    cause = f"broker 4 still holds 1 replica ({late}-0)"
    assert cause in run.ends(3) and cause in site.apply(plan, "--yes", status=3)


def test_a_cancel_keeps_the_new_replica_that_the_brokers_default_minimum_needs(site):
    topic = site.topic([1, 4], kib=512)
    run = site.start(site.file((topic, 0, [3, 4])), "--yes", *CRAWL)
    site.copying(3, topic)
    site.cluster.stop(4)
    site.apply(*FAST)
    wait_until(lambda: set(site.cluster.partitions(topic)[0].isr) == {1, 3}, "the arrival to catch up")

    cancel = site.start("--cancel")
    wait_until(lambda: not site.moving() and len(site.lists(topic)[0]) == 2, "the cancel")
    site.settles(topic, [1, 3])
    site.cluster.produce(topic, ["written"], "-Xacks=all")
    site.cluster.start(4)
    for process in (cancel, run):
        process.says(f"{topic}-0 was left at [1,3]")
        assert process.process.wait(120) != 0
