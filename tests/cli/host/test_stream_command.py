"""weir stream."""

import json
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import Host, weir
from support.echo import await_log, echo_host, echo_stream


@pytest.fixture
def host() -> Iterator[Host]:
    with echo_host() as started:
        yield started


def stream(host: Host, *args: object, stdin: str = "", status: int = 0) -> str:
    done = weir("stream", *args, stdin=stdin, status=status, env={"WEIR_URL": host.url})
    return done.stdout + done.stderr


def test_apply_is_idempotent(host: Host) -> None:
    first = json.dumps(echo_stream("a b"))
    assert stream(host, "apply", "-", stdin=first) == "a b: created\n"
    assert host.status("a b")["status"] == "READY"
    assert stream(host, "apply", "-", stdin=first) == "a b: unchanged\n"
    assert stream(host, "apply", "-", stdin=stream(host, "show", "a b")) == "a b: unchanged\n"
    stream(host, "pause", "a b")
    assert stream(host, "apply", "-", stdin=first.replace("tests", "sre")) == "a b: updated\n"
    assert host.status("a b")["status"] == "PAUSED"


def test_the_shapes_and_encodings_of_files(host: Host, tmp_path: Path) -> None:
    a, b = echo_stream("a", {"maxTasks": 2, "system.start.position": '{"0":5}'}), echo_stream("b")
    a["source"]["partitions"] = 3
    stream(host, "apply", "-", stdin=json.dumps([a, b]))
    loose = a | {
        "source": a["source"] | {"partitions": "3"},
        "metadata": a["metadata"] | {"maxTasks": 2, "numTasks": "2", "system.start.position": {"0": 5}},
    }
    pretty = json.dumps([a, b], indent=2).replace("\n", "\r\n")
    for content in [
        json.dumps({"elements": [a, b], "paging": {}}).encode(),
        f"{json.dumps(a, indent=1)}\n{json.dumps(b)}\n".encode(),
        json.dumps([loose, b]).encode(),
        pretty.encode("utf-8-sig"),
        pretty.encode("utf-16"),
    ]:
        (tmp_path / "file").write_bytes(content)
        assert stream(host, "apply", tmp_path / "file") == "a: unchanged\nb: unchanged\n"


def test_a_bad_file_applies_nothing(host: Host, tmp_path: Path) -> None:
    (good := tmp_path / "good.json").write_text(text := json.dumps(echo_stream("a")))
    bad = tmp_path / "bad.json"
    for content, said in [
        ("", "is empty"),
        ("[]", "holds no datastream"),
        ("// orders\n" + text, "line 1, column 1: JSON has no comments"),
        ("[1]", "must be a JSON object"),
        (text[:-1], "not valid JSON at line 1"),
        (f'{text}\n\n{{"name": x}}', "not valid JSON at line 3, column 10"),
        ('{"name": "b"}', '"b": connectorName is required'),
        (text.replace("tests", "other"), "define the datastream 'a' differently"),
    ]:
        bad.write_text(content)
        error = stream(host, "apply", good, bad, status=2)
        assert str(bad) in error and said in error
    assert host.get("/datastream")["elements"] == []


def test_an_import_goes_on_past_a_refusal_and_starts_nothing(host: Host) -> None:
    streams = [
        echo_stream("files", connector="file"),
        echo_stream("going") | {"Status": "DELETING"},
        echo_stream("kept", {"group.id": "old"}) | {"Status": "READY"},
    ]
    said = stream(host, "apply", "--stopped", "-", stdin=json.dumps({"elements": streams}), status=2)
    assert "no connector 'file'" in said and "going: skipped" in said and "kept: created, stopped" in said
    (kept,) = host.get("/datastream")["elements"]
    assert (kept["Status"], kept["metadata"]["group.id"]) == ("STOPPED", "old")
    assert "echo:" not in host.log()
    stream(host, "resume", "kept")
    await_log(host, "echo: kept_0 runs")
    assert "echo: prepared kept" in host.log()


