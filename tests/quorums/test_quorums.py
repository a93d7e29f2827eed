"""Rolls of clusters unlike the usual one: three voters, ZooKeeper, one broker, and ACLs."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from support import Cluster, wait_until, weir
from support.layout import CONTROLLER_ID, write_properties
from support.rolling import Rolls

LISTS = [[1, 2, 3], [2, 3, 1], [3, 1, 2]]
QUICKLY = ("--yes", "--settle", "1s")


def order(rolls: Rolls) -> list[int]:
    return [int(line.split()[0]) for line in rolls.begun()]


def test_three_voters_go_singly_and_the_active_one_last(
    own_kafka: Callable[..., Cluster], tmp_path: Path
) -> None:
    rebalancing = {"auto.leader.rebalance.enable": "true", "leader.imbalance.check.interval.seconds": 1}
    cluster = own_kafka(brokers=3, voters=3, properties=rebalancing)
    cluster.create_topic("orders", replicas=LISTS, configs={"min.insync.replicas": 2})
    with cluster, closing(Rolls(cluster, tmp_path)) as rolls:
        before = rolls.layout()
        rolls.verdict(CONTROLLER_ID, "--wait", "1m", status=0)
        assert [each["class"] for each in rolls.verdict(1, CONTROLLER_ID, status=3)["blockers"]] == ["quorum"]

        (tmp_path / f"hold-{CONTROLLER_ID}").touch()
        run = rolls.start(1, 2, 3, CONTROLLER_ID, "--exec", rolls.restart, *QUICKLY)
        wait_until(lambda: rolls.node(CONTROLLER_ID).get("left"), "the controller to leave", 400)
        assert "1 of 3 controllers" in rolls.weir("broker", "ok-to-stop", 1, status=3)
        (tmp_path / f"hold-{CONTROLLER_ID}").unlink()
        [active] = [line.split()[1] for line in run.ends(0).splitlines() if "the active controller" in line]

        assert sorted(order(rolls)) == [1, 2, 3, CONTROLLER_ID]
        assert (order(rolls)[0], order(rolls)[-1]) == (3, int(active))
        assert {line.split()[1] for line in rolls.begun()} == {"broker", "broker,controller", "controller"}
        rolls.leaves(before)


def test_with_zookeeper_the_controller_goes_last(own_kafka: Callable[..., Cluster], tmp_path: Path) -> None:
    with own_kafka(brokers=3, version="2.8") as cluster, closing(Rolls(cluster, tmp_path)) as rolls:
        cluster.create_topic("orders", replicas=LISTS, configs={"min.insync.replicas": 2})
        before = rolls.layout()
        text = rolls.weir("roll", "--exec", "true", "--timeout", "10s", *QUICKLY, status=1)
        assert "has not restarted" in text
        rolls.weir("roll", "--resume", "--rerun", "--exec", rolls.restart, "--timeout", "5m")
        assert order(rolls) == [2, 3, 1]
        rolls.leaves(before)


def test_a_single_broker_is_rolled_although_it_holds_the_state(
    own_kafka: Callable[..., Cluster], tmp_path: Path
) -> None:
    with own_kafka() as cluster, closing(Rolls(cluster, tmp_path)) as rolls:
        (tmp_path / "hold-1").touch()
        run = rolls.start("--exec", rolls.restart, "--allow-downtime", *QUICKLY)
        run.says("lease is not renewed")
        (tmp_path / "hold-1").unlink()
        run.ends(0)
        assert order(rolls) == [1]


def test_a_missing_acl_makes_the_answer_unknown(own_kafka: Callable[..., Cluster], tmp_path: Path) -> None:
    cluster = own_kafka(brokers=2, secure=True, authorizer=True)
    cluster.create_topic("orders", replicas=[[1, 2]])
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    login = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": f'{module} required username="weir" password="weir-secret";',
    }
    flags = ["--bootstrap-server", cluster.listener("SASL_PLAINTEXT"), "--command-config"]
    flags.append(str(write_properties(tmp_path / "client.properties", login)))

    def answers(answer: str, words: str) -> bool:
        done = weir("broker", "ok-to-stop", 1, "--allow-downtime", "--json", *flags, status=None)
        assert (json.loads(done.stdout)["answer"], done.returncode) == (answer, 0 if answer == "yes" else 3)
        assert words in done.stdout
        return True

    answers("unknown", "Describe on the cluster")
    cluster.allow("weir", "Describe", "Cluster")
    wait_until(lambda: answers("unknown", "cannot see"), "the hidden topic")
    cluster.allow("weir", "Describe", "Topic", "orders")
    wait_until(lambda: answers("unknown", "min.insync.replicas is not known"), "the hidden settings")
    cluster.allow("weir", "DescribeConfigs", "Topic", "orders")
    wait_until(lambda: answers("yes", '"blockers":[]'), "a yes")
    cluster.allow("weir", "Read", "Topic", "__weir_state")
    roll = ("roll", "--exec", "true", "--allow-downtime", "--yes")
    wait_until(lambda: "Alter on" in weir(*roll, *flags, status=1).stderr, "the refusal of a roll")
