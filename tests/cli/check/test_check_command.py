"""`weir check` on files: each rule that a file can show has a snapshot that fires it."""

import json
import re
import shlex

import pytest
from support import weir
from support.program import FIXTURES, ROOT

GB = 10**9
SAVED = FIXTURES / "input" / "kafka-4.1"


def partition(replicas, index=0, **fields):
    usual = {"partition": index, "replicas": replicas, "leader": replicas[0], "isr": replicas}
    return usual | {"sizeBytes": GB} | fields


def topic(*partitions, name="t", **fields):
    numbered = [each | {"partition": index} for index, each in enumerate(partitions)]
    return {"name": name, "minIsr": 2, "partitions": numbered} | fields


def disk(free_percent, path="/a", **fields):
    return {"path": path, "capacityBytes": 10_000 * GB, "freeBytes": free_percent * 100 * GB} | fields


def cluster(*topics, **brokers):
    """Four sound brokers in three racks, and these topics. `b2={...}` changes broker 2."""
    return {
        "cluster": "prod",
        "brokers": [
            {"id": n, "rack": rack, "logDirs": [disk(60)]} | brokers.get(f"b{n}", {})
            for n, rack in enumerate("abca", 1)
        ],
        "topics": list(topics) or [topic(partition([1, 2, 3]), partition([4, 3, 2]))],
    }


def check(snapshot, *args, status=0):
    done = weir("check", "-i", "-", "--json", *args, stdin=json.dumps(snapshot), status=status)
    return json.loads(done.stdout)


def levels(report):
    return {each["id"]: each["level"] for each in report["findings"] if each["level"] != "unknown"}


def hiding(report):
    return {each["id"] for each in report["findings"] if each.get("mayHidePage")}


def finding(report, name):
    [found] = [each for each in report["findings"] if each["id"] == name]
    return found


