"""`weir apply` on two brokers that lack or refuse what it needs, as managed services do."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest
from support import Cluster
from support.applying import FAST, Site
from support.stand_in import MOVES, Service, ServiceProxy, rules_policy

Apply = Callable[..., str]


@pytest.fixture(scope="module")
def brokers(own_kafka, tmp_path_factory) -> Iterator[tuple[Cluster, list[ServiceProxy], Path]]:
    with ServiceProxy() as first, ServiceProxy() as second:
        with rules_policy(tmp_path_factory.mktemp("policy")) as (properties, rules):
            cluster = own_kafka(brokers=2, relays={1: first, 2: second}, properties=properties)
        yield cluster, [first, second], rules


@pytest.fixture
def site(brokers, tmp_path: Path) -> Iterator[Site]:
    brokers[0].reset()
    with closing(Site(brokers[0], tmp_path)) as opened:
        yield opened


@pytest.fixture
def apply(brokers, site: Site) -> Apply:
    _, proxies, rules = brokers

    def play(service: Service) -> None:
        rules.write_text("".join(rule + "\n" for rule in service.rules))
        for proxy in proxies:
            proxy.service = service

    def run(service: Service, file: Path, status: int) -> str:
        play(service)
        try:
            return " ".join(site.start(file, "--yes", *FAST, via=proxies[0].address).ends(status).split())
        finally:
            play(Service())
            assert not any(proxy.refused for proxy in proxies)

    return run


def test_without_reassignments_or_a_way_to_throttle_nothing_is_changed(site, apply):
    topic = site.topic([1])
    before = site.cluster.metadata().topics
    for named, others in {"AlterPartitionReassignments": MOVES, "IncrementalAlterConfigs": []}.items():
        assert named in apply(Service(missing=[named, *others]), site.file((topic, 0, [2])), status=1)
        assert site.cluster.metadata().topics == before and not site.throttles()


@pytest.mark.parametrize("refused", [".*throttled.rate", ".*throttled.*"])
def test_no_replica_is_copied_where_throttles_are_refused(refused, site, apply):
    moved, led = site.topic([1], kib=8), site.topic([1, 2])
    said = apply(Service([f"{refused} never"]), site.file((moved, 0, [2]), (led, 0, [2, 1])), status=3)
    assert "its throttle cannot be set: Not on this plan" in said
    site.settles(moved, [1])
    site.settles(led, [2, 1])
    site.leaves_throttles({})


def test_without_elections_replicas_move_and_each_leader_that_stays_is_named(site, apply):
    moved, led = site.topic([1], kib=8), site.topic([1, 2])
    said = apply(Service(missing=["ElectLeaders"]), site.file((moved, 0, [2]), (led, 0, [2, 1])), status=3)
    assert f"{led}-0" in said and "broker 2 did not become its leader" in said and "ElectLeaders" in said
    site.settles(moved, [2])
    assert [(each.replicas, each.leader) for each in site.cluster.partitions(led)] == [([2, 1], 1)]
    site.leaves_throttles({})
