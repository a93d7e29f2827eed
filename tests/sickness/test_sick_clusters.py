"""`weir check` on troubles that take long to bring about or to mend."""

import json
import subprocess
from contextlib import closing

import pytest
from support import unique, wait_until, weir, wire
from support.applications import commit
from support.applying import FAST, Site, writing
from support.checking import SPEC, alarms, check, findings, move_slowly, run_fix, shows
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE, LEADER_LIST, LEADER_RATE
from support.layout import CONTROLLER_ID
from support.rolling import Rolls


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(**SPEC, secure=True, authorizer=True)


@pytest.fixture
def site(cluster, tmp_path):
    with closing(Site(cluster, tmp_path)) as opened:
        yield opened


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


def test_what_acls_hide_fails_the_check_and_names_them(cluster, site, tmp_path):
    topic, hidden = site.topic([1, 2, 3], name="shown"), site.topic([1, 2, 3], name="hidden")
    commit(cluster, unique("readers"), {(topic, 0): 0})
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


def test_a_plain_check_tells_whether_another_tool_s_move_gains(cluster, site):
    topic = site.topic([1, 2, 3], kib=8192)
    move_slowly(site, topic, 30_000)
    with writing(cluster, topic, size=1000, per_second=300):
        site.copying(4, topic)
        stuck = findings(shows(site, {"move-stuck:4": "warn"}))["move-stuck:4"]
    assert "no faster than producers write" in stuck["cause"]
    assert "unknown:moves" not in findings(shows(site, {}))


def test_a_stalled_run_and_large_records_are_found(cluster, site):
    heavy = site.topic([1, 2, 3], name="heavy")
    cluster.produce(heavy, ["x" * 700_000] * 101, partition=0)
    assert findings(shows(site, {}))["large-records"]["topics"] == [heavy]

    topic = site.topic([1, 2, 3], kib=1024)
    run = site.start(site.file((topic, 0, [4, 2, 3])), "--yes", "--stall-after", "3s", "--throttle", "1KiB/s")
    stalled = findings(shows(site, {"run-stalled": "warn"}))["run-stalled"]
    assert f"{topic}-0" in stalled["cause"]
    run_fix(site, stalled)
    site.apply(*FAST)
    run.ends()
    shows(site, {})


def test_a_group_of_the_newer_protocol_is_judged_by_the_topics_that_it_reads(cluster, site):
    cut, kept = site.topic([1, 2, 3], kib=100), site.topic([1, 2, 3], kib=1)
    cluster.delete_records(cut, 0, 60)
    commit(cluster, group := unique("moved"), {(cut, 0): 40})
    shows(site, {f"group-retention:{group}": "warn"})
    words = ["--bootstrap-server", cluster.bootstrap, "--topic", kept, "--group", group]
    words += ["--consumer-property", "group.protocol=consumer"]
    with subprocess.Popen(cluster.kafka.tool("console-consumer", words)) as consumer:
        try:
            wait_until(lambda: (kept, 0) in cluster.committed(group), "its first commit", 120)
            shows(site, {})
        finally:
            consumer.kill()


def test_a_roll_excuses_its_broker_until_its_process_is_killed(cluster, site, tmp_path):
    site.topic([1, 2, 3], [4, 3, 2])
    with closing(Rolls(cluster, tmp_path)) as rolls:
        rolls.state_topic = "__weir_state"
        (tmp_path / "hold-2").touch()
        roll = rolls.start(2, "--exec", rolls.restart, "--yes", "--settle", "0s")

        def excused():
            report = check(site)
            if "page" in alarms(report).values():
                pytest.fail(str(report["findings"]))
            return "broker-down:2" in findings(report) and not alarms(report)

        wait_until(excused, "broker 2 to be down", 240)
        roll.process.kill()
        found = findings(shows(site, {"broker-down:2": "page", "roll-stopped": "warn"}))
        run_fix(site, found["roll-stopped"])
        (tmp_path / "hold-2").unlink()
        rolls.weir("roll", "--resume", "--exec", rolls.restart)
    shows(site, {})


def test_a_monitor_does_not_take_the_broker_that_it_asks_for_the_controller(cluster, site, serve):
    site.topic([4, 2, 3])
    settings = {"connector.monitor.monitor.intervalMs": 200, "persisted.data.backing.method": "memory"}
    host = serve(kafka=cluster, settings=settings)
    host.create("monitor", "monitor", f"kafka://{cluster.address(4)}/*")
    wait_until(lambda: host.get("/monitor/monitor")["state"] == "current", "the first check")
    with cluster.frozen(4):
        wait_until(lambda: "page broker-down:4" in host.log(), "broker 4 to be named", 120)
    assert "page no-controller" not in host.log()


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
