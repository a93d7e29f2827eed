"""The .deb, the tarball and an installed clone, with the checkout out of reach. See .ci/extended."""

import json
import os
import re
import shlex
import shutil
import subprocess
import urllib.request
import warnings
from pathlib import Path

import pytest
from support import unique, wait_until, weir
from support.certificates import openssl
from support.issuers import TokenServer
from support.layout import write_properties
from support.logins import Logins, oauth
from support.program import ROOT

ABI = re.search(r" kAbi = (\d+)", (ROOT / "framework/include/weir/entry_point.h").read_text())[1]
LIBRARIES = [f"libweir.so.{ABI}", f"libweir_kafka.so.{ABI}"]
RUNTIMES = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+|nss_\w+)\.so|ld-linux")
UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
CAN_MOUNT = (
    subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", ROOT], capture_output=True).returncode == 0
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def isolated(folder, program, certificates=None):
    """A script that runs the program with the checkout hidden."""
    steps = [["mount", "-t", "tmpfs", "none", ROOT]]
    if certificates:
        steps.append(["mount", "--bind", certificates, "/etc/ssl/certs"])
    inner = " && ".join([*(shlex.join(map(str, step)) for step in steps), 'exec "$@"'])
    before = [*UNSHARE, "sh", "-c", inner, "-"]
    if not CAN_MOUNT:
        warnings.warn("without mount namespaces, only the loader's record shows what is used", stacklevel=1)
        before = ["env", f"SSL_CERT_DIR={certificates}"] if certificates else []
    script = folder / unique("isolated")
    command = [*before, "env", "LD_DEBUG=files", f"LD_DEBUG_OUTPUT={folder}/loaded", str(program)]
    script.write_text(f'#!/bin/sh\ncd {shlex.quote(str(folder))} && exec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return script


def loaded(folder):
    """The libraries that the loader recorded for the `isolated` programs of this folder."""
    record = "".join(file.read_text() for file in folder.glob("loaded.*"))
    return {Path(path).resolve() for path in re.findall(r"calling init: (/.+)", record)}


def check_demo(prefix, folder):
    weir("demo", "-o", "plan.json", program=isolated(folder, prefix / "bin/weir"))
    assert json.loads((folder / "plan.json").read_text())["partitions"]
    libraries = loaded(folder)
    own = {path.name for path in libraries if path.is_relative_to(prefix / "lib/weir")}
    assert own >= {*LIBRARIES, "balancer.so", "kafka.so", "serde.so"}
    assert not [path for path in libraries if path.is_relative_to(ROOT)]
    return libraries


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    made = run(ROOT / "scripts/package", tmp_path_factory.mktemp("packages"))
    return {Path(line).suffix: Path(line) for line in made.splitlines()}


@pytest.fixture(scope="module")
def tarball(packages, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("tarball") / "any name"
    prefix.mkdir()
    run("tar", "-xf", packages[".gz"], "-C", prefix, "--strip-components=1")
    return prefix


@pytest.fixture(scope="module")
def deb(packages, tmp_path_factory):
    """The root that it is installed under: the machine's own, if that may be and has no weir yet."""
    known = subprocess.run(["dpkg-query", "--show", "weir"], capture_output=True).returncode == 0
    if os.geteuid() or known or Path("/etc/weir").exists():
        root = tmp_path_factory.mktemp("deb")
        run("dpkg-deb", "--extract", packages[".deb"], root)
        yield root
        return
    had_user = subprocess.run(["id", "weir"], capture_output=True).returncode == 0
    try:
        run("dpkg", "--install", packages[".deb"])
        yield Path("/")
    finally:
        run("dpkg", "--purge", "weir")
        if not had_user:
            subprocess.run(["deluser", "--quiet", "--system", "weir"])
    assert not [path for path in ("/usr/bin/weir", "/usr/lib/weir", "/etc/weir") if Path(path).exists()]


@pytest.fixture(scope="module")
def logins(tmp_path_factory):
    with Logins.launch(tmp_path_factory.mktemp("logins"), version="4.1.2") as made:
        yield made


@pytest.fixture(scope="module")
def secured(logins):
    return logins.cluster


@pytest.mark.parametrize("package", ["deb", "tarball"])
def test_each_package_does_each_login(package, logins, request, tmp_path):
    prefix = request.getfixturevalue(package) / ("usr" if package == "deb" else "")
    program = isolated(tmp_path, prefix / "bin/weir")
    scram = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "weir", "sasl.password": "weir-secret"}
    with TokenServer(certificate=logins.tls / "broker.pem") as tokens:
        over_https = oauth(tokens.url) | {"https.ca.location": logins.tls / "ca.pem"}
        for way in [*logins.ways.values(), logins.way("OAUTH", over_https), logins.way("SASL_SSL", scram)]:
            topic = unique("metrics")
            weir(
                "metrics",
                "publish",
                *way.flags,
                "--to",
                way.url(topic),
                program=program,
                env=logins.environment,
            )
            assert sum(logins.cluster.offsets(topic)) > 0
    [kerberos] = [path for path in loaded(tmp_path) if path.name.startswith("libgssapi_krb5")]
    assert kerberos.is_relative_to(prefix / "lib/weir") == (package == "tarball")


def test_the_deb_runs_the_demo(deb, tmp_path):
    check_demo(deb / "usr", tmp_path)


def test_the_deb_has_a_service_whose_settings_outlast_an_upgrade(deb, packages):
    for file in ("man/man1/weir.1.gz", "bash-completion/completions/weir", "weir/alerts.yml"):
        assert f"./usr/share/{file}\n" in run("dpkg-deb", "--contents", packages[".deb"])
    depends = run("dpkg-deb", "--field", packages[".deb"], "Depends")
    assert (
        "librdkafka1 (>= 2.0.2)" in depends
        and "libcurl4" in depends
        and "libgssapi-krb5-2" in depends
        and "-dev" not in depends
    )
    settings = deb / "etc/weir/server.properties"
    assert "/etc/weir/server.properties" in (deb / "lib/systemd/system/weir.service").read_text()
    checked = weir("serve", settings, "--check", program=deb / "usr/bin/weir")
    assert "httpPort=32311" in checked.stdout and not checked.stderr
    if deb != Path("/"):
        return
    settings.write_text(settings.read_text() + "logLevel=debug\n")
    run("dpkg", "--install", packages[".deb"])
    check = ["/usr/bin/weir", "serve", settings, "--check"]
    assert "logLevel=debug" in run(*check, user="weir", group="weir", extra_groups=[], cwd="/")
    assert run("stat", "--format=%U %G %a", "/etc/weir") == "root weir 750\n"
    if shutil.which("systemd-analyze"):
        run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", "weir.service")


def test_the_tarball_runs_the_demo_on_the_c_and_cpp_runtimes_alone(tarball, tmp_path):
    foreign = [path for path in check_demo(tarball, tmp_path) if not path.is_relative_to(tarball)]
    assert foreign and not [path for path in foreign if not RUNTIMES.match(path.name)]
    assert list(tarball.glob("share/doc/weir/third-party/librdkafka*/*"))


def test_the_tarball_logs_in_with_scram_and_trusts_the_machines_authorities(tarball, secured, tmp_path):
    trusted = tmp_path / "certs"
    trusted.mkdir()
    shutil.copy(secured.folder / "tls/ca.pem", trusted)
    openssl("rehash", trusted)

    def publish(mechanism, certificates, status):
        login = {"sasl.mechanism": mechanism, "sasl.username": "weir", "sasl.password": "weir-secret"}
        client = write_properties(tmp_path / "client", {"security.protocol": "SASL_SSL", **login})
        topic, address = unique("metrics"), secured.listener("SASL_SSL")
        flags = [
            "--bootstrap-server",
            address,
            "--command-config",
            client,
            "--to",
            f"kafka://{address}/{topic}",
        ]
        program = isolated(tmp_path, tarball / "bin/weir", certificates)
        return topic, weir("metrics", "publish", *flags, program=program, status=status).stderr

    for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
        topic, _ = publish(mechanism, trusted, 0)
        assert sum(secured.offsets(topic)) > 0
    assert "certificate is not trusted" in publish("SCRAM-SHA-256", None, 1)[1]


def test_the_tarball_reads_a_trust_store_with_an_old_cipher(tarball, secured, tmp_path):
    store = tmp_path / "old.p12"
    trust = ["-importcert", "-noprompt", "-file", secured.folder / "tls/ca.pem", "-storepass", "secret"]
    run("keytool", "-J-Dkeystore.pkcs12.legacy", *trust, "-keystore", store, "-storetype", "PKCS12")
    settings = {
        "security.protocol": "SSL",
        "ssl.truststore.location": store,
        "ssl.truststore.password": "secret",
    }
    client = write_properties(tmp_path / "client", settings)
    flags = ["--bootstrap-server", secured.listener("SSL"), "--command-config", client]
    assert json.loads(weir("snapshot", *flags, program=isolated(tmp_path, tarball / "bin/weir")).stdout)[
        "brokers"
    ]
    assert tarball / "lib/weir/runtime/legacy.so" in loaded(tmp_path)


def test_an_installed_clone_runs_the_demo(tmp_path):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run("git", "clone", "--quiet", f"file://{ROOT}", clone)
    run("scripts/setup", cwd=clone)
    run("cmake", "--install", "build", "--prefix", prefix, cwd=clone)
    shutil.rmtree(clone)
    check_demo(prefix, tmp_path)


def test_each_header_compiles_alone_on_the_standard_library(tarball, tmp_path):
    headers = sorted(str(path.relative_to(tarball / "include")) for path in tarball.glob("include/**/*.*"))
    assert {"weir/kafka.h", "weir/plugin.h"} <= set(headers)
    for header in headers:
        flags = ["-std=c++20", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only", "-xc++", "-"]
        run("g++", f"-I{tarball}/include", *flags, input=f"#include <{header}>\n", cwd=tmp_path)
        included = re.findall(r"^#include (\S+)", (tarball / "include" / header).read_text(), re.MULTILINE)
        assert all(re.fullmatch(r"<[a-z_]+>", name) or name[1:-1] in headers for name in included), included


def test_the_libraries_export_only_their_own_symbols(tarball):
    def exported(file):
        return run("nm", "--dynamic", "--defined-only", "--just-symbols", tarball / "lib/weir" / file).split()

    for library in LIBRARIES:
        names = exported(f"runtime/{library}")
        assert names and not [name for name in names if not re.match(r"_Z(T\w+?)?N[KO]?4weir", name)]
    for plugin in ("balancer.so", "kafka.so", "serde.so"):
        assert exported(plugin) == ["weir_plugin"]


def test_the_example_builds_as_the_manual_says_and_shows_in_diag(tarball, tmp_path):
    manual = (tarball / "share/doc/weir/docs/plugins.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1]
    (tmp_path / "links").mkdir()
    (tmp_path / "links/weir").symlink_to(tarball / "bin/weir")
    environment = {**os.environ, "PATH": f"{tmp_path}/links:{os.environ['PATH']}"}
    builder = tmp_path / "builder"
    builder.mkdir()
    run(isolated(builder, "env"), "-u", "LD_DEBUG", "bash", "-ec", commands, env=environment)
    with (builder / "grep/CMakeLists.txt").open("a") as lists:
        lists.write("weir_embed_files(grep files errors.json)\n")
    run(isolated(builder, "env"), "-u", "LD_DEBUG", "cmake", "--build", "grep/build")
    assert f"{ROOT}/" not in (builder / "grep/build/CMakeCache.txt").read_text()

    flags = ["--port", "0", "--override", "persisted.data.backing.method=memory"]
    flags += ["--override", "plugin.path=builder/grep/build/lib/weir"]
    log = tmp_path / "log"
    with log.open("w") as errors:
        host = subprocess.Popen([isolated(tmp_path, tarball / "bin/weir"), "serve", *flags], stderr=errors)
    try:
        url = wait_until(lambda: re.search(r"listening on (http://[\d.:]+)\D", log.read_text()), "the host")[
            1
        ]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{url}/diag?q=status"
        ) as reply:
            listed = [json.loads(element["status"])["connector"] for element in json.load(reply)["elements"]]
    finally:
        host.kill()
        host.wait()
        print(log.read_text())
    assert "grep" in listed


def test_a_prefix_with_librdkafka_is_not_taken_for_the_packages_folder(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/librdkafka.so.1").touch()
    done = subprocess.run([ROOT / "scripts/package", tmp_path], capture_output=True, text=True)
    assert done.returncode == 2 and "without it" in done.stderr
