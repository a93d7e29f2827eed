"""Tokens and TLS: whom they refuse, and how `weir stream` gets past them."""

import json
import socket
import ssl
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import Host, weir
from support.certificates import issue, openssl
from support.echo import echo_host, echo_stream, run_stream

TOKEN = "full-0123456789abcdef"
READ_TOKEN = "read-0123456789abcdef"
READS = ["/datastream", "/datastream/s", "/diag?q=status", "/health", "/metrics", "/echo/s/source"]
CHANGES = [
    ("POST", "/datastream", echo_stream("new")),
    ("POST", "/datastream/s?action=pause", None),
    ("PUT", "/datastream/s", echo_stream("s")),
    ("PUT", "/datastream?ids=s", {"entities": {"s": echo_stream("s")}}),
    ("DELETE", "/datastream/s", None),
]


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def pki(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("pki")
    issue(folder, "root", None, authority=True)
    issue(folder, "stranger", None, authority=True)
    issue(folder, "middle", "root", authority=True)
    issue(folder, "host", "middle", hosts="IP:127.0.0.1")
    chain = (folder / "host.pem").read_text() + (folder / "middle.pem").read_text()
    (folder / "chain.pem").write_text(chain)
    (folder / "both.pem").write_text((folder / "host.key").read_text() + chain)
    (folder / "cut.pem").write_text(chain[:200] + "\n-----END CERTIFICATE-----\n")
    openssl("x509", "-in", folder / "host.pem", "-outform", "der", "-out", folder / "host.der")
    openssl(
        "pkey", "-in", folder / "host.key", "-aes128", "-passout", "pass:abcd", "-out", folder / "shut.key"
    )
    itself = ("-in", folder / "host.pem", "-key", folder / "host.key")
    openssl("x509", *itself, "-days", "-1", "-out", folder / "old.pem")
    return folder


@pytest.fixture(scope="module")
def host(pki: Path) -> Iterator[Host]:
    files = {"certificate": "chain.pem", "key": "host.key", "ca": "root.pem"}
    tls = {f"httpTls.{key}": pki / name for key, name in files.items()}
    with echo_host({"httpToken": TOKEN, "httpReadToken": READ_TOKEN, **tls}) as started:
        run_stream(started, "s")
        yield started


@pytest.mark.parametrize(
    "header",
    [
        "",
        "Bearer",
        TOKEN,
        f"Basic {TOKEN}",
        f"Bearer {TOKEN[:-1]}",
        f"Bearer {TOKEN}0",
        f"Bearer {TOKEN.upper()}",
    ],
)
def test_nothing_is_read_or_changed_without_a_token(host: Host, header: str) -> None:
    before = host.get("/datastream")
    others = ["/nowhere", "/live/../health", f"/health?access_token={TOKEN}", "/health?/live"]
    for method, path, body in [("GET", path, None) for path in READS + others] + CHANGES:
        reply = host.request(method, path, body, {"Authorization": header})
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, 'Bearer realm="weir"'), path
    assert host.get("/datastream") == before
    for path in ("/live", "/ready"):
        assert host.request("GET", path, headers={"Authorization": header}).status == 200
        assert host.request("POST", path, headers={"Authorization": header}).status == 401


def test_the_read_token_only_reads(host: Host) -> None:
    before = host.get("/datastream")
    for path in READS:
        assert host.request("GET", path, headers=bearer(READ_TOKEN)).status == 200
        assert host.request("HEAD", path, headers={"Authorization": f"bearer  {READ_TOKEN}"}).status == 200
    for method, path, body in CHANGES:
        reply = host.request(method, path, body, bearer(READ_TOKEN))
        assert (reply.status, "can only read" in reply.text) == (403, True), path
    assert host.get("/datastream") == before


def test_a_token_admits_any_host_name_but_no_other_origin(host: Host) -> None:
    named = {"Host": "weir.example.com"}
    assert host.request("GET", "/health", headers=named).status == 200
    assert host.request("GET", "/health", headers=named | bearer("wrong")).status == 401
    for origin, status in [("https://weir", 200), ("http://weir", 403), ("https://other", 403)]:
        assert (
            host.request("GET", "/health", headers=named | {"Origin": f"{origin}.example.com"}).status
            == status
        )


