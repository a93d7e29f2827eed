"""The persisted.data.* settings, through the broker marks that live in the state topic."""

import json

import pytest
from support import unique, wait_until, weir
from support.echo import WITH_ECHO, echo_stream, run_stream

PREFIX = "persisted.data.kafka."


@pytest.fixture
def topic():
    return unique("state")


@pytest.fixture
def broker(kafka, topic):
    def command(words, settings=None, status=0):
        pairs = {"topic.name": topic, **(settings or {})}
        overrides = [arg for key, value in pairs.items() for arg in ("--override", f"{PREFIX}{key}={value}")]
        return weir(
            "broker", *words.split(), "--bootstrap-server", kafka.bootstrap, *overrides, status=status
        )

    return command


def marks(broker, settings=None):
    return [mark["mark"] for mark in json.loads(broker("list --json", settings).stdout)]


def test_a_missing_topic_is_created_by_a_writer_alone(kafka, topic, broker):
    assert marks(broker) == []
    assert topic.encode() not in kafka.kcat("-L")
    broker("demote 1", {"topic.partition.count": 2, "topic.additional.configs.map": "segment.ms=7000;"})
    assert len(kafka.partitions(topic)) == 2
    want = {"cleanup.policy": "compact", "segment.ms": "7000", "segment.bytes": str(32 << 20)}
    assert kafka.topic_configs(topic).items() >= want.items()
    assert {record.partition for record in kafka.consume(topic)} == {0}
    assert marks(broker) == ["demoted"]


def test_an_existing_topic_gets_more_partitions_and_the_settings(kafka, topic, broker):
    kafka.create_topic(topic, partitions=2)
    extra = "max.message.bytes=2000000; delete.retention.ms=5000"
    broker("demote 1", {"topic.partition.count": 4, "topic.additional.configs.map": extra})
    want = {"cleanup.policy": "compact", "max.message.bytes": "2000000", "delete.retention.ms": "5000"}
    wait_until(lambda: kafka.topic_configs(topic).items() >= want.items(), "the settings")
    wait_until(lambda: len(kafka.partitions(topic)) == 4, "the partitions")
    assert marks(broker) == ["demoted"]


def test_the_replication_factor_reaches_kafka(broker):
    assert "replication" in broker("demote 1", {"topic.replication.factor": 5}, status=1).stderr.lower()


def test_producer_and_consumer_settings_reach_their_clients(kafka, topic, broker):
    many = " ".join(map(str, range(1, 100)))
    tight = {"producer.additional.configs.map": "max.request.size=1000;linger.ms=1"}
    broker("demote 1", tight)
    assert "too large" in broker(f"remove {many}", tight, status=1).stderr.lower()
    assert marks(broker) == ["demoted"]
    more = " ".join(map(str, range(1, 2000)))
    broker(f"remove {more}", {"producer.additional.configs.map": "compression.type=gzip"})
    small = {"consumer.additional.configs.map": "receive.message.max.bytes=2000"}
    assert "receive.message.max.bytes" in broker("list", small, status=1).stderr
    assert marks(broker) == ["demoted"] + ["removed"] * 1999


@pytest.mark.parametrize("made_beforehand", [False, True])
def test_a_value_may_exceed_the_topics_record_limit(kafka, topic, broker, made_beforehand):
    limit = {"topic.additional.configs.map": "max.message.bytes=1000"}
    broker("demote 1", limit)
    broker("remove " + " ".join(map(str, range(1, 200))), None if made_beforehand else limit)
    assert marks(broker).count("removed") == 199
    assert sum(record.key.startswith("v1/chunk/") for record in kafka.consume(topic)) > 2


def test_check_finds_a_cluster_name_without_a_block():
    done = weir("serve", "--check", "--override", f"{PREFIX}cluster=there", status=2)
    assert "cluster.there.bootstrap.servers" in done.stderr


