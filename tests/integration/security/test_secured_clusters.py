"""TLS, SASL and ACLs on real listeners, in the admin client, the consumer and the producer."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import datastream, unique, wait_until, weir
from support.certificates import issue, openssl
from support.echo import WITH_ECHO, run_stream
from support.hosts import running
from support.layout import jaas_quote, write_properties

SECRET = "s3cr3t-marker"
USERS = {
    "weir": SECRET,
    "quote": 'a"b',
    "$ConnectionString": "k=v;x=y=",
    "slash": "back\\slash pässword",
    "reader": SECRET,
    "host": SECRET,
    "copier": SECRET,
}
UNRESTRICTED = ["ANONYMOUS", "CN=client", "CN=deep", "weir", "quote", "$ConnectionString", "slash"]
LOGIN_LIFETIME_MS = 1000
STATE_TOPIC = "persisted.data.kafka.topic.name"


@pytest.fixture(scope="module")
def clusters(own_kafka):
    """Two brokers that enforce ACLs, each with a certificate authority of its own."""
    properties = {"super.users": ";".join(f"User:{name}" for name in UNRESTRICTED)}
    properties["listener.name.sasl_plaintext.scram-sha-256.connections.max.reauth.ms"] = LOGIN_LIFETIME_MS
    with ThreadPoolExecutor() as pool:
        spec = {"secure": True, "authorizer": True, "users": USERS, "properties": properties}
        return list(pool.map(lambda _: own_kafka(**spec), range(2)))


@pytest.fixture(scope="module")
def east(clusters):
    return clusters[0]


@pytest.fixture(scope="module")
def west(clusters):
    return clusters[1]


@pytest.fixture(scope="module")
def tls(east, west):
    """East's folder of certificates, with stores as Java and OpenSSL write them."""
    tls = east.folder / "tls"
    issue(tls, "middle", "ca", authority=True)
    issue(tls, "deep", "middle")  # The broker knows the root alone, so the chain must be sent.
    (tls / "chain.pem").write_text((tls / "middle.pem").read_text() + (tls / "deep.pem").read_text())
    (tls / "both.pem").write_text((west.folder / "tls/ca.pem").read_text() + (tls / "ca.pem").read_text())
    export = ["pkcs12", "-export", "-inkey", tls / "deep.key", "-in", tls / "chain.pem", "-name", "deep"]
    openssl(*export, "-passout", f"pass:{SECRET}", "-out", tls / "deep.p12")
    openssl(
        "pkcs8", "-topk8", "-in", tls / "client.key", "-passout", f"pass:{SECRET}", "-out", tls / "locked.key"
    )
    trust = ["-importcert", "-file", tls / "ca.pem", "-storepass", SECRET]
    keytool(*trust, "-keystore", tls / "trust.jks", "-storetype", "JKS")
    keytool(*trust, "-keystore", tls / "old.jks", "-storetype", "PKCS12", "-J-Dkeystore.pkcs12.legacy")
    source = [
        "-importkeystore",
        "-srckeystore",
        tls / "deep.p12",
        "-srcstorepass",
        SECRET,
        "-srcalias",
        "deep",
    ]
    target = ["-destkeystore", tls / "deep.jks", "-deststoretype", "JKS", "-deststorepass", SECRET]
    keytool(*source, *target, "-destkeypass", "another-password")
    return tls


def keytool(*args):
    subprocess.run(
        ["keytool", "-J-XX:TieredStopAtLevel=1", "-noprompt", *args], check=True, capture_output=True
    )


def login(user="weir", mechanism="PLAIN", protocol="SASL_PLAINTEXT", password=None):
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    account = f"username={jaas_quote(user)} password={jaas_quote(password or USERS[user])}"
    line = f"org.apache.kafka.common.security.{module} required {account};"
    return {"security.protocol": protocol, "sasl.mechanism": mechanism, "sasl.jaas.config": line}


def trusting(store):
    return {"security.protocol": "SSL", "ssl.truststore.location": store, "ssl.truststore.password": SECRET}


def presenting(tls):
    return {"ssl.key.location": tls / "client.key", "ssl.certificate.location": tls / "client.pem"}


def flags(folder, address, settings):
    return [
        "--bootstrap-server",
        address,
        "--command-config",
        write_properties(folder / unique("client"), settings),
    ]


