"""The three connectors after a broker dies, their state is lost, or a stray plan arrives."""

import json
import os
import re
import subprocess
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import Cluster, Host, unique, wait_until, weir, wire
from support.balancer import Balancer
from support.cluster import lists
from support.executor import QUICK, Executor, fill, heavy_topic, rates
from support.program import ROOT, WEIR
from support.waiting import now_ms

Serve = Callable[..., Host]
AUTO = {"executor.mode": "auto"}


@pytest.fixture
def cluster(clean_kafka: Callable[..., Cluster]) -> Cluster:
    return clean_kafka(brokers=4, properties={"replica.fetch.max.bytes": 200_000})


def deploy_balancer(host: Host, cluster: Cluster, topic: str, **settings: object) -> Balancer:
    """It levels the replicas of that topic alone."""
    balancer = Balancer(host, cluster, "balancer", unique("metrics"), unique("plans"))
    given = {"topics": topic, "goals": "topic-replicas", "maxDisk": "100%", **settings}
    metadata = {f"balancer.{key}": value for key, value in given.items()}
    host.create("collector", "collector", cluster.url(".*"), cluster.url(balancer.source))
    host.create(
        "balancer", "balancer", cluster.url(balancer.source), cluster.url(balancer.destination), metadata
    )
    return balancer


def deploy_executor(balancer: Balancer, metadata: Mapping[str, object] | None = None) -> Executor:
    executor = Executor(balancer.host, balancer.kafka, "executor", balancer.destination, unique("events"))
    executor.create(metadata)
    return executor


def reconfigure(host: Host, name: str, settings: Mapping[str, str]) -> None:
    stream = host.get(f"/datastream/{name}")
    host.call("PUT", f"/datastream/{name}", stream | {"metadata": stream["metadata"] | dict(settings)})


def holders(cluster: Cluster, topic: str) -> set[int]:
    return {broker for replicas in lists(cluster, topic) for broker in replicas}


@contextmanager
def stopped(cluster: Cluster, broker: int) -> Iterator[None]:
    cluster.stop(broker)
    try:
        yield
    finally:
        cluster.start(broker)


def test_a_rejected_routine_plan_does_not_hold_back_healing(cluster: Cluster, serve: Serve) -> None:
    topic = cluster.create_topic(unique("orders"), replicas=[[1, 2]] * 7 + [[1, 4]])
    host = serve(kafka=cluster, settings=QUICK)
    executor = deploy_executor(deploy_balancer(host, cluster, topic, healAfterMs=1))
    executor.wait_for("awaiting-approval", 1)
    executor.act("reject", {"sequence": 1})
    reconfigure(host, "executor", AUTO)
    with stopped(cluster, 4):
        wait_until(lambda: 4 not in holders(cluster, topic), "healing")
        assert lists(cluster, topic)[:7] == [[1, 2]] * 7, "the rejected moves came with it"
    wait_until(lambda: "rejected" in executor.wait_for("awaiting-approval")["why"], "the next routine plan")


def test_a_stalled_run_does_not_hold_back_healing(cluster: Cluster, serve: Serve, tmp_path: Path) -> None:
    """A run of `weir apply` has been killed. One move keeps the broker that dies, and one needs it."""
    topic = cluster.create_topic(unique("orders"), replicas=[[1, 4], [4, 2]])
    alone = cluster.create_topic(unique("alone"), replicas=[[4]])
    for name in (topic, alone):
        fill(cluster, name, 0, 600)
    host = serve(kafka=cluster, settings=QUICK)
    executor = deploy_executor(deploy_balancer(host, cluster, topic, healAfterMs=1, goals="none"), AUTO)
    moves = tmp_path / "moves.json"
    targets = {topic: [3, 4], alone: [3]}
    entries = [{"topic": name, "partition": 0, "replicas": to} for name, to in targets.items()]
    moves.write_text(json.dumps({"version": 1, "partitions": entries}))
    flags = ["--yes", "--throttle", "1KiB/s", "--stall-after", "1s", "--max-disk", "100%", *executor.flags()]

    def state() -> str:
        run = json.loads(weir("apply", "--status", "--json", *executor.flags(), status=None).stdout)[
            "execution"
        ]
        return str(run["state"]) if run else ""

    with subprocess.Popen([WEIR, "apply", moves, *flags]) as process:
        try:
            wait_until(
                lambda: state() == "stalled" and len(wire.reassignments(cluster.address())) == 2, "the stall"
            )
        finally:
            process.kill()
    with stopped(cluster, 4):
        wait_until(lambda: 4 not in holders(cluster, topic), "healing", 300)  # weir waits two minutes first.
        assert wait_until(lambda: cluster.offsets(topic), "the new leaders") == [600, 0]
        wait_until(lambda: state() == "done", "the end of the healing")
        # Before 4.1 the last replica stays in sync when it is down, so its move can be cancelled.
        left = [] if cluster.partitions(alone)[0].isr else [(alone, 0)]
        assert list(wire.reassignments(cluster.address())) == left
        throttled = cluster.topic_configs(alone)["follower.replication.throttled.replicas"]
        assert (throttled, rates(cluster)) == (("0:3", {"1024"}) if left else ("", set()))
    cluster.delete_topic(alone)
    wait_until(lambda: not rates(cluster), "the throttles to be removed", 180)


