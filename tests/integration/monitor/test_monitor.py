"""The monitor on three real brokers, each behind a relay.

With WEIR_MONITOR_DEFAULTS=1 it has its default settings, and the tests of slow brokers take 20 minutes.
"""

import json
import os
import random
import re
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

import pytest
from reference import declared
from reference.test_reference import fields_missing
from support import Cluster, Host, wait_until, weir
from support.browser import browser, card
from support.cluster import INTERNAL_TOPICS
from support.host import STATE_TOPIC_KEY, datastream
from support.relay import Relay

DEFAULTS = bool(os.environ.get("WEIR_MONITOR_DEFAULTS"))
PACE = {} if DEFAULTS else {"monitor.intervalMs": 200, "monitor.slowRoundTripMs": 200}
MINUTE = 60 if DEFAULTS else 2.4  # Twelve intervals.
PATIENCE = 300 if DEFAULTS else 120
SETTINGS = {f"connector.monitor.{key}": value for key, value in PACE.items()} | {
    "connector.monitor.monitor.ignore": "disk-full"  # The machine's own disk may be.
}
RACKS = ["a", "b", "<i>c"]
Relays = dict[int, Relay]


@pytest.fixture(scope="module")
def relays() -> Iterator[Relays]:
    with ExitStack() as stack:
        yield {broker: stack.enter_context(Relay()) for broker in (1, 2, 3)}


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster], relays: Relays) -> Cluster:
    for relay in relays.values():
        relay.round_trip, relay.rate = 0, None
    sound = {"min.insync.replicas": 2, "transaction.state.log.min.isr": 2}
    kafka = clean_kafka(brokers=3, racks=RACKS, relays=relays, properties=sound)
    kafka.create_topic("orders", replicas=[[1, 2, 3], [2, 3, 1], [3, 1, 2]])
    return kafka


@pytest.fixture
def host(serve: Callable[..., Host], cluster: Cluster) -> Host:
    return serve(kafka=cluster, settings=SETTINGS)


def watch(host: Host, cluster: Cluster, metadata: dict[str, str] | None = None) -> None:
    host.create("monitor", "monitor", cluster.url("*"), metadata=metadata)
    wait_until(lambda: report(host)["state"] == "current", "the first check")


def report(host: Host) -> Any:
    return host.get("/monitor/monitor")


def findings(host: Host) -> dict[str, Any]:
    """By id, of a current check."""
    assert (now := report(host))["state"] == "current", now
    return {finding["id"]: finding for finding in now["findings"]}


def gauges(host: Host, name: str, label: str) -> dict[str, float]:
    lines = re.findall(rf"^weir_monitor_{name}\{{(.*)\}} (\S+)$", host.request("GET", "/metrics").text, re.M)
    return {dict(re.findall(r'(\w+)="(.*?)"', labels))[label]: float(value) for labels, value in lines}


def answers(host: Host) -> list[str]:
    return [broker["okToStop"] for broker in report(host)["brokers"] if broker["id"] <= 3]


def command(host: Host, cluster: Cluster, *args: str) -> Any:
    state = f"{STATE_TOPIC_KEY}={host.state_topic}"
    return json.loads(
        weir(*args, "--json", "--bootstrap-server", cluster.bootstrap, "--override", state).stdout
    )


def slow_in_check(host: Host, cluster: Cluster) -> list[str]:
    found = command(host, cluster, "check", "--ignore", "disk-full", "--timeout", "30s")["findings"]
    return [finding["id"] for finding in found if finding["rule"] == "slow-broker"]


def assert_none_is_named(host: Host, meanwhile: Callable[[], object] = lambda: time.sleep(0.1)) -> None:
    """For longer than it takes to name one. The log has every finding that has ever stood."""
    end = time.monotonic() + 5 * MINUTE
    while time.monotonic() < end:
        meanwhile()
    assert "slow-broker" not in host.log()


