"""The host with its state in real Kafka: crashes, the way over from Brooklin, and the examples."""

import json
import re
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, WEIR, Cluster, Host, datastream, unique, wait_until, weir
from support.echo import WITH_ECHO, await_log, await_status, echo_stream, run_stream

Serve = Callable[..., Host]


def values(cluster: Cluster, topic: str) -> list[str | None]:
    return [record.value for record in cluster.consume(topic)] if cluster.partitions(topic) else []


def test_datastreams_outlast_the_process(kafka: Cluster, serve: Serve) -> None:
    secret = {"connector.mirror.consumer.ssl.key.password": "hunter2"}
    host = serve(kafka=kafka, env=WITH_ECHO, settings=secret)
    for name in ("running", "paused", "stopped", "deleted"):
        run_stream(host, name)
    host.action("running", "note", {"n": 1})
    host.action("paused", "pause")
    host.action("stopped", "stop")
    host.call("DELETE", "/datastream/deleted")
    assert host.request("POST", "/datastream", echo_stream("s", {"password": "hunter2"})).status == 400
    before = host.get("/datastream")["elements"]
    assert [stream["Status"] for stream in before] == ["PAUSED", "READY", "STOPPED"]

    host.restart()
    assert host.get("/datastream")["elements"] == before
    await_log(host, "echo: running_0 runs", 2)
    assert host.log().count("echo: paused_0 runs") == 1

    run_stream(host, "single", connector="solo")
    assert host.terminate() == 0
    host.start()
    # Released, not waited out: the term of a lease is 10 s.
    wait_until(lambda: "single_0 runs in epoch 2" in host.log(), "the lease", timeout=9)

    state = kafka.kcat("-C", "-t", host.state_topic, "-e", "-Xfetch.wait.max.ms=10")
    assert b"running" in state and b"hunter2" not in state and "hunter2" not in host.log()
    other = serve(kafka=kafka, settings={"persisted.data.kafka.topic.name": host.state_topic})
    assert other.get("/datastream")["elements"] == []


def test_a_bad_datastream_names_its_field_and_is_not_stored(kafka: Cluster, serve: Serve) -> None:
    host = serve(kafka=kafka)
    source, destination = kafka.url(unique("in")), kafka.url(unique("out"))
    cases = [
        (
            datastream("s", "balancer", source, destination, {"balancer.tolerance": "lots"}),
            "balancer.tolerance",
        ),
        (datastream("s", "balancer", source, destination, {"balancer.tolernce": "5%"}), "balancer.tolerance"),
    ]
    for connector in ("kafka", "mirror", "collector", "balancer"):
        cases.append(
            (datastream("s", connector, "kafka://no-port/t", destination), "source.connectionString")
        )
    for connector in ("mirror", "collector", "balancer"):
        cases.append(
            (datastream("s", connector, source, "kafka://no-port/t"), "destination.connectionString")
        )
    for stream, field in cases:
        reply = host.request("POST", "/datastream", stream)
        assert reply.status == 400 and field in reply.text, (stream, reply.text)
    assert host.get("/datastream")["elements"] == []


def test_an_unreachable_kafka_is_named_while_the_probes_answer(tmp_path: Path) -> None:
    with socket.socket() as unheard, open(log := tmp_path / "log", "w") as output:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        process = subprocess.Popen(
            [WEIR, "serve", "--port", "0", "--bootstrap-server", address], stderr=output
        )
        client = Host()
        try:
            wait_until(lambda: re.search(f"error: .*{address}", log.read_text()), "the address", timeout=15)
            client.url = re.findall(r"(http://\S+)/ready", log.read_text())[0]
            statuses = {"/live": 200, "/health": 200, "/metrics": 200, "/ready": 503, "/datastream": 503}
            assert {path: client.request("GET", path).status for path in statuses} == statuses
            assert "weir_hosts" not in client.request("GET", "/metrics").text  # WeirHostWithoutState
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()
            process.wait()
            client.close()


def test_the_move_from_brooklin_keeps_offsets(kafka: Cluster, other_kafka: Cluster, serve: Serve) -> None:
    topic, group = unique("orders"), unique("north-to-south.6e069abe")
    kafka.create_topic(topic, 1)
    kafka.produce(topic, ["copied by Brooklin"])
    command = ["kcat", "-q", "-b", kafka.bootstrap, "-Xauto.offset.reset=earliest", "-u", "-G", group, topic]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as brooklin:
        try:
            env = {"HTTP_PORT": "0", "SOURCE": kafka.bootstrap, "DESTINATION": other_kafka.bootstrap}
            settings = {"persisted.data.kafka.topic.name": unique("state")}
            host = serve(FIXTURES / "host" / "brooklin-server.properties", env=env, settings=settings)
            assert other_kafka.partitions(host.state_topic), "the state is on the default transport's cluster"
            exported = (FIXTURES / "host" / "brooklin-datastreams.json").read_text()
            exported = exported.replace("north:9092/orders", f"{kafka.bootstrap}/{topic}")
            exported = exported.replace("south:9092", other_kafka.bootstrap).replace("GROUP", group)
            for outcome in ("created, stopped", "unchanged"):
                done = weir("stream", "apply", "--stopped", "-", "--url", host.url, stdin=exported)
                assert done.stdout == f"orders-mirror: {outcome}\n"

            assert brooklin.stdout and brooklin.stdout.readline() == b"copied by Brooklin\n"
            weir("stream", "resume", "orders-mirror", "--url", host.url)
            wait_until(
                lambda: "not weir's" in str(host.status("orders-mirror")["lastError"]), "it to hold back"
            )
        finally:
            brooklin.terminate()
    assert kafka.committed(group) == {(topic, 0): 1}
    kafka.produce(topic, ["copied by weir"])
    assert wait_until(lambda: values(other_kafka, topic), "the copy") == ["copied by weir"]


