"""The files of a new cluster: ports, each node's settings and formatted log directories."""

import base64
import json
import random
import shutil
import socket
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from support import certificates
from support.jvm import Distribution, RigError
from support.relay import Relay

CONTROLLER_ID = 1000
SECURE_LISTENERS = {"SSL": "SSL", "MTLS": "SSL", "SASL_PLAINTEXT": "SASL_PLAINTEXT", "SASL_SSL": "SASL_SSL"}
KRAFT_AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
ZOOKEEPER_AUTHORIZER = "kafka.security.authorizer.AclAuthorizer"

DEFAULTS: dict[str, object] = {
    "auto.create.topics.enable": "false",
    "auto.leader.rebalance.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "transaction.state.log.min.isr": 1,
    "broker.heartbeat.interval.ms": 500,  # A broker joins and leaves in steps of one heartbeat.
    "connection.failed.authentication.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
}
FRUGAL_DEFAULTS: dict[str, object] = {
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    "metadata.max.idle.interval.ms": 0,
}
# Brokers start beside ZooKeeper and wait for it.
ZOOKEEPER_TIMEOUTS = {"zookeeper.connection.timeout.ms": 240_000}

# Tiered storage that uploads and deletes at once. It still needs a storage manager.
QUICK_TIERING: dict[str, object] = {
    "remote.log.storage.system.enable": "true",
    "remote.log.metadata.manager.listener.name": "PLAINTEXT",
    "rlmm.config.remote.log.metadata.topic.num.partitions": 1,
    "rlmm.config.remote.log.metadata.topic.replication.factor": 1,
    "remote.log.manager.task.interval.ms": 100,
    "log.initial.task.delay.ms": 100,
    "log.retention.check.interval.ms": 100,
}


@dataclass(frozen=True)
class Spec:
    """What to start. Brokers are numbered from 1."""

    brokers: int = 1
    racks: Sequence[str] = ()
    version: str | None = None
    log_dirs: int = 1
    properties: Mapping[str, object] = field(default_factory=dict)
    secure: bool = False  # Adds SECURE_LISTENERS beside PLAINTEXT.
    users: Mapping[str, str] = field(default_factory=lambda: {"weir": "weir-secret"})
    authorizer: bool = False  # Only clients without a login or certificate may do everything.
    full_speed: bool = False
    voters: int = 1  # The KRaft quorum: the separate controller, and the first brokers for the rest.
    relayed: str = ""  # Gives a single broker the listener RELAYED, which advertises this address.
    relays: Mapping[int, Relay] = field(default_factory=dict)  # Advertised as these brokers' PLAINTEXT.
    listeners: Mapping[str, str] = field(default_factory=dict)  # More of them, with their protocols.
    java_options: Sequence[str] = ()
    class_path: Sequence[Path] = ()

    def check(self) -> None:
        if not 0 < self.brokers < CONTROLLER_ID or self.log_dirs < 1:
            raise RigError(
                f"a cluster has 1 to {CONTROLLER_ID - 1} brokers, each with a log directory or more."
            )
        if self.voters != 1 and not 1 < self.voters <= self.brokers:
            raise RigError(f"{self.voters} voters for {self.brokers} brokers. Ask for 1 to {self.brokers}.")
        if self.racks and len(self.racks) != self.brokers:
            raise RigError(
                f"{len(self.racks)} racks for {self.brokers} brokers. Name one rack for each broker."
            )


