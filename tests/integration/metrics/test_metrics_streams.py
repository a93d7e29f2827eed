"""The collector, `weir metrics publish` and the balancer's reading of them, on real Kafka."""

import json
import os
import re
import statistics
import struct
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest
from support import FIXTURES, Cluster, Host, Record, datastream, unique, wait_until, weir
from support.collecting import BYTES_IN, Round, collect, round_where, rounds
from support.copying import produce_exactly
from support.generator import generate
from support.layout import free_ports

Serve = Callable[..., Host]


@pytest.fixture(scope="module", autouse=True)
def prometheus(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[str, Path]]:
    """Its URL and the page that it scrapes. It starts first, since its first scrape takes 5 s."""
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "metrics").write_text("")
    exporter = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=str(folder)))
    exporter.RequestHandlerClass.func.log_message = lambda *_: None  # type: ignore[attr-defined]
    threading.Thread(target=exporter.serve_forever, daemon=True).start()
    job = {"job_name": "kafka", "static_configs": [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]}
    (folder / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
    )
    address = f"127.0.0.1:{next(free_ports())}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder) as server:
        yield f"http://{address}", folder / "metrics"
        server.kill()
    exporter.shutdown()


@pytest.fixture
def pair(clean_kafka: Callable[..., Cluster]) -> Cluster:
    """Two brokers, of which a frozen one stays a member."""
    return clean_kafka(brokers=2, racks=["a", "b"], properties={"broker.session.timeout.ms": 120_000})


@pytest.fixture
def snapshot_file(tmp_path: Path) -> Path:
    cluster = generate("drift", brokers=6, replicas=300)
    cluster["brokers"][0]["logDirs"] = [{"path": "/a", "capacityBytes": 9 << 40, "freeBytes": 1 << 40}]
    cluster["topics"][0]["partitions"][0] |= {"isr": [], "replicaSizeBytes": [3, 2, 1], "bytesInPerSec": 0.1}
    (tmp_path / "cluster.json").write_text(json.dumps(cluster))
    return tmp_path / "cluster.json"


def last_error(host: Host, name: str) -> str:
    return str(host.status(name)["lastError"])


def test_records_land_where_javas_partitioner_puts_them(kafka: Cluster, snapshot_file: Path) -> None:
    published = kafka.create_topic(unique("keys"), 7)
    by_kcat = kafka.create_topic(unique("keys"), 7)
    weir("metrics", "publish", "-i", snapshot_file, "--to", kafka.url(published), "--cluster", "a:b")
    records = kafka.consume(published)
    placed = {f"{record.key}\t{record.partition}" for record in records}
    assert len(placed) == len(records) > 400

    kafka.produce(by_kcat, (f"{r.key}\t." for r in records), "-K\t", "-Xpartitioner=murmur2")
    assert {f"{record.key}\t{record.partition}" for record in kafka.consume(by_kcat)} == placed
    text = "".join(f"{record.value}\n" for record in records)
    listed = weir("metrics", "keys", "-i", "-", "--partitions", 7, "--key-schema", "B", stdin=text)
    assert set(listed.stdout.splitlines()) == placed


@pytest.mark.parametrize(("serde", "schema"), [("prometheus", "B"), ("prometheus-json", "C")])
def test_a_balancer_gives_a_published_cluster_back(
    kafka: Cluster, serve: Serve, snapshot_file: Path, serde: str, schema: str
) -> None:
    name = unique("published")
    to = ["--to", kafka.url(name), "--serde", serde, "--key-schema", schema, "--json"]
    sent = json.loads(weir("metrics", "publish", "-i", snapshot_file, *to).stdout)
    assert sent["records"] == sum(kafka.offsets(name))
    stream = datastream(name, "balancer", kafka.url(name), kafka.url(unique("plans")))
    stream["source"]["payloadSerDe"] = serde
    host = serve(kafka=kafka)
    host.call("POST", "/datastream", stream)
    served = wait_until(lambda: host.get(f"/balancer/{name}/snapshot"), "the snapshot")
    assert served == json.loads(weir("snapshot", "-i", snapshot_file).stdout) | {"takenAtMs": sent["timeMs"]}


