"""From the last release to this build: a rolling upgrade, and the release's example plugin."""

import pytest
from support import BUILD, WEIR, unique, wait_until
from support.applying import writing
from support.host import STATE_TOPIC_KEY
from support.hosts import instance, running
from support.release import build, check_out, released_program, run

HOSTS, TASKS, PARTITIONS = 3, 6, 12


@pytest.fixture(scope="module")
def released():
    return released_program()


def first_arrivals(cluster, topic):
    """Each partition's keys in the order of their first arrival, as kcat reads them."""
    keys = [{} for _ in range(PARTITIONS)]
    for record in cluster.consume(topic):
        keys[record.partition][record.key] = None
    return [list(each) for each in keys]


def positions(host, name):
    entries = host.diag("mirror", "position", datastream=name)
    return {entry["key"]["partition"]: entry["value"]["consumerOffset"] for entry in entries}


def await_all_copying(hosts, name, source):
    """Until the hosts know each other, and each reads new records from its own share of the partitions."""

    def shared_out():
        instances = set(map(instance, hosts))
        for host in hosts:
            assert {each["instance"] for each in host.get("/hosts")["hosts"]} == instances
            assert len(running(host)) == TASKS // HOSTS
        shares = [positions(host, name) for host in hosts]
        assert all(shares) and sorted(n for share in shares for n in share) == list(range(PARTITIONS)), shares
        return shares

    def advanced():
        return all((at or 0) > ends[n] for share in shared_out() for n, at in share.items())

    wait_until(shared_out, "each host to have its share", 120)
    ends = source.offsets(name)
    wait_until(advanced, "each host to read new records", 120)
    for host in hosts:
        wait_until(lambda asked=host: asked.status(name)["healthy"], "a healthy datastream")


def test_hosts_are_replaced_one_at_a_time_and_no_record_is_lost(released, serve, kafka, other_kafka):
    settings = {STATE_TOPIC_KEY: unique("state"), "coordinator.cluster": unique("hosts")}
    hosts = [serve(kafka=kafka, settings=settings, program=released) for _ in range(HOSTS)]
    topic = kafka.create_topic(unique("orders"), PARTITIONS)
    hosts[0].create(topic, "mirror", kafka.url(topic), other_kafka.url("*"), {"maxTasks": TASKS})
    stored = hosts[0].get(f"/datastream/{topic}")

    with writing(kafka, topic, size=100, per_second=500) as keys:
        await_all_copying(hosts, topic, kafka)
        for index, old in enumerate(hosts):
            if index == 1:
                old.kill()  # New hosts also take over from an old one that commits nothing more.
            else:
                assert old.terminate() == 0
            hosts[index] = serve(kafka=kafka, settings=settings, program=WEIR)
            await_all_copying(hosts, topic, kafka)

    written = first_arrivals(kafka, topic)
    assert sorted(key for each in written for key in each) == sorted(keys)
    wait_until(lambda: first_arrivals(other_kafka, topic) == written, "every record, in order")
    wait_until(lambda: hosts[0].status(topic)["lag"] == 0 and hosts[0].status(topic)["healthy"], "no lag")
    assert hosts[0].get(f"/datastream/{topic}") == stored
    ends = other_kafka.offsets(topic)
    print(f"{len(keys)} records, and {sum(ends) - len(keys)} duplicates")

    # The datastream has moved over by itself, so a crash now repeats nothing.
    for last in (1, 2):
        kafka.produce(topic, ["more"], partition=0)
        wait_until(lambda wanted=ends[0] + last: other_kafka.offsets(topic)[0] >= wanted, "a further record")
        for host in hosts:
            host.restart()
    wait_until(lambda: hosts[0].status(topic)["lag"] == 0 and hosts[0].status(topic)["healthy"], "no lag")
    assert other_kafka.offsets(topic) == [ends[0] + 2, *ends[1:]]


def test_the_releases_example_compiles_unchanged_and_runs(serve, kafka, other_kafka, tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix)
    check_out(tmp_path, "examples/grep")
    plugins = build(tmp_path / "examples/grep", f"-DCMAKE_PREFIX_PATH={prefix}") / "lib/weir"

    topic = kafka.create_topic(unique("logs"))
    kafka.produce(topic, ["ERROR a", "fine", "ERROR b"])
    host = serve(kafka=kafka, settings={"plugin.path": plugins}, program=prefix / "bin/weir")
    host.create(topic, "grep", kafka.url(topic), other_kafka.url(topic), {"grep.text": "ERROR"})
    wait_until(lambda: other_kafka.offsets(topic) == [2], "the matching records")
    assert [record.value for record in other_kafka.consume(topic)] == ["ERROR a", "ERROR b"]
    wait_until(lambda: host.status(topic)["healthy"] and host.status(topic)["lag"] == 0, "no lag")
    assert host.terminate() == 0