def test_a_slow_broker_is_named_demoted_and_cleared(host: Host, cluster: Cluster, relays: Relays) -> None:
    relays[3].round_trip = 0.3 if DEFAULTS else 0.6
    began = time.monotonic()
    watch(host, cluster, {"monitor.demoteSlowBrokerFor": "1h"})
    slow = wait_until(lambda: findings(host).get("slow-broker:3"), "broker 3 to be named", PATIENCE)
    print(f"named after {time.monotonic() - began:.0f} s: {slow['cause']}")
    assert slow["level"] == "warn" and "A round trip to it takes" in slow["cause"]
    assert "--demote-brokers 3" in slow["command"]
    wait_until(lambda: gauges(host, "finding", "id").get("slow-broker:3") == 1, "its gauge")
    wait_until(lambda: slow_in_check(host, cluster) == ["slow-broker:3"], "`weir check` to show it")
    [mark] = wait_until(lambda: command(host, cluster, "broker", "list"), "the mark")
    assert (mark["id"], mark["mark"], mark["untilMs"] - mark["sinceMs"]) == (3, "demoted", 3_600_000)

    host.action("monitor", "pause")
    wait_until(lambda: not gauges(host, "check_complete", "datastream"), "the gauges to go")
    assert (report(host)["state"], report(host)["status"]) == ("stopped", "incomplete")
    host.action("monitor", "resume")
    wait_until(
        lambda: findings(host).get("slow-broker:3", {}).get("sinceMs") == slow["sinceMs"], "the recall"
    )

    relays[3].round_trip = 0
    began = time.monotonic()
    wait_until(lambda: "slow-broker:3" not in findings(host), "broker 3 to be cleared", PATIENCE)
    print(f"cleared after {time.monotonic() - began:.0f} s")
    wait_until(lambda: slow_in_check(host, cluster) == [], "`weir check` to drop it")
    assert command(host, cluster, "broker", "list") == [mark]
    assert not re.search("slow-broker:[12]", host.log())
    assert cluster.metadata().topics.keys() - INTERNAL_TOPICS == {"orders", host.state_topic}
    assert cluster.offsets("orders") == [0, 0, 0]


def test_slow_copying_names_the_leader(host: Host, cluster: Cluster, relays: Relays) -> None:
    watch(host, cluster)
    relays[3].rate = 30_000
    values = [random.Random(n).randbytes(50_000).hex() for n in range(150)]
    cluster.produce("orders", values, "-Xenable.idempotence=false", "-Xacks=1", partition=2)
    evidence = "ahead of the followers on brokers 1, 2"
    wait_until(
        lambda: evidence in findings(host).get("slow-broker:3", {}).get("cause", ""), evidence, PATIENCE
    )
    assert not re.search("slow-broker:[12]", host.log())
    assert command(host, cluster, "broker", "list") == []


def test_no_slow_broker_for_a_restart_idleness_equal_delay_or_a_pause(
    host: Host, cluster: Cluster, relays: Relays
) -> None:
    busy = cluster.create_topic("busy", replicas=[[1, 2]])

    def write() -> None:
        cluster.produce(busy, ["a"] * 100)
        time.sleep(0.3)

    watch(host, cluster)
    cluster.stop(3)
    wait_until(lambda: "broker-down:3" in findings(host), "the stop to be seen")
    cluster.start(3)
    assert_none_is_named(host, write)

    for relay in relays.values():
        relay.round_trip = 0.4
    wait_until(
        lambda: sum(s >= 0.4 for s in gauges(host, "broker_round_trip_seconds", "broker").values()) == 3,
        "the delay",
    )
    assert_none_is_named(host)

    def pause(seconds: float = 0.7) -> None:
        host.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        host.process.send_signal(signal.SIGCONT)
        time.sleep(0.03)

    # weir runs for long enough to read the other brokers' replies, and never broker 3's.
    relays[1].round_trip, relays[2].round_trip, relays[3].round_trip = 0, 0, 0.05
    assert_none_is_named(host, pause)
    pause(6)  # Every request that is under way times out.
    woken_ms = time.time() * 1000
    wait_until(lambda: (report(host)["takenAtMs"] or 0) > woken_ms, "a new check")
    assert not re.search("slow-broker|cluster-unreachable", host.log())


