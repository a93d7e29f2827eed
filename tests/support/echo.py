"""The test plugin `echo`, which lets a host run without Kafka."""

from typing import Any

from support.host import Host, datastream
from support.program import BUILD
from support.waiting import wait_until

PLUGINS = BUILD / "tests" / "plugins"
WITH_ECHO = {"WEIR_PLUGIN_PATH": str(PLUGINS / "echo")}


def echo_host(settings: dict[str, object] | None = None) -> Host:
    defaults = {"persisted.data.backing.method": "memory", "coordinator.retryIntervalMs": 50}
    return Host(settings=defaults | (settings or {}), env=WITH_ECHO)


def echo_stream(
    name: str, metadata: dict[str, object] | None = None, connector: str = "echo"
) -> dict[str, Any]:
    return datastream(name, connector, "echo://in", metadata=metadata)


def await_status(host: Host, name: str, status: str = "READY") -> None:
    wait_until(lambda: host.status(name)["status"] == status, f"{name} to be {status}")


def await_log(host: Host, text: str, times: int = 1) -> None:
    wait_until(lambda: host.log().count(text) >= times, f"{times} times {text!r} in the log")


def run_stream(
    host: Host, name: str, metadata: dict[str, object] | None = None, connector: str = "echo"
) -> None:
    """Creates a datastream and waits until its first task runs."""
    host.call("POST", "/datastream", echo_stream(name, metadata, connector))
    await_log(host, f"echo: {name}_0 runs")
