"""The console in Chromium, on hosts that need no Kafka."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from selenium.webdriver import Keys
from support import WEIR, Host, wait_until
from support.browser import Console, browser, card
from support.echo import PLUGINS, await_status, echo_host, echo_stream
from support.host import fetch

MARKUP = "<img src=x onerror=alert(1)> & 'a/b?c#d%' <b>"
TOKEN = "a-token-that-may-write"
READ_TOKEN = "a-token-that-only-reads"


@pytest.fixture(scope="module")
def chromium() -> Iterator[Console]:
    with browser() as console:
        yield console


@pytest.fixture
def page(chromium: Console) -> Iterator[Console]:
    yield chromium
    assert chromium.faults() == []


@contextmanager
def demo(*args: object) -> Iterator[str]:
    """The URL of `weir demo --keep`."""
    command = [str(WEIR), "demo", "--keep", "--port", "0", *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            yield next(found[1] for line in process.stderr if (found := re.search(r"running at (\S+)", line)))
        finally:
            process.kill()


def loads(plan: Any, measure: Callable[[Any, Any], float]) -> dict[str, Any]:
    """What `Console.chart` must give."""
    return {
        when.title(): pytest.approx({b["id"]: measure(b, b[when]) for b in plan["brokers"]}, abs=1e-3)
        for when in ("before", "after")
    }


def create(host: Host, name: str, metadata: dict[str, object] | None = None, connector: str = "echo") -> None:
    host.call("POST", "/datastream", echo_stream(name, metadata, connector))


def tab_to(page: Console, name: str) -> None:
    for _ in range(30):
        page.press(Keys.TAB)
        if page.focus() == name:
            return
    pytest.fail(f"Tab does not reach {name}")


def test_the_demo_shows_its_plan_and_follows_a_mark(page: Console) -> None:
    with demo() as url:
        page.open(url)
        whole = fetch(f"{url}/balancer/demo/plan")
        plan = whole["plan"]
        assert page.chart() == loads(plan, lambda broker, load: load["diskBytes"] / broker["capacityBytes"])
        racks = "return Chart.getChart(arguments[0]).scales.rack.ticks.map(tick => tick.label)"
        assert page.run(racks, page.find("canvas")) == ["zone-a", "zone-b", "zone-c"]
        assert list(page.chart()["After"]) == [1, 4, 7, 2, 5, 8, 3, 6, 9]
        for figure in ("bytesMoved", "bytesLowerBound"):
            assert f"{plan[figure] / 2**40:.1f} TiB" in page.text(card("Plan 1"))
        first = whole["partitions"][0]
        lists = [", ".join(map(str, first[key])) for key in ("from", "replicas")]
        assert page.rows("Moves")[0][:3] == [f"{first['topic']}-{first['partition']}", *lists]
        wait_until(lambda: ["zone-a is dead", "all", "safe", "–"] in page.rows("Resilience"), "resilience")

        page.find("input[type=radio]").send_keys(Keys.RIGHT, Keys.RIGHT)
        leaders = loads(plan, lambda _, load: load["leaders"])
        wait_until(lambda: page.chart() == leaders, "the chart of leaders")

        page.button("Pause demo").click()
        page.wait_for("The datastream is paused", card("balancer demo"))
        assert page.chart() == leaders
        page.button("Resume demo").click()
        page.wait_for("plan ready", card("balancer demo"))

        page.find('[aria-label="Broker id"]').send_keys("5", Keys.TAB, Keys.TAB, Keys.ENTER)
        page.wait_for("Remove broker 5?", "dialog")
        page.press(Keys.ENTER)  # The focus starts on the way out.
        wait_until(
            lambda: page.focus() == "Remove" and page.button("Remove").get_attribute("aria-disabled") is None,
            "the focus to return",
        )
        assert fetch(f"{url}/balancer/demo/brokers") == []
        page.press(Keys.ENTER)
        page.button("Remove", "dialog").click()
        page.wait_for("Not met", card("Plan 2"))
        assert page.rows("Broker marks")[0][:2] == ["5", "removed"]
        second = fetch(f"{url}/balancer/demo/plan")["plan"]
        assert second["unmet"][0]["why"] in page.text(card("Plan 2"))
        assert page.chart() == loads(second, lambda _, load: load["leaders"]) != leaders
        page.find('[aria-label="Log directory"]').send_keys("/a&b", Keys.TAB, Keys.ENTER)
        page.wait_for("Remove directory /a&b of broker 5?", "dialog")
        assert all(request["name"].startswith(f"{url}/") for request in page.requests())


def test_pins_that_are_set_through_the_routes_are_shown(page: Console) -> None:
    with demo() as url:
        route = f"{url}/balancer/demo/pins"

        def call(method: str, query: str) -> int:
            try:
                with urlopen(Request(f"{route}?{query}", method=method)) as reply:
                    return int(reply.status)
            except HTTPError as error:
                return error.code

        assert call("POST", "topic=.*&brokers=1") == 409
        assert call("POST", "topic=t&broker=1") == call("POST", "racks=a") == 400
        assert call("DELETE", "topic=t") == 404
        assert call("POST", "topic=%3Cb%3E.*&racks=zone-a,zone-b&leaderRacks=zone-a") == 200
        pin = {"topic": "<b>.*", "racks": ["zone-a", "zone-b"], "leaderRacks": ["zone-a"]}
        assert fetch(route) == {"version": 1, "pins": [pin]}
        page.open(url)
        page.wait_for("<b>.*", card("Pins"))
        assert page.rows("Pins") == [["<b>.*", "racks zone-a, zone-b", "racks zone-a"]]
        assert call("DELETE", "topic=%3Cb%3E.*") == 200
        assert fetch(route)["pins"] == []


def test_the_keyboard_pauses_a_stream_whose_name_is_markup(page: Console, tmp_path: Path) -> None:
    fault = tmp_path / "fault"
    fault.touch()
    with echo_host() as host:
        page.open(host.url)
        page.wait_for("There are none yet")
        create(host, MARKUP)
        page.button(f"Pause {MARKUP}")
        tab_to(page, f"Pause {MARKUP}")

        # A row that appears above must not take the focus.
        create(host, "!first", {"echo.fault": "throw", "echo.while": fault})
        page.wait_for("the disk is on fire")
        assert page.rows("Datastreams")[0][:3] == ["!first", "echo", "unhealthy"]
        assert page.rows("Datastreams")[1][:4] == [MARKUP, "echo", "healthy", "7"]
        assert page.run("return document.querySelectorAll('main img, main b').length") == 0

        page.press(Keys.ENTER)
        await_status(host, MARKUP, "PAUSED")
        wait_until(lambda: page.focus() == f"Resume {MARKUP}", "the same button to offer a resume")
        page.press(Keys.SPACE)
        await_status(host, MARKUP, "READY")
        assert [row[0] for row in page.rows("Hosts")] == [host.get("/hosts")["hosts"][0]["name"]]

        host.kill()
        page.wait_for("The host cannot be reached. This is what it said at")
        assert len(page.rows("Datastreams")) == 2


def test_an_object_in_a_reply_stays_text(page: Console) -> None:
    script = """return import('./console/dom.js').then(({ h, render }) => {
        const root = document.createElement('div');
        render(root, [h('p', null, arguments[0])]);
        return [...root.querySelectorAll('*')].map((element) => element.localName);
    })"""
    with echo_host() as host:
        page.open(host.url)
        assert page.run(script, {"tag": "a", "attributes": {"href": "/"}, "children": ["x"]}) == ["p"]
        page.open("about:blank")


def test_asks_for_the_token(page: Console) -> None:
    with echo_host({"httpToken": TOKEN, "httpReadToken": READ_TOKEN}) as host:
        create(host, "orders")
        page.open(host.url)
        page.wait_for("This host needs a token")
        assert "orders" not in page.text()
        page.press("not-the-token", Keys.ENTER)
        page.wait_for("The host refused that token")

        page.find("#token").clear()
        page.find("#token").send_keys(READ_TOKEN, Keys.ENTER)
        page.button("Pause orders").click()
        page.wait_for("Pause orders failed", "#alerts")
        assert host.status("orders")["status"] == "READY"

        page.button("Forget token").click()
        page.find("#token").send_keys(TOKEN, Keys.ENTER)
        page.button("Pause orders")
        page.driver.refresh()
        page.button("Pause orders").click()
        await_status(host, "orders", "PAUSED")
        assert not any(TOKEN in request["name"] for request in page.requests())


def test_any_plugin_adds_panels(page: Console) -> None:
    settings = {
        "plugin.path": PLUGINS / "echo_panel",
        "connectorNames": "other",
        "connector.other.type": "echo",
    }
    with echo_host(settings) as host:
        create(host, "one", {"owner": "the night shift"}, "other")
        create(host, "failing", {"echo.note": "fail"}, "other")
        page.open(host.url)
        page.wait_for("It belongs to the night shift.", card("echo one"))
        page.wait_for("The note says so.", card("echo failing"))


def test_files_come_with_a_strict_policy() -> None:
    with echo_host() as host:
        policy = host.request("GET", "/").headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert not re.search(r"unsafe|\*|:", policy)
        assert host.request("GET", "/console/balancer/panels.js").status == 200
        for path in ("/console/none.js", "/console/none/panels.js", "/console/balancer/..%2Fmain.js"):
            assert host.request("GET", path).status == 404


def crowded_cluster(file: Path) -> Path:
    """A thousand brokers in four racks. The first 200 hold all 130,000 replicas."""
    brokers = [{"id": n, "rack": f"rack-{n % 4}"} for n in range(1000)]
    names = [MARKUP, *(f"events.{n}" for n in range(1, 130))]
    partitions = [{"partition": n, "replicas": [n % 200], "sizeBytes": 2**30} for n in range(1000)]
    topics = [{"name": name, "minIsr": 1, "partitions": partitions} for name in names]
    file.write_text(json.dumps({"version": 1, "brokers": brokers, "topics": topics}))
    return file


def test_a_large_plan_is_fetched_once_and_drawn_a_page_at_a_time(page: Console, tmp_path: Path) -> None:
    with demo("--input", crowded_cluster(tmp_path / "cluster.json")) as url:
        page.open(url)
        whole = fetch(f"{url}/balancer/demo/plan")
        assert whole["plan"]["moves"] >= 100_000
        assert page.chart() == loads(whole["plan"], lambda _, load: load["diskBytes"])
        assert f"1–10 of {len(whole['partitions']):,}" in page.text(card("Moves"))

        search = page.find('[aria-label="Filter moves"]')
        search.send_keys("<img")
        wanted = [
            f"{MARKUP}-{entry['partition']}" for entry in whole["partitions"] if entry["topic"] == MARKUP
        ]
        page.wait_for(f"1–10 of {len(wanted):,}", card("Moves"))
        page.button("Next", card("Moves")).click()
        wait_until(lambda: [row[0] for row in page.rows("Moves")] == wanted[10:20], "the second page")

        search.click()
        page.wait_for(MARKUP, card("Resilience"))
        earlier = len(page.requests())
        page.await_polls(2)
        assert sum(request["transferSize"] for request in page.requests()[earlier:]) < 20_000
        assert len(page.requests("/plan")) == len(page.requests("/resilience")) == 1
        assert (page.focus(), search.get_property("value")) == ("Filter moves", "<img")
        assert page.run("return document.querySelectorAll('*').length") < 1000
        assert page.run("return document.querySelectorAll('main img, main b').length") == 0
