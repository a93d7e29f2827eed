"""A host that is full of secrets copies and balances, and none of them gets out."""

from collections.abc import Callable
from urllib.parse import quote

from reference import declared
from support import Cluster, Host, datastream, unique, wait_until
from support.planted import JAAS, MARKER, URL, planted_settings


def test_no_secret_reaches_a_log_a_reply_or_a_topic(kafka: Cluster, serve: Callable[..., Host]) -> None:
    talkative = {"logLevel": "debug", "cluster.default.debug": "conf,security,broker"}
    host = serve(kafka=kafka, settings=planted_settings() | talkative)
    source = kafka.create_topic(unique("orders"))
    copy, metrics, plans = unique("copy"), unique("metrics"), unique("plans")
    kafka.produce(source, ["a"])
    host.create(
        "kafka", "kafka", kafka.url(source), kafka.url(copy), {"system.auto.offset.reset": "earliest"}
    )
    host.create("balancer", "balancer", kafka.url(metrics), kafka.url(plans))
    query = {"collector.prometheus.query.kafka_broker_cpu": "up"}
    host.create("collector", "collector", kafka.url(source), kafka.url(metrics), query)
    replies = []
    for metadata in ({"sasl.jaas.config": JAAS}, {"collector.prometheus.url": URL}):
        stream = datastream("refused", "collector", kafka.url(source), kafka.url(metrics), metadata)
        replies.append(host.request("POST", "/datastream", stream))
        assert replies[-1].status == 400
    wait_until(lambda: sum(kafka.offsets(copy)) and sum(kafka.offsets(metrics)), "the copy and a round")
    wait_until(lambda: "cannot query http://[hidden]@" in host.log(), "Prometheus's absence")

    everything = declared.read()
    paths = [route["path"] for route in everything["routes"] if route["method"] == "GET"]
    paths = [path.replace("{name}", "collector").replace("{datastream}", "balancer") for path in paths]
    paths += ["/diag?q=status", "/diag?q=allStatus", "/metrics?format=json"]
    for connector in everything["connectors"]:
        for subquery in connector["queries"]:
            content = quote(f"{subquery['name']}?datastream={connector['name']}")
            paths.append(f"/diag?q=allStatus&type=connector&scope={connector['name']}&content={content}")
    replies += [host.request("GET", path) for path in paths]
    replies.append(host.request("GET", "/health", headers={"Authorization": f"Bearer {MARKER}"}))
    assert sum(reply.status == 200 for reply in replies) > len(replies) // 2
    assert [reply for reply in replies if MARKER in reply.text + str(reply.headers)] == []

    # The offsets topic has what the members of groups told each other.
    assert host.terminate() == 0
    assert [line for line in host.log().splitlines() if MARKER in line] == []
    for topic in (host.state_topic, copy, metrics, plans):
        stored = kafka.kcat("-C", "-e", "-t", topic, "-f", "%k %h %s\n", "-Xfetch.wait.max.ms=10")
        assert (stored or topic == plans) and MARKER.encode() not in stored
        assert MARKER not in str(kafka.topic_configs(topic))
    groups = kafka.kcat("-C", "-e", "-t", "__consumer_offsets", "-f", "%k %s\n", "-Xfetch.wait.max.ms=10")
    assert groups and MARKER.encode() not in groups
