"""Brooklin's /datastream, /diag and /health, and /metrics."""

import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

import pytest
from support import Host, wait_until
from support.echo import await_log, await_status, echo_host, echo_stream, run_stream

V2 = {"X-RestLi-Protocol-Version": "2.0.0"}


@pytest.fixture
def host() -> Iterator[Host]:
    with echo_host() as started:
        yield started


def changed(stream: dict[str, Any], path: str, value: object) -> dict[str, Any]:
    """A copy with `field` or `field/key` set, or removed for None."""
    copy: dict[str, Any] = json.loads(json.dumps(stream))
    field, _, key = path.rpartition("/")
    target = copy.setdefault(field, {}) if field else copy
    target.pop(key, None)
    if value is not None:
        target[key] = value
    return copy


def test_a_bad_create_names_the_field_and_stores_nothing(host: Host) -> None:
    good = echo_stream("s")
    edits = [
        ("name", None, "name is required"),
        ("name", "  ", "name is required"),
        ("name", 7, "name must be a string"),
        ("name", "a\r\nSet-Cookie: x", "no control character"),
        ("name", "n" * 256, "at most 255"),
        ("connectorName", None, "connectorName is required"),
        ("connectorName", "ecoh", "connectorName: There is no connector 'ecoh'. Did you mean echo?"),
        ("transportProviderName", "pigeon", "transportProviderName: There is no transport"),
        ("source", None, "source.connectionString is required"),
        ("source", "echo://in", "source must be a JSON object"),
        ("source/connectionString", "x", "source.connectionString must start"),
        ("source/partitions", "3", "source.partitions"),
        ("source/partitions", -1, "source.partitions"),
        ("source/partitions", 2**31, "source.partitions"),
        ("destinaton", {}, "Did you mean destination?"),
        ("destination/payloadSerde", "json", "Did you mean payloadSerDe?"),
        ("source/keySerDe", "jsno", "source.keySerDe: There is no serde 'jsno'. Did you mean json?"),
        ("destination/envelopeSerDe", "avro", "destination.envelopeSerDe: There is no serde"),
        ("Status", "ASLEEP", "Status must be one of"),
        ("metadata", None, "metadata.owner is required"),
        ("metadata", [], "metadata must be a JSON object"),
        ("metadata/owner", "", "metadata.owner is required"),
        ("metadata/maxTasks", 2, "metadata.maxTasks must be a string"),
        ("metadata/maxTasks", "100000", "maxTasks"),
        ("metadata/numTasks", "2", "metadata.numTasks"),
        ("metadata/system.ttl.ms", "soon", "system.ttl.ms"),
        ("metadata/echo.fault", "other", "echo.fault"),
        ("metadata/sasl.password", "hunter2", "metadata.sasl.password holds a secret"),
        ("metadata/url", "http://me:hunter2@h/", "metadata.url holds a secret"),
        ("source/connectionString", "echo://me:hunter2@h/t", "source.connectionString holds a secret"),
    ]
    bodies: list[tuple[object, str]] = [(changed(good, path, value), said) for path, value, said in edits]
    bodies += [
        ("", "The body is empty"),
        ('{"name": "s",\n "password": "hunter2\n"}', "not valid JSON at line 2, column 22"),
        (json.dumps(good) + "\0x", "not valid JSON"),
        (b'{"name": "\xff"}', "not valid JSON"),
        ('{"name": 1e999}', "not valid JSON"),
        ("[]", "must be a JSON object"),
        ("[" * 65 + "]" * 65, "more than 64 deep"),
    ]
    for body, said in bodies:
        reply = host.request("POST", "/datastream", body)
        assert (reply.status, reply.json()["status"]) == (400, 400), body
        assert said in reply.json()["message"] and "hunter2" not in reply.text
    assert host.get("/datastream")["elements"] == []
    assert "hunter2" not in host.log()