def test_the_collector_describes_a_cluster_as_kafka_does(kafka: Cluster, serve: Serve) -> None:
    topic = kafka.create_topic(unique("orders.v2"), 2, configs={"min.insync.replicas": 2})
    kafka.create_topic(unique("unmatched"))
    kafka.produce(topic, ["x" * 5000], "-Xacks=1", "-Xenable.idempotence=false", partition=1)
    host = serve(kafka=kafka, settings={"connector.collector.collector.salt": "tenant"})
    name = collect(host, kafka.url(topic), kafka)
    latest = round_where(kafka, name, lambda each: each.values(BYTES_IN) == [0, 0], "rates")

    assert {labels["cluster"] for _, labels, _ in latest.samples} == {kafka.metadata().cluster_id}
    assert [(at["replicas"], at["leader"], at["isr"]) for at, _ in latest.find("kafka_partition_info")] == [
        ("1", "1", "1")
    ] * 2
    assert latest.values("kafka_topic_min_isr") == [2]
    [(replica, size)] = latest.find("kafka_replica_size_bytes", topic=topic, partition="1", broker="1")
    assert size == sum(log.stat().st_size for log in Path(replica["dir"], f"{topic}-1").glob("*.log")) > 5000
    volume = os.statvfs(replica["dir"])
    assert latest.values("kafka_log_dir_capacity_bytes") == [volume.f_blocks * volume.f_frsize]
    assert latest.values("kafka_broker_hidden_replicas")[0] >= 1

    assert kafka.topic_configs(name)["retention.ms"] == "3600000"
    first = kafka.consume(name)[0]
    assert re.fullmatch(r"tenant:\d{8}:\w+:\[.*cluster=.*\]", first.key or "")
    assert int(dict(first.headers)["weir-epoch"] or "") >= 1
    assert host.status(name)["healthy"]
    assert host.terminate() == 0


def test_a_bad_collector_is_refused_by_field(kafka: Cluster, serve: Serve) -> None:
    host = serve(kafka=kafka)
    good = datastream("bad", "collector", kafka.url(".*"), kafka.url("metrics"))
    changes: dict[str, dict[str, Any]] = {
        "collector.intervalMs": {"metadata": {"owner": "a", "collector.intervalMs": "often"}},
        "collector.keySchema": {"metadata": {"owner": "a", "collector.keyShema": "B"}},
        "source.connectionString": {"source": {"connectionString": kafka.url("(")}},
        "destination.connectionString": {"destination": {"connectionString": kafka.url("a b")}},
        "destination.payloadSerDe": {"destination": good["destination"] | {"payloadSerDe": "json"}},
    }
    for field, change in changes.items():
        reply = host.request("POST", "/datastream", good | change)
        assert (reply.status, field in reply.text) == (400, True), reply.text
    assert host.request("GET", "/datastream/bad").status == 404


class SteadyProducer(threading.Thread):
    """Writes about a megabyte a second through kcat, and keeps count."""

    def __init__(self, kafka: Cluster, topic: str) -> None:
        super().__init__(daemon=True)
        self.command = ["kcat", "-P", "-b", kafka.bootstrap, "-t", topic]
        self.written: list[tuple[float, int]] = []
        self.done = threading.Event()

    def run(self) -> None:
        with subprocess.Popen(self.command, stdin=subprocess.PIPE, bufsize=0) as kcat:
            assert kcat.stdin
            while not self.done.wait(0.02):
                self.written.append((time.time() * 1000, kcat.stdin.write((b"x" * 999 + b"\n") * 20)))

    def rate(self, start_ms: int, end_ms: int) -> float:
        return sum(size for at, size in self.written if start_ms <= at < end_ms) / (end_ms - start_ms) * 1000


def test_the_estimate_is_within_15_percent_while_retention_deletes(kafka: Cluster, serve: Serve) -> None:
    topic = kafka.create_topic(
        unique("steady"), configs={"segment.bytes": 1 << 20, "retention.bytes": 2 << 20}
    )
    producer = SteadyProducer(kafka, topic)
    producer.start()
    try:
        host = serve(kafka=kafka)
        name = collect(host, kafka.url(topic), kafka, intervalMs=1500)
        wait_until(lambda: kafka.offsets(topic, earliest=True)[0] >= 7000, "seven segments to expire", 120)
        seen = wait_until(lambda: len(found := rounds(kafka, name)) >= 5 and found, "five rounds")
    finally:
        producer.done.set()
        producer.join()
    assert isinstance(seen, list)
    estimates = [(end.values(BYTES_IN)[0], start.time_ms, end.time_ms) for start, end in pairwise(seen)]
    ratios = [estimate / producer.rate(start, end) for estimate, start, end in estimates]
    print("estimate / written:", ratios)
    mean = sum(estimate * (end - start) for estimate, start, end in estimates) / (
        seen[-1].time_ms - seen[0].time_ms
    )
    assert mean == pytest.approx(producer.rate(seen[0].time_ms, seen[-1].time_ms), rel=0.15)
    assert statistics.median(ratios) == pytest.approx(1, rel=0.15)


