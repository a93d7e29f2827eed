"""The console's panel of copies, in Chromium and on real Kafka."""

from collections.abc import Iterator

import pytest
from support import unique, wait_until
from support.browser import Console, browser, card
from support.copying import IDENTITY, Rig, numbers

TABLE = "Lag, groups and audits"


@pytest.fixture(scope="module")
def console() -> Iterator[Console]:
    with browser() as started:
        yield started


def test_it_shows_lag_groups_and_the_last_audit(console: Console, rig: Rig) -> None:
    host, topic, group = rig.host(brokerOffsetsFetchIntervalMs=200), rig.topic(), unique("<b>billing")
    rig.source.produce(topic, numbers(1200))
    rig.source.kcat("-G", group, "-e", "-Xauto.offset.reset=earliest", "-Xfetch.wait.max.ms=10", topic)
    copy = rig.copy(host, topic, {"mirror.groups": group})
    console.open(host.url)

    def await_row(*cells: str) -> None:
        def shown() -> bool:
            assert [cell.strip() for cell in console.rows(TABLE)[0][1:5]] == list(cells)
            return True

        wait_until(lambda: console.rows(TABLE) and shown(), f"the row {cells}")

    await_row("0", "0 s", "1 current", "never")
    assert console.rows(f"Groups of {copy.name}")[0][:3] == [group, "current", "1"]
    console.button(f"Audit {copy.name}").click()
    await_row("0", "0 s", "1 current", "equal just now")
    console.wait_for("1,200", card(f"Audit of {copy.name}"))

    rig.target.produce(topic, ["stray"])
    host.call("POST", f"/datastream/{copy.name}/audit")
    console.wait_for(
        f"offset 1200 of the destination's {topic}-0 is not in the source", card(f"Audit of {copy.name}")
    )
    copy.pause("0")
    wait_until(lambda: copy.state()["manualPausedPartitions"], "the pause")
    rig.source.produce(topic, numbers(7))
    wait_until(lambda: (row := console.rows(TABLE)[0])[1] == "7" and row[2] not in ("0 s", "\u2013"), "lag")
    assert console.rows(TABLE)[0][4] == "different just now" and console.faults() == []


def test_it_asks_only_about_the_copies_on_show(console: Console, rig: Rig) -> None:
    host = rig.host()
    for number in range(12):
        source = rig.source.url(unique("none") + ".*")
        host.create(
            f"copy {number}", "mirror", source, rig.target.url("*"), {IDENTITY: "true" if number else "false"}
        )
    console.open(host.url)
    wait_until(lambda: [row[4] for row in console.rows(TABLE)] == ["never"] * 10, "the first page")
    console.await_polls(1)
    assert len({request["name"] for request in console.requests("/audit")}) == 10

    console.button("Details of copy 1").click()
    console.wait_for("None follow", card("Groups of copy 1"))
    console.button("Next", card(TABLE)).click()
    wait_until(lambda: [row[4] for row in console.rows(TABLE)] == ["never"] * 2, "the second page")
    assert console.faults() == []