def test_a_stray_part_is_reported_and_superseded(cluster: Cluster, serve: Serve) -> None:
    topic = cluster.create_topic(unique("orders"), replicas=[[1, 2]] * 4)
    host = serve(kafka=cluster, settings=QUICK)
    balancer = deploy_balancer(host, cluster, topic)
    executor = deploy_executor(balancer)
    executor.wait_for("awaiting-approval", 1)

    def stray(key: str, sequence: int) -> None:
        record = executor.record(sequence, topic, {0: [3, 2]}, datastream=key, part=1, parts=2)
        cluster.produce(balancer.destination, [record], "-k", key)

    stray("someone", 3)
    stray("balancer", 99)
    executor.wait_for("awaiting-approval", 100)

    host.action("balancer", "pause")
    stray("balancer", 200)
    wait_until(lambda: "missing" in (host.status("executor")["lastError"] or ""), "the executor's report")
    assert not host.status("executor")["healthy"]
    host.action("balancer", "resume")
    executor.act("approve", {"sequence": executor.wait_for("awaiting-approval", 201)["plan"]["sequence"]})
    wait_until(lambda: holders(cluster, topic) == {1, 2, 3, 4}, "the plan to be run")


def test_an_executor_changes_only_its_own_cluster(cluster: Cluster, kafka: Cluster, serve: Serve) -> None:
    topic = cluster.create_topic(unique("orders"), replicas=[[1]])
    host = serve(kafka=kafka, settings={"cluster.east.bootstrap.servers": cluster.bootstrap})
    executor = Executor.deploy(host, kafka, AUTO)
    east = Executor(host, cluster, "", "", "")

    executor.send(east.record(1, topic, {0: [2]}))
    assert cluster.metadata().cluster_id in executor.wait_for("failed")["why"]
    executor.refuses("approve", 1, "executor.cluster")
    executor.send(east.record(2, topic, {0: [2]}, cluster=None))
    wait_until(lambda: "names no cluster" in executor.state()["why"], "the second refusal")
    assert not host.status(executor.name)["healthy"] and lists(cluster, topic) == [[1]]

    reconfigure(host, executor.name, {"executor.cluster": cluster.metadata().cluster_id})
    wait_until(lambda: lists(cluster, topic) == [[2]], "the move")


def run_recipe(step: int, host: Host, cluster: Cluster, folder: Path) -> None:
    """Runs a block of the manual's recipe as it stands, but for the addresses."""
    section = (
        (ROOT / "docs/state.md").read_text().split("## Restore a deleted state topic")[1].split("\n## ")[0]
    )
    script = textwrap.dedent(re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[step])
    script = script.replace("localhost:32311", host.url).replace("k1:9092", cluster.bootstrap)
    env = {**os.environ, "WEIR_URL": host.url, "PATH": f"{WEIR.parent}:{os.environ['PATH']}", "no_proxy": "*"}
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env, check=True, timeout=120)


