"""The console in Chromium, on a host that copies and balances on real Kafka."""

import random
from collections.abc import Callable, Iterator
from typing import Any

import pytest
from selenium.webdriver import Keys
from support import Cluster, Host, unique, wait_until, wire
from support.browser import Console, browser, card
from support.cluster import lists

SETTINGS = {
    "connector.collector.collector.intervalMs": 500,
    "connector.balancer.balancer.intervalMs": 200,
    "connector.balancer.balancer.topics": "orders",
    "connector.balancer.balancer.goals": "disk",
    "connector.balancer.balancer.capacity": "100MiB",
}


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster]) -> Cluster:
    """Broker 1 has all data. Fetches are small, so that a throttle holds a move up."""
    kafka = clean_kafka(brokers=2, racks=["a", "b"], properties={"replica.fetch.max.bytes": 200_000})
    kafka.create_topic("orders", replicas=[[1]] * 4)
    values = [random.Random(n).randbytes(5000).hex() for n in range(300)]
    for index in range(4):
        kafka.produce("orders", values, "-Xenable.idempotence=false", "-Xbatch.size=100000", partition=index)
    return kafka


@pytest.fixture
def host(serve: Callable[..., Host], cluster: Cluster) -> Host:
    return serve("--balance", kafka=cluster, settings=SETTINGS)


@pytest.fixture(scope="module")
def console() -> Iterator[Console]:
    with browser() as started:
        yield started


@pytest.fixture
def page(console: Console, host: Host) -> Iterator[Console]:
    console.open(host.url)
    yield console
    assert console.faults() == []


def test_pauses_and_resumes_a_copy(page: Console, host: Host, kafka: Cluster, other_kafka: Cluster) -> None:
    topic = kafka.create_topic(unique("clicks"))
    kafka.produce(topic, ["first"])
    host.create("copy", "mirror", kafka.url(topic), other_kafka.url("*"))
    wait_until(lambda: other_kafka.offsets(topic) == [1], "the first record")

    page.button("Pause copy").click()
    wait_until(lambda: host.status("copy")["tasks"] == 0, "the task to stop")
    kafka.produce(topic, ["second"])
    page.await_polls(1)
    resume = page.button("Resume copy")
    assert other_kafka.offsets(topic) == [1]
    resume.click()
    wait_until(lambda: other_kafka.offsets(topic) == [2], "the second record")


def offered(page: Console, host: Host, after: int) -> Any:
    """The next plan, once the page offers it."""

    def newer() -> Any:
        plan = host.get("/executor/run")["plan"]
        return plan and plan["sequence"] > after and plan["state"] == "awaiting-approval" and plan

    sequence = wait_until(newer, "a plan to approve")["sequence"]
    page.button(f"Approve plan {sequence}")
    page.wait_for("Data to move", card(f"Plan {sequence}"))
    whole = host.get("/balancer/balancer/plan")
    assert whole["plan"]["sequence"] == sequence
    return whole


def choose(page: Console, button: str, answer: str) -> None:
    page.button(button).click()
    page.button(answer, "dialog").click()


def test_rejects_cancels_and_runs_plans(page: Console, host: Host, cluster: Cluster) -> None:
    urls = cluster.url("weir-plans"), cluster.url("weir-executions")
    host.create("run", "executor", *urls, {"executor.throttle": "10KiB/s"})
    sequence = offered(page, host, 0)["plan"]["sequence"]
    choose(page, f"Reject plan {sequence}", "Reject")

    sequence = offered(page, host, sequence)["plan"]["sequence"]
    choose(page, f"Approve plan {sequence}", "Approve and run")
    wait_until(lambda: wire.reassignments(cluster.address()), "Kafka to start moving")
    page.wait_for("10.0 KiB/s", card(f"Execution of plan {sequence}"))
    host.call("POST", "/executor/run?action=throttle", {"throttle": "auto:9KiB/s"})
    page.wait_for("up to 9.0 KiB/s for each broker", card(f"Execution of plan {sequence}"))
    choose(page, f"Cancel plan {sequence}", "Cancel the execution")
    page.wait_for("0 of 2 partitions changed", card(f"Execution of plan {sequence}"))
    wait_until(lambda: lists(cluster, "orders") == [[1]] * 4, "the lists to be as they were")

    whole = offered(page, host, sequence)
    plan, sequence = whole["plan"], whole["plan"]["sequence"]
    chart = page.chart()
    for when in ("before", "after"):
        shares = {b["id"]: b[when]["diskBytes"] / b["capacityBytes"] for b in plan["brokers"]}
        assert chart[when.title()] == pytest.approx(shares)
    assert chart["Before"][2] < chart["After"][2]

    page.button(f"Approve plan {sequence}").send_keys(Keys.ENTER)
    page.wait_for(f"{plan['bytesMoved'] / 2**20:.1f} MiB", "dialog")
    for words in (plan["cluster"], "Replicas leave broker 1.", "Replicas arrive on broker 2.", "orders"):
        assert words in page.text("dialog")
    assert lists(cluster, "orders") == [[1]] * 4
    page.press(Keys.TAB, Keys.ENTER)
    page.button(f"Cancel plan {sequence}")
    host.call("POST", "/executor/run?action=throttle", {"throttle": "500MiB/s"})
    page.wait_for("2 of 2 partitions changed", card(f"Execution of plan {sequence}"))

    moved = {entry["partition"] for entry in whole["partitions"]}
    wait_until(
        lambda: lists(cluster, "orders") == [[2 if n in moved else 1] for n in range(4)], "the new lists"
    )
    assert cluster.offsets("orders") == [300] * 4
