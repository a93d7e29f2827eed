"""The sample input files, and what `weir snapshot` reads from them."""

import json

from support.program import FIXTURES, weir

INPUT = FIXTURES / "input"
TOPICS, LOG_DIRS, BROKERS = (f"kafka-4.1/{name}.txt" for name in ("topics", "log-dirs", "api-versions"))
NODE = "prometheus/node-broker2.prom"

LOG_LINES = (
    "SLF4J: Class path contains multiple SLF4J bindings.\n"
    "[2026-03-14 10:00:00,120] WARN Connection to k9:9092 (id: -1 rack: null) failed {retry}\n"
    "\tat org.apache.kafka.clients.NetworkClient.poll(NetworkClient.java:585)\n"
    "%3|1773482400.120|FAIL|rdkafka#producer-1| [thrd:k9:9092/bootstrap]: Connect failed\n"
)


def run(*files, status=0):
    return weir("snapshot", *(arg for file in files for arg in ("-i", file)), cwd=INPUT, status=status)


class Read:
    def __init__(self, *files):
        done = run(*files)
        self.warnings = done.stderr
        self.json = json.loads(done.stdout)
        self.brokers = {broker["id"]: broker for broker in self.json["brokers"]}
        self.topics = {topic["name"]: topic for topic in self.json["topics"]}
        self.partitions = {
            f"{name}-{partition['partition']}": partition
            for name, topic in self.topics.items()
            for partition in topic["partitions"]
        }

    def each_partition(self, key):
        return {name: partition[key] for name, partition in self.partitions.items() if key in partition}

    def each_broker(self, key):
        return {number: broker[key] for number, broker in self.brokers.items() if key in broker}

    def disk(self, broker):
        return self.brokers[broker].get("capacityBytes"), self.brokers[broker].get("freeBytes")


def text(name):
    return (INPUT / name).read_text()


def edited(name, old, new):
    assert old in text(name)
    return text(name).replace(old, new, 1)
