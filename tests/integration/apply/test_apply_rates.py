"""Each broker's rate, where broker 1 is behind a link whose capacity weir is not told."""

import os

import pytest
from support import wait_until
from support.applying import FAST, writing
from support.cluster import LEADER_RATE
from support.relay import Relay

KIB, MIB = 1 << 10, 1 << 20
WHOLE = "WEIR_WHOLE_RECOVERY" in os.environ  # The way back to the full rate takes minutes.

# A throttle's bursts last a second, and a replica that lags soon falls out of sync.
PROPERTIES = {
    "replica.fetch.max.bytes": 64 * KIB,
    "replica.fetch.wait.max.ms": 100,
    "replica.lag.time.max.ms": 4000,
    "replication.quota.window.num": 2,
}


@pytest.fixture(scope="module")
def relay():
    with Relay() as opened:
        yield opened


@pytest.fixture
def cluster(clean_kafka, relay):
    relay.rate = None
    return clean_kafka(brokers=3, relays={1: relay}, properties=PROPERTIES)


def sends(site):
    """Broker 1's rate, as Kafka has it."""
    return int(site.throttles().get(1, {}).get(LEADER_RATE, 0))


@pytest.mark.parametrize("throttle", ["2MiB/s", "auto:2MiB/s"] if WHOLE else ["2MiB/s"])
def test_a_run_backs_off_while_it_pushes_a_replica_out_of_sync_and_recovers(site, relay, throttle):
    cluster = site.cluster
    cluster.create_topic("__weir_state", replicas=[[2, 3]], configs={"cleanup.policy": "compact"})
    busy = site.topic([1, 2], name="busy")
    large = site.topic(*[[1]] * 20, name="large")
    for index in range(20):
        cluster.produce(
            large, ["x" * 32_000] * (600 if WHOLE else 200), "-Xbatch.size=33000", partition=index
        )
    plan = site.file(*((large, index, [2]) for index in range(20)))

    def status_has_the_rate():
        rates = site.status()["execution"].get("rates", [])
        return any((rate["broker"], rate["direction"]) == (1, "send") and rate["why"] for rate in rates)

    def in_sync():
        return cluster.partitions(busy)[0].isr != [1]

    with writing(cluster, busy, size=1000, per_second=200, acks=1):
        run = site.start(plan, "--yes", "--throttle", throttle, "--concurrency", 20)

        # A replica that is out of sync from the start does not count, so the link narrows only now.
        # The copies and the busy partition take turns in each fetch, so that gets a 21st of it.
        site.copying(2, large)
        wait_until(lambda: sends(site) > 1.9 * MIB, "the full rate", 180)
        wait_until(in_sync, "the replica to be in sync", 120)
        relay.rate = MIB
        run.says(f": {busy}-0 on broker 2 ")
        wait_until(lambda: 0 < sends(site) < 1.5 * MIB, "a lower rate", 120)
        wait_until(status_has_the_rate, "the status to have the rate")
        wait_until(lambda: "broker 1 sends" in site.apply("--status"), "the report to have the rate")
        wait_until(in_sync, "the replica to be in sync again", 180)

        recovered = 1.9 * MIB if WHOLE else min(sends(site), 1.9 * MIB)
        relay.rate = None
        wait_until(lambda: sends(site) > recovered, "a higher rate", 300)
        site.apply(*FAST)
        run.ends()
    site.settles(large, *[[2]] * 20)
    site.leaves_throttles({})
