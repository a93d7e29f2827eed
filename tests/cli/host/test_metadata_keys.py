"""Which keys of a datastream's metadata are refused, which are reported, and which are notes."""

import json
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from support import Host, datastream, weir
from support.echo import await_log, echo_host, echo_stream

PREFIX = "system.destination.destinationTopicPrefix"


@pytest.fixture(scope="module")
def nowhere() -> Iterator[str]:
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"kafka://127.0.0.1:{unheard.getsockname()[1]}/"


@pytest.fixture(scope="module")
def host() -> Iterator[Host]:
    with echo_host() as started:
        yield started


def mirror(nowhere: str, name: str, metadata: dict[str, object]) -> dict[str, Any]:
    return datastream(name, "mirror", nowhere + "orders", nowhere + "*", metadata)


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("maxTask", "Did you mean maxTasks?"),
        ("max_tasks", "Did you mean maxTasks?"),
        ("groupId", "Did you mean group.id?"),
        ("system.destination.destinationTopicPrefx", f"Did you mean {PREFIX}?"),
        ("destinationTopicPrefix", f"Did you mean {PREFIX}?"),
        ("destination.destinationTopicPrefx", f"Did you mean {PREFIX}?"),
        ("system.source.auto.offset.reset", "system.auto.offset.reset"),
        ("auto.offset.reset", "Did you mean system.auto.offset.reset?"),
        ("sytem.ttl.ms", "Did you mean system.ttl.ms?"),
        ("system.destination.prefix", PREFIX),
        ("maxTasks\u200b", "U+200B (zero-width space)"),
    ],
)
def test_a_mistaken_key_is_refused(host: Host, nowhere: str, key: str, said: str) -> None:
    stream = mirror(nowhere, "mistaken", {key: 1})
    reply = host.request("POST", "/datastream?stopped=true", stream)
    host.request("DELETE", "/datastream/mistaken")
    assert reply.status == 400 and said in reply.json()["message"]
    assert said in weir("stream", "apply", "-", "--url", host.url, stdin=json.dumps(stream), status=2).stderr


def test_an_update_cannot_add_one(host: Host) -> None:
    host.call("POST", "/datastream?stopped=true", echo_stream("s"))
    stored = host.get("/datastream/s")
    wrong = stored | {"metadata": stored["metadata"] | {"maxTask": "2"}}
    assert "Did you mean maxTasks?" in host.request("PUT", "/datastream/s", wrong).text
    weir("stream", "apply", "-", "--url", host.url, stdin=json.dumps(wrong), status=2)
    assert host.get("/datastream/s") == stored


def test_a_setting_beside_the_metadata_is_refused(host: Host) -> None:
    for key in ("maxTasks", PREFIX):
        said = host.request("POST", "/datastream", echo_stream("beside") | {key: "2"}).text
        assert f"{key} is not a field" in said


def test_notes_and_a_plugins_undeclared_keys_pass(host: Host, nowhere: str) -> None:
    notes: dict[str, object] = dict.fromkeys(
        ("team", "group", "owners", "cluster", "mirror", "position", "maxLag", "example.com/ticket"), "x"
    )
    host.call("POST", "/datastream?stopped=true", mirror(nowhere, "noted", notes))
    own: dict[str, object] = {"echo.note": "x", "system.echo.level": 1, "system.start.position": "{}"}
    host.call("POST", "/datastream", echo_stream("plugin", own))
    assert "warnings" not in host.status("noted") | host.status("plugin")


def test_an_import_names_the_keys_that_have_no_effect(host: Host, nowhere: str) -> None:
    records = {"system.creation.ms": 1, "datastreamUUID": "u", "system.reuseExistingDestination": "false"}
    idle = {"commitIntervalMs": 5, "executor.mode": "auto", "minTasks": 2, "system.of.a.fork": "x"}
    saved = json.dumps(mirror(nowhere, "imported", {**records, **idle}))
    said = weir("stream", "apply", "--stopped", "-", "--url", host.url, stdin=saved).stderr
    warnings = host.status("imported")["warnings"]
    assert [warning.split('"')[1] for warning in warnings] == list(idle)
    assert all(warning in said and warning in host.log() for warning in warnings)


def test_a_stored_mistake_runs_is_reported_and_can_be_removed(tmp_path: Path) -> None:
    stream = echo_stream("old", {"maxTask": 2, "system.ttl.mss": 5}) | {"Status": "READY"}
    record = {"version": 1, "prepared": True, "datastream": stream | {"transportProviderName": "kafka"}}
    (seed := tmp_path / "seed").write_text(f"datastreams/weir/old {json.dumps(record)}")
    with echo_host({"persisted.data.backing.method": "seeded", "seeded.file": seed}) as host:
        await_log(host, "echo: old_0 runs")
        assert len(host.status("old")["warnings"]) == 2
        assert "Did you mean maxTasks?" in host.log()
        assert "Did you mean maxTasks?" in weir("stream", "list", "--url", host.url).stderr

        host.call("PUT", "/datastream/old", stream | {"metadata": stream["metadata"] | {"owner": "sre"}})
        host.call("PUT", "/datastream/old", stream | {"metadata": {"owner": "sre", "maxTasks": "2"}})
        await_log(host, "echo: old_1 runs")
        assert "warnings" not in host.status("old")


def test_an_invisible_character_in_a_pattern_is_named(host: Host, nowhere: str) -> None:
    stream = datastream("pasted", "mirror", nowhere + "orders\u00a0", nowhere + "*")
    said = host.request("POST", "/datastream?stopped=true", stream).text
    assert "source.connectionString has the invisible character U+00A0" in said
