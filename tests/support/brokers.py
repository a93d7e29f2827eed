"""The processes of a real Kafka cluster whose files are in one folder."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from support import jvm, wire
from support.jvm import Distribution, RigError
from support.layout import CONTROLLER_ID, Spec, lay_out
from support.waiting import wait_until

START_SECONDS = 240  # Several JVMs on a busy machine.
ZOOKEEPER = "org.apache.zookeeper.server.ZooKeeperServerMain"


class Brokers:
    def __init__(self, folder: Path) -> None:
        """Attaches to the cluster that `up` made in this folder."""
        self.folder = folder.resolve()
        try:
            state = json.loads((self.folder / "cluster.json").read_text())
        except FileNotFoundError:
            raise RigError(f"{folder} holds no cluster. Start one with `scripts/kafka up --dir`.") from None
        self.kafka = Distribution(state["version"])
        self._options: list[str] = state["jvm"]
        self._class_path = [Path(each) for each in state.get("class_path", ())]
        self._nodes: dict[int, dict[str, str]] = {int(node): at for node, at in state["nodes"].items()}
        self._children: list[subprocess.Popen[bytes]] = []
        self._guard: subprocess.Popen[bytes] | None = None
        self.ids = sorted(set(self._nodes) - {CONTROLLER_ID})

    @classmethod
    def launch(cls, folder: Path, spec: Spec, *, detach: bool = False) -> Self:
        """Starts a new, empty cluster and returns when it serves.

        Unless it is detached, it ends with this process, however that ends.
        """
        spec.check()
        kafka = Distribution(spec.version)
        kafka.archive_classes(lambda scratch: cls._train(scratch, kafka))
        return cls._launch(folder, spec, jvm.FULL_SPEED if spec.full_speed else jvm.FRUGAL, detach)

    @property
    def version(self) -> str:
        return self.kafka.version

    @property
    def bootstrap(self) -> str:
        return self.listener("PLAINTEXT")

    def listener(self, name: str) -> str:
        """The bootstrap servers for PLAINTEXT or, if secure, SSL, MTLS, SASL_PLAINTEXT or SASL_SSL."""
        return ",".join(self._nodes[node][name] for node in self.ids)

    def address(self, broker: int | None = None) -> str:
        """Of that broker, or of one that is running."""
        return self._nodes[broker or next(iter(self.running()), 1)]["PLAINTEXT"]

    def running(self) -> list[int]:
        return [node for node in self.ids if self.pid(node)]

    def pid(self, node: int) -> int | None:
        """Only while that process still runs this node, since ids are reused."""
        with suppress(OSError, ValueError):
            pid = int((self._home(node) / "pid").read_text())
            if bytes(self._home(node) / "server.properties") in Path(f"/proc/{pid}/cmdline").read_bytes():
                return pid
        return None

    def start(self, *brokers: int) -> None:
        """Returns when every running broker lists these."""
        if self.kafka.zookeeper:  # It refuses the id until a killed broker's session has ended.
            stopped = set(brokers) - set(self.running())
            wait_until(lambda: not stopped & self._registered(), "ZooKeeper to drop the brokers")
        self._start(self._known(brokers))

    def stop(self, *brokers: int, kill: bool = False) -> None:
        """Kafka notices a killed broker after 9 s (ZooKeeper: 18 s); a stopped one hands over first."""
        self._end(self._known(brokers), signal.SIGKILL if kill else signal.SIGTERM)

    @contextmanager
    def frozen(self, broker: int) -> Iterator[None]:
        """Within the block it accepts connections and answers nothing."""
        pid = self.pid(broker)
        assert pid, f"broker {broker} is not running"
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def down(self) -> None:
        self._end(self._nodes, signal.SIGKILL)
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
            self._guard = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    @classmethod
    def _launch(cls, folder: Path, spec: Spec, options: Sequence[str], detach: bool) -> Self:
        folder = folder.resolve()
        if (folder / "cluster.json").exists():
            if cls(folder).running():
                raise RigError(f"a cluster is running in {folder}. End it with `scripts/kafka down` first.")
            cls(folder)._erase()
        kafka = Distribution(spec.version)
        state = {
            "version": kafka.version,
            "jvm": [*options, *spec.java_options],
            "class_path": list(map(str, spec.class_path)),
            "nodes": lay_out(folder, spec, kafka),
        }
        (folder / "cluster.json").write_text(json.dumps(state, indent=2))
        cluster = cls(folder)
        if not detach:
            cluster._end_with_this_process()
        for broker, relay in spec.relays.items():
            relay.serve(cluster.address(broker))
        try:
            cluster._start(sorted(cluster._nodes, reverse=True))
            for user, password in spec.users.items() if spec.secure else ():
                wire.add_scram_user(cluster.address(), user, password)
        except BaseException:
            cluster.down()
            raise
        (folder / "bootstrap").write_text(cluster.bootstrap + "\n")
        return cluster

    @classmethod
    def _train(cls, scratch: Path, kafka: Distribution) -> None:
        def listing(name: str) -> list[str]:
            return [f"-XX:DumpLoadedClassList={scratch / name}.classes"]

        options = jvm.FRUGAL + listing("node-%p")
        with cls._launch(scratch, Spec(version=kafka.version), options, detach=False) as cluster:
            wire.create_topic(cluster.address(), "training", (1, 1), {})
            wait_until(lambda: wire.committed(cluster.address(), "training") == {}, "a coordinator")
            args = ["--bootstrap-server", cluster.bootstrap, "--describe"]
            subprocess.run(kafka.tool("topics", args, listing("tool")), check=True, capture_output=True)

    def _home(self, node: int) -> Path:
        return self.folder / f"node-{node}"

    def _known(self, brokers: Sequence[int]) -> Sequence[int]:
        for broker in set(brokers) - set(self._nodes):
            raise RigError(f"the cluster has no broker {broker}; its brokers are 1 to {len(self.ids)}.")
        return brokers

    def _registered(self) -> set[int]:
        """The brokers that have a session with ZooKeeper."""
        host, port = self._nodes[CONTROLLER_ID]["CONTROLLER"].split(":")
        with socket.create_connection((host, int(port)), 60) as connection:
            connection.sendall(b"dump")
            with connection.makefile() as reply:
                return set(map(int, re.findall(r"/brokers/ids/(\d+)", reply.read())))

    def _erase(self) -> None:
        self.down()
        for node in self._nodes:
            shutil.rmtree(self._home(node), ignore_errors=True)

    def _end_with_this_process(self) -> None:
        script = Path(__file__).resolve().parents[2] / "scripts" / "kafka"
        self._guard = subprocess.Popen(
            ["sh", "-c", 'read -r _; exec "$@"', "sh", sys.executable, script, "down", "--dir", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _start(self, nodes: Sequence[int]) -> None:
        if self.kafka.zookeeper and CONTROLLER_ID in nodes and len(nodes) > 2:
            self._start([CONTROLLER_ID, 1])  # So that the broker which tests ask is the controller.
        started = {node: self._spawn(node) for node in nodes if not self.pid(node)}

        def serving() -> bool:
            for node, child in started.items():
                if child.poll() is not None:
                    log = self._home(node) / "log"
                    raise RigError(f"node {node} ended as it started. From {log}:\n{log.read_text()[-3000:]}")
            wanted = set(nodes) - {CONTROLLER_ID}
            try:
                asked = wanted | set(self.running())
                return all(wanted <= set(wire.metadata(self.address(n), []).brokers) for n in asked)
            except OSError:
                return False

        wait_until(serving, f"the brokers in {self.folder} to serve", START_SECONDS)

    def _spawn(self, node: int) -> subprocess.Popen[bytes]:
        home = self._home(node)
        main = ZOOKEEPER if self.kafka.zookeeper and node == CONTROLLER_ID else "kafka.Kafka"
        command = self.kafka.java(main, [str(home / "server.properties")], self._options, self._class_path)
        with open(home / "log", "ab") as log:
            child = subprocess.Popen(
                command, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        (home / "pid").write_text(str(child.pid))
        self._children.append(child)
        return child

    def _end(self, nodes: Iterable[int], how: signal.Signals) -> None:
        pids = [pid for node in nodes if (pid := self.pid(node))]
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, how)
        wait_until(lambda: all(map(has_ended, pids)), f"Kafka in {self.folder} to end", START_SECONDS)
        self._children = [child for child in self._children if child.poll() is None]


def has_ended(pid: int) -> bool:
    """A process holds its ports and locks until its last thread is gone."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True
    return "State:\tZ" in status and "Threads:\t1\n" in status
