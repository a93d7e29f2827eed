"""`weir check` on four brokers in three racks, with three controllers."""

import json
import signal
import subprocess
from contextlib import closing, contextmanager

import pytest
from support import unique, wait_until, weir, wire
from support.applying import CRAWL, FAST, SMALL_FETCHES, Site
from support.checking import alarms, check, counts_agree, findings, run_fix, shows
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE, LEADER_LIST, LEADER_RATE
from support.layout import CONTROLLER_ID

SPEC = {
    "brokers": 4,
    "racks": "abca",
    "voters": 3,
    "secure": True,
    "authorizer": True,
    "properties": {
        **SMALL_FETCHES,
        "min.insync.replicas": 2,
        "transaction.state.log.min.isr": 2,
        "log.initial.task.delay.ms": 86_400_000,  # So that a test can see what retention would delete.
    },
}


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(**SPEC)


@pytest.fixture
def site(cluster, tmp_path):
    with closing(Site(cluster, tmp_path)) as opened:
        yield opened


def commit(cluster, group, topic, offset):
    partitions = wire.array([wire.pack("iq", 0, offset) + wire.text("")])
    body = wire.text(group) + wire.pack("i", -1) + wire.text("") + wire.pack("q", -1)
    body += wire.array([wire.text(topic) + partitions])

    def committed():
        wire.call(wire.coordinator(cluster.address(), group), 8, 2, body)
        return cluster.committed(group).get((topic, 0)) == offset

    wait_until(committed, f"the commit of {group}")


@contextmanager
def member(cluster, group, topic):
    """One that never commits."""
    quiet = ["-Xenable.auto.commit=false", "-Xenable.auto.offset.store=false"]
    command = ["kcat", "-q", "-b", cluster.bootstrap, *quiet, "-G", group, topic]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as consumer:
        try:
            wait_until(lambda: wire.group_members(cluster.address(), group), f"a member of {group}")
            yield
        finally:
            consumer.kill()


def test_a_sound_cluster_has_nothing_to_warn_of_also_during_a_run(cluster, site, serve):
    topic = site.topic([1, 2, 3], kib=1024)
    shows(site, {})
    assert "__weir_state" not in cluster.metadata().topics

    host = serve("--balance", "--bootstrap-server", cluster.bootstrap)
    wait_until(lambda: {"weir-metrics", "weir-plans"} <= cluster.metadata().topics.keys(), "weir's topics")
    shows(site, {})
    host.terminate()

    run = site.start(site.file((topic, 0, [4, 2, 3])), "--yes", "--stall-after", "1h", *CRAWL)
    wait_until(lambda: topic in cluster.throttles() and wire.reassignments(cluster.address()), "the move")
    report = shows(site, {})
    assert report["counts"]["reassigning"] == 1
    assert "unknown:moves" not in findings(report)
    assert counts_agree(site)["underReplicated"] == 0

    run.process.send_signal(signal.SIGINT)
    run.ends(1)
    interrupted = findings(shows(site, {"run-interrupted": "warn"}))["run-interrupted"]
    site.weir("apply", *FAST, status=None)
    run_fix(site, interrupted)
    shows(site, {})


def test_a_stopped_broker_is_one_finding_whose_counts_are_kafka_s(cluster, site):
    wide = site.topic([1, 2, 3], [3, 2, 1], name="wide")
    strict = site.topic([3, 2, 1], name="strict", min_insync_replicas=3)
    alone = site.topic([3], name="alone", min_insync_replicas=1)
    known = ("--ignore", "few-replicas,no-spare-replica")
    cluster.stop(3)
    wait_until(
        lambda: (
            all(3 not in p.isr for name in (wide, strict) for p in cluster.partitions(name))
            and cluster.partitions(alone)[0].leader == -1
        ),
        "broker 3 to leave",
    )
    down = findings(shows(site, {"broker-down:3": "page"}, *known))["broker-down:3"]
    assert f"Without a leader: 1 partition ({alone}-0)" in down["cause"]
    assert f"writes fail: 1 partition ({strict}-0)" in down["cause"]
    counts = counts_agree(site)
    assert (counts["unavailable"], counts["underMinIsr"]) == (1, 2)
    assert min(counts["atMinIsr"], counts["underReplicated"]) >= 2


def test_the_commands_mend_what_is_found(cluster, site):
    site.topic([1, 2], name="-few")
    site.topic([1, 4, 2], name="racks")
    turned = site.topic([1, 2, 3], name="turned")
    wire.reassign(cluster.address(), turned, 0, [2, 1, 3])
    wait_until(lambda: site.lists(turned) == [[2, 1, 3]], "the new order")
    for _ in range(2):
        throttled = site.topic([1, 2, 3], name="loose", min_insync_replicas=1)
    cluster.set_topic_configs(throttled, {LEADER_LIST: "0:1", FOLLOWER_LIST: "0:4"})
    settings = {LEADER_RATE: 1000, FOLLOWER_RATE: 1000, "message.max.bytes": 2_000_000}
    wire.edit_configs(cluster.address(2), wire.BROKER, "2", settings)
    names = [
        "throttles-left",
        "settings-differ:message.max.bytes",
        "min-isr-one",
        "few-replicas",
        "rack-spread",
    ]
    try:
        found = findings(shows(site, dict.fromkeys(names, "warn")))
        for name in ["not-preferred", *names]:
            run_fix(site, found[name])
        shows(site, {})
        site.settles(turned, [2, 1, 3])
    finally:
        wire.edit_configs(cluster.address(2), wire.BROKER, "2", {"message.max.bytes": None})


