"""`weir metrics keys`, and the refusals of `weir metrics publish` that need no Kafka."""

import gzip
import json
from collections import Counter
from pathlib import Path

import pytest
from support import FIXTURES, weir

EXPORTER = FIXTURES / "metrics" / "exporter.prom"
KEYS = ["metrics", "keys", "--partitions", "12", "--salt", "prod", "--time", "2026-03-14T10:30:00Z"]


def listing(schema: str, file: Path = EXPORTER) -> list[list[str]]:
    return [line.split("\t") for line in weir(*KEYS, "-i", file, "--key-schema", schema).stdout.splitlines()]


@pytest.mark.parametrize(
    ("schema", "key"),
    [
        ("A", "prod:20260314"),
        ("B", "prod:20260314:lag_bucket:[broker=1,topic=t]"),
        ("C", "prod:20260314:lag_bucket"),
        ("D", "prod:2026031410"),
    ],
)
def test_lists_a_key_for_each_series_and_keeps_a_histogram_together(schema: str, key: str) -> None:
    rows = listing(schema)
    assert len(rows) == 8
    assert rows[0][0] == key
    assert rows[1] == rows[0]


def test_the_summary_agrees_with_the_listing() -> None:
    summary = json.loads(weir(*KEYS, "-i", EXPORTER, "--json").stdout)
    assert (summary["series"], summary["metrics"]) == (8, 5)
    for row in summary["schemas"]:
        fullest = max(Counter(partition for _, partition in listing(row["schema"])).values())
        assert row["fullestOverMean"] == pytest.approx(fullest / (8 / 12))
    assert [row["partitionsPerQuery"] for row in summary["schemas"]] == [1, 12, 1, 1]
    assert "12.00x" in weir(*KEYS, "-i", EXPORTER).stdout


def test_a_sample_gives_its_own_salt_and_time() -> None:
    text = 'up{cluster="east"} 1 1773484200000\n'
    done = weir("metrics", "keys", "-i", "-", "--partitions", 1, "--key-schema", "D", stdin=text)
    assert done.stdout == "east:2026031410\t0\n"


def test_reads_a_file_however_it_was_saved(tmp_path: Path) -> None:
    text = EXPORTER.read_text()
    saved = tmp_path / "saved"
    for content in (
        text.replace("\n", "\r\n").encode("utf-16"),
        text.encode("utf-8-sig"),
        text.replace("\n", "\r").encode(),
        gzip.compress(text.encode()),
        (text + text).encode(),
        ("$ curl -i localhost:9404/metrics\nHTTP/1.1 200 OK\nContent-Length: 512\n\n" + text).encode(),
    ):
        saved.write_bytes(content)
        assert listing("B", saved) == listing("B")


@pytest.mark.parametrize(
    ("args", "text", "message"),
    [
        ("keys -i - --partitions 3", "up 1\nup{a=1} 1\n", "standard input: line 2: expected a label value"),
        ("keys -i - --partitions 3", "up{a=1} 1\nup 1\n", "standard input: line 1: expected a label value"),
        ("keys -i - --partitions 3", "# nothing\n", "there is no sample in it"),
        ("keys -i -", "up 1", "--partitions is missing"),
        ("keys -i - --partitions 0", "up 1", "--partitions"),
        ("keys -i - --partitions 3 --key-schema E", "up 1", "--key-schema"),
        ("keys -i - --partitions 3 --time 1773484200", "up 1", "--time"),
        ("publish -i -", "", "--to is missing"),
        ("publish -i - --to k1:9092/t", "", "--to: it does not start with kafka://"),
        ("publish -i - --to kafka://127.0.0.1:1/t --serde cruise-control", "", "cannot hold weir's series"),
    ],
)
def test_bad_usage_is_named(args: str, text: str, message: str) -> None:
    done = weir("metrics", *args.split(), stdin=text, status=2)
    assert message in done.stderr
    assert done.stdout == ""
