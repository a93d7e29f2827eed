"""`weir apply` when brokers are down or lag, and when ACLs are missing."""

import json

import pytest
from support import wait_until, wire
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


def test_f14_a_partition_that_is_written_faster_than_the_throttle_still_moves(site):
    topic = site.topic([1, 2], kib=4096)
    with writing(site.cluster, topic, size=1000, per_second=300):
        run = site.start(site.file((topic, 0, [2, 3])), "--yes", "--throttle", "250KiB/s")
        said = run.ends()
    assert "of writes: Kafka counts the writes to moving partitions towards the rate" in said
    site.settles(topic, [2, 3])
    site.leaves_throttles({})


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


def login(site):
    config = site.folder / "client.properties"
    config.write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=weir\nsasl.password=weir-secret\n"
    )
    wire.revoke(site.cluster.address(), "weir")
    site.acls_are(set())
    return config


def test_each_missing_acl_is_named_before_anything_changes(site):
    cluster = site.cluster
    topic = site.topic([1], kib=64)
    config = login(site)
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


class Guarded:
    """A run with a login, whose first move is held and whose second waits, and its ACLs."""

    def __init__(self, site):
        self.site = site
        self.config = login(site)
        self.first, self.second = site.topic([1], kib=1024), site.topic([1], kib=8)
        self.acls = {
            "kafka-cluster": ("Cluster", "Describe,Alter,DescribeConfigs,AlterConfigs"),
            "__weir_state": ("Topic", "Describe,Create,Read,Write,DescribeConfigs"),
            **dict.fromkeys((self.first, self.second), ("Topic", "Describe,DescribeConfigs,AlterConfigs")),
        }
        for name, (resource, operations) in self.acls.items():
            site.cluster.allow("weir", operations, resource, name)
        self.all = {
            f"User:weir {operation} {resource} {name}"
            for name, (resource, operations) in self.acls.items()
            for operation in operations.split(",")
        }
        site.acls_are(self.all)
        plan = site.file((self.first, 0, [2]), (self.second, 0, [2]))
        self.run = self.start(plan, "--yes", "--concurrency", 1, *CRAWL, *IMPATIENT)
        site.copying(2, self.first)

    def start(self, *args):
        via = self.site.cluster.listener("SASL_PLAINTEXT")
        return self.site.start(*args, "--command-config", self.config, via=via)

    def revoke(self, name, *operations):
        for operation in operations:
            wire.revoke(self.site.cluster.address(), "weir", name, operation)
        resource = self.acls[name][0]
        self.site.acls_are(self.all - {f"User:weir {each} {resource} {name}" for each in operations})

    def restore(self, name):
        resource, operations = self.acls[name]
        self.site.cluster.allow("weir", operations, resource, name)
        self.site.acls_are(self.all)


def test_an_entry_that_loses_its_acl_in_mid_run_is_skipped_and_the_acl_named(site):
    guarded = Guarded(site)
    guarded.revoke("kafka-cluster", "Alter")
    site.apply(*FAST)
    assert "--operation Alter --cluster" in " ".join(guarded.run.ends(3).split())
    assert [site.lists(guarded.first), site.lists(guarded.second)] == [[[2]], [[1]]]
    site.leaves_throttles({})


def test_a_run_that_may_no_longer_read_the_rates_stops_throttled_and_resumes(site):
    guarded = Guarded(site)
    guarded.revoke("kafka-cluster", "DescribeConfigs", "AlterConfigs")
    said = guarded.run.ends(1)
    assert "--operation DescribeConfigs --cluster" in said and "--resume" in said
    assert site.moving() == {(guarded.first, 0): [2]} and site.throttles()[2][FOLLOWER_RATE] == "1024"
    guarded.restore("kafka-cluster")
    guarded.start("--resume", *FAST).ends()
    site.settles(guarded.second, [2])
    site.leaves_throttles({})


def test_a_list_that_may_no_longer_be_changed_is_named_and_restored_once_it_may(site):
    guarded = Guarded(site)
    guarded.revoke(guarded.first, "AlterConfigs")
    site.apply(*FAST)
    guarded.run.says(f"--operation AlterConfigs --topic {guarded.first}")
    assert site.status()["execution"]["state"] != "done"
    guarded.restore(guarded.first)
    guarded.run.ends()
    site.settles(guarded.second, [2])
    site.leaves_throttles({})


def test_a_moving_topic_that_acls_hide_is_not_taken_for_deleted(site):
    guarded = Guarded(site)
    guarded.revoke(guarded.first, "Describe")
    assert f"--operation Describe --topic {guarded.first}" in guarded.run.ends(1)
    guarded.restore(guarded.first)
    guarded.start("--resume", *FAST).ends()
    site.settles(guarded.first, [2])
    site.leaves_throttles({})