def test_another_tool_s_move_is_stuck_only_on_a_second_look(cluster, site):
    topic = site.topic([1, 2, 3], kib=2048)
    cluster.set_topic_configs(topic, {FOLLOWER_LIST: "0:4"})
    wire.edit_configs(cluster.address(4), wire.BROKER, "4", {FOLLOWER_RATE: 1})
    wait_until(lambda: 4 in cluster.throttles(), "the throttle")
    wire.reassign(cluster.address(), topic, 0, [4, 2, 3])
    wait_until(lambda: len(cluster.partitions(topic)[0].replicas) == 4, "the move")
    assert findings(shows(site, {}))["unknown:moves"]["command"].startswith("weir check --watch")

    run_fix(site, findings(shows(site, {"move-stuck:4": "warn"}, "--watch", "1s"))["move-stuck:4"])
    shows(site, {"throttles-left": "warn"})


def test_groups_that_retention_overtakes_are_found(cluster, site):
    old, sized, cut, kept, compacted = [
        site.topic([1, 2, 3], kib=100, **configs)
        for configs in (
            {"retention_ms": 1},
            {"retention_bytes": 100_000},
            {},
            {},
            {"retention_ms": 1},
        )
    ]
    late, large, losing, gone, fine, moved = [
        unique(name) for name in ("late 'one'; $(x)", "large", "losing", "-gone", "fine", "moved")
    ]
    cluster.set_topic_configs(compacted, {"cleanup.policy": "compact"})  # It would refuse these records.
    cluster.delete_records(cut, 0, 60)
    for group, topic, offset in [
        *((late, old, 50), (large, sized, 5), (losing, cut, 40), (gone, cut, 5), (moved, cut, 40)),
        *((fine, old, 100), (fine, sized, 70), (fine, kept, 0), (fine, compacted, 0), (fine, cut, 60)),
    ]:
        commit(cluster, group, topic, offset)
    with member(cluster, losing, cut), member(cluster, moved, kept):
        levels = {late: "warn", large: "warn", losing: "page"}
        found = findings(shows(site, {f"group-retention:{name}": level for name, level in levels.items()}))
    assert "Up to 20 records" in found[f"group-retention:{losing}"]["cause"]

    run_fix(site, found[f"group-retention:{late}"])
    run_fix(site, found["groups-abandoned"])
    mended = {f"group-retention:{late}", "groups-abandoned"}
    wait_until(lambda: not mended & findings(check(site)).keys(), "the two findings to end")


def test_what_acls_hide_fails_the_check_and_names_them(cluster, site, tmp_path):
    topic, hidden = site.topic([1, 2, 3], name="shown"), site.topic([1, 2, 3], name="hidden")
    commit(cluster, unique("readers"), topic, 0)
    site.weir("broker", "demote", 4)  # For a state topic.
    login = tmp_path / "my login.properties"
    login.write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config="
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        'username="weir" password="weir-secret";\n'
    )

    def lacks(*subjects):
        def probe():
            flags = ["--bootstrap-server", cluster.listener("SASL_PLAINTEXT"), "--command-config", login]
            done = weir("check", "--json", "--ignore", "disk-full", *flags, status=None)
            assert done.returncode == (1 if subjects else 0), done
            report = json.loads(done.stdout)
            assert alarms(report) == {f"unknown:{name}": "unknown" for name in subjects}
            return findings(report)

        return wait_until(probe, f"the unknowns {subjects}")

    try:
        cluster.allow("weir", "Describe", "Topic", topic)
        found = lacks("topic-settings", "log-dirs", "quorum")
        assert "ACL Describe on the cluster" in found["unknown:quorum"]["cause"]
        assert "lists only some groups" in found["unknown:groups"]["cause"]
        cluster.allow("weir", "Describe", "Cluster")
        cluster.allow("weir", "DescribeConfigs", "Topic", topic)
        found = lacks("topics", "groups")
        assert "ACL Describe on topic" in found["unknown:topics"]["cause"]
        assert "ACL Describe on group" in found["unknown:groups"]["cause"]
        cluster.allow("weir", "Describe,DescribeConfigs", "Topic", "*")
        cluster.allow("weir", "Describe", "Group", "*")
        assert {"unknown:state", "unknown:broker-settings"} <= lacks().keys()

        cluster.set_topic_configs(hidden, {"unclean.leader.election.enable": "true"})
        flags = ["--bootstrap-server", cluster.listener("SASL_PLAINTEXT"), "--command-config", login]
        assert f"--command-config '{login}' --alter" in weir("check", *flags, status=None).stdout
    finally:
        wire.revoke(cluster.address(), "weir")


def test_a_frozen_broker_is_named(cluster, site):
    site.topic([3, 2, 1])
    with cluster.frozen(3):
        # Until the controller fences it, it only fails to answer.
        named = {"unknown:broker-3", "broker-down:3"}
        wait_until(lambda: named & alarms(check(site)).keys(), "broker 3 to be named")


def test_a_dead_broker_is_replaced_and_then_the_quorum_is_lost(own_kafka, tmp_path):
    with own_kafka(brokers=4, voters=3, properties={"min.insync.replicas": 2}) as cluster:
        site = Site(cluster, tmp_path)
        site.topic([1, 2, 4], kib=10)
        cluster.stop(4)
        run_fix(site, findings(shows(site, {"broker-down:4": "page"}))["broker-down:4"])
        shows(site, {})

        cluster.stop(CONTROLLER_ID)
        degraded = findings(shows(site, {"quorum-degraded": "page"}))["quorum-degraded"]
        assert degraded["brokers"] == [CONTROLLER_ID]
        cluster.stop(2, kill=True)
        wait_until(
            lambda: alarms(check(site)).get("no-controller") == "page", "the lack of a controller", 120
        )
