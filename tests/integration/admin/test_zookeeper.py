"""The oldest Kafka that the manual promises: 2.8, with ZooKeeper."""

import json
from contextlib import closing

import pytest
from support import unique, wait_until
from support.applying import CRAWL, FAST, SMALL_FETCHES, Site
from support.checking import counts_agree, findings, shows
from support.cluster import FOLLOWER_LIST, LEADER_LIST
from support.copying import QUICK, connector

SPEC = {"brokers": 3, "version": "2.8", "properties": SMALL_FETCHES}


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(**SPEC)


@pytest.fixture
def site(cluster, tmp_path):
    with closing(Site(cluster, tmp_path)) as opened:
        yield opened


def stop(cluster, broker):
    cluster.stop(broker)
    wait_until(lambda: broker not in cluster.metadata().brokers, f"broker {broker} to leave")


def test_a_topic_counts_the_broker_that_is_down(own_kafka, tmp_path):
    cluster = own_kafka(**SPEC)  # No partition may name that broker, not even one of Kafka's own.
    site = Site(cluster, tmp_path)
    state = unique("state")
    flags = [
        f"--override=persisted.data.kafka.topic.{pair}" for pair in (f"name={state}", "partition.count=2")
    ]
    stop(cluster, 3)
    assert (
        "offsets.topic.replication.factor is 3" in site.weir("broker", "demote", 1, *flags, status=1).stderr
    )
    cluster.start(3)
    site.topic([3, 1])

    stop(cluster, 3)
    site.weir("broker", "demote", 1, *flags)
    assert sorted(site.lists(state)) == [[1, 2, 3], [2, 1, 3]]
    assert cluster.topic_configs(state)["min.insync.replicas"] == "2"
    cluster.start(3)
    wait_until(lambda: all(len(p.isr) == 3 for p in cluster.partitions(state)), "the third replica")
    cluster.down()


def test_a_move_is_throttled_and_a_broker_restarts_during_it(site, cluster):
    topic = site.topic([1], kib=4096)
    cluster.set_topic_configs(topic, {FOLLOWER_LIST: ""})
    run = site.start(site.file((topic, 0, [2])), "--yes", *CRAWL)
    site.copying(2, topic)
    own = cluster.own_topic_configs(topic)
    assert (own.get(LEADER_LIST), own.get(FOLLOWER_LIST)) == ("0:1", "0:2")

    stop(cluster, 3)
    cluster.start(3)
    # Unthrottled, the copy takes much less time than that restart.
    assert site.moving() == {(topic, 0): [2]} and site.logs(2, topic)[0].size < 2 << 20
    site.apply(*FAST)
    run.ends()
    site.settles(topic, [2])
    site.leaves_throttles({topic: {FOLLOWER_LIST: ""}})


def test_a_plan_empties_a_broker_and_leaves_anothers_throttle(site, cluster):
    topic = site.topic([1, 3], [3, 2], kib=8)
    cluster.set_topic_configs(topic, {LEADER_LIST: "7:1"})
    plan = site.plan("--remove-brokers", 3, "--topics", topic, "--goals", "none", "--capacity", "1TiB")
    assert len(json.loads(plan.read_text())["partitions"]) == 2
    # The other topics keep the broker from being empty, which the status may say.
    site.weir("apply", plan, "--yes", "--max-disk", "100%", *FAST, status=None)
    assert site.status()["execution"]["done"] == 2
    assert [sorted(replicas) for replicas in site.lists(topic)] == [[1, 2], [1, 2]]
    site.leaves_throttles({topic: {LEADER_LIST: "7:1"}})
    assert site.marks() == [(3, "removed")]


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("old_is_source", [True, False])
def test_a_mirror_goes_on_after_its_host_restarts(cluster, kafka, serve, old_is_source, exists):
    source, target = (cluster, kafka) if old_is_source else (kafka, cluster)
    topic = source.create_topic(unique("orders"))
    if exists:
        target.create_topic(topic)
    source.produce(topic, ["a", "b"], "-zgzip")
    host = serve(kafka=cluster, settings=connector("mirror", QUICK))
    host.create(topic, "mirror", source.url(topic), target.url("*"))
    wait_until(lambda: target.offsets(topic) == [2], "the copy")
    assert host.terminate() == 0
    source.produce(topic, ["c"])
    host.start()
    wait_until(lambda: target.offsets(topic) == [3], "the rest")
    assert [record.value for record in target.consume(topic)] == ["a", "b", "c"]
    wait_until(lambda: host.status(topic)["healthy"] and host.status(topic)["lag"] == 0, "no lag")


def test_a_deleted_state_topic_is_named(cluster, serve):
    host = serve(kafka=cluster)
    cluster.delete_topic(host.state_topic)
    wait_until(lambda: "was deleted" in host.request("GET", "/ready").text, "the host to notice")


def test_a_check_judges_what_zookeeper_s_brokers_tell(cluster, site):
    topic = site.topic([1, 2, 3], kib=10, min_insync_replicas=2)
    group = unique("readers")
    cluster.kcat("-G", group, "-Xauto.offset.reset=earliest", "-c", "5", topic)
    site.fill(topic, 0, 100)
    cluster.delete_records(topic, 0, 30)
    known = ("--ignore", "min-isr-one")  # Of Kafka's own topics.
    behind = {f"group-retention:{group}": "warn"}
    assert {"unknown:quorum", "unknown:disk-space"} <= findings(shows(site, behind, *known)).keys()
    stop(cluster, 3)
    wait_until(
        lambda: all(3 not in p.isr for each in cluster.metadata().topics.values() for p in each), "the ISRs"
    )
    shows(site, behind | {"broker-down:3": "page"}, *known)
    assert counts_agree(site)["atMinIsr"] == 1
