"""A deployed executor as its users see it."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from support import wire
from support.cluster import Cluster, lists, unique
from support.host import STATE_TOPIC_KEY, Host, Response
from support.waiting import now_ms, wait_until

# Only the waits are shorter than a user's.
QUICK = {
    "connector.collector.collector.intervalMs": 500,
    "connector.balancer.balancer.intervalMs": 200,
    "connector.balancer.balancer.settleMs": 0,
}


def fill(cluster: Cluster, topic: str, partition: int, records: int) -> None:
    payload = random.Random(partition)
    values = [payload.randbytes(5000).hex() for _ in range(records)]
    cluster.produce(topic, values, "-Xenable.idempotence=false", partition=partition)


@dataclass
class Executor:
    """A deployed executor, and plans for it that are written without weir."""

    host: Host
    cluster: Cluster
    name: str
    source: str
    destination: str

    @classmethod
    def deploy(cls, host: Host, cluster: Cluster, metadata: Mapping[str, object] | None = None) -> "Executor":
        executor = cls(
            host, cluster, unique("executor"), cluster.create_topic(unique("plans")), unique("events")
        )
        executor.create(metadata)
        executor.wait_for("idle")
        return executor

    def create(self, metadata: Mapping[str, object] | None = None) -> None:
        urls = self.cluster.url(self.source), self.cluster.url(self.destination)
        self.host.create(self.name, "executor", *urls, metadata)

    def record(self, sequence: int, topic: str, changes: Mapping[int, list[int]], **summary: Any) -> str:
        before = lists(self.cluster, topic)
        entries = [
            {"topic": topic, "partition": n, "replicas": to, "from": before[n]} for n, to in changes.items()
        ]
        plan = {"formatVersion": 1, "id": f"{sequence:016x}", "cluster": self.cluster.metadata().cluster_id}
        plan |= {"datastream": "b", "sequence": sequence, "createdAtMs": now_ms()} | summary
        return json.dumps({"version": 1, "partitions": entries, "plan": plan})

    def send(self, *records: str) -> None:
        self.cluster.produce(
            self.source, [f"b|{each}" for each in records], "-K|", "-Xenable.idempotence=false"
        )

    def publish(self, sequence: int, topic: str, changes: Mapping[int, list[int]], **summary: Any) -> None:
        self.send(self.record(sequence, topic, changes, **summary))

    def flags(self) -> list[str]:
        """With which a command meets this host's state."""
        state_topic = f"{STATE_TOPIC_KEY}={self.host.state_topic}"
        return ["--bootstrap-server", self.cluster.bootstrap, "--override", state_topic]

    def state(self) -> Any:
        return self.host.get(f"/executor/{self.name}")

    def post(self, action: str, body: object = None) -> Response:
        return self.host.request("POST", f"/executor/{self.name}?action={action}", body)

    def act(self, action: str, body: object = None) -> Any:
        return self.host.call("POST", f"/executor/{self.name}?action={action}", body)

    def refuses(self, action: str, sequence: int, words: str) -> None:
        reply = self.post(action, {"sequence": sequence})
        assert reply.status == 409 and words in reply.text, reply.text

    def wait_for(self, wanted: str, sequence: int | None = None, plan: str | None = None) -> Any:
        def reached() -> Any:
            state = self.state()
            assert state["state"] == wanted, state
            newest = state["plan"] or {}
            assert sequence is None or newest.get("sequence") == sequence, state
            assert plan is None or newest.get("state") == plan, state
            return state

        return wait_until(reached, f"the executor to be {wanted}", 90)

    def wait_for_copy(self, topic: str) -> None:
        def copying() -> bool:
            adding = wire.reassignments(self.cluster.address()).get((topic, 0), [])
            return any(
                log.topic == topic and log.size for n in adding for log in wire.logs(self.cluster.address(n))
            )

        wait_until(copying, "a copy to be under way")

    def events(self, until: str) -> list[tuple[str, int]]:
        """Each event and its plan's sequence, less those of progress, once the last is `until`."""

        def read() -> list[tuple[str, int]]:
            events = [json.loads(record.value or "") for record in self.cluster.consume(self.destination)]
            assert all(event["version"] == 1 and event["datastream"] == self.name for event in events)
            found = [(e["event"], e["plan"]["sequence"]) for e in events if e["event"] != "progress"]
            assert found and found[-1][0] == until, found
            return found

        return wait_until(read, f"the event {until}")

    def gauge(self, name: str) -> float:
        return float(self.host.metrics()[f"executor.ExecutorTask.{self.name}.{name}"])

    def wait_for_gauge(self, name: str, value: float) -> None:
        wait_until(lambda: self.gauge(name) == value, f"{name} to be {value}")


def heavy_topic(cluster: Cluster, replicas: Sequence[int] = (1, 2)) -> str:
    """One partition that takes minutes to copy at the slow throttle."""
    topic = cluster.create_topic(unique("heavy"), replicas=[replicas])
    fill(cluster, topic, 0, 600)
    return topic


def rates(cluster: Cluster) -> set[str]:
    """The throttle rates that any running broker has."""
    own = [wire.own_configs(cluster.address(n), wire.BROKER, str(n)) for n in cluster.running()]
    return {value for configs in own for key, value in configs.items() if "throttled" in key}
