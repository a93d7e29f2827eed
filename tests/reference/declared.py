"""The declarations, as the built `weir_declarations` prints them."""

import json
import subprocess
from typing import Any

from support.program import BUILD

Row = dict[str, Any]

NOTICE = "Generated from the declarations by scripts/reference."
EXIT_STATUSES = {
    0: "Done.",
    1: "A failure at run time.",
    2: "Bad usage or input.",
    3: "The answer is no: a plan is unsafe, a broker could not be emptied, or an entry was skipped.",
}
ENVIRONMENT = {
    "WEIR_URL": "The host that `weir stream` calls.",
    "WEIR_TOKEN": "The token that `weir stream` sends to it.",
    "WEIR_CA_FILE": "The authorities that `weir stream` trusts for https://, as PEM.",
    "WEIR_PLUGIN_PATH": "More plugins, or folders of plugins, separated by colons.",
    "NO_COLOR": "Turns off colour and progress bars.",
}


def read() -> Row:
    printed = subprocess.run([BUILD / "bin" / "weir_declarations"], stdout=subprocess.PIPE, check=True)
    declared: Row = json.loads(printed.stdout)
    return declared


def flag_names(command: Row) -> set[str]:
    return {"--help"} | {name for flag in command["flags"] for name in (flag["name"], flag["alias"]) if name}


def shared(lists: list[list[Row]]) -> list[Row]:
    """The rows that more than half of the lists have."""
    everything = [row for rows in lists for row in rows]
    common = {row["name"]: row for row in everything if 2 * everything.count(row) > len(lists)}
    return list(common.values())


def without(rows: list[Row], others: list[Row]) -> list[Row]:
    return [row for row in rows if row not in others]


def meaning(key: Row) -> str:
    """Its help, and what else its row says but the default."""
    parts = [key["help"]]
    if key["choices"]:
        parts.append(f"Choices: {', '.join(key['choices'])}.")
    if key["repeatable"]:
        parts.append("Repeatable.")
    if key["alias"]:
        parts.append(f"Also {key['alias']}.")
    return " ".join(parts)
