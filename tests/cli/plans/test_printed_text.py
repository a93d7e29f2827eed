"""Names and paths reach the terminal as text, and printed commands can be pasted."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from support import weir

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
ODD = "\x9b2J\x7f"


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    dirs = [{"path": f"/{name}{ODD}", "capacityBytes": 10**12, "freeBytes": 10**12} for name in "ab"]
    brokers = [
        {"id": n, "rack": f"r{n % 2}{ODD}", "capacityBytes": 10**12, "freeBytes": n * 2 * 10**11}
        for n in range(1, 5)
    ]
    brokers[3]["logDirs"] = dirs
    partitions = [{"partition": n, "replicas": [1, 2], "sizeBytes": 10**11} for n in range(4)]
    topics = [{"name": f"t{ODD}", "minIsr": 2, "uncleanElection": True, "partitions": partitions}]
    (tmp_path / "cluster").write_text(json.dumps({"cluster": ODD, "brokers": brokers, "topics": topics}))
    entry = {"topic": f"t{ODD}", "partition": 0, "replicas": [2, 4], "log_dirs": ["any", "/\x1b[2J"]}
    (tmp_path / "moves").write_text(json.dumps({"partitions": [entry]}))
    (tmp_path / "twice").write_text(json.dumps({"topics": topics * 2}))
    return tmp_path


@pytest.mark.parametrize("name", ["a b;c.json", "it's $(id).json", "-x.json", "a\x1b[2J\n.json"])
def test_the_printed_command_names_the_plan(folder: Path, name: str) -> None:
    report = weir("plan", "-i", "cluster", f"--output={name}", cwd=folder).stdout
    assert not CONTROLS.search(report)
    command = report.split("To run it: ")[1]
    words = subprocess.check_output(
        ["bash", "-c", f'weir() {{ printf "%s\\0" "$@"; }}; {command}'], text=True, cwd=folder
    )
    assert words.split("\0") == [
        "apply",
        f"./{name}" if name[0] == "-" else name,
        "--bootstrap-server",
        "HOST:PORT",
        "",
    ]


def test_the_printed_command_keeps_the_login(folder: Path) -> None:
    (folder / "my login").write_text("client.id=ops\n")
    report = weir("plan", "-i", "cluster", "--command-config", "my login", "-o", "p", cwd=folder).stdout
    assert report.endswith("weir apply p --bootstrap-server HOST:PORT --command-config 'my login'\n")


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("plan -i cluster", 0),
        ("plan -i cluster --json", 0),
        ("plan -i cluster --rack 1=\x1b[2J", 0),
        ("snapshot -i cluster", 0),
        ("snapshot -i twice", 2),
        ("snapshot -i no\x1b[2Jfile", 2),
        ("verify moves -i cluster", 3),
        ("verify moves -i cluster --json", 3),
        ("resilience -i cluster --require available", 3),
        ("resilience -i cluster --json", 0),
        ("resilience --layout \x1b[2J=2,b=2 --replication-factor 3 --min-isr 2", 0),
        ("rebalance -i cluster --topics .* --brokers -2 --out-file \x1b[2J --ignore-warns", 0),
    ],
)
def test_no_control_character_is_printed(folder: Path, command: str, status: int) -> None:
    done = weir(*command.split(" "), cwd=folder, status=status)
    assert "2J" in done.stdout + done.stderr
    assert not CONTROLS.search(done.stdout + done.stderr)