DOWN = {"alive": False}
SOUND = partition([1, 2, 3])
CASES = {
    "sound": (cluster(), {}),
    "an ordinary move": (
        cluster(topic(partition([4, 2, 3, 1], leader=1, isr=[1, 2, 3], adding=[4], removing=[1]))),
        {},
    ),
    "observers": (
        cluster(topic(partition([1, 2, 3, 4], isr=[1, 2, 3]), placementConstraints=True, observers=1)),
        {},
    ),
    "a retired broker": (cluster(topic(SOUND), b4=DOWN), {}),
    "a dead broker": (cluster(topic(partition([1, 2, 3], isr=[1, 2])), b3=DOWN), {"broker-down:3": "page"}),
    "a dead broker that Kafka has yet to notice": (cluster(topic(SOUND), b1=DOWN), {"broker-down:1": "page"}),
    "a move to a dead broker": (
        cluster(topic(partition([4, 2, 3, 1], leader=1, isr=[1, 2, 3], adding=[4], removing=[1])), b4=DOWN),
        {"broker-down:4": "page"},
    ),
    "a failed disk": (
        cluster(
            topic(partition([1, 2, 3], isr=[1, 3])),
            b2={"logDirs": [disk(60), {"path": "/b", "failed": True}]},
        ),
        {"disk-failed:2": "page"},
    ),
    "no leader": (cluster(topic(SOUND, partition([1, 2, 3], leader=-1, isr=[]))), {"no-leader": "page"}),
    "at the minimum": (cluster(topic(partition([1, 2, 3], isr=[1, 2]))), {"follower-behind:3": "warn"}),
    "under the minimum": (
        cluster(topic(partition([1, 2, 3], isr=[1]))),
        {"follower-behind:2": "page", "follower-behind:3": "page"},
    ),
    "a leader that nobody copies": (
        cluster(topic(partition([1, 2, 3], isr=[1]), partition([4, 2, 3]))),
        {"leader-not-copied:1": "page"},
    ),
    "a disk at 70%": (cluster(b2={"logDirs": [disk(30)]}), {}),
    "a disk at 71%": (cluster(b2={"logDirs": [disk(29)]}), {"disk-full:2": "warn"}),
    "one of two disks at 91%": (cluster(b2={"logDirs": [disk(9), disk(95, "/b")]}), {"disk-full:2": "page"}),
    "a volume that the brokers share with other data": (
        cluster(**{f"b{n}": {"logDirs": [disk(25, f"/tmp/{n}")]} for n in range(1, 5)}),
        {"disk-full": "note"},
    ),
    "equal disks at 75%": (
        cluster(**{f"b{n}": {"logDirs": [disk(25)]} for n in range(1, 5)}),
        {f"disk-full:{n}": "warn" for n in range(1, 5)},
    ),
    "one replica": (cluster(topic(partition([1]), minIsr=1)), {"few-replicas": "warn"}),
    "two replicas": (cluster(topic(partition([1, 2]))), {"few-replicas": "warn"}),
    "offsets with two": (
        cluster(topic(partition([1, 2]), name="__consumer_offsets")),
        {"internal-topics": "warn"},
    ),
    "a minimum above the factor": (cluster(topic(partition([1]))), {"min-isr-too-high": "page"}),
    "a minimum at the factor": (cluster(topic(SOUND, minIsr=3)), {"no-spare-replica": "warn"}),
    "a minimum of one": (cluster(topic(SOUND, minIsr=1)), {"min-isr-one": "warn"}),
    "unclean elections": (cluster(topic(SOUND, uncleanElection=True)), {"unclean-election": "warn"}),
    "two replicas in a rack": (cluster(topic(partition([1, 4, 2]))), {"rack-spread": "warn"}),
    "a broker without a rack": (cluster(b4={"rack": None}), {"racks-missing": "warn"}),
    "another leader": (cluster(topic(partition([1, 2, 3], leader=2))), {"not-preferred": "note"}),
    "a large partition": (
        cluster(topic(partition([1, 2, 3], sizeBytes=1100 * GB))),
        {"large-partitions": "note"},
    ),
    "skew": (cluster(topic(SOUND, partition([1, 2, 3], sizeBytes=5 * GB))), {"skewed-topics": "note"}),
    "one broker": (
        {"brokers": [{"id": 1}], "topics": [topic(partition([1]), minIsr=1)]},
        {"few-brokers": "note"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_rule_fires_alone(case):
    snapshot, expected = CASES[case]
    report = check(snapshot, status=3 if "page" in expected.values() else 0)
    assert levels(report) == expected
    assert all(each["cause"] and each["fix"] for each in report["findings"])


def test_the_manual_and_the_program_have_the_same_rules():
    """health_test has a case for each in the program's list."""
    table = (ROOT / "docs" / "check.md").read_text().split("## Rules")[1].split("###")[0]
    cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.M))
    listed = (ROOT / "connectors/balancer/health/finding.h").read_text().split("kHealthRules =")[1]
    rules = set(re.findall(r'"(.*?)"', listed.split(";")[0]))
    assert set(re.findall(r"`([a-z-]+)[:`]", cells)) == rules - {"unknown"}


def test_one_dead_broker_is_one_finding_with_all_that_it_does():
    snapshot = cluster(
        topic(partition([1, 2, 3], isr=[1, 2]), partition([3, 2, 1], leader=-1, isr=[3]), name="a"),
        topic(partition([1, 2, 3, 4], isr=[1, 2, 4]), name="b"),
        b3=DOWN,
    )
    report = check(snapshot, status=3)
    assert levels(report) == {"broker-down:3": "page"}
    down = finding(report, "broker-down:3")
    assert (down["topics"], down["partitions"]) == (["a", "b"], ["a-0", "a-1", "b-0"])
    for words in ("Without a leader: 1 partition (a-1)", "stops writes: 1 partition (a-0)", "(b-0)"):
        assert words in down["cause"]
    counts = [report["counts"][key] for key in ("unavailable", "underMinIsr", "atMinIsr", "underReplicated")]
    assert counts == [1, 1, 1, 3]

    text = weir("check", "-i", "-", stdin=json.dumps(snapshot), status=3).stdout
    assert "[page] broker-down:3\n" in text
    assert f"\n    {down['command']}\n" in text


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("a dead broker", "broker-down:3"),
        ("one of two disks at 91%", "disk-full:2"),
        ("a disk at 71%", "disk-full:2"),
        ("one replica", "few-replicas"),
        ("a minimum above the factor", "min-isr-too-high"),
        ("two replicas in a rack", "rack-spread"),
        ("a failed disk", "disk-failed:2"),
    ],
)
def test_a_fix_s_plan_is_one_that_weir_takes(case, name, tmp_path):
    snapshot = CASES[case][0]
    words = shlex.split(finding(check(snapshot, status=None), name)["command"])
    assert words[:2] == ["weir", "plan"]
    weir(*words[1 : words.index("--bootstrap-server")], "-i", "-", stdin=json.dumps(snapshot), cwd=tmp_path)
    entries = json.loads((tmp_path / "fix.json").read_text())["partitions"]
    assert entries or name == "disk-full:2"  # There, other data fills the disk.


def test_a_pin_excuses_the_racks_that_it_rules_out(tmp_path):
    pins = tmp_path / "pins.json"
    pins.write_text(json.dumps({"pins": [{"topic": "t", "racks": ["a", "b"]}]}))
    assert levels(check(CASES["two replicas in a rack"][0], "--pins", pins)) == {}


