"""`weir rebalance` and `weir scale`, above all where topicmappr is unsafe, stops early or crashes."""

import json
import random
import re
import time
from collections import Counter

import pytest
from support import weir

GB = 2**30


def cluster(free, partitions, racks="", **others):
    """Brokers from 1 with `free` GB, and topic t of (replicas, GB) pairs. `others` are more topics."""
    brokers = [{"id": i + 1} | ({} if gb is None else {"freeBytes": gb * GB}) for i, gb in enumerate(free)]
    for broker, rack in zip(brokers, racks, strict=False):
        broker |= {"rack": rack} if rack != "-" else {}
    topics = [
        {
            "name": name,
            "partitions": [
                {"partition": i, "replicas": replicas} | ({} if gb is None else {"sizeBytes": gb * GB})
                for i, (replicas, gb) in enumerate(pairs)
            ],
        }
        for name, pairs in {"t": partitions, **others}.items()
    ]
    return {"version": 1, "brokers": brokers, "topics": topics}


@pytest.fixture
def run(tmp_path):
    """Returns the finished command, with `.maps` by file name and `.moves` by partition number."""

    def command(snapshot, words, status=0):
        for old in tmp_path.iterdir():
            old.unlink()
        args = words.split()
        args += [] if "--topics" in args else ["--topics", "t"]
        args += [] if "--brokers" in args else ["--brokers", "-2"]
        done = weir(*args, "-i", "-", stdin=json.dumps(snapshot), cwd=tmp_path, status=status)
        done.maps = {file.name: file.read_text() for file in tmp_path.iterdir()}
        done.entries = json.loads(done.maps.get("t.json", '{"partitions":[]}'))["partitions"]
        done.moves = {entry["partition"]: entry["replicas"] for entry in done.entries}
        return done

    return command


def test_the_report_and_the_maps(run):
    snapshot = cluster([100, 500, 900], [([1, 2], 300), ([2, 3], 10)], "abc", u=[([1], 100)])
    done = run(snapshot, "rebalance --topics t,u --brokers -1 --tolerance 0.2 --out-file all")
    assert done.stdout == REPORT
    t = '{"topic":"t","partition":0,"replicas":[3,2]}'
    u = '{"topic":"u","partition":0,"replicas":[3]}'
    files = {"t.json": t, "u.json": u, "all.json": f"{t},{u}"}
    assert done.maps == {name: f'{{"version":1,"partitions":[{text}]}}\n' for name, text in files.items()}


REPORT = """
Topics:
  t
  u

Validating broker list:
  OK

Brokers targeted for partition offloading (>= 20.00% threshold below hmean):
  1

Reassignment parameters:
  Ignoring partitions smaller than 512MB
  Free storage mean, harmonic mean: 500.00GB, 228.81GB
  Broker free storage limits (with a 20.00% tolerance from mean):
    Sources limited to <= 600.00GB
    Destinations limited to >= 400.00GB

Broker 1 relocations planned:
  [300.00GB] t p0 -> 3
  [100.00GB] u p0 -> 3
  -
  Total relocation volume: 400.00GB

Partition map changes:
  t p0: [1 2] -> [3 2] replaced broker
  t p1: [2 3] -> [2 3] no-op
  u p0: [1] -> [3] replaced broker

Broker distribution:
  degree [min/max/avg]: 1/2/1.33 -> 1/1/1.00
  -
  Broker 2 - leader: 1, follower: 1, total: 2
  Broker 3 - leader: 2, follower: 1, total: 3

Storage free change estimations:
  range: 800.00GB -> 0.00GB
  range spread: 800.00% -> 0.00%
  std. deviation: 326.60GB -> 0.00GB
  min-max: 100.00GB, 900.00GB -> 500.00GB, 500.00GB
  -
  Broker 1: 100.00 -> 500.00 (+400.00GB, 400.00%)
  Broker 2: 500.00 -> 500.00 (+0.00GB, 0.00%)
  Broker 3: 900.00 -> 500.00 (-400.00GB, -44.44%)

WARN:
  [none]

New partition maps:
  all.json [combined map]
  t.json
  u.json
"""


def test_a_broker_never_gets_a_second_replica(run):
    done = run(cluster([100, 900], [([1, 2], 300)]), "rebalance --locality-scoped --verbose")
    assert done.maps == {}
    assert "1 partition had no destination" in done.stdout
    roomy = cluster([100, 900, 800], [([1, 2], 300)])
    assert run(roomy, "rebalance --locality-scoped").moves == {0: [3, 2]}


