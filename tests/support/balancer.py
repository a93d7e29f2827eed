"""A deployed balancer as its users see it, and rounds of metrics written without weir."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from support.cluster import Cluster, unique
from support.host import Host
from support.waiting import now_ms, wait_until

Placement = list[list[int]]


def ring(brokers: int, partitions: int = 48) -> Placement:
    """Two replicas of each partition, spread evenly over brokers 1 to `brokers`."""
    return [[1 + index % brokers, 1 + (index + 1) % brokers] for index in range(partitions)]


def applied(placement: Placement, plan: Any) -> Placement:
    changes = {entry["partition"]: entry["replicas"] for entry in plan["partitions"]}
    return [changes.get(index, replicas) for index, replicas in enumerate(placement)]


def series(
    cluster: str, placement: Placement, *, down: Collection[int] = (), sizes: Sequence[int] = ()
) -> list[str]:
    """One round for brokers 1 to 4 and the topic `t`, without its count and its time."""
    lines = [f'kafka_broker_up{{cluster="{cluster}",broker="{n}"}} {int(n not in down)}' for n in range(1, 5)]
    for index, replicas in enumerate(placement):
        labels = f'cluster="{cluster}",topic="t",partition="{index}"'
        size = sizes[index] if sizes else 10**9
        lines.append(f'kafka_partition_info{{{labels},replicas="{",".join(map(str, replicas))}"}} 1')
        lines += [
            f'kafka_replica_size_bytes{{{labels},broker="{n}"}} {size}' for n in replicas if n not in down
        ]
    return lines


@dataclass
class Balancer:
    host: Host
    kafka: Cluster
    name: str
    source: str
    destination: str
    last_stamp: int = 0

    @classmethod
    def deploy(cls, host: Host, kafka: Cluster, settings: Mapping[str, object] | None = None) -> "Balancer":
        """On topics of its own. Its cluster has the datastream's name."""
        name = unique("balancer")
        balancer = cls(host, kafka, name, kafka.create_topic(unique("metrics"), 3), unique("plans"))
        metadata = {f"balancer.{key}": value for key, value in {"intervalMs": 1, **(settings or {})}.items()}
        host.create(name, "balancer", kafka.url(balancer.source), kafka.url(balancer.destination), metadata)
        balancer.wait_for("no-metrics")
        return balancer

    def stamped(self, lines: list[str]) -> list[str]:
        """The series as a complete round that is newer than the last."""
        self.last_stamp = max(self.last_stamp + 1, now_ms())
        count = f'weir_round_series{{cluster="{self.name}"}} {len(lines)}'
        return [f"{line} {self.last_stamp}" for line in [*lines, count]]

    def show(self, placement: Placement, **details: Any) -> None:
        """Writes a round, and waits until the balancer has judged it."""
        lines = self.stamped(series(self.name, placement, **details))
        self.kafka.produce(self.source, lines, "-Xenable.idempotence=false")  # It saves half a second.
        self.wait_for_round(self.last_stamp)

    def wait_for_round(self, since_ms: int) -> None:
        def judged() -> bool:
            state = self.state()
            busy = state["state"] in ("planning", "waiting")
            return state.get("judgedRoundMs", 0) >= since_ms and not busy

        wait_until(judged, "the balancer to judge a round")

    def state(self) -> Any:
        state = self.host.diag("balancer", "balancer_state", datastream=self.name)
        assert state, "the balancer has no task"
        return state

    def wait_for(self, wanted: str, sequence: int | None = None, timeout: float = 60) -> Any:
        def reached() -> Any:
            state = self.state()
            assert state["state"] == wanted, state
            assert sequence is None or state.get("plan", {}).get("sequence") == sequence, state
            return state

        return wait_until(reached, f"the balancer to be {wanted}", timeout)

    def plans(self) -> list[Any]:
        """Every record of the plan topic, read with kcat."""
        return [json.loads(record.value or "") for record in self.kafka.consume(self.destination)]

    def published(self, sequence: int) -> Any:
        """Waits for the topic to end with this sequence, and returns its last record."""

        def arrived() -> Any:
            plans = self.plans()
            assert plans and plans[-1]["plan"]["sequence"] == sequence, self.state()
            return plans[-1]

        return wait_until(arrived, f"plan {sequence}")

    def sequences(self) -> list[int]:
        return [plan["plan"]["sequence"] for plan in self.plans()]

    def route(self, rest: str) -> str:
        return f"/balancer/{self.name}/{rest}"
