"""The last release. It is built from the repository's history, once, unless WEIR_RELEASE names its prefix."""

import os
import subprocess
import tempfile
from pathlib import Path

from support.program import ROOT

RELEASE = "1029b49"


def run(*command: object, stdin: bytes | None = None) -> bytes:
    done = subprocess.run(list(map(str, command)), capture_output=True, input=stdin)
    assert done.returncode == 0, f"{command}\n{(done.stdout + done.stderr)[-3000:].decode(errors='replace')}"
    return done.stdout


def check_out(folder: Path, *paths: str) -> None:
    run("tar", "-x", "-C", folder, stdin=run("git", "-C", ROOT, "archive", RELEASE, *paths))


def build(source: Path, *options: object) -> Path:
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *options)
    run("cmake", "--build", source / "build", "--parallel", len(os.sched_getaffinity(0)))
    return source / "build"


def released_program() -> Path:
    if named := os.environ.get("WEIR_RELEASE"):
        return Path(named) / "bin/weir"
    releases = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir/releases"
    if not (releases / RELEASE).exists():
        releases.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=releases) as name:
            check_out(source := Path(name))
            run("cmake", "--install", build(source), "--prefix", source / "prefix")
            (source / "prefix").rename(releases / RELEASE)
    return releases / RELEASE / "bin/weir"
