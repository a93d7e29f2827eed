from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest
from support import Cluster, Host, Spec, shared, unique
from support.copying import Rig
from support.program import keep_logins_local

keep_logins_local()


def shared_cluster(name: str, folders: pytest.TempPathFactory) -> Iterator[Cluster]:
    """The one that ctest started, or else one for this run of pytest alone."""
    if cluster := shared.running(name):
        yield cluster
    else:
        with shared.launch(folders.mktemp(name)) as cluster:
            yield cluster


@pytest.fixture(scope="session")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    """One broker that other tests use too: take `unique` names, and never stop it."""
    yield from shared_cluster("main", tmp_path_factory)


@pytest.fixture(scope="session")
def other_kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    yield from shared_cluster("other", tmp_path_factory)


@pytest.fixture(scope="module")
def own_kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Cluster]]:
    """Starts a cluster from the fields of `Spec`, which lasts to the end of the test file."""
    base = tmp_path_factory.mktemp("clusters")  # Here, because the factory is not safe in threads.
    with ExitStack() as clusters:
        yield lambda **spec: clusters.enter_context(Cluster.launch(base / unique("kafka"), Spec(**spec)))


@pytest.fixture(scope="module")
def clean_kafka(own_kafka: Callable[..., Cluster]) -> Callable[..., Cluster]:
    """As `own_kafka`, but a later call with the same fields resets that cluster and returns it again."""
    clusters: dict[str, Cluster] = {}

    def get(**spec: Any) -> Cluster:
        if (key := repr(spec)) in clusters:
            clusters[key].reset()
        else:
            clusters[key] = own_kafka(**spec)
        return clusters[key]

    return get


@contextmanager
def serving() -> Iterator[Callable[..., Host]]:
    with ExitStack() as hosts:

        def start(*args: object, ready: bool = True, **options: Any) -> Host:
            host = Host(*args, **options)
            hosts.callback(host.close, show_log=True)
            return host.start(ready=ready)

        yield start


@pytest.fixture
def serve() -> Iterator[Callable[..., Host]]:
    """Starts a `Host` from its arguments. pytest shows its log if the test fails."""
    with serving() as start:
        yield start


@pytest.fixture
def rig(kafka: Cluster, other_kafka: Cluster) -> Iterator[Rig]:
    """Copies from one shared broker to the other. Its topics go, once its hosts can make none anew."""
    with serving() as start:
        yield (made := Rig(start, kafka, other_kafka))
    for cluster in (kafka, other_kafka):
        for topic in filter(cluster.partitions, made.topics):
            cluster.delete_topic(topic)
