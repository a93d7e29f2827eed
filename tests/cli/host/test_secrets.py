"""No secret is printed, logged or sent back, and users' text stays text."""

import json
import re
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from support import Host, wait_until, weir
from support.echo import await_log, echo_host, echo_stream
from support.planted import JAAS, MARKER, URL, client_secrets, declared_settings, planted_settings

BLOCK = "cluster.default.bootstrap.servers=127.0.0.1:1\ncluster.default."
SASL = f"{BLOCK}security.protocol=SASL_PLAINTEXT\ncluster.default.sasl.mechanism=PLAIN\ncluster.default."
PEM_LINES = ["-----BEGIN PRIVATE KEY-----", MARKER + "A" * 52, MARKER + "==", "-----END PRIVATE KEY-----"]
PEM = "\\n".join(PEM_LINES)


def checked(text: str, status: int | None = None) -> str:
    done = weir("serve", "-", "--check", stdin=text, status=status)
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def host() -> Iterator[Host]:
    with echo_host() as started:
        yield started


def test_check_shows_every_secret_setting_but_not_its_value() -> None:
    settings = planted_settings() | {"cluster.default.bootstrap.servers": "127.0.0.1:1"}
    plain = {"cluster.default.client.id": "me", "connector.mirror.consumer.fetch.min.bytes": "7"}
    output = checked("".join(f"{key}={value}\n" for key, value in (settings | plain).items()), status=0)
    assert [line for line in output.splitlines() if MARKER in line] == []
    assert [key for key in settings if key not in output] == []
    assert all(f"{key}={value}\n" in output for key, value in plain.items())


def test_no_setting_shows_the_credentials_of_a_url() -> None:
    # The rows that connectors share are tried once, and so is each type that has a parser.
    tried = {
        row["name"] if row["type"] in ("text", "list") else row["type"]: name.replace("*", "x")
        for name, row in declared_settings().items()
    }
    with ThreadPoolExecutor(2) as pool:
        outputs = pool.map(lambda name: checked(f"{name}={URL}"), tried.values())
        assert [output for output in outputs if MARKER in output] == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"httpToken={MARKER} and more", "httpToken must hold"),
        (f"httpToken=${{{MARKER}}}", "is not set"),
        (f"httpToken={MARKER}\\u12", "four hex digits"),
        (f"httpTokn={MARKER}", "is no setting"),
        (f"httpToken=a\nbrooklin.server.httpToken={MARKER}", "differ"),
        (f"httpTls.certificate={PEM}", "must be the path"),
        (f"httpHost=me:{MARKER}@localhost", "httpHost"),
        (f"logLevel=info\n{MARKER}.with.dots", "and no value"),
        (f"{SASL}sasl.jaas.config={JAAS[:-1]}", "the final ;"),
        (f"{SASL}sasl.jaas.config={JAAS[:-2]}", "a closing quote"),
        (f"{SASL}sasl.jaas.config={MARKER}", "the word required"),
        (f"{SASL}sasl.jaas.config=" + JAAS.replace(" ", "\n"), "sasl.jaas.config"),
        (f"{BLOCK}ssl.keystore.key={PEM}", "ssl.keystore.key"),
        (f"{BLOCK}ssl.keystore.location={PEM}", "ssl.keystore.location"),
        (f"{BLOCK}security.protocol=PLAINTEXT\ncluster.default.ssl.key.location={PEM}", "[hidden]"),
        (
            f"{BLOCK}security.protocol=PLAINTEXT\ncluster.default.ssl.key.pem=" + "\n".join(PEM_LINES),
            "no value",
        ),
        (f"cluster.default.bootstrap.servers=me:{MARKER}@127.0.0.1:1", "cannot carry credentials"),
        (f"persisted.data.kafka.cluster=me:{MARKER}@127.0.0.1:1", "cannot carry credentials"),
        (f"persisted.data.kafka.producer.additional.configs.map={MARKER}", "configs.map"),
        (f"persisted.data.kafka.topic.additional.configs.map=a;sasl.password={MARKER}", "configs.map"),
        (f"connector.collector.collector.prometheus.url=http://127.0.0.1:1/?token={MARKER}", "url"),
    ],
)
def test_a_fault_in_a_secret_is_named_without_it(text: str, said: str) -> None:
    output = checked(text)
    assert said in output and MARKER not in output


