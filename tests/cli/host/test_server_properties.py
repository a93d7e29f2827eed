"""weir serve --check, on weir's settings and on Brooklin's."""

import re
import select
import socket
from pathlib import Path

import pytest
from support import FIXTURES, ROOT, weir

BROOKLIN = FIXTURES / "host" / "brooklin-server.properties"
BROOKLIN_ENV = {"HTTP_PORT": "4000", "SOURCE": "north:9092", "DESTINATION": "south:9092"}


def settings_in(text: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in text.splitlines())


def test_a_brooklin_file_works_unchanged() -> None:
    done = weir("serve", BROOKLIN, "--check", env=BROOKLIN_ENV)
    expected = {
        "coordinator.cluster": "north-to-south",
        "coordinator.defaultTransportProviderName": "south",
        "httpPort": "4000",
        "connectorNames": "copier,mm",
        "connector.copier.type": "kafka",
        "connector.mm.type": "mirror",
        "connector.mm.strategy.maxTasks": "2",
        "connector.mm.commitIntervalMs": "500",
        "connector.copier.commitIntervalMs": "60000",
        "transportProvider.south.bootstrap.servers": "south:9092",
    }
    assert expected.items() <= settings_in(done.stdout).items()
    notice, skipped = done.stderr.splitlines()
    for key in ("coordinator.zkAddress", "csvMetricsDir", "south.zookeeper.connect", "mm.deduperFactory"):
        assert key in notice
    assert "warning: Skipping the connector 'file'" in skipped and "FileConnectorFactory" in skipped


def test_the_output_is_a_file_with_the_same_effect(tmp_path: Path) -> None:
    first = weir("serve", BROOKLIN, "--check", "--override", r"coordinator.cluster=a\b${C}", env=BROOKLIN_ENV)
    (file := tmp_path / "server.properties").write_text(first.stdout)
    second = weir("serve", file, "--check")
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_flags_beat_the_file() -> None:
    flags = ["--port", "5000", "--override", "connector.mm.commitIntervalMs=7", "--bootstrap-server", "k:1"]
    shown = settings_in(weir("serve", BROOKLIN, "--check", "--balance", *flags, env=BROOKLIN_ENV).stdout)
    assert (shown["httpPort"], shown["connector.mm.commitIntervalMs"]) == ("5000", "7")
    assert shown["connectorNames"] == "copier,mm,collector,balancer,monitor"


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("httpProt=1", 0, "Did you mean httpPort?"),
        ("brooklin.server.coordinator.clustr=a", 0, "Did you mean coordinator.cluster?"),
        ("connector.mirror.strategy.maxTask=2", 0, "Did you mean connector.mirror.strategy.maxTasks?"),
        ("connector.miror.retryCount=2", 0, "Did you mean connector.mirror.retryCount?"),
        ("httpPort=1\n\u200bhttpToken=hunter2", 2, ":2: the line has the invisible character U+200B"),
        ("httpToken\u00a0=hunter2", 2, "U+00A0 (no-break space)"),
        ("coordinator.cluster=a\\\n  b\ufeff", 2, ":2: the line has the invisible character U+FEFF"),
        ("# a\u00a0note\ncoordinator.cluster=a\\u00A0b", 0, ""),
        ("connector.mirror.whitelistedCluster=a:1", 2, "Did you mean connector.mirror.whiteListedClusters?"),
        ("httpPort=70000", 2, "httpPort"),
        ("httpPort=1\nbrooklin.server.httpPort=2", 2, "one setting but differ"),
        ("httpPort=${WEIR_TEST_UNSET}", 2, "WEIR_TEST_UNSET is not set"),
        ("httpHost=0.0.0.0", 2, "httpAllowAnonymous=true"),
        ("httpHost=0.0.0.0\nhttpAllowAnonymous=true", 0, ""),
        ("httpHost=localhost:80", 2, "The port is httpPort"),
        ("coordinator.cluster=a/b", 2, "coordinator.cluster"),
        ("coordinator.defaultTransportProviderName=x", 2, "no transport 'x'"),
        ("connectorNames=miror", 2, "Did you mean mirror?"),
        ("connector.m.type=miror", 2, "connector.m.type"),
        ("connector.mirror.nonGoodStateThresholdMs=59999", 2, "at least 60000"),
        ("connector.mirror.nonGoodStateThresholdMs=9223372036854775807", 0, ""),
        ("persisted.data.backing.method=disk", 2, "Choose from: memory, kafka"),
    ],
)
def test_a_bad_value_stops_the_start_and_an_unknown_key_warns(line: str, status: int, said: str) -> None:
    error = weir("serve", "-", "--check", stdin=line, status=status).stderr
    assert said in error and bool(said) == bool(error) and "hunter2" not in error


def test_check_masks_secrets_and_connects_to_nothing() -> None:
    with socket.create_server(("127.0.0.1", 0)) as broker:
        lines = [
            "cluster.default.security.protocol=SASL_PLAINTEXT",
            "cluster.default.sasl.mechanism=PLAIN",
            "cluster.default.sasl.jaas.config=\\",
            "  org.apache.kafka.common.security.plain.PlainLoginModule required \\",
            '  username="me" password="hunter2";',
            "connector.mirror.consumer.ssl.key.password=hunter2",
            "mistyped.pasword=hunter2",
        ]
        address = f"127.0.0.1:{broker.getsockname()[1]}"
        done = weir(
            "serve", "-", "--check", "--balance", "--bootstrap-server", address, stdin="\n".join(lines)
        )
        assert select.select([broker], [], [], 0)[0] == []
    assert "hunter2" not in done.stdout + done.stderr
    assert settings_in(done.stdout)["cluster.default.sasl.jaas.config"] == "[hidden]"


def test_a_host_needs_a_cluster_for_its_state() -> None:
    assert "--bootstrap-server" in weir("serve", "--port", "0", status=2).stderr
    assert "--bootstrap-server" in weir("serve", "--balance", "--check", status=2).stderr


def test_the_manual_has_each_default_of_the_host() -> None:
    manual = (ROOT / "docs/reference/settings.md").read_text().split("\n## The host")[1].split("\n## ")[0]
    rows = dict(re.findall(r"^\| `([\w.]+)` \| [^|]+ \| `([^`]+)` \|", manual, re.MULTILINE))
    shown = settings_in(weir("serve", "--check").stdout)
    own = [key for key in shown if re.match(r"http|log|coordinator\.(cluster|retry)|persisted\.data\.b", key)]
    assert own and all(key in rows for key in own)
    for key, default in rows.items():
        assert shown.get(key) == default, key