def test_offsets_and_stepping_over_a_record(kafka: Cluster, other_kafka: Cluster, serve: Serve) -> None:
    topic = unique("steps")
    kafka.create_topic(topic, 1)
    kafka.produce(topic, ["first"])
    host = serve(kafka=kafka, settings={"connector.mirror.commitIntervalMs": 100})
    host.create(topic, "mirror", kafka.url(topic), other_kafka.url("*"))

    def stream(*args: object) -> str:
        return weir("stream", *args, "--url", host.url).stdout

    row = {"topic": topic, "partition": 0, "consumed": 0, "committed": 1, "end": 1, "lag": 0}
    wait_until(lambda: json.loads(stream("offsets", topic, "--json")) == [row], "the offsets")
    assert stream("offsets", topic).splitlines()[1].split() == [f"{topic}-0", "0", "1", "1", "0"]

    partitions = {"sourcePartitions": {topic: "0"}}
    host.action(topic, "pauseSourcePartitions", partitions)
    wait_until(
        lambda: host.diag("mirror", "datastream_state", datastream=topic)["manualPausedPartitions"],
        "the pause",
    )
    kafka.produce(topic, ["bad", "last"])
    stream("reset-offsets", topic, "--partition", f"{topic}-0", "--to", 2)
    host.action(topic, "resumeSourcePartitions", partitions)
    wait_until(lambda: "last" in values(other_kafka, topic), "the last record")
    assert values(other_kafka, topic) == ["first", "last"]

    stream("pause", topic)
    wait_until(lambda: host.status(topic)["tasks"] == 0, "the task to end")
    kafka.produce(topic, ["unread"])
    idle = row | {"consumed": None, "committed": 3, "end": 4, "lag": 1}
    wait_until(lambda: json.loads(stream("offsets", topic, "--json")) == [idle], "the last commit")
    stream("stop", topic)
    assert stream("offsets", topic).splitlines()[1].split() == [f"{topic}-0", "-", "3", "4", "1"]


@pytest.fixture
def private(clean_kafka: Callable[..., Cluster]) -> Cluster:
    """For the tests whose topic names are fixed."""
    return clean_kafka()


def test_balance_deploys_once(private: Cluster, serve: Serve) -> None:
    host = serve("--balance", kafka=private)
    await_status(host, "collector")
    await_status(host, "monitor")
    streams = host.get("/datastream")["elements"]
    ends = [
        (each["name"], each["source"]["connectionString"], each["destination"].get("connectionString"))
        for each in streams
    ]
    assert ends == [
        ("balancer", private.url("weir-metrics"), private.url("weir-plans")),
        ("collector", private.url(".*"), private.url("weir-metrics")),
        ("monitor", private.url("*"), None),
    ]
    host.action("collector", "pause")
    before = host.get("/datastream")
    host.restart()
    assert host.get("/datastream") == before


def test_the_examples_run(private: Cluster, other_kafka: Cluster, serve: Serve, tmp_path: Path) -> None:
    topic = unique("orders")
    private.create_topic(topic, 1)
    private.produce(topic, ["one"])
    for example in (ROOT / "config" / "examples").iterdir():
        text = example.read_text().replace("orders", topic).replace("localhost:9092", private.bootstrap)
        (tmp_path / example.name).write_text(text.replace("localhost:9192", other_kafka.bootstrap))
    assert weir("serve", tmp_path / "server.properties", "--check").stderr == ""
    host = serve(tmp_path / "server.properties")
    files = sorted(tmp_path.glob("*.json"))
    for outcome in ("created", "unchanged"):
        said = weir("stream", "apply", *files, "--url", host.url).stdout
        assert [line.split(": ")[1] for line in said.splitlines()] == [outcome] * 5
    wait_until(
        lambda: values(other_kafka, topic) == values(other_kafka, f"archive-{topic}") == ["one"],
        "both copies",
    )
    wait_until(lambda: host.request("GET", "/balancer/prod/snapshot").status == 200, "a round of metrics")
    wait_until(lambda: host.get("/executor/prod-executor")["state"] == "idle", "the executor")
    subprocess.run(
        ["promtool", "check", "metrics"], input=host.request("GET", "/metrics").text, text=True, check=True
    )
    assert host.terminate() == 0