def test_free_space_never_goes_below_zero(run):
    snapshot = cluster([100, 400], [([1], 500)])
    assert "Did you mean 10%?" in run(snapshot, "scale --tolerance 10", status=2).stderr
    assert run(snapshot, "scale --tolerance 1").maps == {}


@pytest.mark.parametrize(
    ("topics", "chosen"),
    [
        ("a.b", ["a.b"]),
        ("t", ["t"]),
        ("a.b$", ["a.b", "axb"]),
        ("^x", ["xa-b2"]),
        (r"a\.b", ["a.b"]),
        ("xa.", ["xa-b2"]),
        (".* --topics-exclude a.", ["t", "t2"]),
    ],
)
def test_a_name_selects_one_topic_and_a_pattern_any_part(run, topics, chosen):
    others = {name: [([1], 1)] for name in ("a.b", "axb", "xa-b2", "t2")}
    done = run(cluster([100, 900], [([1], 1)], **others), f"rebalance --topics {topics}")
    assert done.stdout.split("\n\n")[0].split()[1:] == chosen


def test_an_item_that_selects_no_topic_is_named(run):
    done = run(cluster([100, 900], [([1], 300)]), "rebalance --topics t,^t,paymnts --topics-exclude tmp.*")
    assert re.findall("no topic matches (.*)", done.stderr) == ['"paymnts"', '"tmp.*"']
    assert done.moves == {0: [2]}


def test_the_longest_topic_name_gets_its_map(run):
    name = "n" * 249
    done = run(cluster([100, 900], [([2], 1)], **{name: [([1], 300)]}), f"rebalance --topics {name}")
    assert list(done.maps) == [f"{name}.json"]


def test_a_stuck_broker_does_not_stop_the_others(run):
    snapshot = cluster([100, 390, 800, 800], [([1], 10)] * 60 + [([2], 600)])
    assert "range: 290.00GB -> 180.00GB" in run(snapshot, "rebalance --storage-threshold-gb 400").stdout


def test_a_scale_out_is_judged_on_the_whole_pool(run):
    done = run(cluster([500, 500, 2000], [([1], 400), ([2], 400)]), "rebalance --storage-threshold 0")
    assert done.moves == {0: [3], 1: [3]}
    assert "range: 0.00GB -> 300.00GB" in done.stdout


def test_a_plan_that_widens_the_range_is_written_only_on_request(run):
    snapshot = cluster([400, 600], [([1], 300)])
    words = "rebalance --storage-threshold 0.05 --tolerance 0.5"
    refused = run(snapshot, words, status=1)
    assert "range increased" in refused.stdout
    assert refused.maps == {}
    assert run(snapshot, f"{words} --ignore-warns").moves == {0: [2]}


def test_a_full_broker_counts_and_an_unknown_size_is_named(run):
    done = run(cluster([0, 800], [([1], None), ([1], 400)]), "rebalance --partition-size-threshold 0")
    assert done.moves == {1: [2]}
    assert "mean, harmonic mean: 400.00GB" in done.stdout
    assert "1 partition of unknown size not moved: t p0" in done.stdout
    assert not re.search(r"\b(inf|nan)\b", done.stdout, re.IGNORECASE)


def test_only_brokers_of_the_pool_need_metrics(run):
    snapshot = cluster([100, 900, None], [([1], 300), ([2], 1)])
    assert run(snapshot, "rebalance --brokers -1").moves == {0: [2]}
    assert "free space of these brokers is unknown: 3" in run(snapshot, "rebalance", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rebalance --partition-limit -1", "--partition-limit: it must be at least 0"),
        ("rebalance --topics-exclude t --optimize-leadership", "leaves no topic"),
        ("rebalance --topics tt", "Did you mean t?"),
        ("rebalance --topics (", "'(' is neither a topic nor a valid pattern"),
        ("rebalance --brokers 1", "leaves out brokers that hold these topics: 2"),
        ("rebalance --brokers -1,7", "not live: 7"),
        ("rebalance --brokers -3", "nor -1 or -2"),
        ("rebalance --out-path missing", "no such directory"),
        ("scale", "needs a new broker"),
    ],
)
def test_bad_requests_are_refused(run, words, message):
    done = run(cluster([100, 900], [([1], 300), ([2], 1)]), words, status=2)
    assert message in done.stderr
    assert done.maps == {}


def test_a_negative_replica_id_is_refused(run):
    assert "-1" in run(cluster([100, 900], [([1, -1], 300)]), "rebalance", status=2).stderr


def test_old_metrics_are_refused(run):
    snapshot = cluster([100, 900], [([1], 300)]) | {"takenAtMs": int(time.time() - 7200) * 1000}
    assert "--metrics-age" in run(snapshot, "rebalance", status=2).stderr
    assert run(snapshot, "rebalance --metrics-age 180 --zk-addr zk:2181").moves == {0: [2]}


