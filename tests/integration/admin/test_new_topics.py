"""The replicas and settings of the topics that weir makes, on three brokers."""

import pytest
from support import unique, wait_until, weir, wire
from support.cluster import lists

MIN_ISR = "min.insync.replicas"
UNCLEAN = "unclean.leader.election.enable"
STATE = "persisted.data.kafka.topic."

# As weir 0.1.0 made its state topic while two brokers were up.
MADE_SMALL = {
    "cleanup.policy": "compact",
    "segment.ms": 3_600_000,
    "segment.bytes": 32 << 20,
    "delete.retention.ms": 3_600_000,
    MIN_ISR: 1,
    UNCLEAN: "false",
}


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(brokers=3, properties={UNCLEAN: "true"})


def shape(cluster, topic):
    configs = cluster.topic_configs(topic)
    return {len(replicas) for replicas in lists(cluster, topic)}, configs[MIN_ISR], configs[UNCLEAN]


def mark(cluster, state, *words, **settings):
    flags = [f"--override={STATE}{key}={value}" for key, value in {"name": state, **settings}.items()]
    weir("broker", *words, "--bootstrap-server", cluster.bootstrap, *flags)


def test_topics_made_while_a_broker_restarts_have_a_replica_on_it(cluster, kafka, serve):
    topic = kafka.create_topic(unique("orders"), 2)
    kafka.produce(topic, ["a"], partition=0)
    cluster.stop(3)
    wait_until(lambda: 3 not in cluster.metadata().brokers, "broker 3 to leave")
    host = serve("--balance", kafka=cluster)
    host.create(topic, "mirror", kafka.url(topic), cluster.url("*"))
    wait_until(lambda: cluster.offsets(topic) == [1, 0], "the copy")
    made = [host.state_topic, topic, "weir-plans", "weir-metrics"]
    wait_until(lambda: all(map(cluster.partitions, made)), "the topics")
    assert {name: shape(cluster, name) for name in made} == dict.fromkeys(made, ({3}, "2", "false"))
    cluster.start(3)
    wait_until(lambda: all(len(p.isr) == 3 for p in cluster.partitions(topic)), "the third replica")


def test_settings_that_are_given_and_a_higher_default_stand(cluster):
    given, pair, strict, single = (unique("state") for _ in range(4))
    mark(cluster, given, "demote", 1, **{"additional.configs.map": f"{MIN_ISR}=1;{UNCLEAN}=true"})
    assert shape(cluster, given) == ({3}, "1", "true")
    mark(cluster, pair, "demote", 1, **{"replication.factor": 2})
    assert shape(cluster, pair) == ({2}, "1", "false")

    def set_default(value):
        wire.edit_configs(cluster.address(), wire.BROKER, "", {MIN_ISR: value})
        for address in map(cluster.address, cluster.ids):
            wait_until(
                lambda at=address: wire.own_configs(at, wire.BROKER, "").get(MIN_ISR) == value, MIN_ISR
            )

    set_default("3")
    try:
        mark(cluster, strict, "demote", 1)
        assert shape(cluster, strict) == ({3}, "3", "false")
        mark(cluster, single, "demote", 1, **{"replication.factor": 1})
        assert shape(cluster, single) == ({1}, "1", "false")
    finally:
        set_default("1")


def test_a_host_repairs_a_state_topic_that_weir_made_too_small(cluster, serve):
    cluster.create_topic(unique("in-use"), replication=3)
    small, marked = (
        cluster.create_topic(unique("state"), replicas=[[2, 1]], configs=MADE_SMALL) for _ in "12"
    )
    by_hand = cluster.create_topic(unique("state"), replicas=[[2, 1]], configs={"cleanup.policy": "compact"})
    mark(cluster, small, "demote", 1)
    mark(cluster, marked, "remove", 3)
    hosts = {name: serve(kafka=cluster, settings={STATE + "name": name}) for name in (by_hand, marked, small)}

    wait_until(lambda: shape(cluster, small) == ({3}, "2", "false"), "the repair")
    assert lists(cluster, small) == [[2, 1, 3]]
    shown = weir("broker", "list", "--bootstrap-server", cluster.bootstrap, f"--override={STATE}name={small}")
    assert "demoted" in shown.stdout
    wait_until(lambda: "a broker is marked as removed" in hosts[marked].log(), "the warning")
    assert lists(cluster, marked) == lists(cluster, by_hand) == [[2, 1]]
