import json

import pytest
from support import weir

GB = 10**9


def cluster(size=10 * GB, **disk):
    """Six brokers in three racks. Each rack holds 150 partitions of this size."""
    return {
        "cluster": "prod",
        "brokers": [{"id": n, "rack": "abc"[n % 3]} | disk for n in range(6)],
        "topics": [
            {
                "name": "orders",
                "partitions": [
                    {"partition": n, "replicas": [(n + k) % 6 for k in range(3)], "sizeBytes": size}
                    for n in range(150)
                ],
            }
        ],
    }


def capacity(words, snapshot, status=0):
    return weir("capacity", "-i", "-", *words.split(), stdin=json.dumps(snapshot), status=status)


def test_the_report_and_the_json_agree():
    """A disk takes 56 replicas of 15 GB, so a rack needs three, and a fourth to lose one."""
    snapshot = cluster(capacityBytes=1000 * GB)
    report = [" ".join(line.split()) for line in capacity("--growth 50%", snapshot).stdout.splitlines()]
    assert any(line.startswith("all brokers up 9 a=3,b=3,c=3 a=1,b=1,c=1 disk") for line in report), report
    assert any(line.startswith("one broker lost 12 a=4,b=4,c=4 a=2,b=2,c=2 disk") for line in report), report
    assert any(line.startswith("- cpu: the input has no history") for line in report), report

    found = json.loads(capacity("--growth 50% --json", snapshot).stdout)
    assert [(each["loss"], each["brokers"]) for each in found["scenarios"]] == [
        ("none", 9),
        ("broker", 12),
        ("rack", 9),
    ]
    assert found["scenarios"][1]["size"]["diskBytes"] == pytest.approx(2250 * GB / 0.85)
    assert found["scenarios"][1]["size"]["cpuCores"] is None
    assert (found["disks"], found["historyMs"]) == ([], None)


def test_without_a_limit_there_is_a_size_but_no_count():
    found = json.loads(capacity("--json", cluster()).stdout)
    assert (found["scenarios"][0]["brokers"], len(found["unknown"])) == (None, 5)
    assert found["scenarios"][0]["size"]["diskBytes"] == pytest.approx(750 * GB / 0.85, rel=0.02)
    for flag, brokers in (("--capacity 2TB", 3), ("--max-replicas 40", 12)):
        assert json.loads(capacity(f"--json {flag}", cluster()).stdout)["scenarios"][0]["brokers"] == brokers


def test_a_pinned_topic_is_counted_on_its_own_brokers(tmp_path):
    """The six hold 3,600 GB with ease, but three of them cannot."""
    snapshot = cluster(8 * GB, capacityBytes=1000 * GB)
    snapshot["topics"].append(
        {"name": "logs", "partitions": [{"partition": 0, "replicas": [3, 4, 5], "sizeBytes": GB}]}
    )
    assert json.loads(capacity("--json", snapshot).stdout)["scenarios"][0]["missing"] == 0
    pins = tmp_path / "pins.json"
    pins.write_text(json.dumps({"pins": [{"topic": "orders", "brokers": [0, 1, 2]}]}))
    [pool] = json.loads(capacity(f"--json --pins {pins}", snapshot).stdout)["otherPools"]
    assert (pool["brokerIds"], pool["scenarios"][0]["missing"]) == ([0, 1, 2], 3)
    report = " ".join(capacity(f"--pins {pins}", snapshot).stdout.split())
    assert "The pins make 2 pools" in report
    assert "Only brokers 0, 1, 2 may take this load" in report
    assert "all brokers up 6 a=2,b=2,c=2 a=1,b=1,c=1 disk" in report


def test_only_a_real_no_is_status_3():
    snapshot = cluster(100 * GB, capacityBytes=1000 * GB)
    assert "orders-0 alone needs" in capacity("--growth 800%", snapshot, status=3).stdout
    assert "too few are left" in capacity("--brokers 2", snapshot, status=3).stdout
    assert "too few are left" in capacity("--brokers 3", snapshot).stdout


@pytest.mark.parametrize(
    "words", ["--growth=-5%", "--growth lots", "--brokers 0", "--max-use 0", "-i kafka://"]
)
def test_a_bad_flag_is_named(words):
    named = "--input" if words.startswith("-i") else words.replace("=", " ").split()[0]
    assert named in capacity(words, cluster(), status=2).stderr


def test_saved_rounds_give_the_days_until_full(tmp_path):
    """The log grows by 10 GB a day, and retention takes 30 GB off it every twelve hours."""
    lines = []
    for hour in range(73):
        size = round(GB * (100 + hour * 10 / 24 + hour % 12 * 30 / 12))
        values = {
            'kafka_broker_up{cluster="c",broker="1"}': 1,
            'kafka_log_dir_capacity_bytes{cluster="c",broker="1"}': 500 * GB,
            'kafka_log_dir_free_bytes{cluster="c",broker="1"}': 500 * GB - size,
            'kafka_partition_info{cluster="c",topic="t",partition="0",replicas="1"}': 1,
            'kafka_replica_size_bytes{cluster="c",topic="t",partition="0",broker="1"}': size,
            'weir_round_series{cluster="c"}': 5,
        }
        lines += [
            f"{name} {value} {1_700_000_000_000 + hour * 3_600_000}\n" for name, value in values.items()
        ]
    rounds = tmp_path / "rounds.prom"
    rounds.write_text("".join(lines))
    [disk] = json.loads(weir("capacity", "-i", rounds, "--json").stdout)["disks"]
    assert disk["daysUntilFull"] == pytest.approx(37, rel=0.01)
    assert "37 days" in weir("capacity", "-i", rounds).stdout
