"""Plans that `weir apply` runs, or refuses, on a healthy cluster."""

import json
import statistics
import subprocess
import time

import pytest
from support import unique, wait_until, wire
from support.applying import CRAWL, FAST, SMALL_FETCHES, writing
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE, LEADER_LIST, LEADER_RATE, LOG_DIR_RATE

MIB = 1 << 20


@pytest.fixture
def cluster(clean_kafka):
    return clean_kafka(brokers=4, log_dirs=2, properties=SMALL_FETCHES)


def state_of(site):
    return site.cluster.metadata().topics, site.moving(), site.throttles()


def test_a_refused_plan_changes_nothing_and_says_why(site, kafka):
    topic = site.topic([1, 2], [2, 3], kib=8, min_insync_replicas=2)
    plan = site.plan("--remove-brokers", 3, "--topics", topic, "--goals", "none")
    foreign = json.loads(plan.read_text())
    foreign["plan"]["cluster"] = kafka.metadata().cluster_id
    (site.folder / "foreign.json").write_text(json.dumps(foreign))
    before = state_of(site)

    said = site.apply(plan, status=2)
    assert "no terminal" in said and "--yes" in said and f"{topic}-1 [2,3] →" in said
    asked = site.start(plan, terminal=True)
    asked.says("[y/N]")
    asked.type("\n")
    assert "Nothing was changed" in asked.ends(3)
    said = site.apply(site.folder / "foreign.json", "--yes", status=3)
    assert f"the plan is for cluster {kafka.metadata().cluster_id}" in said
    for replicas, why in (
        ([1, 9], "has no broker 9"),
        ([1], "fewer than the topic's min.insync.replicas"),
        ([1, 2, 3], "changes the replication factor"),
    ):
        assert why in site.apply(site.file((topic, 1, [2, 4]), (topic, 0, replicas)), "--yes", status=3)
    assert "no such topic" in site.apply(site.file(("gone", 0, [1])), "--yes", status=3)
    assert state_of(site) == before  # Not even a state topic was made.

    wire.reassign(site.cluster.address(), topic, 1, [1, 3])
    wait_until(lambda: site.lists(topic)[1] == [1, 3] and not site.moving(), "another tool's move")
    before = state_of(site)
    assert "planned from [2,3], but the replicas are now [1,3]" in site.apply(plan, "--yes", status=3)
    assert state_of(site) == before
    assert site.marks() == []


def test_the_state_topic_moves_unthrottled_and_stays_writable(site):
    state, address = "__weir_state", site.cluster.address()
    site.weir("broker", "restore", 1)  # Creates the state topic.
    [[leader, *followers]] = site.lists(state)
    [arrival] = set(site.cluster.ids) - {leader, *followers}
    target = [followers[0], arrival, followers[1]]
    heavy = site.topic([leader], kib=1 << 10)
    run = site.start(site.file((heavy, 0, [arrival]), (state, 0, target)), "--yes", *CRAWL)

    listed = {}

    def moved():
        listed.update(wire.own_configs(address, wire.TOPIC, state))
        return LEADER_LIST in listed or site.lists(state) == [target]

    wait_until(moved, "the state topic to move")
    assert not listed.keys() & {LEADER_LIST, FOLLOWER_LIST}
    site.copying(arrival, heavy)
    site.weir("broker", "demote", leader)
    assert site.throttles()[heavy][FOLLOWER_LIST] == f"0:{arrival}"
    site.apply(*FAST)
    assert "cannot store" not in run.ends()


def measure_copy_rate(site, topic, run, total):
    """Bytes a second that reach broker 4, from a tenth of the way to nine tenths.

    Kafka copies in bursts, so this is the slope of a line through many samples.
    """
    samples = []

    def nearly_done():
        copied = sum(log.size for log in site.logs(4, topic))
        if copied >= 0.1 * total:
            samples.append((time.monotonic(), copied))
        return copied >= 0.9 * total or run.process.poll() not in (None, 0)

    wait_until(nearly_done, "nine tenths of the copy", 120)
    assert run.process.poll() in (None, 0), run.output
    print("seconds and MiB:", [(round(at - samples[0][0], 1), size >> 20) for at, size in samples])
    return statistics.linear_regression(*zip(*samples, strict=True)).slope


