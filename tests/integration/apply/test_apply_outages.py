"""`weir apply` when brokers are down or lag, and when ACLs are missing."""

import json

import pytest
from support import wait_until
from support.applying import CRAWL, FAST, SMALL_FETCHES, writing
from support.cluster import FOLLOWER_RATE, LEADER_RATE

IMPATIENT = ("--stall-after", "3s")


@pytest.fixture
def cluster(clean_kafka):
    properties = {**SMALL_FETCHES, "broker.session.timeout.ms": 6000}
    return clean_kafka(
        brokers=4, racks=["a", "b", "c", "b"], secure=True, authorizer=True, properties=properties
    )


def test_f05_a_dead_brokers_replicas_are_replaced_while_at_min_isr(site):
    lists = [[1, 2, 3], [2, 3, 1], [3, 1, 2], [2, 1, 3]]
    topic = site.topic(*lists, kib=128, min_insync_replicas=2)
    site.cluster.stop(2, kill=True)
    wait_until(lambda: all(len(p.isr) == 2 for p in site.cluster.partitions(topic)), "min ISR")

    plan = site.plan("--remove-brokers", 2, "--goals", "none")
    with writing(site.cluster, topic, size=10, per_second=100) as keys:
        site.apply(plan, "--yes")
    wanted = {
        e["partition"]: e["replicas"]
        for e in json.loads(plan.read_text())["partitions"]
        if e["topic"] == topic
    }
    assert [set(replicas) for replicas in wanted.values()] == [{1, 3, 4}] * 4
    site.settles(topic, *(wanted[index] for index in range(4)))
    assert {record.key for record in site.cluster.consume(topic)} == {None, *keys}
    site.leaves_throttles({})

    assert "broker 2 is down" in site.apply("--rollback", "--yes", status=3)
    site.settles(topic, *(wanted[index] for index in range(4)))
    assert site.marks() == [(2, "removed")]


def test_f14_a_move_that_cannot_end_is_named_with_its_cause(site):
    topic = site.topic([1, 2], kib=1024)
    plan = site.file((topic, 0, [2, 3]))
    run = site.start(plan, "--yes", *CRAWL, *IMPATIENT)
    site.copying(3, topic)
    site.cluster.stop(3)
    run.says("broker 3 is down")
    run.says("weir apply --cancel")
    wait_until(lambda: site.status()["execution"]["state"] == "stalled", "the status to say so")
    assert f"{topic}-0" in site.apply("--status")

    # It goes on when the broker is back, and stalls again when one that stays is down.
    site.cluster.start(3)
    wait_until(
        lambda: all(len(p.isr) == 3 for p in site.cluster.partitions("__weir_state")), "the state topic"
    )
    site.cluster.stop(2)
    run.says("broker 2 is down")
    said = site.apply("--cancel", status=1)
    assert "still set on broker 2" in said
    run.ends(1)
    assert site.lists(topic) == [[1, 2]] and site.moving() == {}

    # Once it is replaced, its rates are remembered but fail no run.
    assert "still set on broker 2" in site.apply(site.plan("--remove-brokers", 2, "--goals", "none"), "--yes")

    site.cluster.start(2)
    assert site.throttles()[2][LEADER_RATE] == "1024"
    site.apply("--resume")
    site.leaves_throttles({})


def test_f14_a_throttle_below_the_write_rate_is_named(site):
    topic = site.topic([1, 2], kib=1024)
    with writing(site.cluster, topic, size=1000, per_second=300):
        run = site.start(site.file((topic, 0, [2, 3])), "--yes", "--throttle", "100KiB/s", *IMPATIENT)
        run.says("of writes, more than the throttle of 100.0 KiB/s")
        cause = f"{topic}-0 has stalled: it is written to as fast as it is copied"
        wait_until(lambda: cause in site.apply("--status"), "the status to name the cause")
        site.apply(*FAST)
        run.ends()
    site.settles(topic, [2, 3])


def test_nothing_starts_on_a_broker_whose_lagging_replica_leaves_a_partition_at_min_isr(site):
    # Broker 3 misses some writes, and a throttle then keeps it from catching up.
    lagging = site.topic([1, 3], min_insync_replicas=1, follower_replication_throttled_replicas="0:3")
    site.cluster.set_topic_configs(lagging, {"leader.replication.throttled.replicas": "0:1"})
    site.set_rates(1, {LEADER_RATE: 1024})
    site.set_rates(3, {FOLLOWER_RATE: 1024})
    site.cluster.stop(3)
    site.fill(lagging, 0, 2048)
    site.cluster.start(3)
    topic = site.topic([2], kib=8)
    assert site.cluster.partitions(lagging)[0].isr == [1]

    run = site.start(site.file((topic, 0, [3])), "--yes")
    run.says("--ignore-min-isr")
    assert f"{lagging}-0" in run.output and site.lists(topic) == [[2]]
    run.process.terminate()
    run.ends(1)
    site.apply("--resume", "--ignore-min-isr")
    site.settles(topic, [3])


def test_each_missing_acl_is_named_before_anything_changes(site):
    cluster = site.cluster
    topic = site.topic([1], kib=64)
    config = site.folder / "client.properties"
    config.write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=weir\nsasl.password=weir-secret\n"
    )
    cluster.allow("weir", "Describe", "Cluster")
    cluster.allow("weir", "Describe", "Topic", "*")
    cluster.allow("weir", "Create,Read,Write,DescribeConfigs", "Topic", "__weir_state")
    plan = site.file((topic, 0, [2]))

    def attempt(status):
        via = cluster.listener("SASL_PLAINTEXT")
        return site.start(plan, "--yes", "--command-config", config, via=via).ends(status)

    missing = {
        f"--operation {operation} {flag}": (operation, resource, name)
        for resource, name, flag, operations in (
            ("Cluster", "kafka-cluster", "--cluster", ("Alter", "DescribeConfigs", "AlterConfigs")),
            ("Topic", topic, f"--topic {topic}", ("DescribeConfigs", "AlterConfigs")),
        )
        for operation in operations
    }

    def named():
        said = attempt(1)
        return next((words for words in missing if words in said), None)

    while missing:
        words = wait_until(named, f"one of {list(missing)}")
        assert site.lists(topic) == [[1]] and site.throttles() == {}
        cluster.allow("weir", *missing.pop(words))
    wait_until(lambda: attempt(0), "the last ACL to reach every broker")
    site.settles(topic, [2])
