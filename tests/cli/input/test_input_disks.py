"""Whose disks are whose, and how large they are."""

import json

import pytest
from support.input_files import Read, run

GB = 10**9


def topics(*brokers):
    lines = (f"Topic: t Partition: {n} Leader: {b} Replicas: {b} Isr: {b}\n" for n, b in enumerate(brokers))
    return f"Topic: t PartitionCount: {len(brokers)} ReplicationFactor: 1 Configs:\n" + "".join(lines)


def log_dirs(dirs, **figures):
    """Empty directories by broker. A path that ends in ! has failed."""

    def entry(path):
        error = "KafkaStorageException" if path.endswith("!") else None
        return {"logDir": path.rstrip("!"), "error": error, "partitions": []} | figures

    brokers = [{"broker": id, "logDirs": [entry(path) for path in paths]} for id, paths in dirs.items()]
    return json.dumps({"version": 1, "brokers": brokers})


def claims(sizes, namespace="mq"):
    labels = f'namespace="{namespace}",persistentvolumeclaim'
    return "".join(
        f'kubelet_volume_stats_{series}_bytes{{{labels}="{name}"}} {value}\n'
        for name, size in sizes.items()
        for series, value in (("capacity", size * GB), ("available", size * GB // 2))
    )


def mounts(devices):
    return "".join(
        f'node_filesystem_{series}_bytes{{broker="1",device="{device}",mountpoint="{path}"}} {value * GB}\n'
        for path, device in devices.items()
        for series, value in (("size", 100), ("avail", 90))
    )


def pool(name, numbers, size):
    return {f"{name}-{number}": size for number in numbers}


@pytest.fixture
def read(save):
    return lambda *texts: Read(*(save(text, f"input-{n}") for n, text in enumerate(texts)))


def capacities(found):
    return {id: size // GB for id, size in found.each_broker("capacityBytes").items()}


@pytest.mark.parametrize(
    ("brokers", "sizes", "expected"),
    [
        ((100, 101), pool("data-x-kafka-broker", (0, 1), 50), {}),
        ((1, 2, 3), pool("data-x-kafka", (0, 1, 2), 50), {}),
        ((0, 100), pool("data-x-kafka-broker", [0], 50) | pool("data-x-kafka-controller", [0], 8), {}),
        ((0, 1), pool("data-x-kafka-controller", (0, 1), 8), {0: 8, 1: 8}),
        (
            (0, 1),
            pool("data-x-kafka-broker", (0, 1), 50) | pool("data-x-kafka-controller", (0, 1), 8),
            {0: 50, 1: 50},
        ),
        ((0, 1), pool("data-my-postgres", (0, 1), 8), {}),
        ((0, 1), pool("data-x-kafka", (0, 1, 2), 50), {0: 50, 1: 50}),
        (
            (0, 1, 5),
            pool("data-0-x-fast", (0, 1), 50)
            | {"data-0-x-slow-5": 70, "data-1-x-slow-5": 70, "data-0-x-vote-9": 8},
            {0: 50, 1: 50, 5: 140},
        ),
    ],
)
def test_a_claim_counts_only_where_its_number_is_a_brokers_id(read, brokers, sizes, expected):
    found = read(topics(*brokers), claims(sizes))
    assert tuple(found.brokers) == brokers
    assert capacities(found) == expected
    assert expected or "-i ID:CLAIM=FILE" in found.warnings


def test_a_claim_can_be_given_to_a_broker(save):
    scrape = save(claims(pool("data-x-kafka-broker", (0, 1), 50)), "kubelet")
    known = save(topics(100, 101), "topics")
    assert capacities(Read(known, f"101:data-x-kafka-broker-1={scrape}")) == {101: 50}
    assert "name no broker" in run(known, f"101={scrape}", status=2).stderr


def test_strimzis_log_directories_bear_out_any_pools_name(read):
    dirs = log_dirs({n: [f"/var/lib/kafka/data/kafka-log{n}"] for n in (0, 1)})
    sizes = pool("data-x-fast", (0, 1), 50) | pool("data-postgres", (0, 1), 8)
    assert capacities(read(topics(0, 1), dirs, claims(sizes))) == {0: 50, 1: 50}


@pytest.mark.parametrize("own", ["data-bus-kafka-controller", "data-my-kafka", "data-0-kafka-pool"])
@pytest.mark.parametrize("other", ["data-0-minio", "data-mqtt-broker", "data-kafka-connect"])
def test_other_programs_claims_are_no_brokers_disks(read, own, other):
    scrape = claims(pool(other, (0, 1, 2), 1000), "elsewhere") + claims(pool(own, (0, 1, 2), 100), "bus")
    assert capacities(read(topics(0, 1, 2), scrape)) == {0: 100, 1: 100, 2: 100}


def test_the_claims_of_two_clusters_are_refused(save):
    sizes = pool("data-x-kafka", (0, 1), 50)
    both = save(claims(sizes) + claims(sizes, "test"), "kubelet")
    assert "more than one cluster" in run(save(topics(0, 1), "topics"), both, status=2).stderr


def test_a_pods_name_creates_no_broker(read):
    sizes = (
        f'kafka_log_log_size{{kubernetes_pod_name="x-kafka-{n}",topic="t",partition="{n}"}} 7\n'
        for n in (0, 1)
    )
    found = read(topics(1, 2), "".join(sizes))
    assert list(found.brokers) == [1, 2]
    assert (found.each_partition("sizeBytes"), found.each_broker("hiddenBytes")) == ({"t-0": 7, "t-1": 7}, {})


MEASURED = log_dirs({1: ["/a", "/b"]}, totalBytes=100 * GB, usableBytes=90 * GB)
WHOLE = [{"path": path, "capacityBytes": 100 * GB, "freeBytes": 90 * GB} for path in ("/a", "/b")]
DOUBLED = json.dumps(
    {"brokers": [{"id": 1, "capacityBytes": 200 * GB, "freeBytes": 180 * GB, "logDirs": WHOLE}]}
)
SERIES = (
    'kafka_broker_up{broker="1"} 1\n'
    + "".join(
        f'kafka_log_dir_{series}_bytes{{broker="1",dir="{path}"}} {size * GB}\n'
        for path in ("/a", "/b")
        for series, size in (("capacity", 100), ("free", 90))
    )
    + "weir_round_series 5\n"
)
DECLARED = json.dumps({"brokerCapacities": [{"brokerId": "-1", "capacity": {"DISK": 200 * GB / 2**20}}]})
STRIMZI = [f"/var/lib/kafka/data-{n}/kafka-log1" for n in (0, 1)]
TWO_CLAIMS = claims({"data-0-x-y-1": 100, "data-1-x-y-1": 300})
ONE_HUNDRED_GB = {
    "kafka-log-dirs": [MEASURED],
    "a snapshot with the volume's figures for each directory": [DOUBLED],
    "that snapshot and kafka-log-dirs": [DOUBLED, MEASURED],
    "series with the volume's figures for each directory": [SERIES],
    "one device mounted twice": [log_dirs({1: ["/a", "/b"]}), mounts({"/a": "sdb", "/b": "sdb"})],
    "a capacity file that says more": [MEASURED, DECLARED.replace('"-1"', '"1"')],
    "a capacity file and a failed disk": [log_dirs({1: ["/a", "/b!"]}), DECLARED],
    "the claim of a failed disk": [log_dirs({1: [STRIMZI[0], STRIMZI[1] + "!"]}), TWO_CLAIMS],
    "claims of which either may have failed": [log_dirs({1: ["/a", "/b!"]}), TWO_CLAIMS],
}


@pytest.mark.parametrize("case", ONE_HUNDRED_GB)
def test_a_broker_has_no_more_than_its_working_disks(read, case):
    found = read(topics(1), *ONE_HUNDRED_GB[case])
    assert capacities(found) == {1: 100}
    assert read(json.dumps(found.json)).json == found.json


def test_devices_tell_two_empty_disks_apart(read):
    found = read(topics(1), MEASURED, mounts({"/a": "sdb", "/b": "sdc"}))
    assert found.disk(1) == (200 * GB, 180 * GB)
    assert read(json.dumps(found.json)).json == found.json


@pytest.mark.parametrize(("sharing", "expected"), [(False, 6000), (True, 4000)])
def test_evenly_filled_disks_are_told_from_one_volume(read, sharing, expected):
    logs = [30 * GB, 30 * GB + 10**5, 33 * GB]
    used = [sum(logs[:2])] * 2 + logs[2:] if sharing else logs
    dirs = [
        {
            "logDir": f"/data{n}",
            "error": None,
            "totalBytes": 2000 * GB,
            "usableBytes": 1900 * GB - used[n],
            "partitions": [{"partition": f"t-{n}", "size": logs[n], "offsetLag": 0, "isFuture": False}],
        }
        for n in range(3)
    ]
    found = read(topics(1, 1, 1), json.dumps({"version": 1, "brokers": [{"broker": 1, "logDirs": dirs}]}))
    assert capacities(found) == {1: expected}