def test_create_and_read_in_both_protocols(host: Host) -> None:
    for headers, family, name in (({}, "LinkedIn", "plain"), (V2, "RestLi", 'a/b ü"%,(+')):
        stream = echo_stream(f" {name} ", {"note": "see https://wiki or ask sre@example.com"})
        stream["source"] |= {"partitions": 3, "payloadSerDe": "json"}
        reply = host.request("POST", "/datastream", stream | {"Status": "STOPPED", "future": 1}, headers)
        path = "/datastream/" + quote(name, safe="")
        assert (reply.status, reply.text, reply.headers["Location"]) == (201, "", path)
        assert reply.headers[f"X-{family}-Id"] == quote(name, safe="")
        await_status(host, name)
        stored = host.get(path)
        assert (stored["name"], stored["source"]) == (name, stream["source"])
        assert stored["transportProviderName"] == "kafka"
        assert stored["metadata"]["system.taskPrefix"] == name and int(
            stored["metadata"]["system.creation.ms"]
        )
        again = host.request("POST", "/datastream", stream, headers)
        assert (again.status, again.headers[f"X-{family}-Error-Response"]) == (409, "true")
        assert again.headers["X-RestLi-Protocol-Version"] == ("2.0.0" if headers else "1.0.0")


def test_of_racing_creates_one_wins(host: Host) -> None:
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: host.request("POST", "/datastream", echo_stream("s")), range(8))
        assert sorted(reply.status for reply in replies) == [201] + [409] * 7


def test_a_named_destination_serves_one_stream_unless_it_is_a_singletons(host: Host) -> None:
    for connector, second in (("echo", 400), ("solo", 201)):
        streams = [echo_stream(connector + n, connector=connector) for n in "12"]
        streams = [changed(stream, "destination/connectionString", "echo://one") for stream in streams]
        assert [host.request("POST", "/datastream", stream).status for stream in streams] == [201, second]


def test_paging(host: Host) -> None:
    names = [f"s{n:02}" for n in range(12)]
    for name in reversed(names):
        host.call("POST", "/datastream?stopped=true", echo_stream(name))
    for query, expected, count, links in [
        ("", names, 10, {}),
        ("count=5", names[:5], 5, {"next": "start=5&count=5"}),
        ("start=3&count=5", names[3:8], 5, {"prev": "start=0&count=5", "next": "start=8&count=5"}),
        ("start=10&count=5", names[10:], 5, {"prev": "start=5&count=5"}),
        ("start=99", [], 10, {"prev": "start=89&count=10"}),
    ]:
        page = host.get("/datastream?" + query)
        assert [stream["name"] for stream in page["elements"]] == expected
        assert page["paging"]["count"] == count
        assert {link["rel"]: link["href"].split("?")[1] for link in page["paging"]["links"]} == links


def test_refusals(host: Host) -> None:
    run_stream(host, "orders")
    subquery = "/diag?q=status&type=connector&scope=echo&content="
    for method, path, body, status, said in [
        ("GET", "/datastreams", None, 404, "Did you mean /datastream?"),
        ("GET", "/datastream/ordres", None, 404, "Did you mean orders?"),
        ("PUT", "/datastream/x", "{}", 404, "no datastream 'x'"),
        ("DELETE", "/datastream/x", None, 404, "no datastream 'x'"),
        ("POST", "/datastream/x?action=pause", None, 404, "no datastream 'x'"),
        ("PATCH", "/datastream/orders", None, 400, "does not take PATCH"),
        ("GET", "/datastream?count=-1", None, 400, "count"),
        ("GET", "/datastream?start=x", None, 400, "start"),
        ("GET", "/datastream?q=findGroup&datastreamName=orders", None, 400, "findGroup"),
        ("POST", "/datastream/orders", None, 400, "action is required"),
        ("POST", "/datastream/orders?action=puase", None, 400, "pause, resume, stop, note"),
        ("POST", "/datastream/orders?action=movePartitions", None, 400, "movePartitions is not offered"),
        ("POST", "/datastream/orders?action=getTaskAssignment", None, 400, "getTaskAssignment is not"),
        ("POST", "/datastream/orders?action=pause", '{"force":"yes"}', 400, "force"),
        ("POST", "/datastream/orders?action=pause", "{", 400, "not valid JSON"),
        ("GET", "/diag", None, 400, "status or allStatus"),
        ("GET", "/diag?q=status&format=xml", None, 400, "format"),
        ("GET", "/diag?q=status&scope=echo", None, 400, "type must be connector"),
        ("GET", "/diag?q=status&type=connector&scope=Echo", None, 400, "Did you mean echo?"),
        ("GET", subquery + "nope", None, 400, "state, by_host, joined"),
        ("GET", subquery + "state", None, 400, "state?datastream=NAME"),
        ("GET", subquery + "state?datastream=x", None, 404, "no datastream 'x'"),
        ("GET", subquery.replace("echo", "solo") + "state?datastream=orders", None, 404, "scope=echo"),
        ("GET", "/metrics?format=xml", None, 400, "format"),
        ("GET", "/echo/x/source", None, 500, "optional"),
    ]:
        reply = host.request(method, path, body)
        assert reply.status == status and said in reply.json()["message"], (path, reply.text)
    assert host.get("/echo/orders/source") == "echo://in"
    assert host.status("orders")["status"] == "READY"


