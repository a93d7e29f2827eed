"""Includes point only down. This reads the #include lines of the product, and compiles nothing."""

import re
import unittest
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRODUCT = ("cli", "config", "connectors", "diag", "examples", "framework", "serde")
KAFKA, BALANCER = "connectors/kafka/", "connectors/balancer/"
SDK = ("framework/include", KAFKA + "include")

# For each part, its layers from the top down. A folder may include the layers below its own. Those of
# one layer may include each other, though not in a circle, unless "|" parts them. After "+" come the
# folders of other parts that this layer and those above it may include, each with all that is below it.
LAYERS = {
    "": ["cli", "diag", "framework/host", "framework/api", "config", "framework/include"],
    "serde/": ["plugin", "codec + framework/api"],
    KAFKA: [
        "plugin",
        "audit",
        "failover",
        "mirror | store | connect",
        "base",
        "exact",
        "consumer, producer, admin",
        "net",
        "login",
        "protocol, config",
        "records + framework/api",
        "include + framework/include",
    ],
    BALANCER: [
        ".",
        "commands, console",
        "collector | publisher | executor | monitor",
        "cluster, import, alerts + connectors/kafka/base",
        "state",
        "health",
        "metrics, execution, restart, reports + serde/codec",
        "formats, planner, topicmappr, resilience, history, capacity",
        "verify",
        "model + framework/api",
    ],
    "examples/": [". + connectors/kafka/include"],
}
# The planner's plans are checked by code that shares nothing with it.
NEVER = {(BALANCER + "planner", BALANCER + "verify")}
MAY_SEE_RDKAFKA = BALANCER + "commands/demo_broker.cpp"

INCLUDE = re.compile(r'^\s*#\s*include\s*([<"][^>"]+)', re.MULTILINE)
Sources = Mapping[str, str]


def allowed_folders() -> dict[str, set[str]]:
    allowed: dict[str, set[str]] = {}
    for part, layers in LAYERS.items():
        below: set[str] = set()
        for layer in reversed(layers):
            own, *others = layer.split(" + ")
            below = below.union(*(allowed[other] for other in others))
            folders = {(part + name).removesuffix("/.") for name in re.split(r", | \| ", own)}
            for folder in folders:
                allowed[folder] = below | ({folder} if "|" in own else folders)
            below |= folders
    return allowed


ALLOWED = allowed_folders()


def folder_of(path: str) -> str:
    """The folder as LAYERS names it. The SDK and the examples count with their subfolders."""
    whole = (top for top in (*SDK, "examples") if path.startswith(top + "/"))
    return next(whole, path.rpartition("/")[0])


def includes_of(path: str, sources: Sources) -> list[str]:
    """The product's files by their paths, and any other as "<name"."""
    found = []
    for spelt in INCLUDE.findall(sources[path]):
        places = (f"{top}{spelt[1:]}" for top in ("", *(f"{sdk}/" for sdk in SDK), f"{Path(path).parent}/"))
        found.append(next((place for place in places if place in sources), spelt))
    return found


def breaches(sources: Sources) -> Iterator[str]:
    includes = {path: includes_of(path, sources) for path in sorted(sources)}
    uses: dict[str, set[str]] = {}
    for path, headers in includes.items():
        folder = folder_of(path)
        if folder not in ALLOWED:
            yield f"{path}: its folder is not in LAYERS"
            continue
        for header in headers:
            if header in sources:
                used = folder_of(header)
                if used not in ALLOWED[folder] or (folder, used) in NEVER:
                    yield f"{path}: {folder} may not include {header}"
                elif used != folder:
                    uses.setdefault(folder, set()).add(used)
            elif header.startswith('"'):
                yield f"{path}: {header[1:]} is no file of the product"
            elif folder in SDK and not re.fullmatch(r"<\w+", header):
                yield f"{path}: {header[1:]} is not in the standard library"
            elif header.startswith("<librdkafka/") and path != MAY_SEE_RDKAFKA:
                yield f"{path}: only the demo may use librdkafka"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield f"folders include each other: {' <- '.join(error.args[1])}"


class Includes(unittest.TestCase):
    def test_the_product_keeps_to_its_layers(self) -> None:
        paths = [path for top in PRODUCT for path in (ROOT / top).rglob("*") if path.suffix in (".h", ".cpp")]
        sources = {str(path.relative_to(ROOT)): path.read_text() for path in paths}
        self.assertLessEqual(ALLOWED.keys(), set(map(folder_of, sources)), "LAYERS has a folder that is gone")
        found = list(breaches(sources))
        if found:
            self.fail("\n" + "\n".join(found))

    def test_a_folder_may_include_only_those_below(self) -> None:
        for upper, lower, down, up in [
            (BALANCER + "state", BALANCER + "execution", True, False),
            (BALANCER + "executor", BALANCER + "publisher", False, False),
            (BALANCER + "planner", BALANCER + "verify", False, False),
            (BALANCER + "cluster", KAFKA + "admin", True, False),
            (BALANCER + "planner", KAFKA + "records", False, False),
            (BALANCER + "commands", KAFKA + "store", False, False),
            (KAFKA + "mirror", KAFKA + "store", False, False),
            (KAFKA + "consumer", KAFKA + "admin", True, True),
            (KAFKA + "net", KAFKA + "protocol", True, False),
            (KAFKA + "include", "framework/include", True, False),
            ("serde/codec", "framework/host", False, False),
            ("diag", "framework/host", True, False),
            ("config", "framework/include", True, False),
        ]:
            for user, used, passes in ((upper, lower, down), (lower, upper, up)):
                found = list(breaches({f"{user}/a.h": f'#include "{used}/b.h"', f"{used}/b.h": ""}))
                self.assertEqual(found, [] if passes else [f"{user}/a.h: {user} may not include {used}/b.h"])

    def test_other_breaches_are_named(self) -> None:
        admin, consumer = KAFKA + "admin/a.h", KAFKA + "consumer/b.h"
        for words, sources in {
            "not in LAYERS": {KAFKA + "misc/a.h": ""},
            "not in the standard library": {"framework/include/weir/a.h": "#include <fmt/format.h>"},
            "no file of the product": {"cli/a.cpp": '#include "tests/support/fixture.h"'},
            "include each other": {admin: f'#include "{consumer}"', consumer: f'#include "{admin}"'},
            "only the demo may use librdkafka": {admin: "#include <librdkafka/rdkafka.h>"},
        }.items():
            [found] = breaches(sources)
            self.assertIn(words, found)


if __name__ == "__main__":
    unittest.main()
