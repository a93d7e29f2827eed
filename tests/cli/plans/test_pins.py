"""Pins and sites in the commands that read files."""

import json
from pathlib import Path

import pytest
from support import weir
from support.generator import Json

RACKS = ["/x/a", "/x/b", "/y/a", "/y/b"]
PAY = {"topic": "pay.*", "racks": ["/x"]}


@pytest.fixture
def snapshot(tmp_path: Path) -> Path:
    lists = [[1, 3], [3, 2], [2, 4], [4, 1]]
    partitions = [{"partition": n, "replicas": each, "sizeBytes": 2**30} for n, each in enumerate(lists)]
    cluster = {
        "brokers": [{"id": n, "rack": rack, "freeBytes": 2**40} for n, rack in enumerate(RACKS, 1)],
        "topics": [{"name": name, "minIsr": 1, "partitions": partitions} for name in ("logs", "payments")],
    }
    (tmp_path / "cluster.json").write_text(json.dumps(cluster))
    return tmp_path / "cluster.json"


def pins(snapshot: Path, *each: Json) -> list[object]:
    file = snapshot.with_name("pins.json")
    file.write_text(json.dumps({"version": 1, "pins": each}))
    return ["-i", snapshot, "--pins", file]


def test_a_plan_records_its_pins_and_is_verified_by_them(snapshot: Path) -> None:
    file = snapshot.with_name("plan.json")
    assert "'pay.*' is pinned to rack /x." in weir("plan", *pins(snapshot, PAY), "-o", file).stdout
    plan = json.loads(file.read_text())
    assert plan["plan"]["options"]["pins"] == [PAY]
    moved = [(e["topic"], sorted(e["replicas"]), e["reason"]) for e in plan["partitions"] if e["bytes"]]
    assert moved == [("payments", [1, 2], "pin")] * 4
    assert any("if /x is dead, 4 partitions would refuse" in each for each in plan["plan"]["warnings"])
    weir("verify", file, "-i", snapshot)
    other = pins(snapshot, {"topic": "payments", "brokers": [3, 4]})
    assert "rule 7 (pins)" in weir("verify", file, *other, status=3).stdout

    del plan["plan"]["options"]["pins"]
    file.write_text(json.dumps(plan))
    assert "it would span fewer sites" in weir("verify", file, "-i", snapshot, status=3).stdout


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([PAY, {"topic": "payments", "brokers": [3, 4]}], "too few of the brokers"),
        ([{"topic": "logs", "leaderRacks": ["/z"]}], "no broker that may lead"),
    ],
)
def test_a_pin_that_cannot_be_kept_is_a_no(snapshot: Path, given: list[Json], words: str) -> None:
    plan = json.loads(weir("plan", *pins(snapshot, *given), "--json", status=3).stdout)["plan"]
    assert words in plan["unmet"][0]["why"]
    assert all(f"'{pin['topic']}'" in plan["unmet"][0]["why"] for pin in given)


@pytest.mark.parametrize(
    ("pin", "words"),
    [
        ({"topic": "t"}, "needs brokers, racks or leader racks"),
        ({"brokers": [1]}, "needs a topic's name"),
        ({"topic": "t", "brokers": [1], "leader_racks": ["a"]}, '"leader_racks" is no key of a pin'),
        ({"topic": "t", "brokers": []}, "at pins[0].brokers: the list is empty"),
        ({"topic": "t", "brokers": [1], "racks": ["a"]}, "brokers or racks, not both"),
        ({"topic": "t", "racks": ["a"], "leaderRacks": ["b"]}, "where it allows no replica"),
        ({"topic": "t", "leaderRacks": ["a"], "dedicated": True}, "no brokers or racks to dedicate"),
        ({"topic": "*", "brokers": [1]}, "nor a valid pattern"),
        ({"topic": "a,b", "brokers": [1]}, "is a list"),
    ],
)
def test_a_bad_pin_is_refused(snapshot: Path, pin: Json, words: str) -> None:
    assert words in weir("plan", *pins(snapshot, pin), status=2).stderr


def test_every_command_says_that_a_misspelt_pin_binds_nothing(snapshot: Path) -> None:
    file = snapshot.with_name("plan.json")
    weir("plan", "-i", snapshot, "-o", file)
    flags = pins(snapshot, {"topic": "paymnts", "brokers": [1, 2]})
    doubt = "The pin of 'paymnts' matches no topic. Did you mean payments"
    assert doubt in weir("plan", *flags).stdout
    assert doubt in weir("verify", file, *flags).stdout
    assert doubt in weir("resilience", *flags).stderr


def test_a_plan_is_not_written_over_its_pins(snapshot: Path) -> None:
    flags = pins(snapshot, PAY)
    assert "it is also the input" in weir("plan", *flags, "-o", flags[-1], status=2).stderr


def test_the_pin_commands_check_their_flags_before_they_connect() -> None:
    assert "the list is empty" in weir("pin", "set", "t", "--racks", "", status=2).stderr
    assert "pins are kept in the cluster" in weir("pin", "set", "t", "--racks", "a", status=2).stderr


def test_resilience_judges_sites_and_their_racks(snapshot: Path) -> None:
    def rows(quorum: str) -> dict[str, tuple[str, str]]:
        report = json.loads(weir("resilience", "-i", snapshot, "--quorum", quorum, "--json").stdout)
        return {f"{s['failure']} {s['site']}": (s["available"], s["quorum"]) for s in report["scenarios"]}

    by_rack = rows("/x/a=1,/x/b=1,/y/a=1")
    assert by_rack == {
        "broker None": ("all", "kept"),
        "split /y": ("all", "kept"),
        "site /x": ("all", "lost"),
        "site /y": ("all", "kept"),
    } | {f"rack {rack}": ("all", "kept") for rack in RACKS}
    assert rows("x=2,/y=1") == by_rack | {f"rack {rack}": ("all", "unknown") for rack in RACKS[:2]}


def test_resilience_does_not_advise_against_a_pin(snapshot: Path) -> None:
    cluster = json.loads(snapshot.read_text())
    cluster["topics"][1]["partitions"] = [{"partition": 0, "replicas": [1, 2]}]
    snapshot.write_text(json.dumps(cluster))
    report = json.loads(weir("resilience", *pins(snapshot, PAY), "--json").stdout)
    [lost] = [s for s in report["scenarios"] if (s["failure"], s["site"]) == ("site", "/x")]
    assert lost["unwritable"] == [{"topic": "payments", "partitions": [0]}]
    notes = " ".join(report["notes"])
    assert "Pins keep these topics in /x, so no plan or setting lets them survive its loss: payments" in notes
    assert "min.insync.replicas=2 puts every acknowledged record in two sites" in notes