def test_f13_one_broker_replaces_another_under_traffic_and_other_peoples_throttles(site):
    cluster = site.cluster
    lists = [[1, 2, 3], [2, 3, 1], [3, 1, 2]] * 4
    orders = site.topic(*lists, kib=3 << 10, min_insync_replicas=2)
    starred = site.topic([3, 1], follower_replication_throttled_replicas="*")
    cluster.set_topic_configs(orders, {LEADER_LIST: "0:1,11:2"})
    site.set_rates(None, {LEADER_RATE: 80_000_000})
    site.set_rates(2, {LEADER_RATE: 50_000_000, LOG_DIR_RATE: 7_000_000})
    before = site.throttles()
    assert set(before) == {"", 2, orders, starred}

    heard = site.folder / "heard"
    group = ["-G", unique("readers"), "-Xauto.offset.reset=earliest", "-Xauto.commit.interval.ms=500"]
    with heard.open("wb") as file:
        consumer = subprocess.Popen(
            ["kcat", "-qu", "-b", cluster.bootstrap, *group, "-f", "%k\n", orders], stdout=file
        )
    try:
        with writing(cluster, orders, size=10, per_second=200) as keys:
            wait_until(lambda: heard.read_text().split(), "the consumer's first new record")
            plan = site.plan("--remove-brokers", 3)
            # All at once, so that the throttle alone sets the pace, however slow weir's steps are.
            run = site.start(plan, "--yes", "--throttle", "2MiB/s", "--concurrency", 20)
            rate = measure_copy_rate(site, orders, run, total=36 * MIB)
            said = run.ends()
        wait_until(lambda: set(heard.read_text().split()) == set(keys), "the consumer to read all")
    finally:
        consumer.kill()
        consumer.wait()

    print(f"copied at {rate / (2 * MIB):.2f} times the throttle")
    assert 0.75 < rate / (2 * MIB) < 1.25
    assert "2,097,152 bytes a second" in said and "is done" in said and "\r" not in said
    wanted = {(e["topic"], e["partition"]): e["replicas"] for e in json.loads(plan.read_text())["partitions"]}
    site.settles(orders, *(wanted[orders, index] for index in range(12)))
    topics = cluster.metadata().topics
    for (topic, index), replicas in wanted.items():
        assert (topics[topic][index].replicas, topics[topic][index].leader) == (replicas, replicas[0])
    assert "__weir_state" in topics
    assert not [name for name, parts in topics.items() if any(3 in part.replicas for part in parts)]
    stored = cluster.kcat("-C", "-t", orders, "-e", "-f", "%k\n").decode().splitlines()
    assert sorted(stored) == sorted(keys + [""] * (12 * 3 << 10))
    site.leaves_throttles(before)
    assert site.marks() == [(3, "removed")]
    verified = cluster.tool(
        "reassign-partitions", "--verify", "--preserve-throttles", "--reassignment-json-file", plan
    )
    assert verified.count("is completed") == len(wanted)


def test_a_replica_moves_between_log_directories_and_back(site):
    topic = site.topic([1, 2], kib=1024)
    (first,) = site.logs(1, topic)
    (other,) = {site.directory(1, 1), site.directory(1, 2)} - {first.directory}
    plan = site.file({"topic": topic, "partition": 0, "replicas": [1, 2], "log_dirs": [other, "any"]})

    def places():
        return sorted((log.directory, log.future) for log in site.logs(1, topic))

    run = site.start(plan, "--yes", *CRAWL)
    wait_until(lambda: (other, True) in places(), "the copy between directories")
    assert site.throttles()[1][LOG_DIR_RATE] == "1024"
    site.apply(*FAST)
    run.ends()
    assert places() == [(other, False)]
    site.apply("--rollback", "--yes")
    assert places() == [(first.directory, False)]
    assert len(site.cluster.consume(topic)) == 1024
    site.leaves_throttles({})


def test_f01_each_step_adds_one_replica_and_lists_no_broker_twice(site):
    pair, triple = site.topic([1, 2], kib=1024), site.topic([1, 2, 3], kib=8)
    assert "in the list twice" in site.apply(site.file((pair, 0, [3, 3])), "--yes", status=3)

    run = site.start(site.file((pair, 0, [3, 4]), (triple, 0, [1, 4, 2])), "--yes", *CRAWL)
    added, counts = set(), set()

    def ended():
        added.add(tuple(site.moving().get((pair, 0), ())))
        counts.add(len(set(site.lists(pair)[0])))
        return run.process.poll() is not None

    wait_until(lambda: ended() or (added - {()} and 3 in counts), "the first step")
    faster = site.start("--throttle", "512KiB/s")
    wait_until(ended, "the run to end")
    faster.ends()
    run.ends()
    assert {()} < added <= {(), (3,), (4,)} and counts == {2, 3}
    site.settles(pair, [3, 4])
    site.settles(triple, [1, 4, 2])


def test_f02_another_tools_move_is_left_alone(site):
    theirs = site.topic([1, 2], kib=1024, follower_replication_throttled_replicas="0:3")
    site.set_rates(3, {FOLLOWER_RATE: 1024})
    wire.reassign(site.cluster.address(), theirs, 0, [3, 1])
    site.copying(3, theirs)
    before = site.throttles()

    said = site.apply(site.file((theirs, 0, [3, 1, 2])), "--yes", status=3)
    assert "being reassigned" in said
    ours = site.topic([1, 2], kib=64)
    site.apply(site.file((ours, 0, [4, 2])), "--yes")
    site.settles(ours, [4, 2])
    assert site.moving() == {(theirs, 0): [3]}
    site.leaves_throttles(before)


def test_f04_racks_on_only_some_brokers_or_fewer_racks_stop_a_plan(site):
    topic = site.topic([1, 2, 3])
    plan = site.file((topic, 0, [1, 4, 2]))
    said = site.apply(plan, "--yes", "--rack", "1=a,2=b,3=c", status=2)
    assert "broker 4" in said and "--rack" in said
    assert "(racks)" in site.apply(plan, "--yes", "--rack", "1=a,2=b,3=c,4=a", status=3)
    assert site.lists(topic) == [[1, 2, 3]]


