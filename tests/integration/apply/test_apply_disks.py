"""Emptying a log directory of a real broker."""

import json

import pytest
from support import wait_until, wire
from support.applying import CRAWL, FAST, SMALL_FETCHES, writing
from support.balancer import Balancer
from support.executor import QUICK, Executor


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(brokers=3, log_dirs=2, properties=SMALL_FETCHES)


@pytest.fixture(autouse=True)
def no_marks_left(site):
    yield
    site.weir("broker", "restore", 1, 2, 3)


def logs_by_directory(site, broker):
    found = {site.directory(broker, number): [] for number in (1, 2)}
    for log in wire.logs(site.cluster.address(broker)):
        found[log.directory].append(log)
    return found


def test_a_disk_is_emptied_while_producers_write(site):
    empty = site.topic([1])
    everywhere = site.topic(*[[1, 2, 3]] * 4, kib=64)  # These cannot leave the broker.
    topic = site.topic(*[[1, 2], [2, 3], [3, 1]] * 4, kib=512, min_insync_replicas=2)
    disk = site.logs(1, empty)[0].directory
    [other] = logs_by_directory(site, 1).keys() - {disk}
    before = logs_by_directory(site, 1)[disk]
    assert {log.topic for log in before} >= {topic, everywhere, empty}
    plan = site.plan("--remove-dirs", f"1:{disk}/", "--capacity", "1GiB")
    entries = [each for each in json.loads(plan.read_text())["partitions"] if each["reason"] == "remove-dir"]
    assert len(entries) == len(before)
    assert {1 in each["replicas"] for each in entries} == {True, False}, "some stay on the broker, some leave"

    with writing(site.cluster, topic, size=200, per_second=200) as keys:
        run = site.start(plan, "--yes", *CRAWL)
        wait_until(lambda: site.moving() or any(log.future for log in site.logs(1, topic)), "a copy")
        written = len(keys)
        wait_until(lambda: len(keys) > written + 100, "writes during the copy")
        site.apply(*FAST)
        assert f"Directory {disk} of broker 1 will be marked as removed" in " ".join(run.ends().split())
    assert site.logs_in(1, disk) == []  # Nor the state topic, which the run has made.
    records = site.cluster.consume(topic)
    assert sorted(record.key for record in records if record.key) == sorted(keys)
    assert len(records) == len(keys) + 12 * 512
    site.leaves_throttles({})

    # The mark holds for a file that leaves the directory to Kafka, which would take the empty one.
    assert site.marks() == [(1, "dir-removed")]
    late = site.topic([2])
    moves = site.file((late, 0, [1]))
    assert "Kafka may choose" in site.weir("verify", moves, "--max-disk", "100%", status=3).stdout
    site.apply(moves, "--yes")
    assert [log.directory for log in site.logs(1, late)] == [other]

    # Kafka does put a new partition there, so the same plan no longer ends with status 0.
    assert site.logs(1, site.topic([1]))[0].directory == disk
    assert "still holds 1 log" in site.apply(plan, "--yes", status=3)
    site.apply(site.plan("--goals", "none"), "--yes")
    assert logs_by_directory(site, 1)[disk] == []
    assert "is restored" in site.weir("broker", "restore", f"1:{disk}").stdout
    assert site.marks() == []


def test_a_rollback_clears_the_mark_and_fills_the_directory_again(site):
    topic = site.topic([2], kib=8)
    [log] = site.logs(2, topic)
    site.apply(site.plan("--remove-dirs", f"2:{log.directory}", "--goals", "none"), "--yes")
    assert logs_by_directory(site, 2)[log.directory] == []
    assert "will no longer be marked" in site.apply("--rollback", "--yes")
    assert [each.directory for each in site.logs(2, topic)] == [log.directory]
    assert site.marks() == []


def test_a_balancer_and_an_executor_empty_a_marked_directory(site, serve):
    cluster = site.cluster
    topic = site.topic([3], [3], kib=8)
    disk = site.logs(3, topic)[0].directory
    said = site.weir("broker", "remove", "3:/elsewhere", status=2).stderr
    assert "nothing was marked" in said and disk in said

    settings = {"connector.balancer.balancer.goals": "none", "connector.balancer.balancer.maxDisk": "100%"}
    host = serve("--balance", kafka=cluster, settings=QUICK | settings)
    host.create("executor", "executor", cluster.url("weir-plans"), None, {"executor.mode": "auto"})
    balancer = Balancer(host, cluster, "balancer", "weir-metrics", "weir-plans")
    balancer.wait_for("balanced")
    refused = host.request("POST", balancer.route("brokers/3?action=remove&dir=/elsewhere"))
    assert refused.status == 404 and disk in refused.text
    assert host.request("POST", balancer.route(f"brokers/3?action=demote&dir={disk}")).status == 400
    [mark] = host.call("POST", balancer.route(f"brokers/3?action=remove&dir={disk}&forever=true"))
    assert (mark["id"], mark["mark"], mark["dir"]) == (3, "dir-removed", disk)

    wait_until(lambda: logs_by_directory(site, 3)[disk] == [], "the directory to be empty", 120)
    Executor(host, cluster, "executor", "weir-plans", "weir-executions").wait_for("idle", plan="empty")
    assert host.get(balancer.route("brokers")) == [mark]
    assert host.call("POST", balancer.route(f"brokers/3?action=restore&dir={disk}")) == []