def test_queries_add_and_override_series(kafka: Cluster, serve: Serve, prometheus: tuple[str, Path]) -> None:
    url, page = prometheus
    topic = kafka.create_topic(unique("a.b"), 2)
    page.write_text(
        f'free{{node="1"}} 4096\nread{{topic="{topic.replace(".", "_")}"}} 500\ncpu{{node="1"}} 0.5\n'
    )
    queries = {
        "kafka_log_dir_free_bytes": 'label_replace(free, "broker", "$1", "node", "(.+)")',
        "kafka_partition_out_bytes_per_second": "sum by (topic) (read)",
        "broker_cpu": "cpu + 1",
        "broken": "sum(",
    }
    host = serve(kafka=kafka)
    settings = {f"prometheus.query.{series}": query for series, query in queries.items()}
    name = collect(host, kafka.url(topic), kafka, **settings, **{"prometheus.url": url})
    out = "kafka_partition_out_bytes_per_second"
    latest = round_where(kafka, name, lambda each: each.values(out) and each.values("broker_cpu"), "a scrape")
    assert latest.values(out) == [250, 250]
    assert latest.values("broker_cpu", node="1") == [1.5]
    round_where(kafka, name, lambda each: each.values("kafka_log_dir_free_bytes") == [4096], "free space")
    wait_until(lambda: re.search("query.broken: .*parse error", last_error(host, name)), "the error")

    stream = host.get(f"/datastream/{name}")
    stream["metadata"]["collector.prometheus.url"] = url + "/elsewhere"
    host.call("PUT", f"/datastream/{name}", stream)
    wait_until(lambda: "HTTP status 404" in last_error(host, name), "the wrong URL to be named")
    assert host.status(name)["healthy"]
    assert rounds(kafka, name)[-1].values("kafka_partition_info") == [1, 1]


def reporter_record(kind: int, broker: int, value: float, topic: str, partition: int | None = None) -> bytes:
    name = topic.replace(".", "_").encode()
    head = struct.pack(
        ">BBBqii", 1 if partition is None else 2, 0, kind, int(time.time() * 1000), broker, len(name)
    )
    return (
        head + name + (b"" if partition is None else struct.pack(">i", partition)) + struct.pack(">d", value)
    )


def test_cruise_controls_gzip_stream_gives_a_plan(kafka: Cluster, pair: Cluster, serve: Serve) -> None:
    source = pair.create_topic("__CruiseControlMetrics", 2)
    pair.create_topic("east.orders", replicas=[[1]] * 8)

    def send(records: list[bytes]) -> None:
        pair.kcat("-P", "-t", source, "-z", "gzip", "-D", "<end>", stdin=b"<end>".join(records))

    # One report, from before the balancer has Kafka create its internal topics.
    sizes = [
        reporter_record(4, broker, 2**30 if topic == "east.orders" else 0, topic, index)
        for topic, partitions in pair.metadata().topics.items()
        for index, partition in enumerate(partitions)
        for broker in partition.replicas
    ]
    send([reporter_record(2, 1, 8e6, "east.orders"), *sizes])
    good = (FIXTURES / "metrics" / "cruise-control-partition.bin").read_bytes()
    send([good[:-1], b"\x07" + good[1:], good[:15] + b"\x7f" + good[16:]])
    plans = unique("plans")
    stream = datastream("cc", "balancer", pair.url(source), kafka.url(plans), {"balancer.capacity": "100GiB"})
    stream["source"]["payloadSerDe"] = "cruise-control"
    host = serve(kafka=kafka)
    host.call("POST", "/datastream", stream)
    plan = wait_until(lambda: host.get("/balancer/cc/plan"), "a plan")

    moved = [entry for entry in plan["partitions"] if entry["topic"] == "east.orders"]
    assert [(entry["replicas"], entry["bytes"]) for entry in moved] == [([2], 2**30)] * 4
    published = wait_until(lambda: kafka.consume(plans), "the plan's record")
    assert json.loads(published[-1].value or "")["partitions"] == plan["partitions"]
    assert host.diag("balancer", "balancer_state", datastream="cc")["undecodableRecords"] == 3
    [orders] = [
        topic for topic in host.get("/balancer/cc/snapshot")["topics"] if topic["name"] == "east.orders"
    ]
    assert [partition["bytesInPerSec"] for partition in orders["partitions"]] == [1e6] * 8