def test_f06_room_is_judged_by_the_sizes_of_now_and_not_the_plans(site):
    topic = site.topic([1], kib=512)
    filler = site.topic([4])
    plan = site.plan("--remove-brokers", 1, "--to-brokers", 4, "--topics", topic, "--goals", "none")
    site.fill(filler, 0, 8 << 10)
    said = site.apply(plan, "--yes", "--capacity", "16MiB", "--max-disk", "50%", status=3)
    assert "(disk space)" in said and "broker 4" in said
    assert site.lists(topic) == [[1]]


def test_f07_an_arrival_goes_to_its_directory_unless_that_has_filled_meanwhile(site):
    filler = site.topic([4])
    filling = site.logs(4, filler)[0].directory
    (roomy,) = {site.directory(4, 1), site.directory(4, 2)} - {filling}
    topic = site.topic([1], [1], [1], kib=1024)
    places = enumerate((roomy, roomy, filling))
    plan = site.file(*({"topic": topic, "partition": i, "replicas": [4], "log_dirs": [d]} for i, d in places))

    run = site.start(plan, "--yes", "--concurrency", 1, "--capacity", "16MiB", *CRAWL)
    site.copying(4, topic)
    site.fill(filler, 0, 7680)  # Of the directory's 8 MiB.
    site.apply(*FAST)
    run.ends(3)
    (skipped,) = site.status()["skipped"]
    assert skipped["partition"] == 2 and f"log directory {filling} of broker 4" in skipped["why"]
    site.settles(topic, [4], [4], [1])
    assert [log.directory for log in site.logs(4, topic)] == [roomy, roomy]


def test_f09_f11_f12_a_move_is_throttled_from_its_start_until_the_brokers_last_one_ends(site):
    small = site.topic([1, 2])
    large = site.topic([1, 2], kib=1024, name="east.checkpoints.internal")
    plan = site.file((small, 0, [2, 3]), (large, 0, [2, 3]))
    assert "/s" in site.apply(plan, "--yes", "--throttle", "10000", status=2)

    run = site.start(plan, "--yes", *CRAWL)
    run.says("1,024 bytes a second")
    assert "about 17m" in run.output
    wait_until(
        lambda: (site.status()["execution"] or {}).get("done") == 1 and site.moving(), "the small move"
    )
    site.settles(small, [2, 3])
    throttles = site.throttles()
    assert set(throttles[large][LEADER_LIST].split(",")) >= {"0:1", "0:2"}
    assert throttles[large][FOLLOWER_LIST] == "0:3"
    assert throttles[1][LEADER_RATE] == throttles[2][LEADER_RATE] == throttles[3][FOLLOWER_RATE] == "1024"
    assert f"{FOLLOWER_RATE}=1024" in site.cluster.tool("configs", "--describe", "--broker", "3")
    assert site.moving() == {(large, 0): [3]}
    assert sum(log.size for log in site.logs(3, large)) < MIB / 2

    site.apply(*FAST)
    run.ends()
    site.settles(large, [2, 3])
    site.leaves_throttles({})


def test_f15_a_topic_that_is_deleted_or_made_anew_in_mid_run_is_skipped(site):
    first = site.topic([1], kib=1024)
    deleted, remade, last = site.topic([1], kib=8), site.topic([1], [1], kib=8), site.topic([1], kib=8)
    entries = [(first, 0), (deleted, 0), (remade, 0), (remade, 1), (last, 0)]
    run = site.start(site.file(*((*entry, [2]) for entry in entries)), "--yes", "--concurrency", 1, *CRAWL)
    site.copying(2, first)
    site.cluster.delete_topic(deleted)
    site.cluster.delete_topic(remade)
    site.cluster.create_topic(remade, replicas=[[1]])
    site.apply(*FAST)

    assert f"{deleted}-0 was skipped" in run.ends(3)
    assert sorted((s["topic"], s["partition"]) for s in site.status()["skipped"]) == sorted(entries[1:4])
    assert [site.lists(topic) for topic in (first, remade, last)] == [[[2]], [[1]], [[2]]]
    site.leaves_throttles({})


def test_f17_the_leader_follows_the_list(site):
    moved = site.topic([1, 2], kib=64)
    site.apply(site.file((moved, 0, [3, 1])), "--yes")
    site.settles(moved, [3, 1])

    led = site.topic(*[[1, 2]] * 20)
    site.fill(led, 0, 64)
    left_out = site.topic([1, 2])
    plan = site.plan("--demote-brokers", 1, "--topics", led, "--goals", "none")
    said = site.apply(plan, "--yes", status=3)
    assert "20 partitions, with 0 replicas to copy (0 B)" in said and "broker 1 still leads" in said
    site.settles(left_out, [1, 2])
    site.settles(led, *[[2, 1]] * 20)
    assert site.marks() == [(1, "demoted")]
