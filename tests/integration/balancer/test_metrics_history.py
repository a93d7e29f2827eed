"""The CPU goal and `weir capacity` on a real metrics topic, which holds the past of a made-up cluster."""

import json
import math
import random
from collections.abc import Callable
from pathlib import Path

import pytest
from support import Cluster, Host, Record, unique, wait_until, weir
from support.balancer import Balancer, Placement, applied, ring, series
from support.browser import browser
from support.copying import produce_exactly
from support.waiting import now_ms

Serve = Callable[..., Host]
CORES = 4
DISK = 10**12

# Broker 1 leads the busy partitions, but all hold and lead as many as each other.
PLACEMENT = ring(4, 32)
BYTES_IN = [4e6 if replicas[0] == 1 else 1.5e6 + index * 2e4 for index, replicas in enumerate(PLACEMENT)]


def true_cores(placement: Placement, broker: int, scale: float = 1) -> float:
    costs = (0.06 if replicas[0] == broker else 0.01 if broker in replicas else 0 for replicas in placement)
    return 0.2 + scale * sum(cost * rate / 1e6 for cost, rate in zip(costs, BYTES_IN, strict=True))


def write_past(kafka: Cluster, topic: str, cluster: str, *, follows_traffic: bool = True) -> None:
    """A round for each five minutes of the last 90. Each partition grows by 1 GB in one."""
    noise = random.Random(1)
    records = []
    end = now_ms()
    for step in range(19):
        scale = 1 + 0.25 * math.sin(step)
        lines = series(cluster, PLACEMENT, sizes=[10**9 * (10 + step)] * len(PLACEMENT))
        for index, rate in enumerate(BYTES_IN):
            labels = f'cluster="{cluster}",topic="t",partition="{index}"'
            lines.append(f"kafka_partition_in_bytes_per_second{{{labels}}} {rate * scale}")
        for broker in range(1, 5):
            used = true_cores(PLACEMENT, broker, scale) * noise.uniform(0.95, 1.05)
            figures = {
                "kafka_broker_cpu_used_cores": used if follows_traffic else noise.uniform(0.1, 3.9),
                "kafka_broker_cpu_capacity_cores": CORES,
                "kafka_log_dir_capacity_bytes": DISK,
                "kafka_log_dir_free_bytes": DISK - 16 * 10**9 * (10 + step),
            }
            lines += [f'{name}{{cluster="{cluster}",broker="{broker}"}} {n}' for name, n in figures.items()]
        lines.append(f'weir_round_series{{cluster="{cluster}"}} {len(lines)}')
        time_ms = end - (18 - step) * 300_000
        records += [Record(n, 0, time_ms, None, "\n".join(lines[n::3]), []) for n in range(3)]
    for partition in range(3):
        produce_exactly(kafka, topic, records[partition::3], partition=partition)


def assert_level(placement: Placement) -> None:
    cores = [true_cores(placement, broker) for broker in range(1, 5)]
    assert max(abs(4 * each / sum(cores) - 1) for each in cores) < 0.1, cores


def test_commands_read_the_history_of_a_metrics_topic(kafka: Cluster, tmp_path: Path) -> None:
    topic = kafka.create_topic(unique("metrics"), 3)
    assert "no complete round" in weir("plan", "-i", kafka.url(topic), status=2).stderr
    assert "has no topic" in weir("plan", "-i", kafka.url(unique("absent")), status=2).stderr
    write_past(kafka, topic, "made-up")

    saved = tmp_path / "cluster.json"
    weir("snapshot", "-i", kafka.url(topic), "-o", saved)
    plan = json.loads(weir("plan", "-i", kafka.url(topic), "--json").stdout)
    assert "cpu" in plan["plan"]["options"]["goals"]
    assert json.loads(weir("plan", "-i", saved, "--json").stdout) == plan
    assert_level(applied(PLACEMENT, plan))

    capacity = json.loads(weir("capacity", "-i", kafka.url(topic), "--growth", "100%", "--json").stdout)
    assert capacity["unknown"].keys() == {"network-in", "network-out", "replicas"}
    # 64 replicas of 56 GB, of which a disk takes 15. Twice the last rates use 8.8 cores.
    assert capacity["scenarios"][0]["brokers"] == 5
    assert capacity["scenarios"][0]["fullest"]["cpu"] == pytest.approx((0.2 + 8.8 / 5) / CORES, rel=0.1)
    # 16 GB in five minutes, and 552 GB are free.
    assert [round(disk["daysUntilFull"] * 1440) for disk in capacity["disks"]] in ([172] * 4, [173] * 4)


def test_a_balancer_reads_the_history_back_at_each_start(serve: Serve, kafka: Cluster) -> None:
    host = serve(kafka=kafka)
    balancer = Balancer(
        host, kafka, unique("balancer"), kafka.create_topic(unique("metrics"), 3), unique("plans")
    )
    write_past(kafka, balancer.source, balancer.name)
    metadata = {"balancer.goals": "cpu", "balancer.intervalMs": 1}
    host.create(
        balancer.name, "balancer", kafka.url(balancer.source), kafka.url(balancer.destination), metadata
    )
    assert_level(applied(PLACEMENT, balancer.published(1)))

    host.restart()
    wait_until(lambda: balancer.state().get("cpu", {}).get("on"), "the fit")
    assert balancer.wait_for("standing", sequence=1)["cpu"]["windows"] == 19
    with browser() as page:
        page.open(host.url)
        page.run("arguments[0].click()", page.find(".choices label:last-child"))
        wait_until(lambda: "CPU of" in str(page.find("canvas").get_attribute("aria-label")), "its chart")
        before = page.chart()["Before"]
        assert (0.3 < before[1] < 0.6, before[1] > 1.5 * before[3], page.faults()) == (True, True, [])


def test_a_poor_fit_is_refused(serve: Serve, kafka: Cluster) -> None:
    why = "predicts the brokers' CPU use only to within"
    topic = kafka.create_topic(unique("metrics"), 3)
    write_past(kafka, topic, "made-up", follows_traffic=False)
    assert why in weir("plan", "-i", kafka.url(topic), "--goals", "cpu", status=2).stderr
    plan = json.loads(weir("plan", "-i", kafka.url(topic), "--json").stdout)["plan"]
    assert "cpu" not in plan["options"]["goals"]
    assert any(why in warning for warning in plan["warnings"])

    host = serve(kafka=kafka)
    balancer = Balancer(host, kafka, unique("balancer"), topic, unique("plans"))
    host.create(balancer.name, "balancer", kafka.url(topic), kafka.url(balancer.destination))
    wait_until(lambda: why in balancer.state().get("cpu", {}).get("whyOff", ""), "the reason in its state")
    with browser() as page:
        page.open(host.url)
        page.wait_for(f"The goal cpu is off, as traffic {why}")
