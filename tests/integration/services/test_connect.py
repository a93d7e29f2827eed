"""`weir connect` on set-ups that are broken in one way each."""

import json
import shlex
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pytest
from support import Cluster, unique, wait_until, weir, wire
from support.applications import commit
from support.certificates import issue
from support.copying import QUICK, Copy, connector, numbers
from support.layout import write_properties
from support.relay import Relay

SECRET = "s3cr3t-marker"


@pytest.fixture(scope="module")
def closed_port() -> Iterator[str]:
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(scope="module")
def cluster(own_kafka, closed_port) -> Cluster:
    """Its listener RELAYED advertises a port where nothing listens."""
    users = dict.fromkeys(
        ("weir", "newcomer", "creator", "reader", "checker", "source", "destination"), SECRET
    )
    made = own_kafka(
        secure=True,
        authorizer=True,
        users=users,
        relayed=closed_port,
        properties={"super.users": "User:ANONYMOUS;User:weir;User:CN=client"},
    )
    issue(made.folder / "other", "ca", None, authority=True)
    issue(made.folder / "other", "client", "ca")
    return made


def login(user="weir", password=SECRET, mechanism="PLAIN", protocol="SASL_PLAINTEXT"):
    return {
        "security.protocol": protocol,
        "sasl.mechanism": mechanism,
        "sasl.username": user,
        "sasl.password": password,
    }


def tls(cluster, authority="tls", client=None):
    settings = {"security.protocol": "SSL", "ssl.truststore.location": cluster.folder / authority / "ca.pem"}
    if client:
        settings["ssl.key.location"] = cluster.folder / client / "client.key"
        settings["ssl.certificate.location"] = cluster.folder / client / "client.pem"
    return settings


@pytest.fixture
def connect(tmp_path):
    def run(address, settings, *flags, status):
        """The steps that are not ok."""
        file = write_properties(tmp_path / "client.properties", settings)
        done = weir(
            "connect",
            "--bootstrap-server",
            address,
            "--command-config",
            file,
            "--json",
            *flags,
            status=status,
        )
        assert SECRET not in done.stdout + done.stderr
        return [step for step in json.loads(done.stdout)["steps"] if step["outcome"] != "ok"]

    return run


def assert_one_failure(steps, name, *words):
    [step] = steps
    assert (step["step"], step["outcome"]) == (name, "failed"), step
    assert all(word in " ".join(step["details"]) for word in words), step


def test_every_listener_that_is_set_up_well_passes_and_nothing_changes(cluster, connect):
    before = cluster.metadata().topics.keys(), wire.acls(cluster.address())
    for listener, settings in {
        "PLAINTEXT": {},
        "SSL": tls(cluster),
        "MTLS": tls(cluster, client="tls"),
        "SASL_PLAINTEXT": login(),
        "SASL_SSL": tls(cluster) | login(mechanism="SCRAM-SHA-512", protocol="SASL_SSL"),
    }.items():
        assert connect(cluster.listener(listener), settings, status=0) == [], listener
    assert (cluster.metadata().topics.keys(), wire.acls(cluster.address())) == before
    assert not cluster.throttles()
    text = weir("connect", "--bootstrap-server", cluster.bootstrap, "--for", "plan").stdout
    rows = [line.split()[:2] for line in text.splitlines()[:-2]]
    assert rows == [["ok", step] for step in ("lookup", "tcp", "kafka", "broker", "requests", "acls")]
    assert text.endswith("weir can work with this cluster.\n")


