"""A run during which a log directory fails."""

from contextlib import suppress
from pathlib import Path

import pytest
from support import wait_until, wire
from support.applying import CRAWL, FAST, SMALL_FETCHES


@pytest.fixture
def cluster(own_kafka):
    often = {"replica.high.watermark.checkpoint.interval.ms": 500}  # This write finds a failed disk.
    return own_kafka(brokers=3, log_dirs=2, properties=SMALL_FETCHES | often)


def fail_second_disk(site, broker):
    """The first has the metadata log, without which a broker stops."""
    disk = Path(site.directory(broker, 2))
    disk.rename(site.folder / f"gone-{broker}")
    disk.touch()

    def failed():
        with suppress(ConnectionError):
            return str(disk) not in wire.working_dirs(site.cluster.address(broker))

    wait_until(failed, "the disk to fail", 120)


def move(site, topic, replicas, disk):
    """With the first replica on that disk."""
    dirs = [site.directory(replicas[0], disk)] + ["any"] * (len(replicas) - 1)
    return site.file({"topic": topic, "partition": 0, "replicas": replicas, "log_dirs": dirs})


def test_a_run_outlasts_its_sources_disk_and_names_its_targets(site):
    site.cluster.create_topic("__weir_state", replicas=[[2]], configs={"cleanup.policy": "compact"})

    # The leader's disk fails, and the copy goes on from the other replica.
    topic = site.topic([1, 2], kib=1024)
    site.apply(move(site, topic, [1, 2], 2), "--yes")
    run = site.start(move(site, topic, [3, 2], 1), "--yes", *CRAWL)
    site.copying(3, topic)
    fail_second_disk(site, 1)
    wait_until(lambda: site.cluster.partitions(topic)[0].leader == 2, "another leader", 120)
    site.apply(*FAST)
    run.ends()
    site.settles(topic, [3, 2])
    assert len(site.cluster.consume(topic)) == 1024
    site.leaves_throttles({})

    # The disk that a copy goes to fails. The move cannot end, says why, and can be cancelled.
    moved = site.topic([2], kib=1024)
    plan = move(site, moved, [3], 2)
    run = site.start(plan, "--yes", "--stall-after", "3s", *CRAWL)
    site.copying(3, moved)
    fail_second_disk(site, 3)
    wait_until(
        lambda: "a disk of broker 3 has failed" in " ".join(site.status()["execution"]["stalls"]), "the cause"
    )
    site.apply("--cancel")
    run.ends(3)
    site.settles(moved, [2])
    assert len(site.cluster.consume(moved)) == 1024
    site.leaves_throttles({})

    # No plan may use it again, and the broker's other disk still takes replicas.
    assert "fail" in site.apply(plan, "--yes", status=3)
    another = site.topic([2], kib=8)
    site.apply(site.file((another, 0, [3])), "--yes", *FAST)
    site.settles(another, [3])
