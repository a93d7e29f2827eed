"""The balancer on one real broker, fed with made-up clusters."""

import json
import random
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from support import Cluster, Host, datastream, unique, wait_until, weir
from support.balancer import Balancer, Placement, applied, ring, series

Serve = Callable[..., Host]


@pytest.fixture
def host(serve: Serve, kafka: Cluster) -> Host:
    return serve(kafka=kafka)


def test_plans_only_from_a_complete_round(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka)
    lines = balancer.stamped(series(balancer.name, ring(3)))
    withheld = lines.pop(20)
    shuffler = random.Random(1)
    records = lines + shuffler.sample(lines, 60)
    shuffler.shuffle(records)
    for partition in range(3):
        kafka.produce(balancer.source, records[partition::3], partition=partition)

    wait_until(lambda: balancer.state()["samples"] == len(records), "every record to be read")
    state = balancer.wait_for("no-metrics")
    assert f"{len(lines) - 1} of {len(lines)}" in state["waitingFor"]
    assert balancer.plans() == []
    for route in ("plan", "snapshot"):
        reply = host.request("GET", balancer.route(route))
        assert (reply.status, "1 missing" in reply.text) == (404, True), reply.text

    kafka.produce(balancer.source, ["no sample", withheld])
    plan = balancer.published(1)
    assert sum(4 in replicas for replicas in applied(ring(3), plan)) in (22, 23, 24, 25, 26)
    state = balancer.wait_for("standing")
    assert (state["undecodableRecords"], state["transactional"]) == (1, True)
    [record] = kafka.consume(balancer.destination)
    assert (record.key, record.headers) == (balancer.name, [("weir-epoch", "1")])
    assert host.get(balancer.route("plan")) == plan
    assert [p["replicas"] for p in host.get(balancer.route("snapshot"))["topics"][0]["partitions"]] == ring(3)
    assert len(kafka.partitions(balancer.destination)) == 1
    assert kafka.topic_configs(balancer.destination)["cleanup.policy"] == "delete"
    assert host.metrics()[f"balancer.BalancerTask.{balancer.name}.planMoves"] == plan["plan"]["moves"]


def test_a_standing_plan_survives_kill_9(serve: Serve, kafka: Cluster) -> None:
    host = serve(kafka=kafka)
    balancer = Balancer.deploy(host, kafka, {"tolerance": "3%", "topicsExclude": "x.*", "maxBytes": "1TiB"})
    balancer.show(ring(3))
    plan = balancer.published(1)

    host.restart()
    balancer.wait_for("standing", sequence=1)
    balancer.show(ring(3))
    assert balancer.plans() == [plan]
    assert host.get(balancer.route("plan")) == plan

    balancer.show(applied(ring(3), plan))
    assert balancer.published(2)["partitions"] == []
    balancer.show(applied(ring(3), plan))
    assert [record.headers for record in kafka.consume(balancer.destination)] == [
        [("weir-epoch", "1")],
        [("weir-epoch", "2")],
    ]


def test_a_down_broker_keeps_its_rack_across_a_restart(serve: Serve, kafka: Cluster) -> None:
    host = serve(kafka=kafka)
    balancer = Balancer.deploy(host, kafka, {"settleMs": 0, "goals": "none"})

    def show(placement: Placement, racks: dict[int, str], down: list[int]) -> None:
        lines = series(balancer.name, placement, down=down)
        for n, rack in racks.items():
            lines[n - 1] = lines[n - 1].replace("}", f',rack="{rack}"}}')
        kafka.produce(balancer.source, balancer.stamped(lines))
        balancer.wait_for_round(balancer.last_stamp)

    show([[1, 3]], {1: "a", 2: "a", 3: "b", 4: "c"}, [])
    assert host.terminate() == 0
    kafka.delete_topic(balancer.source)
    kafka.create_topic(balancer.source)
    host.start()
    balancer.wait_for("no-metrics")
    show([[1, 4]], {1: "a", 2: "a", 3: "b"}, [4])
    assert "rack" not in host.get(balancer.route("snapshot"))["brokers"][3]
    host.call("POST", balancer.route("brokers/4?action=remove"))
    assert balancer.published(1)["plan"]["brokers"][3]["rack"] == "c"


def test_a_mark_waits_for_the_first_round(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka)
    with ThreadPoolExecutor(1) as client:
        marks = client.submit(host.call, "POST", balancer.route("brokers/2?action=demote"))
        balancer.show(ring(4))
        assert [mark["id"] for mark in marks.result()] == [2]