BROKEN = {
    "a controller's port": ("CONTROLLER", lambda c: {}, "kafka", "KRaft controller"),
    "plain text against TLS": ("SSL", lambda c: {}, "tls", "speaks TLS", "security.protocol to SSL"),
    "a login in plain text against TLS": (
        "SASL_SSL",
        lambda c: login(),
        "tls",
        "security.protocol to SASL_SSL",
    ),
    "TLS against plain text": ("PLAINTEXT", tls, "tls", "does not speak TLS", "to PLAINTEXT"),
    "a wrong authority": (
        "SSL",
        lambda c: tls(c, "other"),
        "tls",
        "not trusted",
        "ssl.truststore",
        "from /CN=ca",
    ),
    "a wrong authority before a client certificate": (
        "MTLS",
        lambda c: tls(c, "other"),
        "tls",
        "not trusted",
    ),
    "no client certificate": ("MTLS", tls, "tls", "wants a client certificate"),
    "a wrong client certificate": (
        "MTLS",
        lambda c: tls(c, client="other"),
        "tls",
        "does not accept the client",
    ),
    "no login": ("SASL_SSL", tls, "login", "wants a login", "to SASL_SSL", "SCRAM-SHA-256"),
    "a login where none is taken": ("PLAINTEXT", lambda c: login(), "login", "takes no SASL login"),
    "a wrong password": ("SASL_PLAINTEXT", lambda c: login(password=SECRET + "x"), "login", "the password"),
    "an unreachable advertised address": (
        "RELAYED",
        lambda c: {},
        "broker",
        "Nothing listens",
        "advertised.listeners",
    ),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_the_step_that_fails_is_named_with_its_cause(fault, cluster, connect):
    listener, settings, step, *words = BROKEN[fault]
    assert_one_failure(connect(cluster.listener(listener), settings(cluster), status=3), step, *words)


def test_a_wrong_host_name_is_shown_beside_those_of_the_certificate(cluster, connect):
    address = cluster.listener("SSL").replace("127.0.0.1", "localhost")
    assert_one_failure(connect(address, tls(cluster), status=3), "tls", "mismatch", "lists 127.0.0.1")


def test_a_wrong_mechanism_and_an_address_that_leads_to_another_cluster(own_kafka, kafka, connect):
    only_plain = {"sasl.enabled.mechanisms": "PLAIN"}
    with Relay() as relay:
        relay.serve(kafka.bootstrap)
        other = own_kafka(secure=True, relayed=relay.address, properties=only_plain)
        steps = connect(other.listener("SASL_PLAINTEXT"), login(mechanism="SCRAM-SHA-256"), status=3)
        assert_one_failure(steps, "login", "does not offer SCRAM-SHA-256", "one of: PLAIN")
        assert_one_failure(connect(other.listener("RELAYED"), {}, status=3), "broker", "Another cluster")
    assert_one_failure(
        connect(f"{other.bootstrap},{kafka.bootstrap}", {}, status=3), "kafka", "another cluster"
    )
    other.down()


def test_a_wrong_port_fails_unless_another_bootstrap_server_works(cluster, closed_port, connect):
    assert_one_failure(connect(closed_port, {}, status=3), "tcp", "Nothing listens")
    [step] = connect(f"{closed_port},{cluster.bootstrap}", {}, status=0)
    assert (step["subject"], step["outcome"]) == (closed_port, "warning")
    assert "`weir connect`" in weir("snapshot", "--bootstrap-server", closed_port, status=1).stderr


@contextmanager
def web_server(context: ssl.SSLContext | None) -> Iterator[str]:
    def answer(peer: socket.socket) -> None:
        with (
            suppress(OSError),
            peer,
            context.wrap_socket(peer, server_side=True) if context else peer as stream,
        ):
            stream.recv(65536)
            stream.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    def serve() -> None:
        with suppress(OSError):
            while True:
                answer(listener.accept()[0])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def test_a_web_server_is_no_kafka_with_tls_or_without(cluster, connect):
    https = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    https.load_cert_chain(cluster.folder / "tls/broker.store")
    for context in (None, https):
        with web_server(context) as address:
            for settings in ({}, tls(cluster)):
                assert_one_failure(connect(address, settings, status=3), "kafka", "is not Kafka")


def grant(cluster, user, detail):
    """What the kafka-acls command in this text grants."""
    words = shlex.split(detail.split("`")[1])
    values = {flag: words[at + 1] for at, flag in enumerate(words[:-1])}
    operations = ",".join(words[at + 1] for at, flag in enumerate(words) if flag == "--operation")
    kinds = {"--topic": "Topic", "--group": "Group", "--transactional-id": "TransactionalId"}
    for flag in kinds.keys() & values.keys():
        return cluster.allow(user, operations, kinds[flag], values[flag] + "*" * ("prefixed" in words))
    return cluster.allow(user, operations, "Cluster")


def grant_what_is_asked(cluster, connect, user, *flags):
    """Returns the sentences that asked for it."""
    address = cluster.listener("SASL_PLAINTEXT")
    details = [
        detail for step in connect(address, login(user), *flags, status=3) for detail in step["details"]
    ]
    for detail in details:
        grant(cluster, user, detail)
    wait_until(lambda: connect(address, login(user), *flags, status=0) == [], "the ACLs")
    return " ".join(details)


def test_the_acls_that_it_asks_for_are_those_that_a_balancer_works_with(cluster, connect, serve, tmp_path):
    address, settings = cluster.listener("SASL_PLAINTEXT"), login("newcomer")
    asked = grant_what_is_asked(cluster, connect, "newcomer", "--for", "serve,balancer,monitor")
    assert "Read, Write, DescribeConfigs on topic __weir_state" in asked
    assert "transactional ids with the prefix weir-balancer-" in asked
    for job in ("apply", "roll", "acls-destination"):
        steps = connect(address, settings, "--for", job, status=3)
        assert_one_failure(steps, "acls", "lacks Alter", "on the cluster")
    assert connect(address, settings, "--for", "acls-source", status=0) == []

    file = write_properties(tmp_path / "host.properties", settings)
    host = serve("--balance", "--bootstrap-server", address, "--command-config", file)

    def working():
        state = host.diag("balancer", "balancer_state", datastream="balancer")
        return state and state.get("transactional") and state.get("judgedRoundMs")

    wait_until(working, "the balancer to judge a round")
    wait_until(lambda: host.get("/monitor/monitor")["judgedAtMs"], "the monitor's check")
    assert "ACL" not in json.dumps(host.get("/monitor/monitor"))
    assert "denies access" not in host.log()
    host.kill()


def test_the_acls_that_it_asks_for_leave_a_check_nothing_hidden(cluster, connect, tmp_path):
    commit(cluster, unique("billing"), {(cluster.create_topic(unique("orders")), 0): 0})
    asked = grant_what_is_asked(cluster, connect, "checker", "--for", "check")
    assert "lacks Describe on group *." in asked
    file = write_properties(tmp_path / "check.properties", login("checker"))
    flags = ["--bootstrap-server", cluster.listener("SASL_PLAINTEXT"), "--command-config", file]
    report = json.loads(weir("check", "--json", *flags, status=None).stdout)
    assert "ACL" not in json.dumps(report["findings"])
    # Describe is not Read.
    steps = connect(
        cluster.listener("SASL_PLAINTEXT"), login("checker"), "--for=failover-destination", status=3
    )
    assert_one_failure(steps, "acls", "lacks Read on group *")


@pytest.mark.parametrize("side", ["source", "destination"])
def test_the_acls_that_it_asks_for_serve_a_mirror_up_to_its_cutover(side, cluster, kafka, connect, serve):
    source, target = (cluster, kafka) if side == "source" else (kafka, cluster)
    topic, group = source.create_topic(unique("orders")), unique("billing")
    source.produce(topic, numbers(10))
    commit(source, group, {(topic, 0): 4})
    jobs = f"--for={side},audit,failover-{side}"
    asked = grant_what_is_asked(cluster, connect, side, jobs, "--topics", topic, "--groups", group)
    assert f"lacks {'Describe' if side == 'source' else 'Read'} on group {group}." in asked

    address = cluster.listener("SASL_PLAINTEXT")
    block = {
        f"cluster.guarded.{key}": value
        for key, value in ({"bootstrap.servers": address} | login(side)).items()
    }
    host = serve(kafka=kafka, settings=block | connector("mirror", QUICK))
    urls = {cluster: f"kafka://{address}/", kafka: kafka.url("")}
    host.create("copy", "mirror", urls[source] + topic, urls[target] + "*", {"mirror.groups": group})
    copy = Copy(host, source, target, topic, "copy", "mirror")
    copy.await_ends([10])
    wait_until(lambda: target.committed(group).get((topic, 0)) == 4, "the group to follow")
    copy.await_idle()
    weir("stream", "audit", "copy", "--url", host.url)
    weir("stream", "cutover", "copy", "--url", host.url, "--yes", timeout=180)
    assert "denies access" not in host.log()


def test_acls_cannot_be_copied_without_an_authorizer(kafka, connect):
    assert connect(kafka.bootstrap, {}, status=0) == []
    assert_one_failure(connect(kafka.bootstrap, {}, "--for=acls-source", status=3), "acls", "no authorizer")


def test_the_acls_of_a_copy_are_checked_on_the_topics_that_are_named(cluster, connect):
    address, topic = cluster.listener("SASL_PLAINTEXT"), cluster.create_topic(unique("orders"))
    cluster.allow("reader", "Read,DescribeConfigs", "Topic", topic)
    cluster.allow("reader", "Read", "Group", "weir-*")
    wait_until(
        lambda: connect(address, login("reader"), "--for=source", "--topics", topic, status=0) == [], "ACLs"
    )
    assert_one_failure(connect(address, login("reader"), "--for=source", status=3), "acls", "on topic *")

    cluster.allow("creator", "Write,DescribeConfigs", "Topic", "copy")
    flags = ["--for=destination", "--topics=copy"]
    wait_until(
        lambda: "lacks Create on" in connect(address, login("creator"), *flags, status=3)[0]["details"][0],
        "ACLs",
    )
    cluster.allow("creator", "Create", "Cluster")
    [step] = wait_until(
        lambda: connect(address, login("creator"), *flags, status=0), "the ACL on the cluster"
    )
    assert "lacks Read on topic copy, so copies are at least once" in step["details"][0]
    assert not cluster.partitions("copy")
    [step] = connect(address, login("creator"), "--for=identical-offsets", "--topics=copy", status=0)
    assert "lacks Delete on topic copy" in step["details"][0]


def test_bad_flags_are_bad_input(closed_port):
    assert "--bootstrap-server" in weir("connect", status=2).stderr
    assert "--for" in weir("connect", "--bootstrap-server", closed_port, "--for", "mirror", status=2).stderr
    assert (
        "--topics" in weir("connect", "--bootstrap-server", closed_port, "--topics", "a b", status=2).stderr
    )
