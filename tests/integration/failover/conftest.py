from collections.abc import Iterator

import pytest
from support import Cluster
from support.applications import Applications


@pytest.fixture(scope="module")
def apps(kafka: Cluster, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Applications]:
    with Applications(kafka, tmp_path_factory.mktemp("apps")) as started:
        yield started