def block(name, address, settings):
    return {
        f"cluster.{name}.{key}": value for key, value in {"bootstrap.servers": address, **settings}.items()
    }


def mark_a_broker(cluster, connection, status=0):
    """This creates the state topic, reads it and writes to it."""
    topic = unique("state")
    done = weir("broker", "demote", 1, *connection, "--override", f"{STATE_TOPIC}={topic}", status=status)
    assert SECRET not in done.stdout + done.stderr
    if status == 0:
        assert cluster.offsets(topic) != [0]
    return done.stderr


def publish_metrics(cluster, connection, status=0):
    topic = unique("metrics")
    done = weir("metrics", "publish", *connection, "--to", f"kafka://{connection[1]}/{topic}", status=status)
    assert SECRET not in done.stdout + done.stderr
    if status == 0:
        assert sum(cluster.offsets(topic)) > 0
    return done.stderr


def one_line(path: Path):
    return " ".join(path.read_text().split("\n"))


WAYS = {
    "JKS trust store": lambda tls: ("SSL", trusting(tls / "trust.jks")),
    "two authorities in PEM": lambda tls: ("SSL", trusting(tls / "both.pem")),
    "PEM files": lambda tls: ("MTLS", trusting(tls / "ca.pem") | presenting(tls)),
    "inline PEM with a locked key": lambda tls: (
        "MTLS",
        {
            "security.protocol": "SSL",
            "ssl.truststore.certificates": one_line(tls / "ca.pem"),
            "ssl.keystore.certificate.chain": one_line(tls / "client.pem"),
            "ssl.keystore.key": one_line(tls / "locked.key"),
            "ssl.key.password": SECRET,
        },
    ),
    "PKCS12 key store with a chain": lambda tls: (
        "MTLS",
        trusting(tls / "ca.pem")
        | {"ssl.keystore.location": tls / "deep.p12", "ssl.keystore.password": SECRET},
    ),
    "JKS key store with two passwords": lambda tls: (
        "MTLS",
        trusting(tls / "trust.jks")
        | {"ssl.keystore.location": tls / "deep.jks", "ssl.keystore.password": SECRET}
        | {"ssl.key.password": "another-password"},
    ),
    "PLAIN over TLS": lambda tls: ("SASL_SSL", trusting(tls / "trust.jks") | login(protocol="SASL_SSL")),
    "a quote in the password": lambda tls: ("SASL_PLAINTEXT", login("quote")),
    "separators in the password": lambda tls: ("SASL_PLAINTEXT", login("$ConnectionString")),
    "a backslash in the password": lambda tls: ("SASL_PLAINTEXT", login("slash")),
}


@pytest.mark.parametrize("way", WAYS)
def test_state_and_metrics_are_written(way, east, tls, tmp_path):
    listener, settings = WAYS[way](tls)
    connection = flags(tmp_path, east.listener(listener), settings)
    assert "ignored" not in mark_a_broker(east, connection)
    publish_metrics(east, connection)


def test_scram_serves_state_and_metrics(east, tls, tmp_path):
    for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
        settings = trusting(tls / "trust.jks") | login("slash", mechanism, "SASL_SSL")
        connection = flags(tmp_path, east.listener("SASL_SSL"), settings)
        mark_a_broker(east, connection)
        publish_metrics(east, connection)


def test_a_later_key_does_not_stand_in_for_a_locked_one(east, tls, tmp_path):
    keys = tmp_path / "keys.pem"
    keys.write_text((tls / "locked.key").read_text() + (tls / "deep.key").read_text())
    settings = trusting(tls / "ca.pem") | presenting(tls) | {"ssl.key.location": keys}
    assert "password" in weir("snapshot", *flags(tmp_path, east.listener("MTLS"), settings), status=2).stderr
    weir("snapshot", *flags(tmp_path, east.listener("MTLS"), settings | {"ssl.key.password": SECRET}))


def test_a_store_with_rc2_under_a_misleading_name_is_read_or_converted(east, tls, tmp_path):
    def snapshot(store, status):
        return weir("snapshot", *flags(tmp_path, east.listener("SSL"), trusting(store)), status=status)

    has_rc2 = subprocess.run(["openssl", "list", "-providers", "-provider", "legacy"], capture_output=True)
    if has_rc2.returncode == 0:
        snapshot(tls / "old.jks", 0)
    else:
        command = re.search("`(keytool .*)`", snapshot(tls / "old.jks", 2).stderr)[1].split()
        subprocess.run(
            [*command, "-srcstorepass", SECRET, "-deststorepass", SECRET], cwd=tmp_path, check=True
        )
        snapshot(tmp_path / "converted.p12", 0)


