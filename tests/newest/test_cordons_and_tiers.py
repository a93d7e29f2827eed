"""What only Kafka 4.3 has: cordoned log directories, and followers that skip what is uploaded."""

import json
from contextlib import closing

import pytest
from support import wait_until
from support.applying import Site
from support.collecting import collect, round_where
from support.jvm import Distribution
from support.layout import QUICK_TIERING

VERSION = "4.3.0"
STORAGE = "org.apache.kafka.server.log.remote.storage.LocalTieredStorage"
MIB = 1 << 20
SKIP_UPLOADED = "follower.fetch.last.tiered.offset.enable"


@pytest.fixture(scope="module")
def cluster(own_kafka, tmp_path_factory):
    properties = QUICK_TIERING | {
        "remote.log.storage.manager.class.name": STORAGE,
        "remote.log.storage.manager.class.path": Distribution(VERSION).tiered_storage_jar(),
        "rsm.config.dir": tmp_path_factory.getbasetemp() / "remote",
    }
    return own_kafka(brokers=2, log_dirs=2, version=VERSION, properties=properties)


@pytest.fixture
def site(cluster, tmp_path):
    with closing(Site(cluster, tmp_path)) as opened:
        yield opened


def snapshot(site):
    return json.loads(site.weir("snapshot").stdout)


def test_a_cordoned_directory_receives_nothing(site, serve):
    topic = site.topic([1], [1], [1], kib=8)
    closed, other = site.directory(2, 1), site.directory(2, 2)
    site.set_rates(2, {"cordoned.log.dirs": closed})
    try:
        dirs = snapshot(site)["brokers"][1]["logDirs"]
        assert [each["path"] for each in dirs if each.get("cordoned")] == [closed]
        host = serve(kafka=site.cluster)
        metrics = collect(host, site.cluster.url(topic), site.cluster)
        latest = round_where(site.cluster, metrics, lambda each: each.find("kafka_log_dir_cordoned"), "it")
        assert [labels["dir"] for labels, _ in latest.find("kafka_log_dir_cordoned")] == [closed]

        named = site.file({"topic": topic, "partition": 0, "replicas": [2], "log_dirs": [closed]})
        assert "is cordoned" in site.apply(named, "--yes", status=3)
        site.apply(site.file((topic, 0, [2])), "--yes")
        plan = site.plan("--remove-brokers", 1, "--topics", topic, "--goals", "none")
        assert [each["log_dirs"] for each in json.loads(plan.read_text())["partitions"]] == [[other]] * 2

        site.set_rates(2, {"cordoned.log.dirs": "*"})
        assert "is cordoned" in site.apply(site.file((topic, 1, [2])), "--yes", status=3)
        assert [log.directory for log in site.logs(2, topic)] == [other]
    finally:
        site.set_rates(2, {"cordoned.log.dirs": None})


@pytest.mark.parametrize("skips", [False, True])
def test_a_tiered_partition_counts_what_is_copied(site, skips):
    site.set_rates(None, {SKIP_UPLOADED: str(skips).lower()})
    tiering = {"remote_storage_enable": "true", "segment_bytes": MIB, "local_retention_bytes": 4 * MIB}
    topic = site.topic([1], kib=10 * 1024 + 512, retention_ms=-1, **tiering)

    def settled():
        [partition] = next(t["partitions"] for t in snapshot(site)["topics"] if t["name"] == topic)
        assert 4 * MIB <= partition["sizeBytes"] < 5 * MIB
        assert partition.get("copyBytes", 2 * MIB) < 1.01 * MIB if skips else "copyBytes" not in partition
        return partition

    partition = wait_until(settled, "the uploads, and the oldest segments to leave the disk", 180)
    counted = partition["copyBytes" if skips else "sizeBytes"]
    plan = site.plan("--remove-brokers", 1, "--topics", topic, "--goals", "none")
    made = json.loads(plan.read_text())
    assert made["plan"]["bytesMoved"] == counted

    site.apply(site.file((topic, 0, [2])), "--yes")
    assert site.status()["execution"]["bytesTotal"] == counted
    [log] = site.logs(2, topic)
    print(f"local {partition['sizeBytes']}, counted {counted}, copied {log.size}")
    assert log.size == pytest.approx(counted, rel=0.02)
    assert len(site.cluster.consume(topic)) == 10 * 1024 + 512
