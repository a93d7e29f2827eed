"""The built program, run from outside."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEIR_BUILD") or ROOT / "build").resolve()
WEIR = BUILD / "bin" / "weir"
FIXTURES = ROOT / "tests" / "fixtures"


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
