"""Loading plugins, and the command line that their declared commands get."""

import subprocess
from pathlib import Path

import pytest
from support import WEIR, weir
from support.echo import PLUGINS, WITH_ECHO


@pytest.mark.parametrize(
    ("fault", "cause", "fix"),
    [
        ("no_entry_point", "no entry point", "Add WEIR_PLUGIN"),
        ("other_abi", "was built for ABI", "Rebuild it"),
        ("other_layout", "another layout", "Rebuild it"),
        ("missing_symbol", "defined_nowhere", "Rebuild it"),
        ("duplicate_name", f"connector 'echo' is already registered by {PLUGINS}/echo/echo.so", "Rename it"),
        ("throwing_entry", "failed while registering", "take it off the plugin path"),
        ("throwing_factory", "no licence file", "take it off the plugin path"),
    ],
)
def test_a_broken_plugin_is_named_with_the_fix(fault: str, cause: str, fix: str) -> None:
    folder = PLUGINS / fault
    error = weir("serve", "--check", "--override", f"plugin.path={folder}", status=2, env=WITH_ECHO).stderr
    assert f"{folder}/{fault}.so" in error and cause in error and fix in error


@pytest.mark.parametrize("content", ["", "not a library\n" * 100])
def test_a_file_that_is_no_library(tmp_path: Path, content: str) -> None:
    (tmp_path / "text.so").write_text(content)
    error = weir("--help", status=2, env={"WEIR_PLUGIN_PATH": str(tmp_path)}).stderr
    assert f"{tmp_path}/text.so" in error and "Replace it with a readable shared library" in error


def test_a_missing_folder_names_its_setting(tmp_path: Path) -> None:
    error = weir("serve", "--check", "--override", f"plugin.path={tmp_path}/gone", status=2).stderr
    assert f"plugin.path: cannot read {tmp_path}/gone" in error


def test_a_plugin_named_twice_loads_once() -> None:
    path = f"plugin.path={PLUGINS}/echo/../echo/echo.so"
    assert "echo,solo" in weir("serve", "--check", "--override", path, env=WITH_ECHO).stdout


def test_the_program_links_no_connector() -> None:
    linked = subprocess.run(["ldd", WEIR], capture_output=True, text=True, check=True).stdout
    assert "libweir.so" in linked and "kafka" not in linked


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("a", "a output= loud=false size=1024"),
        ("--loud a b", "a,b output= loud=true size=1024"),
        ("-l a -o -", "a output=- loud=true size=1024"),
        ("- --loud=false -ofile --max-size=2KiB", "- output=file loud=false size=2048"),
        ("a --cap 3KiB --output -1", "a output=-1 loud=false size=3072"),
        ("-- --help", "--help output= loud=false size=1024"),
    ],
)
def test_flags(words: str, said: str) -> None:
    assert weir("echo", "say", *words.split(), env=WITH_ECHO).stdout == said + "\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "Usage: weir COMMAND"),
        ("sevre", 2, "Did you mean serve?"),
        ("echo", 2, "echo say"),
        ("echo sya", 2, "Did you mean echo say?"),
        ("echo say", 2, "needs WORD"),
        ("echo say a b c", 2, "no use for the argument 'c'"),
        ("echo say a --max-sise 1", 2, "Did you mean --max-size?"),
        ("echo say a --max", 2, "no flag --max."),
        ("echo say a -x", 2, "no flag -x."),
        ("echo say a --max-size", 2, "--max-size"),
        ("echo say a --output --loud", 2, "--output"),
        ("echo say a --cap 12", 2, "--cap"),
        ("echo say a -o x -o y", 2, "--output is given twice"),
        ("echo say a --override x", 2, "KEY=VALUE"),
        ("echo say a --command-config f", 2, "--bootstrap-server"),
        ("echo say a --fail input", 2, "weir: bad input"),
        ("echo say a --fail retry", 1, "weir: away"),
        ("echo say a --fail no", 3, ""),
    ],
)
def test_exit_status_and_message(words: str, status: int, message: str) -> None:
    assert message in weir(*words.split(), status=status, env=WITH_ECHO).stderr


def test_a_misplaced_secret_is_not_repeated() -> None:
    for word in ("--sasl.password=hunter2", "sasl.password=hunter2"):
        assert "hunter2" not in weir("echo", "say", "a", "b", word, status=2, env=WITH_ECHO).stderr


def test_cluster_flags_become_settings(tmp_path: Path) -> None:
    (config := tmp_path / "client.properties").touch()
    flags = ["--bootstrap-server", "k1:9092", "--command-config", config]
    override = ["--override", "brooklin.server.cluster.far.bootstrap.servers=k2:9092"]
    done = weir("echo", "say", "a", *flags, *override, env=WITH_ECHO)
    assert done.stdout.splitlines()[1:] == [
        "default.bootstrap.servers=k1:9092",
        f"default.config={config}",
        "far.bootstrap.servers=k2:9092",
    ]
    assert done.stderr == ""


def test_every_command_has_help_with_an_example() -> None:
    listing = weir("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.strip().split("  ")[0] for line in listing.splitlines() if line[2] != " "]
    assert {"serve", "stream apply", "plan"} <= set(names)
    for name in names:
        text = weir(*name.split(), "--help").stdout
        assert f"Usage: weir {name}" in text and f"weir {name}" in text.split("Example:")[1]
    assert weir("help", "serve").stdout == weir("serve", "-h").stdout
    assert weir("--version").stdout.startswith("weir ")


def test_a_failed_write_is_an_error() -> None:
    with open("/dev/full", "w") as full:
        done = subprocess.run([WEIR, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space left" in done.stderr
