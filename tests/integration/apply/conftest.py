from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from support import Cluster
from support.applying import Site


@pytest.fixture
def site(cluster: Cluster, tmp_path: Path) -> Iterator[Site]:
    with closing(Site(cluster, tmp_path)) as opened:
        yield opened