def test_publishes_where_kafka_cannot_run_transactions(
    serve: Serve, own_kafka: Callable[..., Cluster]
) -> None:
    """One broker with Kafka's own defaults, which ask for three."""
    kafka = own_kafka(properties={"transaction.state.log.replication.factor": 3})
    balancer = Balancer.deploy(serve(kafka=kafka), kafka)
    balancer.show(ring(3))
    balancer.published(1)
    state = balancer.wait_for("standing")
    assert (state["transactional"], state["healthy"]) == (False, True)
    assert "only the lease is checked" in state["fencing"]


def test_a_hundred_noisy_rounds_cause_one_plan(host: Host, kafka: Cluster) -> None:
    """One partition is too large for any broker's band, so the trigger holds throughout."""
    balancer = Balancer.deploy(host, kafka, {"goals": "disk"})
    noise = random.Random(2)
    placement = ring(3)
    for _ in range(100):
        sizes = [int(size * noise.uniform(0.9, 1.1)) for size in [60 * 10**9] + [10**9] * 47]
        balancer.show(placement, sizes=sizes)
        if balancer.state()["state"] == "standing":
            placement = applied(placement, host.get(balancer.route("plan")))
    assert balancer.state()["completeRounds"] == 100
    assert [bool(plan["partitions"]) for plan in balancer.plans()] == [True, False]


def test_settles_then_heals_without_a_mark(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka, {"settleMs": "1500ms", "healAfterMs": "1s"})
    balancer.show(ring(4))
    balancer.wait_for("balanced")
    balancer.show(ring(4), down=[4])
    plan = balancer.published(1)
    assert plan["plan"]["createdAtMs"] >= balancer.last_stamp + 1500
    assert not any(4 in replicas for replicas in applied(ring(4), plan))
    assert host.get(balancer.route("brokers")) == []


def last_error(balancer: Balancer) -> str:
    """Once the datastream is unhealthy."""

    def unhealthy() -> str:
        status = balancer.host.status(balancer.name)
        assert not status["healthy"], balancer.state()
        return str(status["lastError"])

    return wait_until(unhealthy, "the balancer to be unhealthy")


def test_a_dead_broker_is_named_and_causes_no_rebalance(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka, {"settleMs": 0, "healAfterMs": "30m"})
    balancer.show(ring(3) + [[2]] * 30, down=[1])
    assert balancer.plans() == []
    assert re.search(r"broker 1 is down .* 32 replicas: healing starts in (29|30)m", last_error(balancer))
    [down] = balancer.wait_for("degraded")["downBrokers"]
    assert (down["id"], down["healsAtMs"] - down["sinceMs"]) == (1, 1_800_000)
    gauge = f"balancer.BalancerTask.{balancer.name}.brokerDownMs"
    wait_until(lambda: host.metrics()[gauge] > 0, "the gauge")

    balancer.show(ring(4))
    balancer.wait_for("balanced")
    wait_until(lambda: host.status(balancer.name)["healthy"] and host.metrics()[gauge] == 0, "health")


def test_is_not_balanced_while_partitions_are_offline(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka, {"settleMs": 0, "goals": "none"})
    balancer.show([*ring(3), [4], [4]], down=[4])
    assert balancer.state()["state"] == "degraded"
    assert "2 partitions are offline, such as t-48" in last_error(balancer)
    assert host.metrics()[f"balancer.BalancerTask.{balancer.name}.offlinePartitions"] == 2


def test_dropping_metrics_is_unhealthy_and_a_fallen_epoch_ends_it(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka)

    def write(epoch: int) -> None:
        lines = balancer.stamped(series(balancer.name, ring(4)))
        # One record, since a collector dates all those of a round alike.
        kafka.produce(balancer.source, ["\n".join(lines)], "-Hweir-writer=c@1", f"-Hweir-epoch={epoch}")

    write(7)
    balancer.wait_for("balanced")
    write(1)
    assert "drops the newest metrics" in last_error(balancer)
    write(1)
    balancer.wait_for_round(balancer.last_stamp)
    wait_until(lambda: host.status(balancer.name)["healthy"], "the balancer to be healthy")


def test_another_clusters_metrics_and_plans_are_left_out(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka)
    own = kafka.metadata().cluster_id

    def write(cluster: str, *args: str) -> None:
        lines = balancer.stamped(series(balancer.name, ring(3)))
        kafka.produce(balancer.source, [line.replace(balancer.name, cluster) for line in lines], *args)

    write("east", "-Hweir-local=true")
    assert 'the topic has only "east"' in last_error(balancer)
    write(own)
    first = balancer.published(1)
    assert first["plan"]["cluster"] == own

    copied = first | {"plan": first["plan"] | {"cluster": "east", "sequence": 40}}
    kafka.produce(balancer.destination, [json.dumps(copied)], "-k", balancer.name)
    write("east")
    host.action(balancer.name, "stop")
    host.action(balancer.name, "resume")
    assert balancer.wait_for("standing", sequence=1)["round"]["cluster"] == own
    assert host.get(balancer.route("plan")) == first