@pytest.mark.parametrize(("gb_a_day", "expected"), [(100, {}), (300, {"disk-filling:1": "page"})])
def test_saved_rounds_show_a_disk_that_fills_within_a_day(gb_a_day, expected):
    lines = []
    for hour in range(13):
        size = round(GB * (300 - (12 - hour) * gb_a_day / 24))
        values = {
            'kafka_broker_up{cluster="c",broker="1"}': 1,
            'kafka_log_dir_capacity_bytes{cluster="c",broker="1"}': 500 * GB,
            'kafka_log_dir_free_bytes{cluster="c",broker="1"}': 500 * GB - size,
            'kafka_partition_info{cluster="c",topic="t",partition="0",replicas="1"}': 1,
            'kafka_replica_size_bytes{cluster="c",topic="t",partition="0",broker="1"}': size,
            'weir_round_series{cluster="c"}': 5,
        }
        lines += [f"{name} {value} {17 * 10**11 + hour * 3_600_000}\n" for name, value in values.items()]
    done = weir("check", "-i", "-", "--json", "--ignore", "few-brokers", stdin="".join(lines), status=None)
    assert levels(json.loads(done.stdout)) == expected
    assert "unknown:disk-growth" not in done.stdout
    assert "The cluster may have changed" in done.stderr


def test_kafka_topics_shows_throttles_that_were_left():
    text = (
        "Topic: t\tTopicId: x\tPartitionCount: 1\tReplicationFactor: 3\tConfigs: "
        "leader.replication.throttled.replicas=0:1,0:2,min.insync.replicas=2,"
        "follower.replication.throttled.replicas=\n"
        "\tTopic: t\tPartition: 0\tLeader: 1\tReplicas: 1,2,3\tIsr: 1,2,3\n"
    )
    report = json.loads(weir("check", "-i", "-", "--json", stdin=text).stdout)
    assert levels(report) == {"throttles-left": "warn"}
    assert finding(report, "throttles-left")["command"].endswith(
        "--entity-name=t --delete-config leader.replication.throttled.replicas"
    )
    assert "throttles-left" not in weir("check", "-i", SAVED / "moving-topics.txt", status=None).stdout


def test_the_counts_are_those_of_kafka_s_saved_filter():
    done = weir(
        "check", "-i", SAVED / "down-topics.txt", "-i", SAVED / "down-api-versions.txt", "--json", status=3
    )
    listed = (SAVED / "down-under-replicated.txt").read_text().count("Partition:")
    assert json.loads(done.stdout)["counts"]["underReplicated"] == listed > 0


@pytest.mark.parametrize(
    ("snapshot", "name"),
    [
        (cluster(topic(partition([1, 2, 3], isr=None))), "unknown:isr"),
        (cluster(topic(partition([1, 2, 3], leader=None))), "unknown:isr"),
        (cluster(topic(partition([1, 2, 3], isr=[1, 2]), minIsr=None)), "unknown:topic-settings"),
        (cluster(b1={"hiddenReplicas": 2}), "unknown:topics"),
        ({"brokers": [{"id": 1}]}, "unknown:topics"),
    ],
)
def test_a_check_that_cannot_judge_the_partitions_fails(snapshot, name):
    report = check(snapshot, status=1)
    assert (report["status"], hiding(report)) == ("incomplete", {name})
    assert check(snapshot, "--ignore", name)["ignored"] == [name]


def test_what_a_file_lacks_is_unknown_and_never_zero():
    bare = {
        "brokers": [{"id": n} for n in (1, 2, 3)],
        "topics": [topic(partition([1, 2, 3], sizeBytes=None), minIsr=None)],
    }
    report = check(bare)
    subjects = {each["subject"] for each in report["findings"] if each["level"] == "unknown"}
    assert subjects == {
        *("topic-settings", "quorum", "log-dirs", "disk-space", "disk-growth", "broker-settings"),
        *("sizes", "record-sizes", "racks", "throttles", "groups"),
    }
    assert (report["counts"]["underMinIsr"], report["counts"]["underReplicated"]) == (None, 0)


def test_a_page_outranks_what_is_unknown():
    assert check(cluster(b1={"hiddenReplicas": 2}, b3=DOWN), status=3)["status"] == "page"


def test_ignore_takes_ids_and_rules():
    snapshot = CASES["under the minimum"][0]
    assert levels(check(snapshot, "--ignore", "follower-behind:2", status=3)) == {"follower-behind:3": "page"}
    assert check(snapshot, "--ignore", "follower-behind")["status"] == "ok"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "no cluster is given"),
        (["-i", SAVED / "topics.txt", "--ignore", "disk-ful:3"], "Did you mean disk-full?"),
        (["-i", SAVED / "topics.txt", "--watch", "1m"], "it needs --bootstrap-server"),
    ],
)
def test_bad_usage_is_named(args, words):
    assert words in weir("check", *args, status=2).stderr
