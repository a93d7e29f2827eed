"""`weir snapshot`, `weir plan` and `weir verify` on files."""

import json
import time
from collections import Counter
from pathlib import Path

import pytest
from support import weir
from support.generator import Json, generate


def cluster() -> Json:
    """Brokers 1 to 12 in three racks; 10, 11 and 12 hold the least."""
    return generate("drift", brokers=12, replicas=3000)


def save(path: Path, content: Json) -> Path:
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def snapshot(tmp_path: Path) -> Path:
    return save(tmp_path / "cluster.json", cluster())


def plan(snapshot: Path, *flags: object, status: int = 0) -> Json:
    result: Json = json.loads(weir("plan", "-i", snapshot, "--json", *flags, status=status).stdout)
    return result


def givers(result: Json) -> set[int]:
    return {b for entry in result["partitions"] for b in set(entry["from"]) - set(entry["replicas"])}


def receivers(result: Json) -> set[int]:
    return {b for entry in result["partitions"] for b in set(entry["replicas"]) - set(entry["from"])}


def final_lists(result: Json) -> list[list[int]]:
    lists = {(t["name"], p["partition"]): p["replicas"] for t in cluster()["topics"] for p in t["partitions"]}
    lists.update({(entry["topic"], entry["partition"]): entry["replicas"] for entry in result["partitions"]})
    return list(lists.values())


def test_reports_and_saves_a_plan_that_verifies(snapshot: Path, tmp_path: Path) -> None:
    saved = tmp_path / "plan.json"
    done = weir("plan", "-i", snapshot, "-o", saved.name, cwd=tmp_path)  # The report repeats this path.
    result = json.loads(saved.read_text())
    assert result["partitions"] and result == plan(snapshot)
    assert result == json.loads(weir("plan", "-i", "-", "-o", "-", stdin=snapshot.read_text()).stdout)
    assert result["plan"]["id"] in done.stdout and "█" in done.stdout and "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 120
    assert done.stderr == ""
    assert weir("verify", saved, "-i", snapshot).stdout.startswith("Safe")


def test_goals_and_tolerance(snapshot: Path) -> None:
    assert plan(snapshot, "--goals", "none")["partitions"] == []
    assert "Nothing to do" in weir("plan", "-i", snapshot, "--goals", "none").stdout
    assert plan(snapshot, "--goals", "replicas", "--tolerance", "90%")["partitions"] == []
    result = plan(snapshot, "--goals", "replicas", "--tolerance", "0.02")
    held = Counter(broker for replicas in final_lists(result) for broker in replicas)
    assert all(245 <= count <= 255 for count in held.values())


def test_removes_and_demotes(snapshot: Path) -> None:
    result = plan(snapshot, "--remove-brokers", 10, "--demote-brokers", 2, "--max-disk", "100%")
    assert all(10 not in replicas and replicas[0] != 2 for replicas in final_lists(result))
    assert (result["plan"]["removeBrokers"], result["plan"]["demoteBrokers"]) == ([10], [2])


def test_a_broker_that_cannot_be_emptied_is_status_3(snapshot: Path) -> None:
    result = plan(snapshot, "--remove-brokers", 1, "--max-disk", "10%", status=3)
    assert "remove" in [unmet["goal"] for unmet in result["plan"]["unmet"]]


def test_warns_when_a_removal_costs_a_site(snapshot: Path) -> None:
    result = plan(snapshot, "--remove-brokers", "3,6,9,12", "--capacity", "1000TiB", "--goals", "none")
    assert any("zone-a" in warning for warning in result["plan"]["warnings"])


def test_limits_who_gives_and_receives(snapshot: Path) -> None:
    assert givers(plan(snapshot, "--from-brokers", 1)) == {1}
    assert receivers(plan(snapshot, "--to-brokers", 10, "--to-brokers", 11)) == {10, 11}


def test_assumes_brokers_and_verifies_with_them(snapshot: Path, tmp_path: Path) -> None:
    flags = ("--assume-brokers", "21=zone-a,22=zone-b,23=zone-c")
    result = plan(snapshot, *flags)
    assert {21, 22, 23} <= receivers(result)
    assert result["plan"]["brokers"][-1]["capacityBytes"] == cluster()["brokers"][0]["capacityBytes"]
    saved = save(tmp_path / "plan.json", result)
    weir("verify", saved, "-i", snapshot, *flags)
    assert "broker 21 is only assumed" in weir("verify", saved, "-i", snapshot).stderr

    joined = cluster()
    size = joined["brokers"][0]["capacityBytes"]
    joined["brokers"] += [{"id": n, "capacityBytes": size, "freeBytes": size} for n in (21, 22, 23)]
    assert weir("verify", saved, "-i", save(tmp_path / "joined.json", joined)).stderr == ""
    joined["brokers"][-1]["freeBytes"] = 0
    assert "broker 23" in weir("verify", saved, "-i", save(tmp_path / "full.json", joined), status=3).stdout