def test_life_cycle(host: Host) -> None:
    run_stream(host, "s")
    for action, status, after, tasks in [
        ("resume", 405, "READY", 1),
        ("pause", 200, "PAUSED", 0),
        ("pause", 405, "PAUSED", 0),
        ("resume", 200, "READY", 1),
        ("stop", 200, "STOPPED", 0),
        ("stop", 200, "STOPPED", 0),
        ("pause", 405, "STOPPED", 0),
        ("note", 405, "STOPPED", 0),
        ("resume", 200, "READY", 1),
        ("pause", 200, "PAUSED", 0),
        ("stop", 200, "STOPPED", 0),
    ]:
        assert host.request("POST", f"/datastream/s?action={action}", {"force": False}).status == status
        assert (host.get("/datastream/s")["Status"], host.status("s")["tasks"]) == (after, tasks)
    assert host.log().count("echo: prepared s") == 1
    assert host.log().count("echo: s_0 commits") == host.log().count("echo: s_0 runs")
    assert host.request("DELETE", "/datastream/s").status == 200
    assert host.request("GET", "/datastream/s").status == 404


def test_update(host: Host) -> None:
    run_stream(host, "s", {"group.id": "g", "system.auto.offset.reset": "latest", "extra": "1"})
    stored = host.get("/datastream/s")
    for path, value, said in [
        ("name", "t", "name must be 's'"),
        ("connectorName", "solo", "connectorName cannot change"),
        ("connectorName", None, "connectorName is required"),
        ("transportProviderName", "other", "transportProviderName cannot change"),
        ("destination", None, "destination.connectionString is required"),
        ("destination/connectionString", "echo://else", "destination.connectionString cannot change"),
        ("destination/partitions", 9, "destination.partitions cannot change"),
        ("source/payloadSerDe", "jsno", "source.payloadSerDe: There is no serde"),
        ("Status", None, "Status is required"),
        ("Status", "PAUSED", "Status must be READY"),
        ("metadata/numTasks", "3", "numTasks"),
        ("metadata/echo.fault", "other", "echo.fault"),
    ]:
        reply = host.request("PUT", "/datastream/s", changed(stored, path, value))
        assert reply.status == 400 and said in reply.text, reply.text
    assert host.get("/datastream/s") == stored

    reply = host.request("PUT", "/datastream/s", stored | {"metadata": {"owner": "new", "echo.note": "hi"}})
    assert (reply.status, reply.text) == (200, "")
    dropped = ("extra", "system.auto.offset.reset")
    kept = {key: value for key, value in stored["metadata"].items() if key not in dropped}
    assert host.get("/datastream/s")["metadata"] == kept | {"owner": "new", "echo.note": "hi"}
    await_log(host, "echo: s_0 is told hi")
    host.action("s", "note", {"n": 1})
    await_log(host, 'echo: s_0 is told {"n":1}')
    assert host.log().count("echo: s_0 runs") == 1

    host.call("PUT", "/datastream/s", changed(stored, "metadata/echo.note", "replace"))
    await_log(host, "echo: s_0 runs", 2)
    host.call("PUT", "/datastream/s", changed(stored, "source/connectionString", "echo://new"))
    await_log(host, "echo: s_0 runs", 3)
    assert host.metrics()["echo.numTaskRestarts"] == 0