def free_ports() -> Iterator[int]:
    """Ports below the kernel's own range, so that no client takes one while its broker is stopped."""
    for port in random.SystemRandom().sample(range(10_000, 32_000), 5_000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        yield port


def kafka_uuid() -> str:
    return base64.urlsafe_b64encode(b"w" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


def jaas_quote(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    # JSON's escapes are Java's too, and keep the file to ASCII.
    lines = (json.dumps(f"{key}={value}")[1:-1].replace('\\"', '"') for key, value in properties.items())
    path.write_text("".join(line + "\n" for line in lines))
    return path


def secure_settings(tls: Path, users: Mapping[str, str]) -> dict[str, object]:
    certificates.issue(tls, "ca", None, authority=True)
    certificates.issue(tls, "broker", "ca", hosts="IP:127.0.0.1")
    certificates.issue(tls, "client", "ca")
    (tls / "broker.store").write_text((tls / "broker.key").read_text() + (tls / "broker.pem").read_text())
    settings: dict[str, object] = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tls / "broker.store",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": tls / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
    }
    accounts = " ".join(f"user_{user}={jaas_quote(password)}" for user, password in users.items())
    modules = {"plain": f"plain.PlainLoginModule required {accounts};"}
    modules |= dict.fromkeys(("scram-sha-256", "scram-sha-512"), "scram.ScramLoginModule required;")
    for listener in ("sasl_plaintext", "sasl_ssl"):
        for mechanism, module in modules.items():
            key = f"listener.name.{listener}.{mechanism}.sasl.jaas.config"
            settings[key] = f"org.apache.kafka.common.security.{module}"
    return settings


def shared_settings(folder: Path, spec: Spec, kafka: Distribution) -> dict[str, object]:
    protocols = {
        "PLAINTEXT": "PLAINTEXT",
        "CONTROLLER": "PLAINTEXT",
        "RELAYED": "PLAINTEXT",
        **SECURE_LISTENERS,
        **spec.listeners,
    }
    settings = DEFAULTS | ({} if spec.full_speed else FRUGAL_DEFAULTS)
    settings |= {
        "inter.broker.listener.name": "PLAINTEXT",
        "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
        "offsets.topic.replication.factor": min(spec.brokers, 3),
        "transaction.state.log.replication.factor": min(spec.brokers, 3),
    }
    if spec.secure:
        settings |= secure_settings(folder / "tls", spec.users)
    if spec.authorizer:
        settings["authorizer.class.name"] = ZOOKEEPER_AUTHORIZER if kafka.zookeeper else KRAFT_AUTHORIZER
        settings["super.users"] = "User:ANONYMOUS"
    return settings


def lay_out(folder: Path, spec: Spec, kafka: Distribution) -> dict[int, dict[str, str]]:
    """Writes node-ID/ for each node, and returns the address of each node's listeners.

    One broker is its own controller. More get a separate one, so that any of them can be stopped.
    ZooKeeper takes that node's place.
    """
    ports = free_ports()
    names = ["PLAINTEXT", *(SECURE_LISTENERS if spec.secure else ()), *(["RELAYED"] if spec.relayed else ())]
    names += spec.listeners
    nodes = {n: {name: f"127.0.0.1:{next(ports)}" for name in names} for n in range(1, spec.brokers + 1)}
    controller = 1 if spec.brokers == 1 and not kafka.zookeeper else CONTROLLER_ID
    quorum = nodes.setdefault(controller, {})["CONTROLLER"] = f"127.0.0.1:{next(ports)}"
    voters = {controller: quorum}
    for node in range(1, spec.voters):
        voters[node] = nodes[node]["CONTROLLER"] = f"127.0.0.1:{next(ports)}"
    shared = shared_settings(folder, spec, kafka)
    cluster_id = kafka_uuid()
    for node, listeners in nodes.items():
        home = folder / f"node-{node}"
        home.mkdir(parents=True, exist_ok=True)
        if kafka.zookeeper and node == controller:
            write_properties(home / "server.properties", zookeeper_settings(home, quorum))
            continue
        log_dirs = [home / f"data-{index}" for index in range(1, spec.log_dirs + 1)]
        settings = shared | {
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "log.dirs": ",".join(map(str, log_dirs)),
        }
        if kafka.zookeeper:
            settings |= {"broker.id": node, "zookeeper.connect": quorum, **ZOOKEEPER_TIMEOUTS}
        else:
            if node in voters:
                shutil.copytree(kafka.formatted_log_dir(), log_dirs[0])
            format_log_dirs(log_dirs, cluster_id, node)
            roles = ["broker"] * (node != CONTROLLER_ID) + ["controller"] * (node in voters)
            settings |= {
                "node.id": node,
                "process.roles": ",".join(roles),
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": ",".join(f"{voter}@{at}" for voter, at in voters.items()),
            }
        relayed = {"RELAYED": spec.relayed} if spec.relayed else {}
        if node in spec.relays:
            relayed["PLAINTEXT"] = spec.relays[node].address
        if relayed:
            advertised = {name: at for name, at in listeners.items() if name != "CONTROLLER"} | relayed
            settings["advertised.listeners"] = ",".join(f"{name}://{at}" for name, at in advertised.items())
        if spec.racks and node != CONTROLLER_ID:
            settings["broker.rack"] = spec.racks[node - 1]
        write_properties(home / "server.properties", {**settings, **spec.properties})
    return nodes


def format_log_dirs(log_dirs: Sequence[Path], cluster_id: str, node: int) -> None:
    for log_dir in log_dirs:
        log_dir.mkdir(exist_ok=True)
        meta = {"version": 1, "cluster.id": cluster_id, "node.id": node, "directory.id": kafka_uuid()}
        write_properties(log_dir / "meta.properties", meta)


def zookeeper_settings(home: Path, address: str) -> dict[str, object]:
    host, port = address.split(":")
    return {
        "dataDir": home / "data",
        "clientPortAddress": host,
        "clientPort": port,
        "admin.enableServer": "false",
        "forceSync": "no",
        "4lw.commands.whitelist": "dump",
    }