def test_each_mistake_is_named_with_its_fix(east, west, tls, tmp_path):
    ours, theirs = trusting(tls / "ca.pem"), west.folder / "tls"
    for listener, settings, words in [
        ("SSL", {}, "speaks TLS"),
        ("PLAINTEXT", ours, "Check that this listener speaks TLS"),
        ("SASL_PLAINTEXT", {}, "wants a login"),
        ("PLAINTEXT", login(), "takes no SASL login"),
        ("SASL_PLAINTEXT", login(password=f"{SECRET}-wrong"), "the PLAIN login failed"),
        (
            "SASL_PLAINTEXT",
            login(mechanism="SCRAM-SHA-512", password=f"{SECRET}-wrong"),
            "Check the user name",
        ),
        ("SSL", trusting(theirs / "ca.pem"), "certificate is not trusted"),
        ("SSL", {"security.protocol": "SSL"}, "Set ssl.truststore.location"),
        ("MTLS", ours, "wants a client certificate"),
        ("MTLS", ours | presenting(theirs), "wants a client certificate"),
    ]:
        error = weir("snapshot", *flags(tmp_path, east.listener(listener), settings), status=1).stderr
        assert words in error and east.listener(listener) in error and SECRET not in error


def test_the_brokers_name_is_checked_unless_that_is_turned_off(east, tls, tmp_path):
    address = east.listener("SSL").replace("127.0.0.1", "localhost")  # Not a name in its certificate.
    settings = trusting(tls / "ca.pem")
    assert "hostname mismatch" in mark_a_broker(east, flags(tmp_path, address, settings), status=1)
    mark_a_broker(east, flags(tmp_path, address, settings | {"ssl.endpoint.identification.algorithm": ""}))


def test_a_denial_names_the_missing_acl_and_the_documented_ones_suffice(east, tmp_path):
    connection = flags(tmp_path, east.listener("SASL_PLAINTEXT"), login("reader"))
    topic = east.create_topic(unique("seen"))
    east.allow("reader", "Describe,DescribeConfigs", "Topic", "*")
    assert "--operation Describe --cluster" in weir("snapshot", *connection, status=1).stderr
    east.allow("reader", "Describe", "Cluster")
    wait_until(lambda: topic in weir("snapshot", *connection).stdout, "a snapshot")
    state = f"persisted.data.kafka.topic.name={unique('unread')}"
    weir("pin", "set", topic, "--brokers", 1, "--bootstrap-server", east.bootstrap, "--override", state)
    judged = weir("resilience", *connection, "--override", state)  # Only its notes need the pins.
    assert "any one broker fails" in judged.stdout and "the ACL Read on topic unread" in judged.stderr
    for operation in ("Create", "Write", "Read"):
        cause = f"the ACL {operation} on topic state-"  # Once the ACL before it is in force.
        wait_until(lambda words=cause: words in mark_a_broker(east, connection, status=1), cause)
        east.allow("reader", operation, "Topic", "state-*")
    wait_until(lambda: [mark_a_broker(east, connection)], "a mark")


def test_a_host_balances_with_the_documented_acls_and_topics_made_beforehand(west, serve, tmp_path):
    west.create_topic("__weir_state", configs={"cleanup.policy": "compact"})
    west.create_topic("weir-plans")
    west.create_topic("weir-metrics")
    west.allow("host", "Describe", "Cluster")
    west.allow("host", "Describe,DescribeConfigs", "Topic", "*")
    for topic in ("__weir_state", "weir-*"):
        west.allow("host", "Read,Write", "Topic", topic)
    west.allow("host", "Read", "Group", "weir-*")
    west.allow("host", "Write", "TransactionalId", "weir-*")
    settings = trusting(west.folder / "tls/ca.pem") | login("host", protocol="SASL_SSL")
    quick = {"connector.monitor.monitor.intervalMs": 200}
    host = serve("--balance", *flags(tmp_path, west.listener("SASL_SSL"), settings), settings=quick)
    wait_until(lambda: "weir-metrics" in json.dumps(host.get("/balancer/balancer/snapshot")), "a round")
    assert all(host.status(name)["healthy"] for name in ("collector", "balancer"))
    assert "ACL" not in host.log()

    def monitored():
        report = host.get("/monitor/monitor")
        assert report["state"] == "current" and report["judgedAtMs"], report
        return json.dumps(report)

    assert "ACL" in wait_until(monitored, "a check that names what the monitor lacks")
    west.allow("host", "DescribeConfigs", "Cluster")
    west.allow("host", "Describe", "Group", "*")
    wait_until(lambda: "ACL" not in monitored(), "a check with all ACLs")
    assert SECRET.encode() not in west.kcat("-C", "-e", "-t", "__weir_state")


