"""A copying datastream's groups, translations and switches, as the tests see them."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from support import wire
from support.cluster import Cluster
from support.copying import Copy
from support.host import Host
from support.program import weir
from support.waiting import wait_until


def stream(host: Host, *words: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    """`weir stream WORDS` on that host."""
    return weir("stream", *words, "--url", host.url, status=status)


def report(copy: Copy, command: str, *flags: object, status: int = 0) -> Any:
    return json.loads(stream(copy.host, command, copy.name, "--json", *flags, status=status).stdout)


def await_group(host: Host, name: str, group: str, state: str, words: str = "") -> None:
    def reached() -> bool:
        rows = {row["group"]: row for row in host.get(f"/datastream/{name}/groups")["groups"]}
        assert group in rows and rows[group]["state"] == state and words in (rows[group]["reason"] or ""), (
            rows
        )
        return True

    wait_until(reached, f"group {group} to be {state}")


def await_offsets(cluster: Cluster, group: str, offsets: dict[tuple[str, int], int]) -> None:
    def reached() -> bool:
        assert cluster.committed(group) == offsets
        return True

    wait_until(reached, f"group {group} to have {offsets}")


@contextmanager
def member(cluster: Cluster, group: str, topic: str) -> Iterator[None]:
    """Within the block the group has a member, which commits nothing."""
    command = ["kcat", "-q", "-b", cluster.bootstrap, "-G", group, "-Xenable.auto.offset.store=false", topic]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: wire.group_members(cluster.address(), group), f"a member of {group}")
            yield
        finally:
            process.terminate()