def test_cruise_controls_stream_gives_cpu_costs(
    kafka: Cluster, pair: Cluster, serve: Serve, tmp_path: Path
) -> None:
    """Broker 1 has 4 cores and broker 2 has 8. Each uses 0.2, and 0.1 more for each MB/s."""
    source = pair.create_topic("reports", replicas=[[1], [1]])
    pair.create_topic("busy", replicas=[[1]] * 6 + [[2]] * 6)
    all_bytes_in, cpu = 0, 5
    past = []
    now_ms = int(time.time() * 1000)
    for minute in range(70, 0, -1):
        for broker, cores in ((1, 4), (2, 8)):
            rate = 2e7 + 1e5 * minute
            for kind, value in ((all_bytes_in, rate), (cpu, (0.2 + rate / 1e7) / cores)):
                time_ms = now_ms - 60_000 * minute
                report = struct.pack(">BBBqid", 0, 0, kind, time_ms, broker, value)
                past.append(Record(0, 0, time_ms, None, report.decode(errors="surrogateescape"), []))
    produce_exactly(pair, source, past, partition=1)
    records = [reporter_record(2, broker, 2e7, "busy") for broker in (1, 2)]
    records += [
        reporter_record(4, broker, 2**20, topic, index)
        for topic, partitions in pair.metadata().topics.items()
        for index, partition in enumerate(partitions)
        for broker in partition.replicas
    ]
    pair.kcat("-P", "-t", source, "-p", "0", "-D", "<end>", stdin=b"<end>".join(records))
    entries = [
        {"brokerId": str(broker), "capacity": {"DISK": "9000000", "CPU": {"num.cores": cores}}}
        for broker, cores in ((-1, "4"), (2, "8"))
    ]
    (tmp_path / "capacity.json").write_text(json.dumps({"brokerCapacities": entries}))

    inputs = ["--bootstrap-server", pair.bootstrap, "-i", pair.url(source), "-i", tmp_path / "capacity.json"]
    found = json.loads(weir("snapshot", *inputs).stdout)
    assert found["cpu"]["costs"]["leaderByteIn"] == pytest.approx(1e-7, rel=0.1)
    assert [broker["cpu"]["capacityCores"] for broker in found["brokers"]] == [4, 8]

    # A balancer's own reading starts minutes back, so these windows come from reading the topic again.
    stream = datastream("cpu", "balancer", pair.url(source), kafka.url(unique("plans")))
    stream["source"]["payloadSerDe"] = "cruise-control"
    host = serve(kafka=kafka)
    host.call("POST", "/datastream", stream)
    wait_until(
        lambda: (host.get("/balancer/cpu/snapshot") or {}).get("cpu", {}).get("windows", 0) >= 12, "the past"
    )


def test_a_silent_broker_holds_up_no_round_and_a_down_one_keeps_its_rack(
    kafka: Cluster, pair: Cluster, serve: Serve
) -> None:
    pair.create_topic("both", replicas=[[1, 2], [2, 1]])
    host = serve(kafka=kafka)
    name = collect(host, pair.url("both"), kafka, brokerTimeoutMs=1000)

    def sized(each: Round) -> set[str]:
        return {labels["broker"] for labels, _ in each.find("kafka_replica_size_bytes")}

    round_where(kafka, name, lambda each: sized(each) == {"1", "2"}, "both brokers' sizes")
    with pair.frozen(1):
        silent = round_where(kafka, name, lambda each: sized(each) == {"2"}, "a round without broker 1")
        wait_until(lambda: "broker 1 did not report" in last_error(host, name), "broker 1 to be named")
    assert silent.values("kafka_broker_up") == [1, 1]
    assert silent.values("kafka_log_dir_free_bytes", broker="1") == []
    assert host.metrics()[f"collector.CollectorTask.{name}.numFailedRounds"] == 0

    pair.stop(2)
    down = round_where(
        kafka, name, lambda each: each.values("kafka_broker_up", broker="2") == [0], "broker 2 down"
    )
    assert down.values("kafka_broker_up", broker="2", rack="b") == [0]