def test_saved_datastreams_come_back_in_their_status_without_running(host: Host) -> None:
    stream(host, "apply", "-", stdin=json.dumps([echo_stream(name) for name in ("p", "r", "s")]))
    stream(host, "pause", "p")
    stream(host, "stop", "s")
    saved = host.request("GET", "/datastream").text
    with echo_host() as new:
        assert (
            stream(new, "apply", "-", stdin=saved) == "p: created, paused\nr: created\ns: created, stopped\n"
        )
        await_log(new, "echo: r_0 runs")
        assert [new.status(name)["status"] for name in "prs"] == ["PAUSED", "READY", "STOPPED"]
        assert "prepared p" not in new.log() and "p_0" not in new.log() and "s_0" not in new.log()
        stream(new, "resume", "p")
        await_log(new, "echo: p_0 runs")


def test_a_files_status_holds_a_datastream_and_never_starts_one(host: Host, tmp_path: Path) -> None:
    def apply(status: str, metadata: dict[str, object] | None = None) -> str:
        return stream(host, "apply", "-", stdin=json.dumps(echo_stream("a;b", metadata) | {"Status": status}))

    apply("READY")
    assert apply("PAUSED", {"echo.note": "new"}) == "a;b: updated, paused\n"
    assert (host.status("a;b")["status"], host.status("a;b")["tasks"]) == ("PAUSED", 0)
    assert apply("READY") == "a;b: updated\nweir: a;b stays PAUSED until `weir stream resume 'a;b'`.\n"
    assert apply("STOPPED") == "a;b: stopped\n"
    assert apply("PAUSED") == "a;b: unchanged\n"
    assert host.status("a;b")["status"] == "STOPPED"

    stuck = echo_stream("stuck", {"echo.fault": "fail-prepare", "echo.while": tmp_path})
    assert "still INITIALIZING" in stream(host, "apply", "-", stdin=json.dumps(stuck))
    assert stream(host, "apply", "-", stdin=json.dumps(stuck | {"Status": "PAUSED"})) == "stuck: paused\n"


def test_control_characters_do_not_reach_the_terminal(host: Host, tmp_path: Path) -> None:
    controls = "\x1b[2J\x9b2J\x7f"
    (file := tmp_path / f"{controls}.json").write_text(json.dumps(echo_stream("a", connector="none")))
    stream(host, "apply", "-", stdin=json.dumps(echo_stream("b", {"note": controls})))
    shown = stream(host, "show", "b")
    assert json.loads(shown)["metadata"]["note"] == controls
    for said in (
        shown,
        stream(host, "apply", file, status=2),
        stream(host, "apply", f"missing{controls}", status=2),
        stream(host, controls, status=2),
        weir("serve", "--check", "--override", f"coordinator.cluster=a{controls}").stdout,
        weir("serve", "--check", "--override", f"httpPort={controls}", status=2).stderr,
    ):
        assert "2J" in said and not set(said) & set("\x1b\x9b\x7f")


def test_list_and_the_actions(host: Host) -> None:
    stream(host, "apply", "-", stdin=json.dumps([echo_stream("one"), echo_stream("two")]))
    assert "Did you mean two?" in stream(host, "pause", "one", "tow", status=2)
    assert stream(host, "pause", "one") == "one: paused\n"
    assert stream(host, "pause", "one", "two") == "one: PAUSED already\ntwo: paused\n"
    assert stream(host, "stop", "two") == "two: stopped\n"
    assert stream(host, "list").splitlines() == [
        "NAME  CONNECTOR  STATUS   HEALTHY  TASKS  LAG  BEHIND  LAST ERROR",
        "one   echo       PAUSED   yes      0      -    -       -",
        "two   echo       STOPPED  yes      0      -    -       -",
    ]
    assert "is STOPPED" in stream(host, "pause", "two", status=2)
    assert "one has no offsets" in stream(host, "offsets", "one", status=2)
    assert "--partition" in stream(host, "reset-offsets", "one", status=2)
    stream(host, "resume", "one")
    stream(host, "delete", "two")
    assert [(each["name"], each["status"]) for each in json.loads(stream(host, "list", "--json"))] == [
        ("one", "READY")
    ]


def test_no_host_is_a_failure_that_names_the_url() -> None:
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        error = weir("stream", "list", "--url", f"http://me:hunter2@{address}", status=1).stderr
    assert address in error and "weir serve" in error and "hunter2" not in error