def test_verify_remembers_the_racks_and_the_capacity(tmp_path: Path) -> None:
    topics = [{"name": "t", "partitions": [{"partition": 0, "replicas": [1, 2], "sizeBytes": 100}]}]
    bare = save(tmp_path / "bare.json", {"brokers": [{"id": n} for n in range(1, 5)], "topics": topics})
    result = plan(bare, "--remove-brokers", 2, "--rack", "1=a,2=b,3=b,4=a", "--capacity", "1000B")
    assert result["partitions"][0]["replicas"] == [1, 3]
    weir("verify", "-", "-i", bare, stdin=json.dumps(result))

    topics[0]["partitions"][0]["sizeBytes"] = 900  # type: ignore[index]
    grown = save(tmp_path / "grown.json", json.loads(bare.read_text()) | {"topics": topics})
    assert "90.0% full" in weir("verify", "-", "-i", grown, stdin=json.dumps(result), status=3).stdout
    weir("verify", "-", "-i", grown, "--capacity", "2000B", stdin=json.dumps(result))

    result["partitions"][0]["replicas"] = [1, 4]
    assert "fewer racks" in weir("verify", "-", "-i", bare, stdin=json.dumps(result), status=3).stdout
    weir("verify", "-", "-i", bare, "--rack", "4=c", stdin=json.dumps(result))


def test_selects_topics(snapshot: Path) -> None:
    result = plan(snapshot, "--topics", r"orders\.\d{1,3},clicks.*", "--topics-exclude", "clicks.*")
    assert {entry["topic"].split(".")[0] for entry in result["partitions"]} == {"orders"}
    assert "'nope' matches no topic" in weir("plan", "-i", snapshot, "--topics-exclude", "nope").stderr


def test_changes_the_replication_factor(snapshot: Path) -> None:
    topic = cluster()["topics"][0]
    result = plan(snapshot, "--topics", topic["name"], "--replication-factor", 2, "--goals", "none")
    assert [len(entry["replicas"]) for entry in result["partitions"]] == [2] * len(topic["partitions"])


def test_keeps_to_budgets(snapshot: Path) -> None:
    fifth = plan(snapshot)["plan"]["bytesMoved"] // 5
    assert 0 < plan(snapshot, "--max-bytes", f"{fifth}B")["plan"]["bytesMoved"] <= fifth
    assert 0 < plan(snapshot, "--max-moves", 7)["plan"]["moves"] <= 7


def test_repairs_racks_unless_told_not_to(tmp_path: Path) -> None:
    broken = cluster()
    broken["topics"][0]["partitions"][0]["replicas"] = [1, 4, 2]
    snapshot = save(tmp_path / "cluster.json", broken)
    assert [entry["reason"] for entry in plan(snapshot, "--goals", "none")["partitions"]] == ["rack"]
    assert plan(snapshot, "--goals", "none", "--no-rack-repair")["partitions"] == []


def test_snapshot_applies_racks_and_capacity(snapshot: Path, tmp_path: Path) -> None:
    saved = tmp_path / "out.json"
    done = weir("snapshot", "-i", snapshot, "--rack", "1=x,99=y", "--capacity", "10TB", "-o", saved)
    before, after = cluster()["brokers"][0], json.loads(saved.read_text())["brokers"][0]
    used = before["capacityBytes"] - before["freeBytes"]
    assert after == {"id": 1, "rack": "x", "alive": True, "capacityBytes": 10**13, "freeBytes": 10**13 - used}
    assert "broker 99" in done.stderr and "the input says zone-a" in done.stderr
    assert weir("snapshot", "-i", saved).stdout == saved.read_text()


