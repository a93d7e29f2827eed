import json

import pytest
from support import weir

TWO_SITES = "--layout dc1=2,dc2=2 --replication-factor 4 --min-isr 3"


def resilience(words, snapshot=None, status=0):
    source = ["-i", "-"] if snapshot else []
    return weir("resilience", *words.split(), *source, stdin=json.dumps(snapshot), status=status)


def rows(words, snapshot=None, keys=("available", "noDataLoss")):
    scenarios = json.loads(resilience(f"{words} --json", snapshot).stdout)["scenarios"]
    return {f"{s['failure']} {s['site'] or ''}".strip(): tuple(s[key] for key in keys) for s in scenarios}


def notes(words, snapshot=None):
    return " ".join(json.loads(resilience(f"{words} --json", snapshot).stdout)["notes"])


def cluster(racks, **topics):
    """Brokers from 1, and each topic as (its settings, its replica lists)."""
    return {
        "version": 1,
        "brokers": [{"id": i + 1} | ({"rack": rack} if rack != "-" else {}) for i, rack in enumerate(racks)],
        "topics": [
            {"name": name, "partitions": [{"partition": i, "replicas": r} for i, r in enumerate(lists)]}
            | more
            for name, (more, lists) in topics.items()
        ],
    }


def test_a_design_as_a_table():
    table, advice = resilience(f"{TWO_SITES} --quorum dc1=2,dc2=1").stdout.split("\n\n")
    assert table.splitlines() == [
        "If                     Writable partitions   Acknowledged data   Quorum",
        "any one broker fails   all                   safe                kept",
        "a split cuts off dc2   none                  safe                kept",
        "dc1 is dead            none                  safe                lost",
        "dc2 is dead            none                  safe                kept",
    ]
    for sentence in (
        "assumes acks=all and no forced recovery",
        "The quorum is lost if dc1 is dead. No leader can be elected until you rebuild it by hand",
        "consumer groups cannot commit if a split cuts off dc2, or dc1 is dead, or dc2 is dead",
        "min.insync.replicas=3 puts every acknowledged record in two sites, but then writes stop when dc1 or",
    ):
        assert sentence in " ".join(advice.split())


def test_the_quorum_decides_which_side_a_split_cuts_off():
    design = "--layout dc1=2,dc2=1 --replication-factor 3 --min-isr 2"
    assert rows(design)["split dc2"] == ("all", True)
    assert rows(f"{design} --quorum dc1=1,dc2=2")["split dc1"] == ("none", False)
    assert "majority is in the wrong site" in notes(f"{design} --quorum dc1=1,dc2=2")
    assert "wrong site" not in notes(f"{design} --quorum dc1=2,dc2=1")
    assert rows(f"{design} --quorum dc1=1,dc2=1", keys=["quorum"])["split dc1"] == ("lost",)
    tiebreaker = rows(f"{design} --quorum dc1=1,dc2=1,dc3=1", keys=["available", "quorum"])
    assert tiebreaker["site dc3"] == ("all", "kept")
    assert tiebreaker["site dc1"] == ("none", "kept")


def test_a_cluster_names_the_partitions_at_risk():
    snapshot = cluster(
        "aabb",
        orders=({"minIsr": 2}, [[1, 2, 3], [1, 3, 4]]),
        __consumer_offsets=({"minIsr": 2}, [[2, 3, 4]]),
    )
    got = rows("", snapshot, keys=["available", "unwritable", "canLoseData", "stopsCommits"])
    in_a = [{"topic": "orders", "partitions": [0]}]
    in_b = [{"topic": "__consumer_offsets", "partitions": [0]}, {"topic": "orders", "partitions": [1]}]
    assert got["broker"] == ("all", [], [], False)
    assert got["site a"] == ("some", in_a, in_a, False)
    assert got["site b"] == ("some", in_b, in_b, True)
    assert (
        "2 partitions can refuse writes: __consumer_offsets (1), orders (1)"
        in resilience("", snapshot).stdout
    )
    assert "Consumer groups cannot commit if" in notes("", snapshot)


def test_it_says_when_commits_cannot_be_judged():
    lists = [[1, 2]]
    assert "lacks __consumer_offsets" in notes("", cluster("ab", t=({"minIsr": 1}, lists)))
    offsets = cluster("ab", __consumer_offsets=({}, lists))
    assert "lacks min.insync.replicas of __consumer_offsets" in notes("", offsets)
    assert "__consumer_offsets" not in notes("--min-isr 1", offsets)


def test_an_unknown_min_isr_is_never_guessed():
    snapshot = cluster("abc", t=({}, [[1, 2, 3]]))
    assert set(rows("", snapshot).values()) == {("unknown", "unknown")}
    assert "unknown for these topics" in notes("", snapshot)
    resilience("--require available", snapshot, status=3)
    resilience("--require available,no-data-loss --min-isr 2", snapshot)


def test_unclean_elections_and_a_min_isr_above_the_replicas_are_flagged():
    snapshot = cluster(
        "ab", risky=({"minIsr": 1, "uncleanElection": True}, [[1, 2]]), lone=({"minIsr": 2}, [[1]])
    )
    assert "whatever the table says: risky." in notes("", snapshot)
    assert "every write with acks=all: lone." in notes("", snapshot)
    assert rows("", snapshot)["site b"][0] == "all"


def test_a_replica_that_is_still_being_added_does_not_count():
    snapshot = cluster("ab", t=({"minIsr": 1}, [[2, 1]]))
    snapshot["topics"][0]["partitions"][0]["adding"] = [2]
    assert rows("", snapshot)["site a"] == ("none", False)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (f"{TWO_SITES} --require no-data-loss", 0),
        (f"{TWO_SITES} --require no-data-loss,available", 3),
        (f"{TWO_SITES} --require no-data-loss,available --failures broker", 0),
        ("--layout a=1,b=1,c=1 --replication-factor 3 --min-isr 2 --require available", 0),
        ("--layout a=1,b=1,c=1 --replication-factor 3 --min-isr 2 --require available --quorum a=3", 3),
    ],
)
def test_requirements_set_the_exit_status(words, status):
    assert ("does not hold if" in resilience(words, status=status).stderr) == bool(status)


@pytest.mark.parametrize(
    ("words", "racks", "message"),
    [
        ("--layout a=1 --replication-factor 2 --min-isr 1", "", "the layout has 1"),
        ("--layout a=3 --replication-factor 2 --min-isr 3", "", "min ISR of 3"),
        ("--layout a=1,a=2 --replication-factor 1 --min-isr 1", "", "a is listed twice"),
        ("--layout a --replication-factor 1 --min-isr 1", "", "such as dc1=2"),
        ("--layout a=2 --min-isr 1", "", "--replication-factor is not set"),
        (TWO_SITES, "ab", "Give one of them"),
        ("", "a-", "Give the rack of 2"),
        ("--failures site --require available", "--", "needs racks"),
    ],
)
def test_bad_requests_are_refused(words, racks, message):
    snapshot = cluster(racks, t=({"minIsr": 1}, [[1, 2]])) if racks else None
    assert message in resilience(words, snapshot, status=2).stderr