def test_the_manuals_recipe_restores_marks_and_pauses(cluster: Cluster, serve: Serve, tmp_path: Path) -> None:
    at = ("--bootstrap-server", cluster.bootstrap)
    topic = cluster.create_topic(unique("orders"), replicas=[[1, 2], [2, 3], [3, 1]] * 2)
    host = serve(*at, settings=QUICK)
    weir("broker", "remove", 4, "--forever", *at)
    weir("broker", "demote", 4, "--for", "2h", *at)
    pins = weir("pin", "set", r"later\..*", "--brokers", "1,2", "--json", *at).stdout
    weir("broker", "remove", f"4:{cluster.folder}/node-4/data-1", "--forever", *at)
    balancer = deploy_balancer(host, cluster, topic)
    executor = deploy_executor(balancer, AUTO)
    executor.wait_for("idle")
    for action in ["pause", "resume"] * 2:  # Each raises the collector's epoch.
        host.action("collector", action)
    balancer.wait_for_round(now_ms())
    host.action("executor", "pause")
    marks = json.loads(weir("broker", "list", "--json", *at).stdout)

    cluster.delete_topic("__weir_state")
    wait_until(lambda: not host.status("balancer")["healthy"], "the host to notice")
    run_recipe(0, host, cluster, tmp_path)
    host.restart()
    run_recipe(1, host, cluster, tmp_path)

    assert host.get("/datastream/executor")["Status"] == "PAUSED"
    assert weir("pin", "list", "--json", *at).stdout == pins
    demoted, removed, directory = json.loads(weir("broker", "list", "--json", *at).stdout)
    assert (directory["mark"], directory["dir"]) == ("dir-removed", marks[2]["dir"])
    assert (removed["id"], removed["mark"], removed["untilMs"]) == (4, "removed", None)
    assert demoted["mark"] == "demoted" and abs(demoted["untilMs"] - marks[0]["untilMs"]) < 60_000
    balancer.wait_for_round(now_ms())
    assert balancer.state()["fencedRecords"] == 0

    # The first plan waits for a person, and later ones do not.
    host.action("executor", "resume")
    weir("broker", "restore", 4, *at)
    state = executor.wait_for("awaiting-approval")
    assert "state was lost" in state["why"] and holders(cluster, topic) == {1, 2, 3}
    executor.act("approve", {"sequence": state["plan"]["sequence"]})
    wait_until(lambda: 4 in holders(cluster, topic), "the approved plan")
    executor.wait_for("idle", plan="empty")
    weir("broker", "remove", 4, *at)
    wait_until(lambda: 4 not in holders(cluster, topic), "the next plan")


@pytest.mark.parametrize("lost", ["the host's", "the cluster's"])
def test_an_executor_that_is_deployed_again_knows_of_its_lost_state(
    cluster: Cluster, kafka: Cluster, serve: Serve, lost: str
) -> None:
    """From the user's own file, with no marks and no saved datastream."""
    topic = cluster.create_topic(unique("orders"), replicas=[[1]])
    host = serve(kafka=cluster if lost == "the host's" else kafka)
    executor = Executor.deploy(host, cluster, AUTO)
    if lost == "the cluster's":
        executor.publish(1, topic, {0: [2]})
        executor.wait_for("idle", 1, "done")
    before = lists(cluster, topic)

    assert host.terminate() == 0
    cluster.delete_topic(host.state_topic)
    executor.publish(2, topic, {0: [3]})
    host.start()
    if lost == "the host's":
        executor.create(AUTO)
    assert "state was lost" in executor.wait_for("awaiting-approval", 2)["why"]
    wait_until(lambda: not host.status(executor.name)["healthy"], "the executor to be unhealthy")
    assert lists(cluster, topic) == before


def test_a_restored_executor_removes_its_lost_runs_throttles(cluster: Cluster, serve: Serve) -> None:
    topic = heavy_topic(cluster, [1])
    host = serve(kafka=cluster)
    executor = Executor.deploy(host, cluster, AUTO | {"executor.throttle": "11KiB/s"})
    executor.publish(1, topic, {0: [2]})
    executor.wait_for_copy(topic)
    host.kill()
    cluster.delete_topic(host.state_topic)
    host.start()
    executor.create(AUTO)
    wait_until(lambda: "left throttles" in (host.status(executor.name)["lastError"] or ""), "the report")
    assert "11264" in rates(cluster)

    wire.reassign(cluster.address(), topic, 0, [1])
    wait_until(lambda: "11264" not in rates(cluster), "the rates to go")
    wait_until(lambda: not cluster.own_topic_configs(topic), "the lists to go")
    assert executor.state()["execution"] is None
