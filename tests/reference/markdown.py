"""The reference pages."""

import json
import re
from collections.abc import Iterable, Sequence

from reference.declared import ENVIRONMENT, EXIT_STATUSES, NOTICE, Row, meaning, shared, without

UNITS = {"duration": " ms", "size": " B", "rate": " B/s", "integer": "", "number": "", "fraction": ""}
UNLIMITED = 2**31 - 1  # A bound this high only guards the type.
BASE = "[Kafka base](../kafka-base.md)"


def prose(text: str) -> str:
    """Help text, with what Markdown would take for markup escaped outside code."""
    pieces = text.split("`")
    pieces[::2] = [re.sub(r"([<*])", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    if len(lines) == 2:
        return ""
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def page(title: str, *blocks: str) -> str:
    return "\n\n".join([f"<!-- {NOTICE} -->\n# {title}", *filter(None, blocks)]) + "\n"


def kind(key: Row) -> str:
    """Its type, and its range where it has one."""
    name: str = key["type"]
    least, most = key["min"], key["max"]
    if name in UNITS and most is not None and most < UNLIMITED:
        return f"{name}, {least:,.15g} to {most:,.15g}{UNITS[name]}"
    return f"{name}, from {least:,.15g}{UNITS[name]}" if name in UNITS and least else name


def key_table(keys: list[Row], head: str = "Key") -> str:
    rows = ([code(key["name"]), kind(key), code(key["default"]), prose(meaning(key))] for key in keys)
    return table([head, "Type", "Default", "Meaning"], rows)


def users_of(rows: list[Row], connectors: list[Row], field: str) -> str:
    return ", ".join(code(each["name"]) for each in connectors if not without(rows, each[field]))


def commands(declared: Row) -> str:
    blocks = [
        "`weir COMMAND --help` prints the same. Sizes, rates and times need a unit (`500GiB`, `50MB/s`, "
        "`10m`), a fraction may be a percentage, and `-` is standard input or output.",
        table(["Exit status", "Meaning"], ([str(status), text] for status, text in EXIT_STATUSES.items())),
        table(["Variable", "Meaning"], ([code(name), text] for name, text in ENVIRONMENT.items())),
    ]
    for command in declared["commands"]:
        flags = (
            [code(flag["term"]), code(flag["default"]), prose(meaning(flag))] for flag in command["flags"]
        )
        blocks += [
            f"## weir {command['name']}",
            f"{code(command['usage'])}\n\n{prose(command['summary'])}",
            f"```sh\n{command['example']}\n```",
            table(["Flag", "Default", "Meaning"], flags),
        ]
    return page("Commands", *blocks)


def connector_settings(connector: Row, base: list[Row]) -> list[str]:
    own = without(connector["keys"], base)
    both = [key for key in own if key in connector["metadata"]]
    groups = {
        "In the host's settings, under `connector.<name>.`:": without(own, both),
        "In a datastream's metadata:": without(connector["metadata"], both),
        "In a datastream's metadata, or as a default under `connector.<name>.`:": both,
    }
    blocks = [f"## The {connector['name']} connector", prose(connector["help"])]
    return blocks + [f"{where}\n\n{key_table(keys)}" for where, keys in groups.items() if keys]


def settings(declared: Row) -> str:
    connectors = declared["connectors"]
    base = shared([connector["keys"] for connector in connectors])
    blocks = [
        "A size, rate or duration takes a unit (`16MiB`, `50MB/s`, `30s`); a key that ends in `Ms` also "
        "takes plain milliseconds. A fraction may be a percentage. "
        "[The host](../host.md) has the file's syntax.",
        "## The host",
        key_table(declared["settings"]),
        "Under `connector.<name>.`, `transportProvider.<name>.` and `serde.<name>.`:",
        key_table(declared["instanceKeys"]),
        "## Every connector",
        "Under `connector.<name>.`:",
        key_table(declared["connectorKeys"]),
        "In a datastream's metadata:",
        key_table(declared["metadata"]),
        "## The Kafka base",
        f"Under `connector.<name>.`, for the connectors on the {BASE}: {users_of(base, connectors, 'keys')}.",
        key_table(base),
    ]
    for connector in connectors:
        blocks += connector_settings(connector, base)
    for transport in declared["transports"]:
        blocks += [
            f"## The {transport['name']} transport",
            f"{prose(transport['help'])} Under `transportProvider.<name>.`:",
            key_table(transport["keys"]),
        ]
    serdes = ([code(serde["name"]), prose(serde["help"])] for serde in declared["serdes"])
    return page("Settings", *blocks, "## Serdes", table(["Serde", "Accepts"], serdes))


def metric_table(rows: list[Row]) -> str:
    cells = ([code(row["name"]), row["kind"], code(row["dotted"]), prose(row["help"])] for row in rows)
    return table(["Prometheus", "Type", "JSON", "Meaning"], cells)


def metrics(declared: Row) -> str:
    connectors = declared["connectors"]
    base = shared([connector["metrics"] for connector in connectors])
    blocks = [
        "`GET /metrics` gives the Prometheus names, in base units, with the labels `connector` and "
        "`datastream`. [Monitoring](../monitoring.md) has alerts on them.",
        "`GET /metrics?format=json` gives one flat object by `<connector>.<task class>.<datastream>.<name>`, "
        "less the parts that do not apply. There a rate is per second over the last minute, and a histogram "
        "is its mean, with `.count` beside it. For the Kafka base the task class is "
        "`KafkaMirrorMakerConnectorTask` in a mirror and `KafkaConnectorTask` otherwise. For a connector's "
        "own metrics it is `CollectorTask`, `BalancerTask`, `ExecutorTask` or `MonitorTask`.",
        "## The host",
        metric_table(declared["metrics"]),
        "## The Kafka base",
        f"For the connectors on the {BASE}: {users_of(base, connectors, 'metrics')}. In JSON, `aggregate` "
        "in place of the datastream gives the sum, for all but the histograms, `numPolls` and "
        "`timeSinceLastEventReceivedMs`.",
        metric_table(base),
    ]
    for connector in connectors:
        if own := without(connector["metrics"], base):
            blocks += [f"## The {connector['name']} connector", metric_table(own)]
    return page("Metrics", *blocks)


def sample(title: str, text: str) -> str:
    if not text.startswith(("{", "[")):
        return text and f"{title}:\n\n```\n{text.rstrip()}\n```"
    value = json.loads(text)
    shown = json.dumps(value)
    if len(shown) > 100 and isinstance(value, dict):
        fields = (f"{json.dumps(name)}: {json.dumps(field)}" for name, field in value.items())
        shown = "{" + ",\n ".join(fields) + "}"
    return f"{title}:\n\n```json\n{shown}\n```"


def offered_by(connectors: list[Row], field: str, head: str) -> str:
    rows = {(row["name"], row["help"]): row for connector in connectors for row in connector[field]}
    cells = (
        [code(row["name"]), users_of([row], connectors, field), prose(row["help"])] for row in rows.values()
    )
    return table([head, "Connectors", "Meaning"], cells)


def routes(declared: Row) -> str:
    blocks = [
        "[openapi.json](openapi.json) has the same for programs. An error is "
        '`{"status":400,"message":"..."}`, and a 503 is worth a retry. Samples leave some fields out.'
    ]
    for route in declared["routes"]:
        blocks += [
            f"## {route['method']} {route['path']}",
            prose(route["help"]),
            key_table(route["parameters"], "Parameter"),
            sample("Request", route["request"]),
            sample(f"Reply ({route['status']})", route["reply"]),
        ]
    return page(
        "HTTP routes",
        *blocks,
        "## Subqueries of /diag",
        offered_by(declared["connectors"], "queries", "`content`"),
        "## Connectors' actions on a datastream",
        offered_by(declared["connectors"], "actions", "`action`"),
    )