def test_a_host_without_the_groups_acl_works_alone_until_it_has_it(east, serve, tmp_path):
    state = unique("alone")
    east.create_topic(state, configs={"cleanup.policy": "compact"})
    east.allow("host", "Read,Write,DescribeConfigs", "Topic", state)
    connection = flags(tmp_path, east.listener("SASL_PLAINTEXT"), login("host"))
    host = serve(*connection, settings={STATE_TOPIC: state}, env=WITH_ECHO)
    run_stream(host, "s")
    host.restart()
    assert running(host) == {"s_0": "s"}

    def errors():
        return [each["error"] for each in host.get("/hosts")["hosts"]]

    [error] = wait_until(lambda: any(found := errors()) and found, "the refusal")
    assert "works only alone" in error and "the ACL Read on group" in error
    assert "works only alone" in host.log() and host.status("s")["healthy"]
    east.allow("host", "Read", "Group", "weir-hosts-*")
    wait_until(lambda: errors() == [None], "the host to join")


@pytest.fixture
def sides(east, west, tls):
    """A source with a SASL login, and a destination with mutual TLS under another authority."""
    mechanism = "SCRAM-SHA-512"
    source = trusting(tls / "trust.jks") | login("copier", mechanism, "SASL_SSL")
    destination = trusting(west.folder / "tls/ca.pem") | presenting(west.folder / "tls")
    return {
        "persisted.data.backing.method": "memory",
        **block("east", east.listener("SASL_SSL"), source),
        **block("west", west.listener("MTLS"), destination),
    }


def mirror(east, west, topic):
    return datastream(
        topic, "mirror", f"kafka://{east.listener('SASL_SSL')}/{topic}", f"kafka://{west.listener('MTLS')}/*"
    )


def test_a_mirror_joins_two_differently_secured_clusters(east, west, sides, serve):
    topic = east.create_topic(unique("orders"), 2)
    values = [str(number) for number in range(100)]
    east.produce(topic, values, partition=1)
    east.allow("copier", "Read,DescribeConfigs", "Topic", topic)
    misspelt = {
        "cluster.east.sasl.pasword": SECRET,
        "cluster.west.sasl.jas.config": SECRET,
        "connector.mirror.consumer.ssl.truststore.password": SECRET,
    }
    host = serve(settings=sides | misspelt)
    host.call("POST", "/datastream", mirror(east, west, topic))
    group = host.get(f"/datastream/{topic}")["metadata"]["group.id"]
    wait_until(
        lambda: f"on group {group} is missing" in (host.status(topic)["lastError"] or ""), "the ACL's name"
    )
    east.allow("copier", "Read", "Group", group)
    wait_until(lambda: [record.value for record in west.consume(topic)] == values, "the copy")

    assert "sasl.pasword is not a client setting, and is ignored. Did you mean sasl.password?" in host.log()
    overrides = [arg for key, value in host.settings.items() for arg in ("--override", f"{key}={value}")]
    checked = weir("serve", "--check", *overrides)
    replies = [
        host.request("GET", path).text for path in ("/datastream", "/diag?q=status", "/health", "/metrics")
    ]
    for text in [host.log(), checked.stdout, checked.stderr, *replies]:
        assert SECRET not in text and "PRIVATE KEY" not in text


