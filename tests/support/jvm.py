"""Apache Kafka's jars, fetched once with Maven, and the command lines that run them."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

DEFAULT_VERSION = "4.1.2"
LATEST_OF = {"2.8": "2.8.2", "3.9": "3.9.2", "3.9.x": "3.9.2", "4": DEFAULT_VERSION, "4.x": DEFAULT_VERSION}

TOOLS = {
    "acls": "org.apache.kafka.tools.AclCommand",
    "broker-api-versions": "org.apache.kafka.tools.BrokerApiVersionsCommand",
    "configs": "kafka.admin.ConfigCommand",
    "console-consumer": "org.apache.kafka.tools.consumer.ConsoleConsumer",
    "consumer-groups": "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
    "leader-election": "org.apache.kafka.tools.LeaderElectionCommand",
    "log-dirs": "org.apache.kafka.tools.LogDirsCommand",
    "mirror-maker": "org.apache.kafka.connect.mirror.MirrorMaker",
    "reassign-partitions": "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
    "topics": "org.apache.kafka.tools.TopicCommand",
}
TOOLS_BEFORE_4 = {
    "acls": "kafka.admin.AclCommand",
    "broker-api-versions": "kafka.admin.BrokerApiVersionsCommand",
}
TOOLS_OF_2 = {
    "console-consumer": "kafka.tools.ConsoleConsumer",
    "consumer-groups": "kafka.admin.ConsumerGroupCommand",
    "leader-election": "kafka.admin.LeaderElectionCommand",
    "log-dirs": "kafka.admin.LogDirsCommand",
    "reassign-partitions": "kafka.admin.ReassignPartitionsCommand",
    "topics": "kafka.admin.TopicCommand",
}

# A short-lived JVM spends most of its time compiling and verifying classes.
FRUGAL = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms96m", "-Xmx512m", "-XX:-UsePerfData"]
# The collector and heap that Kafka's own scripts choose, so that a benchmark's peer is not held back.
FULL_SPEED = ["-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35"]
FULL_SPEED += ["-XX:MaxInlineLevel=15", "-Xms256m", "-Xmx2g"]

POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>weir</groupId><artifactId>kafka-jars</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>
"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


class RigError(Exception):
    """Kafka cannot be fetched, started or stopped."""


def program(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise RigError(
        f"{name} is not installed. Run scripts/test once, or install Maven and a JDK of 17 or later."
    )


class Distribution:
    """One version of Kafka in the user's cache."""

    def __init__(self, version: str | None = None) -> None:
        version = version or os.environ.get("WEIR_KAFKA_VERSION") or DEFAULT_VERSION
        self.version = LATEST_OF.get(version, version)
        if not re.fullmatch(r"(2\.8|3\.9|[4-9]\.\d+)\.\d+", self.version):
            raise RigError(
                f"cannot run Kafka {version}. Name 2.8, or a release from 3.9.0 on, as {DEFAULT_VERSION}."
            )
        self.zookeeper = self.version.startswith("2.")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.home = cache / "weir" / "kafka" / self.version
        java = Path(program("java")).resolve()
        build = hashlib.sha256(f"{java} {java.stat().st_mtime}".encode()).hexdigest()[:12]
        self.class_archive = self.home / f"classes-{build}.jsa"  # Only its own JVM can read one.

    def java(
        self, main: str, args: Sequence[str], options: Sequence[str] = FRUGAL, class_path: Sequence[Path] = ()
    ) -> list[str]:
        jars = [*self._jars(), *class_path]
        command = [program("java"), *options, "-Xlog:disable", "-cp", ":".join(map(str, jars))]
        if self.class_archive.exists():
            command.append(f"-XX:SharedArchiveFile={self.class_archive}")
        for setting in ("defaultLogLevel=warn", "showDateTime=true", "dateTimeFormat=HH:mm:ss.SSS"):
            command.append(f"-Dorg.slf4j.simpleLogger.{setting}")
        return [*command, *shlex.split(os.environ.get("KAFKA_OPTS", "")), main, *args]

    def tool(
        self, name: str, args: Sequence[str], options: Sequence[str] = (), class_path: Sequence[Path] = ()
    ) -> list[str]:
        older = {"2": TOOLS_BEFORE_4 | TOOLS_OF_2, "3": TOOLS_BEFORE_4}.get(self.version.split(".")[0], {})
        main = (TOOLS | older)[name]
        return self.java(
            main, args, [*(FULL_SPEED if name == "mirror-maker" else FRUGAL), *options], class_path
        )

    def compiled(self, source: Path) -> Path:
        """The folder of a Java file's classes, built against this version."""

        def build(folder: Path) -> None:
            jars = ":".join(map(str, self._jars()))
            command = [program("javac"), *(f"-J{each}" for each in FRUGAL), "-proc:none", "-cp", jars]
            self._run([*command, "-d", str(folder), str(source)], f"compile {source.name} for")

        return self._cached(
            self.home / f"{source.stem}-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}", build
        )

    def jar(self, artifact: str) -> Path:
        """One jar of Maven Central's, as GROUP:NAME:VERSION[:jar:CLASSIFIER]."""

        def fetch(folder: Path) -> None:
            command = [program("mvn"), "--batch-mode", "--quiet", "dependency:copy", f"-Dartifact={artifact}"]
            self._run([*command, f"-DoutputDirectory={folder}"], f"fetch {artifact} for")

        return next(self._cached(self.home / artifact.replace(":", "-"), fetch).glob("*.jar"))

    def tiered_storage_jar(self) -> Path:
        """Kafka's test jar with LocalTieredStorage, which keeps uploaded segments in a folder."""
        return self.jar(f"org.apache.kafka:kafka-storage:{self.version}:jar:test")

    def formatted_log_dir(self) -> Path:
        """An empty, formatted metadata directory. Only its meta.properties is tied to one cluster."""
        return self._cached(self.home / "formatted", self._format)

    def archive_classes(self, train: Callable[[Path], None]) -> None:
        """Saves the classes that `train` lists in *.classes files, which halves the cost of a start."""

        def dump(archive: Path) -> None:
            print(f"Preparing Kafka {self.version} for quick starts (once)", file=sys.stderr)
            scratch = self.home / "training"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            train(scratch)
            # A list ends in the middle of a line when its JVM is killed.
            lines = [line for file in scratch.glob("*.classes") for line in file.read_text().split("\n")[:-1]]
            names = dict.fromkeys(line.split(" id: ")[0] for line in lines if " source: " not in line)
            (scratch / "all").write_text("\n".join(names) + "\n")
            options = [f"-XX:SharedClassListFile={scratch / 'all'}", f"-XX:SharedArchiveFile={archive}"]
            self._run(self.java("-Xshare:dump", [], options), "archive the classes of")
            shutil.rmtree(scratch)

        self._cached(self.class_archive, dump)

    def _jars(self) -> list[Path]:
        return sorted(self._cached(self.home / "libs", self._fetch).glob("*.jar"))

    def _cached(self, path: Path, make: Callable[[Path], None]) -> Path:
        if not path.exists():
            self.home.mkdir(parents=True, exist_ok=True)
            with open(f"{path}.lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not path.exists():
                    partial = Path(f"{path}.partial")
                    shutil.rmtree(partial, ignore_errors=True)
                    make(partial)
                    partial.rename(path)
        return path

    def _fetch(self, libs: Path) -> None:
        print(f"Fetching Kafka {self.version} into {self.home}", file=sys.stderr)
        kafka = ("kafka_2.13", "kafka-tools", "connect-mirror")
        artifacts = [("org.apache.kafka", name, self.version) for name in kafka]
        artifacts.append(("org.slf4j", "slf4j-simple", "1.7.36"))  # Log4j takes a second to start.
        pom = self.home / "pom.xml"
        pom.write_text(POM.format("".join(DEPENDENCY.format(*artifact) for artifact in artifacts)))
        command = [program("mvn"), "--batch-mode", "--quiet", "--file", str(pom)]
        command += ["dependency:copy-dependencies", f"-DoutputDirectory={libs}", "-DincludeScope=runtime"]
        self._run([*command, "-DexcludeArtifactIds=slf4j-reload4j,slf4j-log4j12,log4j-slf4j-impl"], "fetch")

    def _format(self, log_dir: Path) -> None:
        config = self.home / "format.properties"
        config.write_text(
            "process.roles=controller\nnode.id=1\ncontroller.quorum.voters=1@127.0.0.1:1\n"
            f"listeners=CONTROLLER://127.0.0.1:1\ncontroller.listener.names=CONTROLLER\nlog.dirs={log_dir}\n"
        )
        args = ["format", "--cluster-id", "weirweirweirweirweirwQ", "--config", str(config)]
        self._run(self.java("kafka.tools.StorageTool", args), "format a directory for")

    def _run(self, command: Sequence[str], verb: str) -> None:
        environment = {"MAVEN_OPTS": " ".join(FRUGAL), **os.environ}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode:
            raise RigError(f"cannot {verb} Kafka {self.version}:\n{(done.stdout + done.stderr)[:3000]}")
