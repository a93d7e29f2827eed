"""carry_libraries.py INSTALLATION: copies this machine's libraries that weir needs into an installation."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Every machine has the C and C++ runtimes, and a plugin may need the machine's own.
LEFT_OUT = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so")
OPENSSL_CONFIG_DIR, OPENSSL_MODULES_DIR = 1001, 1003  # For OPENSSL_info.


def ldd(root: Path, *flags: str) -> str:
    files = [root / "bin/weir", *root.glob("lib/weir/*.so")]
    environment = {**os.environ, "LC_ALL": "C", "LD_LIBRARY_PATH": str(root / "lib/weir/runtime")}
    return subprocess.check_output(
        ["ldd", *flags, *files], env=environment, stderr=subprocess.STDOUT, text=True
    )


def lacking(root: Path) -> dict[str, Path]:
    """Where to take each library from that is needed and not yet carried."""
    return {
        name: Path(found)
        for name, found in re.findall(r"^\t(\S+) => (.+)(?= \(0x)", ldd(root), re.MULTILINE)
        if not LEFT_OUT.match(name) and not (root / "lib/weir/runtime" / name).exists()
    }


def nowhere(length: int) -> bytes:
    return b"/nonexistent"[:length].ljust(length, b"/")


def openssl_folder(libcrypto: Path, which: int) -> bytes:
    info = ctypes.CDLL(str(libcrypto)).OPENSSL_info
    info.restype = ctypes.c_char_p
    return bytes(info(which))


def relocated_openssl(libcrypto: Path) -> bytes:
    """Without the paths that were compiled in, each replaced by one of the same length.

    Certificate authorities come from the machine's /etc/ssl, and modules from beside the library. The
    configuration comes from nowhere, since another machine's is for another OpenSSL.
    """
    home, modules = (openssl_folder(libcrypto, each) for each in (OPENSSL_CONFIG_DIR, OPENSSL_MODULES_DIR))
    content = libcrypto.read_bytes().replace(modules + b"\0", b"$ORIGIN".ljust(len(modules), b"/") + b"\0")
    content = content.replace(home + b"/cert", b"/etc/ssl".ljust(len(home), b"/") + b"/cert")
    return content.replace(home + b"\0", nowhere(len(home)) + b"\0")


def notices(library: Path) -> tuple[str, list[Path]]:
    """The package that a library belongs to, and the files of its licence."""
    real = library.resolve()
    # dpkg may know a file of /usr/lib under /lib.
    owner = subprocess.check_output(
        ["dpkg-query", "--search", f"*/{real.parent.name}/{real.name}"], text=True
    )
    name = owner.split(":")[0]
    version = subprocess.check_output(["dpkg-query", "--show", "-f", "${Version}", name], text=True)
    return f"{name}-{version.split(':')[-1]}", [*Path("/usr/share/doc", name).glob("copyright")]


def carry(root: Path, name: str, source: Path) -> None:
    content = source.read_bytes()
    if name.startswith("libcrypto."):
        content = relocated_openssl(source)
        # It has the ciphers of the key stores that older Java wrote.
        legacy = Path(os.fsdecode(openssl_folder(source, OPENSSL_MODULES_DIR)), "legacy.so")
        carry(root, legacy.name, legacy)
    elif name.startswith("libsasl2."):
        # This copy would load the other machine's modules, and weir logs in without it.
        content = re.sub(rb"/usr/lib[^\0]*/sasl2", lambda path: nowhere(len(path[0])), content)
    (root / "lib/weir/runtime" / name).write_bytes(content)

    package, texts = notices(source)
    if not texts:
        sys.exit(f"The licence of {source} is not on this machine. Install {package} again, whole.")
    folder = root / "share/doc/weir/third-party" / package
    folder.mkdir(parents=True, exist_ok=True)
    for text in texts:
        shutil.copyfile(text, folder / text.name)


def main(root: Path) -> None:
    while wanted := lacking(root):
        for name, source in wanted.items():
            carry(root, name, source)
    # Debian's notices refer to these by name.
    shutil.copytree("/usr/share/common-licenses", root / "share/doc/weir/third-party/common-licenses")

    if faults := re.findall(r".*(?:not found|undefined symbol).*", ldd(root, "-r")):
        sys.exit("\n".join(["This machine lacks a library that weir needs:", *faults]))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
