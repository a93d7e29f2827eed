"""Encodings, prompts, log lines and reformatting do not change what is read from a file."""

import gzip
import json
import re

import pytest
from support.input_files import BROKERS, LOG_DIRS, LOG_LINES, TOPICS, run, text


def with_json(content, change):
    """Rewrites each line that is a JSON object, or the whole if that is one."""
    if content.startswith("{"):
        return change(json.loads(content))
    return re.sub(r"^\{.*", lambda line: change(json.loads(line[0])), content, flags=re.MULTILINE)


def pretty(content):
    return with_json(content, lambda value: json.dumps(value, indent=2, sort_keys=True))


def numbers_as(convert):
    def change(value):
        return json.dumps(json.loads(json.dumps(value), parse_int=convert, parse_float=convert))

    return lambda content: with_json(content, change)


def logs_amid(content):
    lines = pretty(content).splitlines(keepends=True)
    return "".join(lines[: len(lines) // 2] + [LOG_LINES] + lines[len(lines) // 2 :])


HABITS = {
    "crlf": lambda content: content.replace("\n", "\r\n"),
    "bom": lambda content: content.encode("utf-8-sig"),
    "powershell": lambda content: content.replace("\n", "\r\n").encode("utf-16"),
    "utf-16be": lambda content: ("\ufeff" + content).encode("utf-16-be"),
    "gzip": lambda content: gzip.compress(content.encode()),
    "gzip of utf-16": lambda content: gzip.compress(content.encode("utf-16")),
    "prompts": lambda content: (
        f"Last login: Sat Mar 14\n\x1b[32mops@k1\x1b[0m:~$ ./dump\n{content}\nops@k1:~$ "
    ),
    "logs above": lambda content: LOG_LINES + '{"level":"warn","message":"slow"}\n' + content,
    "logs amid": logs_amid,
    "one space": lambda content: content.replace("\t", " "),
    "indented": lambda content: re.sub("(?m)^", "    ", content.expandtabs()),
    "web page": lambda content: content.replace("\t", "\u00a0 \u00a0"),
    "no last line end": lambda content: content.rstrip("\n"),
    "pretty": pretty,
    "strings": numbers_as(str),
    "floats": numbers_as(float),
}
KINDS = {
    TOPICS: [],
    "kafka-3.9/log-dirs.txt": [TOPICS],
    BROKERS: [TOPICS],
    "kafka-4.1/generate.txt": [],
    "kafka-4.1/moving-list.txt": [],
    "kafka-4.1/kcat.json": [],
    "topicmappr/brokermetrics.json": [TOPICS],
    "topicmappr/partitionmeta.json": [TOPICS],
    "cruise-control/capacity.json": [TOPICS],
    "prometheus/strimzi.prom": [TOPICS],
    "samples/round.prom": [],
    "snapshot": [],
}


@pytest.mark.parametrize("kind", KINDS)
def test_files_as_people_save_them_give_the_same_result(kind, save):
    content = run(TOPICS, LOG_DIRS, BROKERS).stdout if kind == "snapshot" else text(kind)
    clean = run(save(content), *KINDS[kind]).stdout
    for habit, change in HABITS.items():
        assert run(save(change(content), habit), *KINDS[kind]).stdout == clean, habit
