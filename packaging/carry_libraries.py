"""carry_libraries.py INSTALLATION PREFIX: copies the libraries that weir needs into an installation.

librdkafka and its OpenSSL come from PREFIX. So does whatever this machine lacks; the rest is this
machine's, which weir was built against.
"""

import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

LEAST_LIBRDKAFKA = (2, 6, 1)  # The first whose SCRAM works against Kafka 4.x.
FROM_PREFIX = ("librdkafka.so.1", "libssl.so.3", "libcrypto.so.3")

# Every machine has the C and C++ runtimes, and a plugin may need the machine's own.
LEFT_OUT = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so")


def check_version(library: Path) -> None:
    if not library.is_file():
        sys.exit(f"There is no {library}. Name the prefix that librdkafka is installed in.")
    number = ctypes.CDLL(str(library)).rd_kafka_version()
    version = (number >> 24, number >> 16 & 0xFF, number >> 8 & 0xFF)
    if version < LEAST_LIBRDKAFKA:
        has, needed = (".".join(map(str, each)) for each in (version, LEAST_LIBRDKAFKA))
        sys.exit(f"{library} is librdkafka {has}, and SCRAM on Kafka 4.x needs {needed}. Name a newer one.")


def ldd(root: Path, *flags: str) -> str:
    files = [root / "bin/weir", *root.glob("lib/weir/*.so")]
    environment = {**os.environ, "LC_ALL": "C", "LD_LIBRARY_PATH": str(root / "lib/weir/runtime")}
    return subprocess.check_output(
        ["ldd", *flags, *files], env=environment, stderr=subprocess.STDOUT, text=True
    )


def lacking(root: Path, prefix: Path) -> dict[str, Path]:
    """Where to take each library from that is needed and not yet carried."""
    return {
        name: prefix / "lib" / name if found == "not found" else Path(found)
        for name, found in re.findall(r"^\t(\S+) => (not found|.+(?= \(0x))", ldd(root), re.MULTILINE)
        if not LEFT_OUT.match(name) and not (root / "lib/weir/runtime" / name).exists()
    }


def nowhere(length: int) -> bytes:
    return b"/nonexistent"[:length].ljust(length, b"/")


def relocated(library: bytes, prefix: Path) -> bytes:
    """Without the paths that were compiled in, each replaced by one of the same length.

    Certificate authorities come from the machine's /etc/ssl. OpenSSL's configuration and SASL's
    modules come from nowhere: weir needs neither, and on another machine anyone might own the prefix.
    """
    old = bytes(prefix)
    library = library.replace(old + b"/ssl/cert", b"/etc".ljust(len(old), b"/") + b"/ssl/cert")
    return re.sub(re.escape(old) + rb"(?![\w.-])", nowhere(len(old)), library)


def notices(library: Path, prefix: Path) -> tuple[str, list[Path]]:
    """The package that a library belongs to, and the files of its licence."""
    real = library.resolve()
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if real in (prefix / file for file in package["files"]):
            texts = Path(package["extracted_package_dir"], "info/licenses").rglob("*")
            return record.stem, [text for text in texts if text.is_file()]
    if real.is_relative_to(prefix):
        name = real.name.split(".")[0]
        return name, [*prefix.glob(f"share/doc/{name}/LICENSE*"), *prefix.glob(f"share/licenses/{name}/*")]
    # dpkg may know a file of /usr/lib under /lib.
    owner = subprocess.check_output(
        ["dpkg-query", "--search", f"*/{real.parent.name}/{real.name}"], text=True
    )
    name = owner.split(":")[0]
    version = subprocess.check_output(["dpkg-query", "--show", "-f", "${Version}", name], text=True)
    return f"{name}-{version.split(':')[-1]}", [*Path("/usr/share/doc", name).glob("copyright")]


def carry(root: Path, prefix: Path, name: str, source: Path) -> None:
    if not source.is_file():
        sys.exit(f"Neither this machine nor {prefix} has {name}, which librdkafka needs.")
    content = source.read_bytes()
    if source.is_relative_to(prefix):
        content = relocated(content, prefix)
    elif name.startswith("libsasl2."):
        # This copy would load the other machine's modules. PLAIN and SCRAM are librdkafka's own.
        content = re.sub(rb"/usr/lib[^\0]*/sasl2", lambda path: nowhere(len(path[0])), content)
    (root / "lib/weir/runtime" / name).write_bytes(content)

    package, texts = notices(source, prefix)
    if not texts:
        sys.exit(f"The licence of {source} is not on this machine. Install {package} again, whole.")
    folder = root / "share/doc/weir/third-party" / package
    folder.mkdir(parents=True, exist_ok=True)
    for text in texts:
        shutil.copyfile(text, folder / text.name)


def main(root: Path, prefix: Path) -> None:
    check_version(prefix / "lib" / FROM_PREFIX[0])
    wanted = {name: prefix / "lib" / name for name in FROM_PREFIX if (prefix / "lib" / name).exists()}
    while wanted:
        for name, source in wanted.items():
            carry(root, prefix, name, source)
        wanted = lacking(root, prefix)
    # Debian's notices refer to these by name.
    shutil.copytree("/usr/share/common-licenses", root / "share/doc/weir/third-party/common-licenses")

    if faults := re.findall(r".*(?:not found|undefined symbol).*", ldd(root, "-r")):
        sys.exit("\n".join([f"The libraries of {prefix} and of this machine do not fit together:", *faults]))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve())
