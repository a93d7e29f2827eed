"""`weir demo`, and the broker commands as far as they need no Kafka."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import WEIR, weir
from support.host import fetch


def write_cluster(file: Path, partitions: int, loaded: int, racks: str = "") -> Path:
    """Six brokers, of which the first `loaded` hold three replicas of every partition."""
    brokers = [{"id": n} | ({"rack": racks[n]} if n < len(racks) else {}) for n in range(6)]
    rows = [
        {"partition": index, "replicas": [(index + step) % loaded for step in range(3)], "sizeBytes": 10**9}
        for index in range(partitions)
    ]
    file.write_text(
        json.dumps({"version": 1, "brokers": brokers, "topics": [{"name": "t", "partitions": rows}]})
    )
    return file


def test_shows_a_plan_from_the_plan_topic(tmp_path: Path) -> None:
    done = weir("demo", "-o", tmp_path / "plan.json")
    plan = json.loads((tmp_path / "plan.json").read_text())["plan"]
    assert (plan["datastream"], plan["sequence"], plan["unmet"]) == ("demo", 1, [])
    assert plan["moves"] > 0
    assert "zone-a" in done.stdout
    assert "Read plan 1 back from the topic weir-plans" in done.stderr
    assert not re.search("warn|error", done.stderr, re.IGNORECASE), done.stderr
    assert json.loads(weir("demo", "--json").stdout)["plan"]["id"] == plan["id"]


@pytest.mark.parametrize(("partitions", "loaded"), [(60, 4), (60, 6), (60_000, 3)])
def test_gives_the_plan_of_weir_plan(tmp_path: Path, partitions: int, loaded: int) -> None:
    """The large cluster's round and plan are each larger than a built-in partition."""
    cluster = write_cluster(tmp_path / "cluster.json", partitions, loaded)
    shown = json.loads(weir("demo", "--input", cluster, "-o", "-").stdout)
    assert shown["partitions"] == json.loads(weir("plan", "-i", cluster, "--json").stdout)["partitions"]
    assert bool(shown["partitions"]) == (loaded < 6)


def test_refuses_a_cluster_that_cannot_be_planned(tmp_path: Path) -> None:
    cluster = write_cluster(tmp_path / "cluster.json", 60, 4, racks="abcab")
    assert "rack" in weir("demo", "-i", cluster, status=2).stderr
    weir("demo", "-i", cluster, "--rack", "5=c")


def test_keep_leaves_the_host_running() -> None:
    command = [str(WEIR), "demo", "--keep", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            assert demo.stdout and demo.stderr
            shown = json.loads(demo.stdout.readline())
            url = next(found[1] for line in demo.stderr if (found := re.search(r"running at (\S+)", line)))
            assert fetch(f"{url}/balancer/demo/plan") == shown
            assert len(fetch(f"{url}/balancer/demo/snapshot")["brokers"]) == 9
            demo.send_signal(signal.SIGINT)
            assert demo.wait(30) == 0
        finally:
            demo.kill()


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["list"], "--bootstrap-server"),
        (["remove", "four"], "not a broker id"),
        (["demote", "4", "--for", "2"], "--for"),
        (["demote", "4", "--for", "2h", "--forever"], "contradict"),
        (["restore"], "ID"),
        (["list", "--override", "persisted.data.backing.method=memory"], "memory"),
    ],
)
def test_broker_commands_refuse_bad_usage(args: list[str], word: str) -> None:
    assert word in weir("broker", *args, status=2).stderr