def test_check_shows_the_topics_settings_and_hides_the_clients():
    maps = {"topic": "segment.ms=7000", "producer": "ssl.key.password=hunter2", "consumer": "client.id=x"}
    overrides = [f"--override={PREFIX}{kind}.additional.configs.map={text}" for kind, text in maps.items()]
    shown = weir("serve", "--check", *overrides).stdout
    assert "segment.ms=7000" in shown and shown.count("configs.map=[hidden]") == 2


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("topic.additional.configs.map", "cleanup.policy=delete"),
        ("producer.additional.configs.map", "acks"),
        ("topic.partition.count", "0"),
        ("topic.name", "a/b"),
    ],
)
def test_bad_settings_are_named(broker, key, value):
    assert PREFIX + key in broker("demote 1", {key: value}, status=2).stderr


def test_a_topic_of_other_data_is_not_taken_over(kafka, topic, broker):
    kafka.create_topic(topic)
    kafka.produce(topic, ["order-1:paid"], "-K:")
    assert "not weir's" in broker("demote 1", status=2).stderr
    assert kafka.topic_configs(topic).get("cleanup.policy", "delete") == "delete"
    assert len(kafka.consume(topic)) == 1


def test_a_newer_versions_record_is_reported_and_kept(kafka, topic, broker):
    broker("demote 1")
    kafka.produce(topic, ["v2/new:x"], "-K:")
    assert "newer weir" in broker("restore 1").stderr
    assert [record.value for record in kafka.consume(topic) if record.key == "v2/new"] == ["x"]


def test_the_host_keeps_its_state_on_the_cluster_that_is_named(serve, other_kafka, topic):
    settings = {
        "cluster.there.bootstrap.servers": other_kafka.bootstrap,
        f"{PREFIX}cluster": "there",
        f"{PREFIX}topic.name": topic,
    }
    serve(settings=settings)
    assert other_kafka.topic_configs(topic)["cleanup.policy"] == "compact"


@pytest.mark.parametrize("made_again", [False, True])
def test_a_deleted_topic_is_named_and_its_datastreams_can_be_restored(serve, kafka, made_again):
    host = serve(kafka=kafka, env=WITH_ECHO)
    for name in ("paused", "running"):
        run_stream(host, name)
    host.action("paused", "pause")
    kafka.delete_topic(host.state_topic)
    if made_again:
        kafka.create_topic(host.state_topic)

    cause = f"the state topic {host.state_topic} on {kafka.bootstrap} was deleted"
    wait_until(lambda: cause in str(host.status("running")["lastError"]), "the host to notice")
    assert not host.status("running")["healthy"] and cause in host.log()
    assert host.request("GET", "/ready").status == 503
    health = host.get("/health")
    assert cause in health["stateError"] and health["connectors"][0]["tasks"][0]["statusCode"] == "ERROR"
    refusal = host.request("POST", "/datastream", echo_stream("new"))
    assert refusal.status == 503 and cause in refusal.text
    assert kafka.offsets(host.state_topic) == [0] * made_again

    saved = host.request("GET", "/datastream").text
    host.restart()
    weir("stream", "apply", "-", "--url", host.url, stdin=saved)
    assert [host.status(name)["status"] for name in ("paused", "running")] == ["PAUSED", "READY"]
    assert host.log().count("starting task paused_0") == 1


def test_the_login_of_the_states_clients_goes_to_no_other_cluster(serve, own_kafka, kafka, topic):
    login = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.username": "weir"}
    login["sasl.password"] = "weir-secret"
    block = login | {"bootstrap.servers": own_kafka(secure=True).listener("SASL_PLAINTEXT")}
    settings = {f"cluster.home.{key}": value for key, value in block.items()}
    settings |= {f"{PREFIX}cluster": "home", f"{PREFIX}topic.name": topic}
    for client in ("producer", "consumer"):
        settings[f"{PREFIX}{client}.additional.configs.map"] = ";".join(map("=".join, login.items()))
    host = serve(settings=settings)
    metrics = kafka.url(unique("metrics"))
    host.create("b", "balancer", metrics, kafka.url(unique("plans")))
    host.create("c", "collector", kafka.url(topic), metrics, {"collector.intervalMs": 200})

    # The mark is kept on the balanced cluster, whose listener ends a connection that tries to log in.
    wait_until(lambda: host.request("POST", "/balancer/b/brokers/1?action=demote").status == 200, "the mark")
    assert any("marks/" in record.key for record in kafka.consume(topic))
