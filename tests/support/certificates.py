"""Throw-away certificate authorities, made with the openssl command."""

import subprocess
from pathlib import Path


def openssl(*args: str | Path) -> None:
    done = subprocess.run(["openssl", *args], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"openssl {args[0]} failed: {done.stderr}")


def issue(folder: Path, name: str, issuer: str | None, *, authority: bool = False, hosts: str = "") -> None:
    """Writes NAME.key and NAME.pem, for CN=NAME. With no issuer the certificate signs itself."""
    folder.mkdir(parents=True, exist_ok=True)
    args: list[str | Path] = ["-subj", f"/CN={name}", "-days", "365"]
    args += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    args += ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    args += ["-addext", f"basicConstraints=critical,CA:{str(authority).upper()}"]
    if issuer:
        args += ["-CA", folder / f"{issuer}.pem", "-CAkey", folder / f"{issuer}.key"]
    if hosts:
        args += ["-addext", f"subjectAltName={hosts}"]
    openssl("req", "-x509", *args)
