"""The built program, run from outside."""

import os
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEIR_BUILD") or ROOT / "build").resolve()
WEIR = BUILD / "bin" / "weir"
FIXTURES = ROOT / "tests" / "fixtures"


def keep_logins_local() -> None:
    """No program that this process starts finds the machine's own credentials, or asks AWS or a KDC."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "KRB5", "OAUTH_"))]:
        del os.environ[name]
    # weir takes a JAAS file and a krb5.conf from here, and this one would win over KRB5_CONFIG.
    os.environ["KAFKA_OPTS"] = re.sub(r"-Djava\.security\.\S+", "", os.environ.get("KAFKA_OPTS", ""))
    for line in (ROOT / "tests" / "local-logins.env").read_text().splitlines():
        if not line.startswith("#"):
            name, value = line.replace("@FIXTURES@", str(FIXTURES)).split("=", 1)
            os.environ[name] = value


def weir(
    *args: object,
    status: int | None = 0,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 120,
    program: Path = WEIR,
) -> subprocess.CompletedProcess[str]:
    """Runs a command and asserts its exit status, unless `status` is None. `env` adds variables."""
    done = subprocess.run(
        [program, *map(str, args)],
        input=stdin,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert status in (None, done.returncode), (
        f"weir {' '.join(map(str, args))} ended with {done.returncode}, not {status}\n"
        f"{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    )
    return done
