"""Hosts, mirrors and commands on stand-ins for managed services. One broker plays each in turn."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import Cluster, Host, unique, wait_until, weir, wire
from support.applications import commit
from support.balancer import Balancer, ring
from support.copying import QUICK, Copy, connector, numbers
from support.host import STATE_TOPIC_KEY
from support.stand_in import DAY_MS, KEYS, SERVICES, Service, ServiceProxy, rules_policy

COMPACTED = {"cleanup.policy": "compact"}
AT_LEAST_ONCE = {"Event Hubs", "WarpStream", "the oldest versions", "versions between"}


@dataclass
class StandIn:
    cluster: Cluster  # Its own address leads past the proxy.
    proxy: ServiceProxy
    rules: Path

    def play(self, service: Service) -> None:
        self.proxy.service = service
        self.rules.write_text("".join(rule + "\n" for rule in service.rules))

    def host(self, serve, *args: str) -> Host:
        settings = {STATE_TOPIC_KEY: unique("state"), **connector("mirror", QUICK)}
        return serve("--bootstrap-server", self.proxy.address, *args, settings=settings)

    def copy_to(self, host: Host, source: Cluster, topic: str, metadata=None) -> Copy:
        host.create(name := unique("in"), "mirror", source.url(topic), self.proxy.url("*"), metadata)
        return Copy(host, source, self.cluster, topic, name, "mirror")

    def copy_from(self, host: Host, target: Cluster, topic: str, metadata=None) -> Copy:
        host.create(name := unique("out"), "mirror", self.proxy.url(topic), target.url("*"), metadata)
        return Copy(host, self.cluster, target, topic, name, "mirror")


@pytest.fixture(scope="module")
def broker(own_kafka, tmp_path_factory) -> Iterator[StandIn]:
    with ServiceProxy() as proxy:
        with rules_policy(tmp_path_factory.mktemp("policy")) as (properties, rules):
            cluster = own_kafka(relayed=proxy.address, properties=properties)
        proxy.serve(cluster.listener("RELAYED"))
        yield StandIn(cluster, proxy, rules)


@pytest.fixture
def stand_in(broker: StandIn) -> Iterator[StandIn]:
    broker.play(Service())
    broker.cluster.reset()
    broker.proxy.refused.clear()
    yield broker
    assert not broker.proxy.refused


def contents(cluster: Cluster, topic: str) -> list[tuple[int, str | None, str | None, int]]:
    return [(each.partition, each.key, each.value, each.timestamp) for each in cluster.consume(topic)]


def write(cluster: Cluster, topic: str, first: int) -> None:
    for partition in (0, 1):
        cluster.produce(topic, (f"{n}:v{n}" for n in numbers(50, first)), "-K:", "-zlz4", partition=partition)


@pytest.mark.parametrize("name", SERVICES)
def test_a_host_starts_and_mirrors_copy_both_ways(name, stand_in, kafka, serve):
    inward = kafka.create_topic(unique("in"), 2, configs=COMPACTED if name != "Event Hubs" else {})
    outward = stand_in.cluster.create_topic(unique("out"), 2)
    stand_in.play(SERVICES[name])
    host = stand_in.host(serve, "--balance")
    copies = [stand_in.copy_to(host, kafka, inward), stand_in.copy_from(host, kafka, outward)]
    for first in (0, 50):
        for copy in copies:
            write(copy.source, copy.topic, first)
        for copy in copies:
            copy.await_ends([first + 50] * 2)
            copy.await_idle()
        if first == 0:
            assert host.terminate() == 0
            host.start()
    for copy in copies:
        assert contents(copy.target, copy.topic) == contents(copy.source, copy.topic)
    if name in AT_LEAST_ONCE:
        copies[0].await_error("at least once")
    else:
        assert "at least once" not in str(copies[0].status()["lastError"])
    assert stand_in.cluster.topic_configs(host.state_topic)["cleanup.policy"] == "compact"
    policy = [cluster.topic_configs(inward)["cleanup.policy"] for cluster in (kafka, stand_in.cluster)]
    assert policy[0] == policy[1]
    wait_until(lambda: sum(stand_in.cluster.offsets("weir-metrics")), "a round of metrics")
    wait_until(lambda: stand_in.cluster.partitions("weir-plans"), "the plan topic")
    host.kill()
    for topic in (inward, outward):
        kafka.delete_topic(topic)


def test_only_the_refused_settings_are_left_out_and_the_log_names_them(stand_in):
    stand_in.play(SERVICES["Confluent Cloud"])
    done = weir("broker", "demote", 1, "--bootstrap-server", stand_in.proxy.address)
    left_out = "segment.bytes=33554432, segment.ms=3600000, unclean.leader.election.enable=false"
    assert f"topic __weir_state was made without {left_out}, which" in done.stderr
    assert stand_in.cluster.own_topic_configs("__weir_state") == COMPACTED | {
        "delete.retention.ms": "3600000"
    }

    chosen = [
        "persisted.data.kafka.topic.additional.configs.map=segment.bytes=2000000",
        f"{STATE_TOPIC_KEY}=chosen",
    ]
    flags = ["--bootstrap-server", stand_in.proxy.address, *(f"--override={each}" for each in chosen)]
    assert (
        "refuses segment.bytes=2000000: Not on this plan"
        in weir("broker", "demote", 1, *flags, status=1).stderr
    )
    stand_in.play(Service(["cleanup.policy never"]))
    assert "Not on this plan" in weir("broker", "demote", 1, *flags, status=1).stderr
    assert not stand_in.cluster.partitions("chosen")


def test_a_topic_is_not_made_to_keep_less_than_its_source_unless_that_is_accepted(stand_in, kafka, serve):
    stand_in.play(Service([f"retention.ms min {DAY_MS}", f"retention.ms max {10 * DAY_MS}"]))
    host = stand_in.host(serve)
    brief, lasting = (kafka.create_topic(unique("in"), configs={"retention.ms": ms}) for ms in (600_000, -1))
    for topic in (brief, lasting):
        kafka.produce(topic, ["a"])
    stand_in.copy_to(host, kafka, brief).await_ends([1])
    held = stand_in.copy_to(host, kafka, lasting)
    held.await_error("refuses retention.ms=-1", f"would have retention.ms={7 * DAY_MS}", "to retention.ms in")
    assert not stand_in.cluster.partitions(lasting)
    held.update({"acceptDestinationSettings": "retention.ms"})
    held.await_ends([1])


def test_unclean_elections_are_seen_where_only_the_brokers_settings_tell_them(stand_in, kafka, serve):
    key, address = "unclean.leader.election.enable", stand_in.cluster.address()
    stand_in.play(silent := Service([f"{key} never"], versions={"CreateTopics": (2, 4)}))
    host = stand_in.host(serve)
    assert f"was made without {key}=false" in host.log() and "does not tell" not in host.log()

    def set_default(value: str | None) -> None:
        stand_in.play(Service())
        wire.edit_configs(address, wire.BROKER, "", {key: value})
        wait_until(lambda: stand_in.cluster.topic_configs(host.state_topic)[key] == (value or "false"), key)
        stand_in.play(silent)

    set_default("true")
    try:
        topic = kafka.create_topic(unique("in"))
        kafka.produce(topic, ["a"])
        held = stand_in.copy_to(host, kafka, topic)
        held.await_error(f"would have {key}=true", f"to {key} in")
        assert not stand_in.cluster.partitions(topic)
        held.update({"acceptDestinationSettings": key})
        held.await_ends([1])
    finally:
        set_default(None)


def test_a_later_setting_that_is_refused_is_named_and_asked_for_once(stand_in, kafka, serve):
    stand_in.play(SERVICES["MSK Express"])
    topic = kafka.create_topic(unique("in"))
    kafka.produce(topic, ["a"])
    copy = stand_in.copy_to(stand_in.host(serve), kafka, topic)
    copy.await_ends([1])
    requests = stand_in.proxy.requests
    kafka.set_topic_configs(topic, {"segment.ms": DAY_MS})
    copy.await_error("has a new segment.ms", "No such setting here")
    edits, reads = requests[KEYS["IncrementalAlterConfigs"]], requests[KEYS["DescribeConfigs"]]
    wait_until(lambda: requests[KEYS["DescribeConfigs"]] > reads + 4, "further checks")
    assert requests[KEYS["IncrementalAlterConfigs"]] == edits
    kafka.set_topic_configs(topic, {"max.message.bytes": 2_000_000})
    wait_until(
        lambda: stand_in.cluster.topic_configs(topic)["max.message.bytes"] == "2000000", "the other setting"
    )
    copy.await_idle()


def test_on_event_hubs_the_rest_of_each_job_is_done_and_what_is_missing_is_named(
    stand_in, kafka, other_kafka, serve
):
    outward = stand_in.cluster.create_topic(unique("out"))
    stand_in.cluster.produce(outward, numbers(10))
    commit(stand_in.cluster, group := unique("billing"), {(outward, 0): 4})
    stand_in.play(SERVICES["Event Hubs"])
    flags = ["--bootstrap-server", stand_in.proxy.address]
    done = weir("snapshot", *flags)
    assert "DescribeLogDirs" in done.stderr
    [partition] = next(each for each in json.loads(done.stdout)["topics"] if each["name"] == outward)[
        "partitions"
    ]
    assert partition["replicas"] == [1] and "sizeBytes" not in partition
    weir("plan", *flags)
    assert "DescribeLogDirs" in weir("check", *flags, status=None).stdout

    host = stand_in.host(serve)
    copy = stand_in.copy_from(host, other_kafka, outward, {"mirror.groups": group, "mirror.acls": "true"})
    copy.await_ends([10])
    wait_until(lambda: other_kafka.committed(group).get((outward, 0)) == 4, "the group to follow")
    copy.await_error("ACLs do not follow", "DescribeAcls")

    inward = kafka.create_topic(unique("in"))
    kafka.produce(inward, ["a"])
    copy = stand_in.copy_to(host, kafka, inward)
    copy.await_ends([1])
    kafka.set_topic_configs(inward, {"segment.ms": DAY_MS})
    wait_until(
        lambda: "does not offer IncrementalAlterConfigs" in host.log() + str(copy.status()), "the note"
    )
    kafka.produce(inward, ["b"])
    copy.await_ends([2])


def test_plans_are_published_where_there_are_no_transactions(stand_in, serve):
    cluster, url = stand_in.cluster, stand_in.proxy.url
    metrics = cluster.create_topic(unique("metrics"))
    cluster.produce(cluster.create_topic(unique("other")), ["a"], "-Xtransactional.id=makes-the-log")
    stand_in.play(SERVICES["Event Hubs"])
    balancer = Balancer(stand_in.host(serve), cluster, unique("balancer"), metrics, unique("plans"))
    balancer.host.create(
        balancer.name, "balancer", url(metrics), url(balancer.destination), {"balancer.intervalMs": 1}
    )
    balancer.wait_for("no-metrics")
    balancer.show(ring(3))
    assert balancer.published(1)["partitions"]
    state = balancer.state()
    assert state["transactional"] is False and "offers no transactions" in state["fencing"]


def test_a_check_reports_what_a_service_lacks_as_unknown_and_passes(stand_in):
    topic = stand_in.cluster.create_topic(unique("orders"))
    stand_in.cluster.produce(topic, numbers(10))
    commit(stand_in.cluster, unique("billing"), {(topic, 0): 4})
    subjects = {
        "ListPartitionReassignments": "moves",
        "DescribeLogDirs": "log-dirs",
        "DescribeQuorum": "quorum",
    }
    flags = ["--bootstrap-server", stand_in.proxy.address, "--ignore", "disk-full", "--timeout", "1m"]
    for name, service in SERVICES.items():
        stand_in.play(service)
        found = json.loads(weir("check", "--json", *flags).stdout)["findings"]
        assert {each["level"] for each in found} <= {"unknown", "note"}, (name, found)
        unknown = {each["subject"]: each for each in found if each["level"] == "unknown"}
        for request, subject in subjects.items():
            assert (subject in unknown) == (request in service.missing), (name, found)
        assert ("groups" in unknown) == ("ListGroups" in service.versions), (name, found)
        assert not any("Remove that cause" in each["fix"] for each in found), (name, found)


def test_connect_says_which_jobs_a_service_allows(stand_in):
    def connect(name, *flags, status):
        stand_in.play(SERVICES[name])
        done = weir("connect", "--bootstrap-server", stand_in.proxy.address, "--json", *flags, status=status)
        steps = json.loads(done.stdout)["steps"]
        return {
            (each["step"], each["subject"]): (each["outcome"], " ".join(each["details"])) for each in steps
        }

    steps = connect("WarpStream", status=3)
    failed = {job for (_, job), (outcome, _) in steps.items() if outcome == "failed"}
    assert failed == {"apply", "executor", "roll", "failover-destination"}
    assert "does not offer AlterPartitionReassignments" in steps["requests", "apply"][1]
    assert "sizes of partitions and disks are unknown" in steps["requests", "plan"][1]
    steps = connect("WarpStream", "--for", "serve,source,destination", status=0)
    assert "OffsetForLeaderEpoch, so copies are at least once" in steps["requests", "destination"][1]
    steps = connect("versions between", "--for", "destination", status=0)
    assert "needs 9 to 13, so copies are at least once" in steps["requests", "destination"][1]
    steps = connect("Apache Kafka as a service", "--for", "apply", status=3)
    assert "refuses throttles" in steps["requests", "apply"][1]
    assert connect("MSK Express", "--for", "apply", status=0)["requests", "apply"][0] == "ok"
    assert not stand_in.cluster.throttles()
    assert connect("MSK Serverless", "--for", "source", status=0)["requests", "source"][0] == "ok"
    assert connect("Event Hubs", "--for", "source", status=1)["acls", "source"][0] == "unknown"
