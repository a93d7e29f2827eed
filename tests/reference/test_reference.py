"""The generated files are current, complete, and true of the running program."""

import json
import re
import subprocess
import urllib.request

import pytest
from support import ROOT, WEIR, weir

from reference import declared
from reference.generate import FILES

DECLARED = declared.read()
OFFERED = DECLARED["connectors"] + DECLARED["transports"] + DECLARED["serdes"]
METRICS = {row["name"] for owner in [DECLARED, *OFFERED] for row in owner["metrics"]}


@pytest.mark.parametrize("name", FILES)
def test_file_is_current(name):
    assert (ROOT / name).read_text() == FILES[name](DECLARED), "run scripts/reference"


def rows_with_help(value):
    if isinstance(value, dict) and "help" in value:
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from rows_with_help(inner)


def test_every_row_has_a_sentence_of_help():
    assert [row for row in rows_with_help(DECLARED) if not row["help"].endswith(".")] == []


@pytest.mark.parametrize("command", DECLARED["commands"], ids=lambda command: command["name"])
def test_help_has_an_example_of_the_command(command):
    example = weir(*command["name"].split(), "--help").stdout.partition("\nExample:\n")[2]
    assert f"weir {command['name']}" in example
    assert set(re.findall(r"(?<= )--[a-z-]+", example)) <= declared.flag_names(command)


def test_every_metric_in_the_code_is_declared():
    row = re.compile(r'(?:\{\s*\.name = |(?:counter|gauge|histogram)\(\s*)"(weir_\w+)"')
    sources = [
        file.read_text()
        for folder in ("cli", "connectors", "diag", "framework")
        for pattern in ("*.cpp", "*.h")
        for file in (ROOT / folder).rglob(pattern)
    ]
    assert {name for text in sources if "Metric" in text for name in row.findall(text)} == METRICS


def test_alerts_use_declared_metrics():
    used = set(re.findall(r"\bweir_\w+", (ROOT / "packaging/alerts.yml").read_text()))
    assert used and used <= METRICS


def test_every_alert_fires_when_it_should_and_not_before():
    cases = ROOT / "tests/reference/alerts_test.yml"
    rules = ROOT / "packaging/alerts.yml"
    assert set(re.findall(r"alert: (\w+)", rules.read_text())) == set(
        re.findall(r'\{alertname="(\w+)"', cases.read_text())
    )
    subprocess.run(["promtool", "check", "rules", rules], check=True)
    subprocess.run(["promtool", "test", "rules", cases], check=True)


def fields_missing(sample, actual, path=""):
    """The sample's fields that the reply lacks, or has as another type."""
    if None in (sample, actual):
        return []
    if type(sample) is not type(actual) and not {type(sample), type(actual)} <= {int, float}:
        return [path]
    if isinstance(sample, list):
        return fields_missing(sample[0], actual[0], f"{path}[0]") if sample and actual else []
    if not isinstance(sample, dict):
        return []
    absent = [f"{path}.{name}" for name in sample if name not in actual]
    present = (name for name in sample if name in actual)
    return absent + [
        each for name in present for each in fields_missing(sample[name], actual[name], f"{path}.{name}")
    ]


def test_samples_have_the_fields_of_real_replies():
    command = [WEIR, "demo", "--keep", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        try:
            url = next(found[0] for line in demo.stderr if (found := re.search(r"http://[\d.:]+\d", line)))
            urllib.request.urlopen(f"{url}/balancer/demo/brokers/1?action=demote", b"").close()
            for route in DECLARED["routes"]:
                path = re.sub(r"\{\w+\}", "demo", route["path"])
                # The demo has no executor, since its broker cannot move replicas.
                if (
                    route["method"] != "GET"
                    or not route["reply"].startswith(("{", "["))
                    or "/executor/" in path
                    or "/monitor/" in path  # Nor does it answer a check.
                    or path.endswith(("/translate", "/groups"))  # It copies nothing.
                ):
                    continue
                with urllib.request.urlopen(
                    url + path + ("?q=status&format=json" if path == "/diag" else "")
                ) as reply:
                    assert fields_missing(json.loads(route["reply"]), json.load(reply)) == [], path
        finally:
            demo.kill()


def test_manual_page_renders_without_a_warning():
    shown = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", ROOT / "packaging/weir.1"],
        capture_output=True,
        text=True,
    )
    assert shown.stderr == ""
    assert "--bootstrap-server HOST:PORT" in shown.stdout


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("weir ver", ["verify"]),
        ("weir --v", ["--version"]),
        ("weir stream res", ["resume", "reset-offsets"]),
        ("weir stream apply --sto", ["--stopped"]),
        ("weir plan -i cluster.json --tol", ["--tolerance"]),
        ("weir plan --goals le", ["leaders"]),
        ("weir plan --goals = le", ["leaders"]),
        ("weir verify pl", []),  # Bash then offers files.
        ("weir nonsense --x", []),
    ],
)
def test_completion(words, offered):
    script = f"""source {ROOT}/packaging/weir.bash; COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}
        _weir; echo "${{COMPREPLY[@]}}" """
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (offered, "")
