"""`weir check` on a real cluster, beside Kafka's own filters, and its commands run by a shell."""

import json
import os
import shlex
import subprocess
from typing import Any

from support import wire
from support.applying import SMALL_FETCHES, Site
from support.cluster import FOLLOWER_LIST, FOLLOWER_RATE
from support.program import WEIR
from support.waiting import wait_until

Report = dict[str, Any]

SPEC = {
    "brokers": 4,
    "racks": "abca",
    "voters": 3,
    "properties": {
        **SMALL_FETCHES,
        "min.insync.replicas": 2,
        "transaction.state.log.min.isr": 2,
        "log.initial.task.delay.ms": 86_400_000,  # So that a test can see what retention would delete.
    },
}
FILTERS = {
    "unavailable": "--unavailable-partitions",
    "underMinIsr": "--under-min-isr-partitions",
    "atMinIsr": "--at-min-isr-partitions",
    "underReplicated": "--under-replicated-partitions",
}
STATUSES = {"page": 3, "incomplete": 1, "warn": 0, "ok": 0}
TOOLS = ("configs", "consumer-groups", "leader-election", "reassign-partitions")


def check(site: Site, *args: object) -> Report:
    """However full this machine's disk is."""
    done = site.weir("check", "--json", "--ignore", "disk-full", *args, status=None)
    assert done.stdout, done.stderr
    report: Report = json.loads(done.stdout)
    assert done.returncode == STATUSES[report["status"]]
    return report


def findings(report: Report) -> dict[str, dict[str, Any]]:
    return {each["id"]: each for each in report["findings"]}


def alarms(report: Report) -> dict[str, str]:
    """The levels of those that page or warn, or may hide a page."""
    return {
        each["id"]: each["level"]
        for each in report["findings"]
        if each["level"] in ("page", "warn") or each.get("mayHidePage")
    }


def shows(site: Site, expected: dict[str, str], *args: object) -> Report:
    """The first report with just these alarms."""

    def probe() -> Report:
        report = check(site, *args)
        assert alarms(report) == expected, report["findings"]
        return report

    return wait_until(probe, f"the findings {expected}")


def counts_agree(site: Site) -> dict[str, int]:
    """With kafka-topics, in a cluster that has come to rest."""
    counts = {
        key: site.cluster.tool("topics", "--describe", flag).count("Partition:")
        for key, flag in FILTERS.items()
    }
    wait_until(lambda: counts.items() <= check(site)["counts"].items(), f"the counts {counts}")
    return counts


def move_slowly(site: Site, topic: str, rate: int) -> None:
    """From broker 1 to broker 4, as another tool would."""
    cluster = site.cluster
    cluster.set_topic_configs(topic, {FOLLOWER_LIST: "0:4"})
    site.set_rates(4, {FOLLOWER_RATE: rate})
    wire.reassign(cluster.address(), topic, 0, [4, 2, 3])
    wait_until(lambda: len(cluster.partitions(topic)[0].replicas) == 4, "the move")


def run_fix(site: Site, finding: dict[str, Any]) -> None:
    """As a user who pastes the command, and agrees to the plan."""
    programs = {f"kafka-{name}": f'{shlex.join(site.cluster.kafka.tool(name, []))} "$@"' for name in TOOLS}
    programs["weir"] = (
        'case "$1 $2" in plan*) set -- "$@" --max-disk 100% ;; "apply fix.json") set -- "$@" --yes ;; esac; '
        f'{shlex.quote(str(WEIR))} "$@"'
    )
    for name, script in programs.items():
        (site.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (site.folder / name).chmod(0o755)
    done = subprocess.run(
        ["bash", "-ec", finding["command"]],
        cwd=site.folder,
        env={**os.environ, "PATH": f"{site.folder}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, (finding["command"], done.stdout, done.stderr)