def test_is_unhealthy_while_metrics_are_stale(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka, {"maxAge": "30s"})
    old = int(balancer.stamped([])[0].split()[-1]) - 31_000
    lines = balancer.stamped(series(balancer.name, ring(3)))
    kafka.produce(balancer.source, [f"{line.rsplit(' ', 1)[0]} {old}" for line in lines])
    balancer.wait_for("stale")
    wait_until(lambda: not host.status(balancer.name)["healthy"], "the stream to be unhealthy")
    assert "balancer.maxAge" in host.status(balancer.name)["lastError"]
    assert balancer.plans() == []
    balancer.show(ring(3))
    balancer.published(1)
    wait_until(lambda: host.status(balancer.name)["healthy"], "the stream to be healthy")


def test_marks_over_http(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka)
    assert host.request("GET", balancer.route("brokers")).status == 404
    balancer.show(ring(4))

    [mark] = host.call("POST", balancer.route("brokers/2?action=demote"))
    assert (mark["id"], mark["mark"], mark["untilMs"] - mark["sinceMs"]) == (2, "demoted", 14 * 86_400_000)
    assert all(replicas[0] != 2 for replicas in applied(ring(4), balancer.published(1)))
    assert host.call("POST", balancer.route("brokers/2?action=restore")) == []
    assert balancer.published(2)["partitions"] == []

    host.call("POST", balancer.route("brokers/3?action=remove&for=1h"))
    assert not any(3 in replicas for replicas in applied(ring(4), balancer.published(3)))
    host.call("POST", balancer.route("brokers/3?action=remove&for=1s"))
    assert balancer.published(4)["partitions"] == [], "the mark did not expire"

    for rest, status, word in [
        ("brokers/2", 400, "action"),
        ("brokers/2?action=demot", 400, "demote"),
        ("brokers/x?action=demote", 400, "broker id"),
        ("brokers/2?action=demote&for=3", 400, "for"),
        ("brokers/2?action=demote&for=1h&forever=true", 400, "forever"),
        ("brokers/2?action=demote&forevr=true", 400, "forever"),
        ("brokers/9?action=remove", 404, "no broker 9"),
    ]:
        reply = host.request("POST", balancer.route(rest))
        assert (reply.status, word in reply.text) == (status, True), f"{rest}: {reply.text}"
    assert host.get(balancer.route("brokers")) == []
    assert host.request("GET", "/balancer/nobody/brokers").status == 404


def test_marks_come_from_the_managed_cluster(serve: Serve, kafka: Cluster, other_kafka: Cluster) -> None:
    host = serve(kafka=kafka, settings={"cluster.managed.bootstrap.servers": other_kafka.bootstrap})
    balancer = Balancer.deploy(host, kafka)
    managed = other_kafka.metadata().cluster_id
    lines = balancer.stamped(series(balancer.name, ring(4)))
    kafka.produce(balancer.source, [line.replace(balancer.name, managed) for line in lines])
    balancer.wait_for("balanced")

    state = f"persisted.data.kafka.topic.name={host.state_topic}"
    done = weir("broker", "remove", 3, "--bootstrap-server", other_kafka.bootstrap, "--override", state)
    assert "broker 3 is not running" in done.stderr
    assert balancer.published(1)["plan"]["removeBrokers"] == [3]


def test_host_defaults_yield_to_metadata(serve: Serve, kafka: Cluster) -> None:
    defaults = {"connector.balancer.balancer.tolerance": "2%", "connector.balancer.balancer.maxMoves": 9}
    balancer = Balancer.deploy(serve(kafka=kafka, settings=defaults), kafka, {"maxMoves": 3})
    balancer.show(ring(3))
    plan = balancer.published(1)
    assert (plan["plan"]["options"]["tolerance"], plan["plan"]["moves"]) == (0.02, 3)

    balancer.host.action(balancer.name, "stop")
    wait_until(lambda: balancer.host.request("GET", balancer.route("snapshot")).status == 404, "the stop")
    assert balancer.host.get(balancer.route("plan")) == plan


BAD_METADATA = [
    ("tolerance", "lots", "balancer.tolerance"),
    ("tolerance", "5", "5%"),
    ("tolerence", "5%", "Did you mean balancer.tolerance?"),
    ("intervalMs", "-1", "balancer.intervalMs"),
    ("triggerTolerance", "1%", "balancer.triggerTolerance"),
    ("goals", "disks", "balancer.goals"),
    ("topics", "(", "balancer.topics"),
    ("rack", "1", "balancer.rack"),
    ("maxBytes", "5", "balancer.maxBytes"),
    ("replicationFactor", "3", "balancer.topics"),
]


