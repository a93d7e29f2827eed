"""--remove-dirs and cordoned directories, from files."""

import json
from pathlib import Path

import pytest
from support import weir
from support.generator import Json

GIB = 1 << 30


def cluster(folder: Path, second: str = "/b", *, cordoned: bool = False) -> list[object]:
    """Three brokers with two directories. Broker 1 has t-0 in its second, and none has t-1 there."""
    dirs = [{"path": "/a"}, {"path": second, "cordoned": cordoned}]
    partitions = [
        {"partition": 0, "replicas": [1, 2], "sizeBytes": GIB, "logDirs": [second, "/a"]},
        {"partition": 1, "replicas": [2, 3], "sizeBytes": GIB, "logDirs": ["/a", "/a"], "copyBytes": 1000},
    ]
    brokers = [{"id": n, "logDirs": dirs} for n in (1, 2, 3)]
    content = {"brokers": brokers, "topics": [{"name": "t", "partitions": partitions}]}
    (folder / "cluster.json").write_text(json.dumps(content))
    return ["-i", folder / "cluster.json"]


def plan(*flags: object, status: int = 0) -> Json:
    result: Json = json.loads(weir("plan", "--json", "--goals", "none", *flags, status=status).stdout)
    return result


@pytest.mark.parametrize(
    ("path", "typed"),
    [
        ("/b", "1:/b"),
        ("/b", "1:/b//"),
        ("/b/", "1:/b"),
        ("/b", " 1 : /b , 3:/b,"),
        ("/mnt/pci-0:1f", "1:/mnt/pci-0:1f"),
        ("D:\\kafka", "1:D:\\kafka"),
        ("/b, c,d", "3:/b, c,d,1:/b, c,d"),
    ],
)
def test_a_directory_is_named_as_people_type_it(tmp_path: Path, path: str, typed: str) -> None:
    flags = cluster(tmp_path, path)
    made = plan(*flags, "--remove-dirs", typed)
    [entry] = made["partitions"]
    assert (entry["replicas"], entry["log_dirs"], entry["reason"]) == ([1, 2], ["/a", "any"], "remove-dir")
    assert f"1:{path.rstrip('/')}" in made["plan"]["removeDirs"]
    assert json.loads(weir("verify", "-", "--json", *flags, stdin=json.dumps(made)).stdout)["warnings"] == []


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("/b", "is not BROKER:PATH"),
        ("1", "is not BROKER:PATH"),
        ("1:", "is not BROKER:PATH"),
        ("1:/c", 'no log directory "/c", only "/a", "/b"'),
        ("1:/a,/b", 'no log directory "/a,/b"'),
        ("9:/b", "no broker 9"),
    ],
)
def test_a_directory_that_is_not_there_is_refused(tmp_path: Path, typed: str, words: str) -> None:
    said = weir("plan", *cluster(tmp_path), "--remove-dirs", typed, status=2).stderr
    assert "--remove-dirs" in said and words in " ".join(said.split())


def test_a_log_that_stays_is_status_3(tmp_path: Path) -> None:
    for limit, words in [(("--topics-exclude", "t"), "excluded"), (("--max-moves", 0), "budget")]:
        made = plan(*cluster(tmp_path), "--remove-dirs", "1:/b", *limit, status=3)
        [unmet] = made["plan"]["unmet"]
        assert unmet["goal"] == "remove-dir" and "t-0" in unmet["why"] and words in unmet["why"]


@pytest.mark.parametrize(("typed", "status", "goal"), [("1:/b", 3, "remove-dir"), ("2:/b", 0, "failed-disk")])
def test_a_replica_that_stays_on_a_failed_disk_is_status_3_if_that_is_to_be_emptied(
    tmp_path: Path, typed: str, status: int, goal: str
) -> None:
    brokers = [{"id": n, "logDirs": [{"path": "/a"}, {"path": "/b", "failed": n == 1}]} for n in (1, 2)]
    lost = {"partition": 0, "replicas": [2, 1], "offline": [1], "sizeBytes": GIB, "logDirs": ["/a", None]}
    path = tmp_path / "cluster.json"
    path.write_text(json.dumps({"brokers": brokers, "topics": [{"name": "t", "partitions": [lost]}]}))
    [unmet] = plan("-i", path, "--remove-dirs", typed, status=status)["plan"]["unmet"]
    assert unmet["goal"] == goal and "failed disk" in unmet["why"]


def test_the_report_counts_moves_between_directories(tmp_path: Path) -> None:
    report = weir("plan", *cluster(tmp_path), "--goals", "none", "--remove-dirs", "1:/b").stdout
    for part in (
        "Time about 21s at 50 MiB/s a broker, as broker 1 copies 1.0 GiB between its log directories",
        "remove-dir 1 1 1.0 GiB",
        "t-0 1,2 → 1:/a,2 1.0 GiB",
    ):
        assert part in " ".join(report.split())


@pytest.mark.parametrize(
    ("cordoned", "removed", "directory", "breach"),
    [
        (False, True, "/a", None),
        (False, True, "/b", "is being emptied"),
        (False, True, "any", "Kafka may choose log directory /b"),
        (True, True, "any", None),
        (True, False, "any", None),
        (True, False, "/b", "is cordoned"),
    ],
)
def test_the_verifier_lets_nothing_arrive(
    tmp_path: Path, cordoned: bool, removed: bool, directory: str, breach: str | None
) -> None:
    entry = {"topic": "t", "partition": 1, "replicas": [2, 1], "log_dirs": ["any", directory]}
    flags = [*cluster(tmp_path, cordoned=cordoned), *(["--remove-dirs", "1:/b"] if removed else [])]
    moves = json.dumps({"partitions": [entry]})
    verdict = json.loads(weir("verify", "-", "--json", *flags, stdin=moves, status=3 if breach else 0).stdout)
    assert [breach in each["message"] for each in verdict["breaches"]] == ([True] if breach else [])
    assert ["keeps a log" in each["message"] for each in verdict["warnings"]] == ([True] if removed else [])


def test_a_snapshot_keeps_cordons_and_copy_sizes(tmp_path: Path) -> None:
    flags = cluster(tmp_path, cordoned=True)
    for inputs in (flags, flags * 2):  # One file is read as it is, and two are merged.
        saved = json.loads(weir("snapshot", *inputs).stdout)
        assert [each.get("cordoned") for each in saved["brokers"][0]["logDirs"]] == [None, True]
        assert [each.get("copyBytes") for each in saved["topics"][0]["partitions"]] == [None, 1000]
