"""An executor that runs plans unasked within limits, and the alerts that tell of it."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import Cluster, Host, receivers, unique, wait_until, wire
from support.cluster import lists
from support.executor import QUICK, Executor, fill, rates
from support.hosts import Hosts
from support.receivers import Alertmanager, Slack

Serve = Callable[..., Host]


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster]) -> Cluster:
    return clean_kafka(brokers=4, properties={"replica.fetch.max.bytes": 200_000})


@pytest.fixture
def manager(tmp_path: Path) -> Iterator[Alertmanager]:
    with receivers.alertmanager(tmp_path) as running:
        yield running


@pytest.fixture
def slack() -> Iterator[Slack]:
    with receivers.slack() as running:
        yield running


@pytest.fixture
def alerting(manager: Alertmanager, slack: Slack) -> dict[str, str]:
    return {"alerts.alertmanager": manager.url, "alerts.slack.webhook": slack.url}


def change(host: Host, name: str, settings: dict[str, str]) -> None:
    stream = host.get(f"/datastream/{name}")
    host.call("PUT", f"/datastream/{name}", stream | {"metadata": stream["metadata"] | settings})


def test_a_ceiling_and_a_window_bind_only_what_nobody_approved(
    cluster: Cluster, serve: Serve, alerting: dict[str, str], manager: Alertmanager, slack: Slack
) -> None:
    topic = cluster.create_topic(unique("heavy"), replicas=[[1, 2]] * 3)
    for partition in range(3):
        fill(cluster, topic, partition, 600)  # 6 MB
    host = serve(kafka=cluster, settings=alerting)
    limits = {"executor.mode": "auto", "executor.window": "Mon-Sun UTC", "executor.maxBytesPerDay": "15MB"}
    slow = {"executor.throttle": "10KiB/s", "executor.concurrency": "1"}
    executor = Executor.deploy(host, cluster, limits | slow)

    # The plan's own figure is no guide. A receiver that is away gets the alert later.
    slack.refusing = True
    executor.publish(1, topic, {n: [1, 3] for n in range(3)}, bytesMoved=1)
    wait_until(lambda: "and executor.maxBytesPerDay is" in executor.state()["why"], "the ceiling to hold it")
    labels = manager.wait_for("approval/1")["labels"]
    assert (labels["alertname"], labels["severity"]) == ("WeirPlanAwaitsApproval", "warning")
    wait_until(lambda: "404: no_service" in str(host.status(executor.name)), "the refusal to show")
    assert not executor.state()["healthy"]
    assert Slack.SECRET not in str(host.status(executor.name))
    slack.refusing = False
    slack.wait_for("[warning] plan 1 is awaiting approval")
    wait_until(lambda: b"approval/1" in stored(cluster, host), "its note")
    host.restart()

    executor.publish(2, topic, {0: [1, 3], 1: [1, 3]})
    executor.wait_for_copy(topic)
    slack.wait_for("[resolved] plan 1 is awaiting approval")
    assert len(slack.lines("[warning] plan 1 is")) == 1
    wait_until(lambda: "approval/1" not in manager.firing(), "the alert to end")

    closed = f"{datetime.now(UTC) + timedelta(days=3):%a} 01:00-02:00 UTC"
    change(host, executor.name, {"executor.window": closed, "executor.maxBytesPerDay": "1GB"})
    wait_until(lambda: (executor.state()["execution"] or {}).get("windowClosed"), "the window to close")
    executor.act("throttle", {"throttle": "500MiB/s"})
    executor.wait_for("idle", 2, "cancelled")
    wait_until(lambda: lists(cluster, topic) == [[1, 3], [1, 2], [1, 2]], "only the first move")
    wait_until(lambda: not rates(cluster), "the rates to go")
    slack.wait_for("[info] plan 2 is cancelled, as executor.window has closed: 1 of 2 entries are done")
    assert manager.wait_for("end/")["labels"]["alertname"] == "WeirRunEnded"

    executor.publish(3, topic, {1: [1, 3], 2: [1, 3]})
    opening = f"It starts by itself on {closed[:9]} UTC"
    wait_until(lambda: opening in executor.state()["why"], "the plan to wait for the window")
    assert not wire.reassignments(cluster.address())
    executor.act("approve", {"sequence": 3})
    executor.wait_for("running", 3)
    executor.act("throttle", {"throttle": "500MiB/s"})
    executor.wait_for("idle", 3, "done")
    wait_until(lambda: lists(cluster, topic) == [[1, 3]] * 3, "all moves")
    slack.wait_for("[info] plan 3 is done")
    assert not slack.lines("plan 3 is awaiting")
    assert Slack.SECRET not in host.log()


def stored(cluster: Cluster, host: Host) -> bytes:
    return cluster.kcat("-C", "-e", "-q", "-t", host.state_topic)


def test_heal_mode_heals_while_a_rebalance_waits(
    cluster: Cluster, serve: Serve, alerting: dict[str, str], manager: Alertmanager, slack: Slack
) -> None:
    topic = cluster.create_topic(unique("skewed"), replicas=[[1, 2]] * 12 + [[3, 1]] * 2)
    before = lists(cluster, topic)
    healing = {"connector.balancer.balancer.healAfterMs": 1, "connector.balancer.balancer.topics": topic}
    host = serve("--balance", kafka=cluster, settings=QUICK | healing | alerting)
    host.create("executor", "executor", cluster.url("weir-plans"), metadata={"executor.mode": "heal"})
    executor = Executor(host, cluster, "executor", "weir-plans", "weir-executions")
    assert executor.wait_for("awaiting-approval")["mode"] == "heal"
    slack.wait_for("is awaiting approval")

    cluster.stop(3)
    wait_until(lambda: not any(3 in each for each in lists(cluster, topic)), "the healing", 120)
    assert lists(cluster, topic)[:12] == before[:12]
    slack.wait_for("2 of 2 entries are done")


def test_two_hosts_tell_of_a_finding_once_and_of_its_end(
    cluster: Cluster, serve: Serve, alerting: dict[str, str], manager: Alertmanager, slack: Slack
) -> None:
    def allow_unclean(allowed: bool) -> None:
        cluster.set_topic_configs(topic, {"unclean.leader.election.enable": str(allowed).lower()})

    def found(host: Host) -> list[str]:
        return [finding["id"] for finding in host.get("/monitor/monitor")["findings"]]

    topic = cluster.create_topic(unique("unclean"), replicas=[[1, 2]])
    hosts = Hosts(serve, cluster, 2, alerting)
    others = "disk-full,few-replicas,internal-topics,min-isr-one,follower-behind,slow-broker"
    metadata = {"monitor.intervalMs": "200", "monitor.ignore": others}
    hosts.members[0].create("monitor", "monitor", cluster.url("*"), metadata=metadata)
    allow_unclean(True)
    alert = manager.wait_for("unclean-election")
    assert alert["labels"] == {
        "alertname": "WeirClusterWarning",
        "severity": "warning",
        "cluster": cluster.metadata().cluster_id,
        "datastream": "monitor",
        "id": "unclean-election",
    }
    summary = alert["annotations"]["summary"]
    assert topic in summary
    hosts.await_running({"monitor": 1})
    wait_until(lambda: all("unclean-election" in found(host) for host in hosts.members), "both to answer")
    [first] = hosts.runners("monitor")
    wait_until(lambda: b"unclean-election" in stored(cluster, first), "its note")

    first.kill()
    hosts.members.remove(first)
    [host] = hosts.members
    wait_until(lambda: "unclean-election" in found(host), "the other host to take over")
    allow_unclean(False)
    wait_until(lambda: "unclean-election" not in manager.firing(), "the alert to end")
    slack.wait_for(f"[resolved] {summary}")
    assert len(slack.lines(f"[warning] {summary}")) == 1

    # A refusal does not outlast the alert that was refused.
    slack.refusing = True
    allow_unclean(True)
    wait_until(lambda: "no_service" in str(host.status("monitor")), "the refusal to show")
    allow_unclean(False)
    wait_until(lambda: host.status("monitor")["healthy"], "nothing to be left to tell")
