"""`weir check` on four brokers in three racks, with three controllers. tests/sickness has more."""

import signal
import subprocess
from contextlib import closing, contextmanager

import pytest
from support import unique, wait_until, wire
from support.applications import commit
from support.applying import CRAWL, FAST, Site
from support.checking import SPEC, check, counts_agree, findings, move_slowly, run_fix, shows


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(**SPEC)


@pytest.fixture
def site(cluster, tmp_path):
    with closing(Site(cluster, tmp_path)) as opened:
        yield opened


@contextmanager
def member(cluster, group, topic):
    """One that never commits."""
    quiet = ["-Xenable.auto.commit=false", "-Xenable.auto.offset.store=false"]
    command = ["kcat", "-q", "-b", cluster.bootstrap, *quiet, "-G", group, topic]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as consumer:
        try:
            wait_until(lambda: wire.group_members(cluster.address(), group), f"a member of {group}")
            yield
        finally:
            consumer.kill()


def test_a_sound_cluster_has_nothing_to_warn_of_also_during_a_run(cluster, site, serve):
    topic = site.topic([1, 2, 3], kib=1024)
    shows(site, {})
    assert "__weir_state" not in cluster.metadata().topics

    host = serve("--balance", "--bootstrap-server", cluster.bootstrap)
    wait_until(lambda: {"weir-metrics", "weir-plans"} <= cluster.metadata().topics.keys(), "weir's topics")
    shows(site, {})
    host.terminate()

    run = site.start(site.file((topic, 0, [4, 2, 3])), "--yes", "--stall-after", "1h", *CRAWL)
    wait_until(lambda: topic in cluster.throttles() and wire.reassignments(cluster.address()), "the move")
    report = shows(site, {})
    assert report["counts"]["reassigning"] == 1
    assert "unknown:moves" not in findings(report)
    assert counts_agree(site)["underReplicated"] == 0

    run.process.send_signal(signal.SIGINT)
    run.ends(1)
    interrupted = findings(shows(site, {"run-interrupted": "warn"}))["run-interrupted"]
    site.weir("apply", *FAST, status=None)
    run_fix(site, interrupted)
    shows(site, {})


def test_a_stopped_broker_is_one_finding_whose_counts_are_kafka_s(cluster, site):
    wide = site.topic([1, 2, 3], [3, 2, 1], name="wide")
    strict = site.topic([3, 2, 1], name="strict", min_insync_replicas=3)
    alone = site.topic([3], name="alone", min_insync_replicas=1)
    known = ("--ignore", "few-replicas,no-spare-replica")
    cluster.stop(3)
    wait_until(
        lambda: (
            all(3 not in p.isr for name in (wide, strict) for p in cluster.partitions(name))
            and cluster.partitions(alone)[0].leader == -1
        ),
        "broker 3 to leave",
    )
    down = findings(shows(site, {"broker-down:3": "page"}, *known))["broker-down:3"]
    assert f"Without a leader: 1 partition ({alone}-0)" in down["cause"]
    assert f"writes fail: 1 partition ({strict}-0)" in down["cause"]
    counts = counts_agree(site)
    assert (counts["unavailable"], counts["underMinIsr"]) == (1, 2)
    assert min(counts["atMinIsr"], counts["underReplicated"]) >= 2


def test_another_tool_s_move_is_stuck_only_on_a_second_look(site):
    move_slowly(site, site.topic([1, 2, 3], kib=2048), 1)
    once = findings(shows(site, {}, "--watch", "0s"))
    assert once["unknown:moves"]["command"].startswith("weir check --watch")

    run_fix(site, findings(shows(site, {"move-stuck:4": "warn"}, "--watch", "1s"))["move-stuck:4"])
    shows(site, {"throttles-left": "warn"})


def test_groups_that_retention_overtakes_are_found(cluster, site):
    old, sized, cut, kept, compacted = [
        site.topic([1, 2, 3], kib=100, **configs)
        for configs in (
            {"retention_ms": 1},
            {"retention_bytes": 100_000},
            {},
            {},
            {"retention_ms": 1},
        )
    ]
    late, large, losing, gone, fine, moved = [
        unique(name) for name in ("late 'one'; $(x)", "large", "losing", "-gone", "fine", "moved")
    ]
    cluster.set_topic_configs(compacted, {"cleanup.policy": "compact"})  # It would refuse these records.
    cluster.delete_records(cut, 0, 60)
    for group, topic, offset in [
        *((late, old, 50), (large, sized, 5), (losing, cut, 40), (gone, cut, 5), (moved, cut, 40)),
        *((fine, old, 100), (fine, sized, 70), (fine, kept, 0), (fine, compacted, 0), (fine, cut, 60)),
    ]:
        commit(cluster, group, {(topic, 0): offset})
    with member(cluster, losing, cut), member(cluster, moved, kept):
        levels = {late: "warn", large: "warn", losing: "page"}
        found = findings(shows(site, {f"group-retention:{name}": level for name, level in levels.items()}))
    assert "Up to 20 records" in found[f"group-retention:{losing}"]["cause"]

    run_fix(site, found[f"group-retention:{late}"])
    run_fix(site, found["groups-abandoned"])
    mended = {f"group-retention:{late}", "groups-abandoned"}
    wait_until(lambda: not mended & findings(check(site)).keys(), "the two findings to end")
