"""MIT's KDC on loopback, with its files in one folder."""

import os
import socket
import subprocess
from pathlib import Path
from typing import Self

from support.layout import free_ports
from support.program import FIXTURES
from support.waiting import wait_until

REALM = "WEIR.TEST"


class Kdc:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.conf = folder / "krb5.conf"
        self._port = next(free_ports())
        address = f"127.0.0.1:{self._port}"
        self.conf.write_text(
            (FIXTURES / "security/krb5.conf").read_text().partition("\n")[2]
            + f"  default_realm = {REALM}\n  udp_preference_limit = 1\n"
            + f"[realms]\n  {REALM} = {{\n    kdc = {address}\n  }}\n"
        )
        (folder / "kdc.conf").write_text(
            f"[kdcdefaults]\n  kdc_listen = {address}\n  kdc_tcp_listen = {address}\n"
            f"[realms]\n  {REALM} = {{\n    database_name = {folder}/database\n"
            f"    key_stash_file = {folder}/stash\n    max_renewable_life = 1d\n  }}\n"
            f"[logging]\n  default = FILE:{folder}/log\n"
        )
        self._environment = os.environ | {
            "KRB5_CONFIG": str(self.conf),
            "KRB5_KDC_PROFILE": str(folder / "kdc.conf"),
            "PATH": os.environ["PATH"] + ":/usr/sbin",
        }
        self._run("kdb5_util", "create", "-s", "-P", "master")
        self.start()

    def start(self, seconds_ahead: int = 0) -> None:
        clock = {"LD_PRELOAD": "/usr/$LIB/faketime/libfaketime.so.1", "FAKETIME": f"{seconds_ahead:+}"}
        command = ["setpriv", "--pdeathsig", "KILL", "krb5kdc", "-n"]
        environment = self._environment | (clock if seconds_ahead else {})
        self._process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

        def listening() -> bool:
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self._port)) == 0

        wait_until(listening, "the KDC")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def add(self, name: str, seconds: int = 36_000) -> Path:
        """Makes a principal whose tickets last that long, and returns its keytab."""
        self._run("kadmin.local", "addprinc", "-randkey", "-maxlife", f"{seconds}s", name)
        return self.new_key(name)

    def new_key(self, name: str) -> Path:
        keytab = self.folder / f"{name.replace('/', '-')}.keytab"
        self._run("kadmin.local", "ktadd", "-k", keytab, name)
        return keytab

    def kinit(self, name: str, keytab: Path) -> Path:
        """Returns a ticket cache with a renewable ticket."""
        cache = keytab.with_suffix(".cache")
        self._run("kinit", "-r", "1h", "-k", "-t", keytab, "-c", cache, name)
        return cache

    def tickets_of(self, name: str, request: str = "AS_REQ") -> int:
        """How many ticket-granting tickets it has issued for a principal, or for TGS_REQ renewed."""
        lines = (self.folder / "log").read_text().splitlines()
        return sum(
            all(part in line for part in (request, "ISSUE:", f" {name}@{REALM} for krbtgt/"))
            for line in lines
        )

    def _run(self, *command: str | Path) -> None:
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