def test_replies_restrain_browsers(host: Host) -> None:
    for reply in (host.request("GET", "/health"), host.request("GET", "/health", headers=bearer("wrong"))):
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Cache-Control"] == "no-store"
        assert reply.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert reply.headers["Content-Security-Policy"] == "default-src 'none'; frame-ancestors 'none'"
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_tls_refuses_plain_http_and_old_versions(host: Host, pki: Path) -> None:
    address = host.url.removeprefix("https://")
    with socket.create_connection(("127.0.0.1", host.port), timeout=30) as plain:
        plain.sendall(f"GET /health HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
        reply = plain.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 400") and b"Use https://" in reply

    def handshake(version: ssl.TLSVersion) -> None:
        context = ssl.create_default_context(cafile=pki / "root.pem")
        context.set_ciphers("ALL:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        with socket.create_connection(("127.0.0.1", host.port), timeout=30) as connection:
            context.wrap_socket(connection, server_hostname="127.0.0.1").close()

    handshake(ssl.TLSVersion.TLSv1_2)
    with pytest.raises(ssl.SSLError, match="TLSV1_ALERT_PROTOCOL_VERSION"), pytest.deprecated_call():
        handshake(ssl.TLSVersion.TLSv1_1)

    curl = ["curl", "-sS", "--noproxy", "*", "--cacert", str(pki / "root.pem")]
    both = subprocess.run([*curl, f"https://{address}/live", f"https://{address}/ready"], capture_output=True)
    assert (both.stdout, both.stderr) == (b'{"live":true}{"ready":true}', b"")


def test_large_bodies_cross_tls_whole(host: Host) -> None:
    note = "0123456789" * 90_000
    host.call("POST", "/datastream?stopped=true", echo_stream("large", {"note": note}))
    assert host.get("/datastream/large")["metadata"]["note"] == note
    assert host.request("POST", "/datastream", " " * (2 << 20)).status == 413


def test_the_stream_command_takes_a_token_and_an_authority(host: Host, pki: Path, tmp_path: Path) -> None:
    given = {"WEIR_URL": host.url, "WEIR_TOKEN": TOKEN, "WEIR_CA_FILE": str(pki / "root.pem")}
    made = weir("stream", "apply", "-", stdin=json.dumps(echo_stream("applied")), env=given)
    assert made.stdout == "applied: created\n"

    (tmp_path / "token").write_text(READ_TOKEN + "\n")
    flags = ("--token-file", tmp_path / "token", "--ca-file", pki / "root.pem")
    assert "applied" in weir("stream", "list", *flags, env={"WEIR_URL": host.url}).stdout
    assert "can only read" in weir("stream", "pause", "applied", *flags, env=given, status=2).stderr

    for change, status, said in [
        ({"WEIR_TOKEN": ""}, 2, "Set WEIR_TOKEN or --token-file"),
        ({"WEIR_TOKEN": "wrong"}, 2, "Set WEIR_TOKEN or --token-file"),
        ({"WEIR_TOKEN": "a\r\nX-More: b"}, 2, "WEIR_TOKEN must hold"),
        ({"WEIR_CA_FILE": ""}, 1, "give its authority as --ca-file"),
        ({"WEIR_CA_FILE": str(pki / "stranger.pem")}, 1, "its certificate is untrusted"),
        ({"WEIR_CA_FILE": str(pki / "host.key")}, 2, "holds no PEM certificate"),
        ({"WEIR_URL": host.url.replace("127.0.0.1", "localhost")}, 1, "for another name"),
        ({"WEIR_URL": host.url.replace("https", "http")}, 2, "Use https://"),
    ]:
        assert said in weir("stream", "list", env=given | change, status=status).stderr


@pytest.mark.parametrize(
    ("lines", "status", "said"),
    [
        (f"httpHost=0.0.0.0 httpToken={TOKEN}", 0, "Tokens cross the network unencrypted"),
        (f"httpHost=0.0.0.0 httpToken={TOKEN} httpTls.certificate=both.pem", 0, ""),
        ("httpHost=0.0.0.0 httpTls.certificate=both.pem", 2, "Set httpToken, or httpAllowAnonymous"),
        (f"httpReadToken={TOKEN}", 2, "needs an httpToken"),
        (f"httpReadToken={TOKEN} httpToken={TOKEN}", 2, "that differs"),
        ("httpToken=", 2, "httpToken must hold"),
        ("httpToken=short", 0, "short enough to guess"),
        (f"httpTokn={TOKEN}", 2, "httpTokn is no setting"),
        ("httpTls.keyFile=host.key", 2, "httpTls.keyFile is no setting"),
        ("httpTls.key=host.key", 2, "needs httpTls.certificate"),
        ("httpTls.certificate=", 2, "httpTls.certificate must be the path"),
        ("httpTls.certificate=absent.pem", 2, "absent.pem: No such file"),
        ("httpTls.certificate=host.der", 2, "host.der holds no PEM certificate"),
        ("httpTls.certificate=cut.pem", 2, "httpTls.certificate: cut.pem cannot be used"),
        ("httpTls.certificate=chain.pem", 2, "Set httpTls.key"),
        ("httpTls.certificate=chain.pem httpTls.key=root.key", 2, "root.key is not the key of"),
        ("httpTls.certificate=chain.pem httpTls.key=shut.key", 2, "shut.key is encrypted"),
        ("httpTls.certificate=old.pem httpTls.key=host.key", 0, "has expired"),
        ("httpTls.certificate=both.pem httpAdvertisedUrl=http://localhost:1", 2, "must start with https://"),
        ("httpTls.ca=cut.pem", 2, "httpTls.ca: cut.pem cannot be used"),
    ],
)
def test_unsafe_or_broken_settings_are_named(pki: Path, lines: str, status: int, said: str) -> None:
    error = weir("serve", "-", "--check", stdin=lines.replace(" ", "\n"), cwd=pki, status=status).stderr
    assert said in error if said else error == ""