def test_partitions_that_are_moving_or_on_a_down_broker_stay(run):
    snapshot = cluster([100, 900, 500], [([1, 4], 100), ([1, 3], 100), ([1], 100)])
    snapshot["topics"][0]["partitions"][1]["adding"] = [3]
    assert "are down" in run(snapshot, "rebalance", status=1).stdout
    assert run(snapshot, "rebalance --ignore-warns --optimize-leadership").moves == {2: [2]}


def test_no_disk_or_directory_is_filled_beyond_the_limit(run):
    snapshot = cluster([100, 900, 800], [([1], 300)])
    snapshot["brokers"][1]["capacityBytes"] = 5000 * GB
    snapshot["brokers"][2]["logDirs"] = [
        {"path": "/a", "capacityBytes": 2000 * GB, "freeBytes": 420 * GB},
        {"path": "/b", "capacityBytes": 400 * GB, "freeBytes": 380 * GB},
    ]
    want = {"topic": "t", "partition": 0, "replicas": [3], "log_dirs": ["/b"]}
    assert run(snapshot, "rebalance").entries == [want]
    done = run(snapshot, "rebalance --max-disk 50% --tolerance 0.9 --verbose")
    assert done.maps == {}
    assert "above --max-disk" in done.stdout


@pytest.mark.parametrize(
    "directories",
    [
        [{"path": "/a", "failed": True}],
        [{"path": "/a", "capacityBytes": 1000 * GB, "freeBytes": 400 * GB}],
        [{"path": "/a", "capacityBytes": 350 * GB}, {"path": "/b", "capacityBytes": 350 * GB}],
    ],
)
def test_a_broker_without_a_directory_that_has_room_is_passed_over(run, directories):
    snapshot = cluster([100, 900, 800], [([1], 300)])
    snapshot["brokers"][1] |= {"capacityBytes": 1000 * GB, "logDirs": directories}
    assert run(snapshot, "rebalance").entries == [{"topic": "t", "partition": 0, "replicas": [3]}]


def test_free_space_is_inferred_from_a_capacity_and_the_logs(run):
    snapshot = cluster([None] * 3, [([1], 300), ([1], 600), ([2], 100)], unsized=[([3], None)])
    for broker in snapshot["brokers"]:
        broker["capacityBytes"] = 1000 * GB
    done = run(snapshot, "rebalance --brokers -1")
    assert "Broker 1: 100.00 -> 400.00" in done.stdout
    assert done.moves == {0: [2]}
    assert "free space of these brokers is unknown: 3" in run(snapshot, "rebalance", status=2).stderr


def test_leadership_is_evened_out_without_moving_data(run):
    done = run(cluster([500] * 3, [([1, 2, 3], 1)] * 30), "rebalance --optimize-leadership")
    leaders = Counter(done.moves.get(number, [1])[0] for number in range(30))
    assert leaders == {1: 10, 2: 10, 3: 10}
    assert "Total relocation volume: 0.00GB" in done.stdout


@pytest.mark.parametrize("seed", range(30))
def test_random_clusters_keep_their_racks_whatever_the_order_of_the_input(run, seed):
    rng = random.Random(seed)
    count = rng.randint(4, 9)
    racks = "".join(rng.choices(rng.choice(["-", "ab", "abcd", "abc-"]), k=count))
    ids = range(1, count + 1)
    partitions = [(rng.sample(ids, rng.randint(1, 3)), rng.choice([20, 50, 90])) for _ in range(40)]
    free = [rng.randint(0, 1000) for _ in ids]
    snapshot = cluster(free, partitions, racks)
    words = f"rebalance --storage-threshold-gb 500 --locality-scoped={rng.choice(['true', 'false'])}"
    moves = run(snapshot, words).moves

    def sites(replicas):
        return {racks[i - 1] for i in replicas} - {"-"}

    for number, new in moves.items():
        old, gb = partitions[number]
        assert len(set(new)) == len(old)
        assert len(sites(new)) >= len(sites(old))
        for i in ids:
            free[i - 1] += gb * ((i in old) - (i in new))
    assert min(free) >= 0
    rng.shuffle(snapshot["brokers"])
    rng.shuffle(snapshot["topics"][0]["partitions"])
    assert run(snapshot, words).moves == moves


def test_a_replica_does_not_join_another_in_a_new_site(run):
    snapshot = cluster([100, 500, 900, 800], [([1, 2], 100)], ["/x/a", "/y/a", "/y/b", "/x/b"])
    assert run(snapshot, "rebalance").moves == {0: [4, 2]}
