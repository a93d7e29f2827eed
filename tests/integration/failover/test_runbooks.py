"""The commands of docs/failover.md, taken from the page, with Java's producers and consumers live."""

import json
import os
import re
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from support import ROOT, WEIR, Cluster, Host, unique, wait_until
from support.applications import (
    Applications,
    logged,
    mirror_maker,
    numbers_in,
    skipped_and_repeated,
)
from support.copying import PREFIX, Copy, Serve
from support.failover import await_group, stream

APPS = """
apps() {{
  case "$1 $2" in
    "start producers") set -- "producers $3 {topics[0]} {topics[1]} {produced}" ;;
    "start consumers") set -- "consumers $3 {group} {topics[0]},{topics[1]} {consumed}" ;;
  esac
  exec 3<>/dev/tcp/127.0.0.1/{port}
  echo "$*" >&3
  read -r answer <&3
  [ "$answer" = ok ] || {{ echo "$answer" >&2; return 1; }}
}}
"""


class Runbook:
    """One section's blocks of commands, in order. Only names and addresses are replaced."""

    def __init__(self, title: str, east: Cluster, west: Cluster, apps: Applications, folder: Path) -> None:
        section = (ROOT / "docs" / "failover.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
        self.blocks = re.findall(r"```sh\n(.*?)```", section, re.S)
        self.east, self.folder = east, folder
        self.name, self.group, self.alias = unique("stream"), unique("billing"), unique("east")
        self.topics = [east.create_topic(unique(stem), 2) for stem in ("orders", "payments")]
        self.produced, self.consumed = folder / "produced", folder / "consumed"
        self.prelude = APPS.format(**vars(self), port=apps.port)
        self.names = {
            "east-to-west": self.name,
            "east:9092": east.bootstrap,
            "west:9092": west.bootstrap,
            "east.": f"{self.alias}.",
            "orders|payments": "|".join(self.topics),
            "billing": self.group,
        }

    def shell(self, commands: str, host: Host | None = None) -> str:
        script = re.sub("|".join(map(re.escape, self.names)), lambda found: self.names[found[0]], commands)
        variables = {
            **os.environ,
            "PATH": f"{WEIR.parent}:{os.environ['PATH']}",
            "WEIR_URL": host.url if host else "",
        }
        done = subprocess.run(
            ["bash", "-ec", self.prelude + script],
            cwd=self.folder,
            env=variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        print(commands, done.stdout, done.stderr)
        assert done.returncode == 0, f"{commands}{done.stdout}{done.stderr}"
        return done.stdout

    def next(self, host: Host) -> str:
        return self.shell(self.blocks.pop(0), host)

    def start_applications(self) -> None:
        self.shell("apps start producers east:9092; apps start consumers east:9092")
        self.await_traffic()

    def await_traffic(self) -> None:
        """Until the consumers have read records that are yet to be written."""
        goal = max(logged(self.produced), default=0) + 200
        wait_until(lambda: max(logged(self.consumed), default=0) > goal, "traffic")

    def finish(self) -> tuple[list[int], list[int]]:
        assert self.blocks == []
        self.await_traffic()
        self.shell("apps stop producers")
        produced = logged(self.produced)
        wait_until(lambda: set(produced[-200:]) <= set(logged(self.consumed)), "the consumers to catch up")
        self.shell("apps stop consumers")
        return produced, logged(self.consumed)


def test_a_migration_and_the_way_back(
    kafka: Cluster, other_kafka: Cluster, serve: Serve, apps: Applications, tmp_path: Path
) -> None:
    book = Runbook("Runbook: a migration", kafka, other_kafka, apps, tmp_path)
    host = serve(kafka=other_kafka)
    book.start_applications()
    book.next(host)
    await_group(host, book.name, book.group, "current")
    assert f"group {book.group} has members" in book.next(host)
    assert "has taken over" in book.next(host)
    book.await_traffic()
    assert "now copies to" in book.next(host)
    book.await_traffic()
    book.next(host)
    produced, consumed = book.finish()
    assert skipped_and_repeated(produced, consumed) == (0, 0)
    assert skipped_and_repeated(produced, numbers_in(kafka, *book.topics)) == (0, 0)


def test_the_loss_of_a_site_with_its_hosts_and_the_way_back(
    own_kafka: Callable[..., Cluster], other_kafka: Cluster, serve: Serve, apps: Applications, tmp_path: Path
) -> None:
    east, west = (
        own_kafka(properties={"transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000}),
        other_kafka,
    )
    book = Runbook("Runbook: the loss of a site", east, west, apps, tmp_path)
    host = serve(kafka=east)
    book.start_applications()
    book.next(host)
    wait_until(lambda: len(west.committed(book.group)) == 4, "the group to follow")
    book.await_traffic()
    host.kill()
    book.await_traffic()  # These records stay behind.
    east.stop(1, kill=True)
    apps.ask("lost")
    copied = set(numbers_in(west, *book.topics))

    printed = book.next(host)
    assert all(f"{topic}-{index} " in printed for topic in book.topics for index in (0, 1))
    book.await_traffic()
    east.start(1)
    host = serve(kafka=west)
    assert "STRANDED IN" in book.next(host)
    stranded = [
        int(json.loads(line)["value"]) for line in (tmp_path / "stranded.jsonl").read_text().splitlines()
    ]
    book.await_traffic()
    book.next(host)
    produced, consumed = book.finish()

    at_east = numbers_in(east, *book.topics)
    assert len(stranded) >= 150 and len(at_east) == len(set(at_east)) and set(produced) <= set(at_east)
    wait_until(lambda: len(numbers_in(west, *book.topics)) >= len(at_east) - len(stranded), "the new copy")
    at_west = numbers_in(west, *book.topics)
    assert skipped_and_repeated(at_east, at_west + stranded) == (0, 0)
    # Only what the group read after weir's last look at it comes again, and no stranded record does.
    assert set(at_west) <= set(consumed)
    assert {number for number, times in Counter(consumed).items() if times > 1} < copied


def test_the_way_over_from_mirror_maker_2(
    kafka: Cluster, other_kafka: Cluster, serve: Serve, apps: Applications, tmp_path: Path
) -> None:
    book = Runbook("The way over from MirrorMaker 2", kafka, other_kafka, apps, tmp_path)
    copies = [f"{book.alias}.{topic}" for topic in book.topics]
    offsets_topic = f"mm2-offsets.{book.alias}.internal"
    host = serve(kafka=other_kafka)

    def refused(prefix: str, words: str) -> None:
        name, settings = unique("refused"), {"mirror.takeOver": offsets_topic, PREFIX: prefix}
        host.create(name, "mirror", kafka.url("|".join(book.topics)), other_kafka.url("*"), settings)
        Copy(host, kafka, other_kafka, "", name, "mirror").await_error(words)
        stream(host, "delete", name)

    book.start_applications()
    flow = {"topics": ",".join(book.topics), "groups": book.group}
    with mirror_maker(tmp_path, book.alias, kafka, other_kafka, flow) as process:
        wait_until(lambda: len(other_kafka.committed(book.group)) == 4, "MirrorMaker 2's group offsets", 180)

        def stored() -> set[str | None]:
            return {
                each.key for each in other_kafka.consume(offsets_topic) if '"cluster"' in (each.key or "")
            }

        wait_until(lambda: len(stored()) == 4, "MirrorMaker 2's own offsets")
        refused(f"{book.alias}.", f"group {book.alias}-mm2 has members. Stop MirrorMaker 2")
        process.kill()  # So it has copied more than its offsets say.
    refused("", f'set {PREFIX} to "{book.alias}."')
    book.await_traffic()
    book.next(host)
    await_group(host, book.name, book.group, "current")
    book.await_traffic()
    book.shell("apps stop consumers")
    wait_until(lambda: len(logged(book.produced)) > len(logged(book.consumed)) + 100, "a lag")
    book.shell("apps stop producers")
    stream(host, "cutover", book.name, "--yes")
    produced = logged(book.produced)
    assert skipped_and_repeated(produced, numbers_in(other_kafka, *copies)) == (0, 0)
    read = logged(book.consumed) + apps.read(other_kafka, book.group, copies)
    assert skipped_and_repeated(produced, read) == (0, 0)

    # The way back undoes the prefix.
    apps.write(other_kafka, copies[0], range(-500, -400))
    apps.read(other_kafka, book.group, copies)
    stream(host, "failback", book.name, "--yes")
    stream(host, "cutover", f"{book.name}-back", "--yes")
    assert skipped_and_repeated([*produced, *range(-500, -400)], numbers_in(kafka, *book.topics)) == (0, 0)
    assert apps.read(kafka, book.group, book.topics) == []