def test_the_command_line_does_not_repeat_a_secret(tmp_path: Path) -> None:
    client = tmp_path / "client.properties"
    lines = [f"{key}={value}" for key, value in client_secrets().items()]
    client.write_text("\n".join(["security.protocol=PLAINTEXT", *lines, *PEM_LINES]))
    for args in [
        ("serve", "--check", "--bootstrap-server", "127.0.0.1:1", "--command-config", client),
        ("serve", "--check", "--balance", "--bootstrap-server", f"SASL_SSL://me:{MARKER}@127.0.0.1:1"),
        ("serve", "--check", "--override", f"httpToken:{MARKER}"),
        ("stream", "list", f"--token={MARKER}"),
        ("stream", "list", "--token-file", MARKER),
        ("stream", "list", "--url", URL),
        ("stream", "list", URL),
    ]:
        done = weir(*args, status=None)
        assert done.stderr and MARKER not in done.stdout + done.stderr, args


@pytest.mark.parametrize(
    "metadata",
    [
        {"sasl.password": MARKER},
        {"consumer.sasl.pasword": MARKER},
        {"ssl.truststore.pwd": MARKER},
        {"api_key": MARKER},
        {"sasl.jas.config": JAAS},
        {"note": f"see {URL} for more"},
        {"note": f"http://127.0.0.1:1/?access_token={MARKER}"},
        {"note": "\n".join(PEM_LINES)},
        {"maxTasks": URL},
    ],
)
def test_a_datastream_cannot_hold_a_secret(host: Host, metadata: dict[str, object]) -> None:
    host.request("POST", "/datastream", echo_stream("kept"))
    await_log(host, "echo: kept_0 runs")
    kept = host.get("/datastream/kept")
    broken = json.dumps(echo_stream("new", metadata))[:-3]
    for reply in [
        host.request("POST", "/datastream", echo_stream("new", metadata)),
        host.request("POST", "/datastream", broken),
        host.request("PUT", "/datastream/kept", kept | {"metadata": kept["metadata"] | metadata}),
    ]:
        assert reply.status == 400 and MARKER not in reply.text
    assert MARKER not in host.request("GET", "/datastream").text + host.log()


def test_ordinary_metadata_is_not_taken_for_a_secret(host: Host) -> None:
    notes = {"note": "Ask a@example.com about http://example.com/ and the password", "bypass": "mailto:a@b"}
    host.call("POST", "/datastream?stopped=true", echo_stream("ordinary", notes))


@pytest.mark.parametrize(
    "name", ['a"b\\', "a/b/../c?d#e%2F", "<script>alert('x')</script>", '"} 1 # {}%s%n', "é\u2028"]
)
def test_odd_names_stay_text(host: Host, name: str) -> None:
    forged = "x\r\nX-Forged: 1\n2000-01-01T00:00:00.000Z error: forged\x1b[2J\x85\x9b2J"
    made = host.request(
        "POST", "/datastream", echo_stream(name, {"owner": forged, "system.taskPrefix": forged})
    )
    path = "/datastream/" + quote(name, safe="")
    assert (made.status, made.headers["Location"], made.headers["X-Forged"]) == (201, path, None)
    wait_until(lambda: host.status(name)["tasks"] == 1, "its task")
    assert (host.get(path)["name"], host.get(path)["metadata"]["owner"]) == (name, forged)
    tasks = [task for each in host.get("/health")["connectors"] for task in each["tasks"]]
    assert {"name": f"{forged}_0", "datastreams": name}.items() <= next(
        task for task in tasks if task["datastreams"] == name
    ).items()

    wait_until(lambda: host.metrics().get(f"echo.{name}.healthy") == 1, "its metric")
    text = host.request("GET", "/metrics").text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    label = name.replace("\\", "\\\\").replace('"', '\\"')
    assert f'weir_datastream_healthy{{connector="echo",datastream="{label}"}} 1\n' in text

    assert host.request("POST", "/datastream", echo_stream(forged)).status == 400
    assert host.request("POST", "/datastream", echo_stream(name + "\x9b")).status == 400
    missing = host.request("GET", "/datastream/" + quote(forged + name, safe=""))
    assert missing.headers["Content-Type"] == "application/json" and missing.headers["X-Forged"] is None
    assert forged + name in missing.json()["message"]

    printed = weir("stream", "list", "--url", host.url).stdout
    printed += weir("stream", "delete", name, "--url", host.url).stdout
    printed += weir("stream", "show", forged, "--url", host.url, status=2).stderr
    assert not re.search("[\x1b\x9b\x85\r]", printed + host.log())
    assert all(re.match(r"2\d{3}-.*?Z \w+: ", line) for line in host.log().split("\n")[:-1])
    assert "\n2000-" not in host.log()