def test_a_topic_that_may_not_be_read_is_paused_until_it_may(east, west, sides, serve):
    topic = east.create_topic(unique("orders"))
    east.produce(topic, ["waiting"])
    east.allow("copier", "Describe,DescribeConfigs", "Topic", topic)
    east.allow("copier", "Read", "Group", topic)
    host = serve(settings=sides | {"connector.mirror.pauseErrorPartitionDurationMs": 3000})
    host.call("POST", "/datastream", mirror(east, west, topic))

    def paused():
        pauses = host.diag("mirror", "datastream_state", datastream=topic)["autoPausedPartitions"]
        return pauses.get(f"{topic}-0", {}).get("reason") == "TOPIC_NOT_AUTHORIZED"

    wait_until(paused, "the pause")
    assert f"Read on topic {topic} is missing" in host.status(topic)["lastError"]
    east.allow("copier", "Read", "Topic", topic)
    wait_until(lambda: [record.value for record in west.consume(topic)] == ["waiting"], "the copy")
    wait_until(lambda: host.status(topic)["healthy"], "a healthy datastream")


def test_a_destination_whose_settings_are_hidden_is_copied_to_but_not_healthy(east, west, serve):
    topic, address = unique("orders"), west.listener("SASL_PLAINTEXT")
    for cluster in (east, west):
        cluster.create_topic(topic)
    west.allow("copier", "Write", "Topic", topic)
    settings = {"persisted.data.backing.method": "memory"}
    host = serve(settings=settings | block("west", address, login("copier", "SCRAM-SHA-256")))
    host.call("POST", "/datastream", datastream(topic, "mirror", east.url(topic), f"kafka://{address}/*"))
    east.produce(topic, ["0"])
    wait_until(lambda: west.offsets(topic) == [1], "the copy")
    wait_until(lambda: f"DescribeConfigs on topic {topic}" in str(host.status(topic)), "the ACL's name")
    assert not host.status(topic)["healthy"]
    west.allow("copier", "DescribeConfigs", "Topic", topic)
    wait_until(lambda: host.status(topic)["healthy"], "a healthy datastream")


def test_a_destination_needs_the_write_acl_and_outlasts_its_logins(east, west, serve):
    topic, address = unique("orders"), west.listener("SASL_PLAINTEXT")
    for cluster in (east, west):
        cluster.create_topic(topic)
    west.allow("copier", "Describe,DescribeConfigs", "Topic", topic)
    settings = {"persisted.data.backing.method": "memory", "connector.mirror.partitionFetchIntervalMs": 200}
    host = serve(settings=settings | block("west", address, login("copier", "SCRAM-SHA-256")))
    host.call("POST", "/datastream", datastream(topic, "mirror", east.url(topic), f"kafka://{address}/*"))
    east.produce(topic, ["0"])
    wait_until(
        lambda: f"Write on topic {topic} is missing" in str(host.status(topic)["lastError"]), "the ACL"
    )
    west.allow("copier", "Write", "Topic", topic)
    wait_until(lambda: west.offsets(topic) == [1] and host.status(topic)["healthy"], "the copy")

    values, until = ["0"], time.monotonic() + 3 * LOGIN_LIFETIME_MS / 1000
    while time.monotonic() < until:
        values.append(str(len(values)))
        east.produce(topic, values[-1:])
        wait_until(lambda: west.offsets(topic) == [len(values)], "the next record")
        assert host.status(topic)["healthy"]
    assert [record.value for record in west.consume(topic)] == values
    assert "cannot reach" not in host.log()


@pytest.mark.parametrize("broken", ["east", "west"])
def test_a_mirror_says_which_side_fails_and_why(broken, east, west, tls, sides, serve):
    if broken == "east":
        change, words = (
            block("east", east.listener("SASL_SSL"), login(protocol="SASL_SSL", password="no")),
            "login",
        )
    else:
        change, words = block("west", west.listener("MTLS"), trusting(tls / "ca.pem")), "not trusted"
    topic = east.create_topic(unique("orders"))
    east.allow("copier", "Read,DescribeConfigs", "Topic", topic)
    east.allow("copier", "Read", "Group", topic)
    east.produce(topic, ["waiting"])
    host = serve(settings=sides | change)
    host.call("POST", "/datastream", mirror(east, west, topic))

    def explained():
        status = host.status(topic)
        error = status["lastError"] or ""
        assert change[f"cluster.{broken}.bootstrap.servers"] in error and words in error, status
        return not status["healthy"]

    wait_until(explained, "the cause")
