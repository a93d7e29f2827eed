"""scripts/kafka as a user runs it, and the admin client on a cluster that loses brokers."""

import json
import os
import signal
import subprocess
import sys
import zipfile

import pytest
from support import ROOT, Cluster, wait_until, weir
from support.jvm import TOOLS


def script(*args, status=0):
    done = subprocess.run([ROOT / "scripts/kafka", *map(str, args)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    script("down", "--dir", tmp_path)


def test_any_broker_can_stop_freeze_and_return(folder):
    servers = script("up", "--dir", folder, "--racks", "a,b", "--log-dirs", 2).splitlines()[-1]
    cluster = Cluster(folder)
    cluster.create_topic("orders", replicas=[[1, 2]])
    assert "Replicas: 1,2" in script("tool", "topics", "--bootstrap-server", servers, "--describe")
    assert "is running" in script("up", "--dir", folder, status=1)
    assert "no broker 3" in script("stop", 3, "--dir", folder, status=1)

    def brokers():
        found = json.loads(weir("snapshot", "--bootstrap-server", servers).stdout)["brokers"]
        return [(each["id"], each["alive"], each.get("rack"), len(each.get("logDirs", []))) for each in found]

    both = [(1, True, "a", 2), (2, True, "b", 2)]
    assert brokers() == both
    script("stop", 1, "--dir", folder)
    rack = None if cluster.version.startswith("3.") else "a"  # Only Kafka 4 describes a fenced broker.
    wait_until(lambda: brokers() == [(1, False, rack, 0), both[1]], "broker 1 to be down")
    script("start", 1, "--dir", folder)
    wait_until(lambda: brokers() == both, "broker 1 to be back")

    os.kill(cluster.pid(2), signal.SIGSTOP)  # It accepts connections and never answers.
    assert brokers()[0] == both[0]

    script("down", "--dir", folder)
    assert [cluster.pid(node) for node in (1, 2, 1000)] == [None] * 3


def test_a_tests_cluster_ends_when_the_test_is_killed(folder):
    code = "import os, pathlib, sys; from support import Cluster, Spec\n"
    code += "cluster = Cluster.launch(pathlib.Path(sys.argv[1]), Spec()); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-B", "-c", code, folder], cwd=ROOT / "tests").returncode == -9
    wait_until(lambda: not Cluster(folder).running(), "the broker to end")


def test_a_broker_that_cannot_start_shows_its_reason(folder):
    assert "num.io.threads" in script("up", "--dir", folder, "--property", "num.io.threads=many", status=1)


def test_every_tool_is_in_this_release(kafka):
    classes = set()
    for jar in (kafka.kafka.home / "libs").glob("*.jar"):
        with zipfile.ZipFile(jar) as archive:
            classes.update(archive.namelist())
    for name in TOOLS:
        assert kafka.kafka.tool(name, [])[-1].replace(".", "/") + ".class" in classes