@pytest.mark.parametrize(
    ("ids", "headers", "key"), [("a&ids=b%2Cc", {}, "b,c"), ("List(a,b%2Cc)", V2, "b%2Cc")]
)
def test_batch_update(host: Host, ids: str, headers: dict[str, str], key: str) -> None:
    for name in ("a", "b,c"):
        run_stream(host, name)
    a, b = (changed(stream, "metadata/owner", "new") for stream in host.get("/datastream")["elements"])
    for entities in ({"a": a, key: b | {"connectorName": "solo"}}, {"a": a}):
        assert host.request("PUT", f"/datastream?ids={ids}", {"entities": entities}, headers).status == 400
        assert host.get("/datastream/a")["metadata"]["owner"] == "tests"
    reply = host.request("PUT", f"/datastream?ids={ids}", {"entities": {"a": a, key: b}}, headers)
    assert reply.json() == {"results": {"a": {"status": 200}, key: {"status": 200}}, "errors": {}}
    assert host.get("/datastream")["elements"] == [a, b]


def test_diag_and_health(host: Host) -> None:
    run_stream(host, "s", {"maxTasks": 2})
    wait_until(lambda: host.status("s")["lag"] == 14, "both tasks")
    assert host.status("s") == {
        "name": "s",
        "status": "READY",
        "healthy": True,
        "lag": 14,
        "lastError": None,
        "tasks": 2,
        "hosts": [host.get("/hosts")["hosts"][0]["name"]],
    }
    machine = host.get("/diag?q=status")["elements"][0]["instanceName"]
    tasks = ["s_0", "s_1"]
    for query, content, payload in [
        ("status", "state?datastream=s", tasks),
        ("status", "%2FSTATE%3FdatastreamName%3Ds", tasks),
        ("allStatus", "state?datastream=s", {machine: '["s_0","s_1"]'}),
        ("allStatus", "by_host", {machine: tasks}),
        ("allStatus", "joined", tasks),
    ]:
        reply = host.get(f"/diag?q={query}&type=Connector&scope=echo&content={content}")
        (element,) = reply["elements"]
        assert json.loads(element.pop("status")) == payload
        errors = "{}" if query == "allStatus" else ""
        assert element == {"succeeded": True, "instanceName": machine, "errorMessages": errors}
        assert reply["paging"] == {"count": 10, "start": 0, "links": []}
    assert host.diag("echo", "state", datastream="s") == tasks

    health = host.get("/health")
    assert health["clusterName"] == "weir" and health["instanceName"].startswith(machine + "-")
    (connector,) = health["connectors"]
    assert connector["connectorName"] == "echo" and connector["tasks"][0] == {
        "name": "s_0",
        "datastreams": "s",
        "source": "echo://in",
        "destination": "echo://out/s",
        "partitions": "[0, 1]",
        "sourceCheckpoint": "{}",
        "statusCode": "OK",
        "statusMessage": "",
    }


def test_metrics(host: Host) -> None:
    odd = 'a"b\\c'
    run_stream(host, odd)
    run_stream(host, "s", {"maxTasks": 2})
    await_log(host, "echo: s_1 runs")
    expected = {
        "echo.numDatastreams": 2,
        "echo.numDatastreamTasks": 3,
        "solo.numDatastreams": 0,
        "echo.s.healthy": 1,
        "echo.EchoTask.s.starts": 2,
        "echo.EchoTask.aggregate.starts": 3,
        f"echo.EchoTask.{odd}.nameBytes": 5,
        "echo.EchoTask.s.nameBytes.count": 2,
    }
    wait_until(lambda: expected.items() <= host.metrics().items(), "the metrics")
    text = host.request("GET", "/metrics").text
    assert r'weir_echo_starts_total{connector="echo",datastream="a\"b\\c"} 1' in text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)

    host.call("PUT", "/datastream/s", changed(host.get("/datastream/s"), "metadata/system.creation.ms", "1"))
    assert expected.items() <= host.metrics().items()

    host.call("DELETE", "/datastream/s")
    wait_until(lambda: 'datastream="s"' not in host.request("GET", "/metrics").text, "its series to go")