def test_warns_of_an_old_file(tmp_path: Path) -> None:
    snapshot = save(tmp_path / "old.json", cluster() | {"takenAtMs": int(time.time() - 7200) * 1000})
    assert "more than --max-age 60m" in weir("plan", "-i", snapshot).stderr
    assert weir("plan", "-i", snapshot, "--max-age", "3h").stderr == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--goals dsik", "Did you mean disk?"),
        ("--goals disk,none", "none cannot go with other goals"),
        ("--tolerance 5", "Did you mean 5%?"),
        ("--max-bytes 100", "--max-bytes"),
        ("--remove-brokers 99", "99"),
        ("--from-brokers ,", "the list is empty"),
        ("--rack 1", "is not ID=RACK"),
        ("--rack 1=a,1=b", "broker 1 has two racks"),
        ("--assume-brokers 1=a", "has a broker 1 already"),
        ("--assume-brokers 21", "21"),
        ("--topics *", "neither a topic nor a valid pattern"),
        ("--topics nope", "'nope' matches no topic"),
        ("--replication-factor 2", "name its topics with --topics"),
    ],
)
def test_a_bad_flag_writes_nothing(snapshot: Path, tmp_path: Path, flags: str, message: str) -> None:
    saved = save(tmp_path / "plan.json", {"earlier": True})
    assert message in weir("plan", "-i", snapshot, "-o", saved, *flags.split(), status=2).stderr
    assert json.loads(saved.read_text()) == {"earlier": True}


def test_needs_a_cluster_and_never_overwrites_its_input(snapshot: Path) -> None:
    assert "--bootstrap-server HOST:PORT or -i FILE" in weir("plan", status=2).stderr
    assert "is also the input" in weir("plan", "-i", snapshot, "-o", snapshot, status=2).stderr
    assert json.loads(snapshot.read_text()) == cluster()


@pytest.fixture
def small(tmp_path: Path) -> Path:
    brokers = [
        {"id": n, "rack": "abc"[(n - 1) % 3], "capacityBytes": 1000, "freeBytes": 500} for n in range(1, 7)
    ]
    partitions = [{"partition": n, "replicas": [1, 2, 3], "sizeBytes": 100} for n in range(2)]
    content = {"cluster": "prod", "brokers": brokers, "topics": [{"name": "t", "partitions": partitions}]}
    return save(tmp_path / "small.json", content)


def reassignment(replicas: list[int], **rest: object) -> str:
    unchanged = {"topic": "t", "partition": 0, "replicas": [1, 2, 3], "log_dirs": ["any"] * 3}
    return json.dumps(
        {"partitions": [unchanged, {"topic": "t", "partition": 1, "replicas": replicas}]} | rest
    )


@pytest.mark.parametrize(
    ("rule", "replicas", "flags"),
    [
        (1, [4, 4, 3], []),
        (2, [4, 2, 3], ["--remove-brokers", "4"]),
        (3, [1, 2, 4], []),
        (4, [4, 2, 3], ["--max-disk", "55%"]),
        (5, [2, 1, 3], ["--demote-brokers", "2"]),
        (6, [4, 2, 3], ["--topics-exclude", "t"]),
    ],
)
def test_verify_names_entry_and_rule(small: Path, rule: int, replicas: list[int], flags: list[str]) -> None:
    command = ["verify", "-", "-i", small, *flags]
    assert f"entry 2 (t-1), rule {rule} " in weir(*command, stdin=reassignment(replicas), status=3).stdout
    verdict = json.loads(weir(*command, "--json", stdin=reassignment(replicas), status=3).stdout)
    assert not verdict["safe"]
    assert [(b["entry"], b["partition"], b["rule"]) for b in verdict["breaches"]] == [(2, "t-1", rule)]


def test_verify_takes_the_plans_options_unless_flags_differ(small: Path) -> None:
    text = reassignment([4, 2, 3], plan={"options": {"maxDisk": 0.55}})
    weir("verify", "-", "-i", small, stdin=text, status=3)
    weir("verify", "-", "-i", small, "--max-disk", "85%", stdin=text)


def test_verify_refuses_a_plan_for_another_cluster(small: Path) -> None:
    done = weir("verify", "-", "-i", small, stdin=reassignment([4, 2, 3], plan={"cluster": "test"}), status=3)
    assert "the plan is for cluster test, but this is prod" in done.stdout


def test_verify_tells_a_bad_file_from_an_unsafe_plan(small: Path) -> None:
    assert "no reassignment file" in weir("verify", small, "-i", small, status=2).stderr
    weir("verify", "-", "-i", small, stdin=reassignment([4, 2, 3])[:-9], status=2)