def test_bad_datastreams_are_refused_and_not_stored(host: Host, kafka: Cluster) -> None:
    name = unique("bad")
    good = datastream(name, "balancer", kafka.url("metrics"), kafka.url(unique("plans")))
    compacted = kafka.create_topic(unique("plans"), configs={"cleanup.policy": "compact,delete"})
    wide = kafka.create_topic(unique("plans"), 2)
    cases: list[tuple[dict[str, Any], str]] = [
        ({"metadata": {"owner": "tests", f"balancer.{key}": value}}, word)
        for key, value, word in BAD_METADATA
    ]
    cases += [
        ({"source": {"connectionString": kafka.url(".*")}}, "source.connectionString"),
        ({"source": good["source"] | {"payloadSerDe": "json"}}, "source.payloadSerDe"),
        ({"source": good["source"] | {"payloadSerDe": "avro"}}, "source.payloadSerDe"),
        ({"destination": {"connectionString": "plans"}}, "destination.connectionString"),
        ({"destination": good["source"]}, "destination.connectionString"),
        ({"destination": good["destination"] | {"partitions": 3}}, "destination.partitions"),
        ({"destination": {"connectionString": kafka.url(compacted)}}, "is compacted"),
        ({"destination": {"connectionString": kafka.url(wide)}}, "2 partitions"),
    ]
    for change, word in cases:
        reply = host.request("POST", "/datastream", good | change)
        assert (reply.status, word in reply.text) == (400, True), f"{change}: {reply.text}"
    assert host.request("GET", f"/datastream/{name}").status == 404


def test_holds_plans_back_while_the_topic_is_compacted(host: Host, kafka: Cluster) -> None:
    balancer = Balancer.deploy(host, kafka)
    kafka.set_topic_configs(balancer.destination, {"cleanup.policy": "compact"})
    balancer.show(ring(3))
    assert "is compacted" in balancer.wait_for("failed")["waitingFor"]
    assert balancer.plans() == []
    kafka.set_topic_configs(balancer.destination, {"cleanup.policy": "delete"})
    balancer.published(1)


def parsed_by_kafka(kafka: Cluster, part: str, file: Path) -> set[str]:
    """The partitions that Kafka's own tool finds in a reassignment file."""
    file.write_text(part)
    report = kafka.tool(
        "reassign-partitions", "--verify", "--preserve-throttles", "--reassignment-json-file", file
    )
    return set(re.findall(r"reassignment of partition (\S+),", report))


def test_a_plan_of_100000_moves_comes_in_parts(serve: Serve, kafka: Cluster, tmp_path: Path) -> None:
    host = serve(kafka=kafka)
    balancer = Balancer.deploy(host, kafka, {"removeBrokers": 1, "goals": "replicas"})
    partitions = [{"partition": index, "replicas": [1], "sizeBytes": 1000} for index in range(10_000)]
    topics = [{"name": f"t{number}", "partitions": partitions} for number in range(10)]
    snapshot = {"version": 1, "cluster": "big", "brokers": [{"id": n} for n in range(1, 6)], "topics": topics}
    weir("metrics", "publish", "-i", "-", "--to", kafka.url(balancer.source), stdin=json.dumps(snapshot))
    balancer.wait_for("standing", timeout=180)

    whole = host.get(balancer.route("plan"))
    texts = [record.value or "" for record in kafka.consume(balancer.destination)]
    parts = [json.loads(text) for text in texts]
    assert whole["plan"]["moves"] == len(whole["partitions"]) == 100_000
    assert max(map(len, texts)) <= 900_000
    numbering = [
        (p["plan"]["id"], p["plan"]["sequence"], p["plan"]["part"], p["plan"]["parts"]) for p in parts
    ]
    assert numbering == [(whole["plan"]["id"], 1, n + 1, len(parts)) for n in range(len(parts))]
    assert [entry for part in parts for entry in part["partitions"]] == whole["partitions"]
    with ThreadPoolExecutor(2) as tools:
        found = list(tools.map(lambda text: parsed_by_kafka(kafka, text, tmp_path / unique("part")), texts))
    assert found == [{f"{e['topic']}-{e['partition']}" for e in part["partitions"]} for part in parts]

    # What a writer without transactions leaves when it dies after three parts.
    assert host.terminate() == 0
    kafka.delete_topic(balancer.destination)
    kafka.create_topic(balancer.destination)
    kafka.produce(balancer.destination, texts[:3], "-k", balancer.name)
    host.start()
    balancer.wait_for("standing", sequence=1, timeout=180)
    assert [record.value for record in kafka.consume(balancer.destination)] == texts[:3] + texts
