"""Several hosts that form one cluster."""

import json
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from support import wire
from support.cluster import Cluster, unique
from support.echo import WITH_ECHO
from support.host import STATE_TOPIC_KEY, Host
from support.waiting import wait_until


class Hosts:
    """`members` are those that a test expects to be in the cluster. All have the plugin `echo`."""

    def __init__(
        self,
        serve: Callable[..., Host],
        kafka: Cluster,
        count: int,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self._serve, self._kafka = serve, kafka
        self.settings = {STATE_TOPIC_KEY: unique("state"), "coordinator.cluster": "weir", **(settings or {})}
        self.members: list[Host] = []
        for _ in range(count):
            self.add()

    def add(self, settings: Mapping[str, object] | None = None) -> Host:
        host = self._serve(kafka=self._kafka, env=WITH_ECHO, settings=self.settings | dict(settings or {}))
        self.members.append(host)
        self.await_agreement()
        return host

    def await_agreement(self, timeout: float = 60) -> None:
        """Until each member lists exactly the members, with one leader and the same tasks."""

        def agreed() -> bool:
            views = [
                [(each["instance"], each["leader"], each["tasks"]) for each in host.get("/hosts")["hosts"]]
                for host in self.members
            ]
            assert {view[0] for view in views[0]} == set(map(instance, self.members)), views[0]
            assert sum(view[1] for view in views[0]) == 1, views[0]
            return all(view == views[0] for view in views)

        wait_until(agreed, "the hosts to agree", timeout)

    def await_group(self) -> None:
        """Until Kafka's group is stable with all members, and the owner of partition 0 leads."""
        group = f"weir-hosts-{self.settings['coordinator.cluster']}@{self.settings[STATE_TOPIC_KEY]}"

        def formed() -> bool:
            owners = wire.group_members(self._kafka.address(), group)
            assert set(owners) == {f"weir-host-{instance(host)}" for host in self.members}, owners
            return owners[f"weir-host-{instance(self.leader())}"] > 0

        wait_until(formed, "the hosts' group")

    def entry(self, host: Host) -> Any:
        """What the first member's /hosts says of it."""
        [found] = [
            each for each in self.members[0].get("/hosts")["hosts"] if each["instance"] == instance(host)
        ]
        return found

    def leader(self) -> Host:
        leaders = [host for host in self.members if self.entry(host)["leader"]]
        assert len(leaders) == 1, leaders
        return leaders[0]

    def runners(self, name: str) -> list[Host]:
        return [host for host in self.members if name in running(host).values()]

    def await_running(self, counts: Mapping[str, int], timeout: float = 60) -> None:
        """Until the members have that many tasks of each datastream, and all of them healthy."""

        def reached() -> bool:
            names = [name for host in self.members for name in running(host).values()]
            assert {name: names.count(name) for name in counts} == counts, names
            statuses = [self.members[0].status(name) for name, count in counts.items() if count]
            assert all(status["healthy"] for status in statuses), statuses
            return True

        wait_until(reached, f"the tasks {counts}", timeout)


def instance(host: Host) -> str:
    return str(host.get("/health")["instanceName"])


def running(host: Host) -> dict[str, str]:
    """The datastream of each task that the process itself says it has."""
    connectors = host.get("/health")["connectors"]
    return {task["name"]: task["datastreams"] for connector in connectors for task in connector["tasks"]}


def all_status(host: Host, connector: str, subquery: str) -> Any:
    """The reply's one element, with its `status` parsed."""
    query = {"q": "allStatus", "type": "connector", "scope": connector, "content": subquery}
    [element] = host.get(f"/diag?{urlencode(query)}")["elements"]
    return element | {"status": json.loads(element["status"])}


@contextmanager
def frozen(host: Host) -> Iterator[None]:
    host.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        host.process.send_signal(signal.SIGCONT)