def test_reports_on_a_sick_cluster(serve: Callable[..., Host], cluster: Cluster) -> None:
    host = serve("--balance", kafka=cluster, settings=SETTINGS)
    wait_until(
        lambda: host.status("collector")["tasks"] and host.status("collector")["healthy"], "a collector"
    )
    wait_until(lambda: report(host)["status"] == "ok" and answers(host) == ["yes"] * 3, "a sound cluster")
    wait_until(lambda: gauges(host, "rack_ok_to_stop", "rack") == dict.fromkeys(RACKS, 1), "the racks")
    wait_until(lambda: gauges(host, "findings", "level").get("page") == 0, "no page")

    cluster.stop(3)
    first = wait_until(lambda: findings(host).get("broker-down:3"), "the first finding")
    wait_until(lambda: answers(host) == ["no", "no", "yes"], "no broker to spare")
    wait_until(lambda: gauges(host, "broker_ok_to_stop", "broker").get("1") == 0, "its gauge")

    cluster.stop(2)  # The state topic is now under its minimum.
    wait_until(
        lambda: "lease" in str(host.status("collector")["lastError"]), "the collector to lose its lease"
    )
    lost_ms = time.time() * 1000
    wait_until(lambda: (report(host)["takenAtMs"] or 0) > lost_ms, "a check after that")
    sick = wait_until(lambda: "broker-down:2" in (now := findings(host)) and now, "the second finding")
    assert "page" in (sick["broker-down:2"]["level"], sick["broker-down:3"]["level"])
    assert sick["broker-down:3"]["sinceMs"] == first["sinceMs"] < sick["broker-down:2"]["sinceMs"]

    cluster.stop(1, kill=True)
    wait_until(lambda: report(host)["state"] == "unreachable", "the cluster to be missed")
    gone = report(host)
    assert [(each["id"], each["level"]) for each in gone["findings"]] == [("cluster-unreachable", "page")]
    assert (gone["status"], gone["counts"], gone["brokers"]) == ("page", None, [])
    assert gauges(host, "findings", "level") == {"page": 1}
    assert gauges(host, "broker_ok_to_stop", "broker") == gauges(host, "partitions", "state") == {}
    assert host.request("GET", "/monitor/monitor/ok-to-stop?brokers=1").status == 503

    cluster.start(1, 2, 3)
    wait_until(lambda: report(host)["status"] == "ok", "the recovery", 120)


def test_routes_and_console(serve: Callable[..., Host], kafka: Cluster, cluster: Cluster) -> None:
    host = serve(kafka=kafka, settings=SETTINGS)  # Its state is on another cluster.
    cluster.create_topic("lone", replicas=[[3]], configs={"min.insync.replicas": 1})
    watch(host, cluster)

    def ask(query: str) -> Any:
        return host.get(f"/monitor/monitor/ok-to-stop?{query}")

    wait_until(lambda: ask("rack=a")["answer"] == "yes", "rack a to be spared")
    wait_until(lambda: ask("brokers=3&allowDowntime=true")["answer"] == "yes", "broker 3 to be spared")
    wait_until(lambda: ask("brokers=3")["answer"] == "no", "the topic with one replica to block")
    both = ask("brokers=2&rack=a")
    assert (both["brokers"], both["answer"]) == ([1, 2], "no")
    wait_until(lambda: report(host)["racks"], "the racks' verdicts")
    samples = {route["path"]: route["reply"] for route in declared.read()["routes"]}
    assert fields_missing(json.loads(samples["/monitor/{datastream}"]), report(host)) == []
    assert fields_missing(json.loads(samples["/monitor/{datastream}/ok-to-stop"]), both) == []
    assert cluster.metadata().topics.keys() - INTERNAL_TOPICS == {"orders", "lone"}
    for query, cause in {
        "": "name what to stop",
        "brokers=x": "brokers",
        "broker=1": "Did you mean",
        "brokers=9": "no broker or controller 9",
        "rack=z": "no broker is in the rack",
    }.items():
        reply = host.request("GET", f"/monitor/monitor/ok-to-stop?{query}")
        assert reply.status == 400 and cause in reply.json()["message"], query
    assert host.request("GET", "/monitor/other").status == 404
    whole = cluster.url("*")
    for cause, stream in {
        "a whole cluster": datastream("bad", "monitor", cluster.url("orders")),
        "writes to no topic": datastream("bad", "monitor", whole, cluster.url("out")),
        "one task": datastream("bad", "monitor", whole, metadata={"maxTasks": 2}),
        "there is no rule": datastream("bad", "monitor", whole, metadata={"monitor.ignore": "slow-brokr"}),
    }.items():
        reply = host.request("POST", "/datastream", stream)
        assert reply.status == 400 and cause in reply.json()["message"], cause

    with browser() as page:
        page.open(host.url)
        few = wait_until(lambda: findings(host).get("few-replicas"), "the topic with one replica")
        page.wait_for(few["cause"], card("Findings"))
        page.wait_for(few["command"], card("Findings"))
        racks = [["<i>c", "no"], ["a", "yes"], ["b", "yes"]]
        wait_until(lambda: [row[:2] for row in page.rows("Stopping one rack")] == racks, "the racks")
        wait_until(lambda: re.search(r"\d ms", page.text(card("Stopping one broker"))), "a round trip")
        page.find('input[aria-label="Brokers to stop"]').send_keys("1, 2")
        page.button("Ask now").click()
        page.wait_for("Brokers 1, 2: no", card("Stopping brokers together"))
        host.action("monitor", "pause")
        page.wait_for("The monitor is paused or stopped.", card("Findings"))
        assert page.rows("Stopping one broker") == []
        assert page.faults() == []
