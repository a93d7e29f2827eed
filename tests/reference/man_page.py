"""weir(1)."""

from reference.declared import ENVIRONMENT, EXIT_STATUSES, NOTICE, Row, meaning

DESCRIPTION = (
    "weir plans and runs partition reassignments, and hosts datastreams that balance Kafka clusters "
    "continuously or copy topics between them. Try `weir demo`, which needs no Kafka. Sizes, rates and times "
    "need a unit (500GiB, 50MB/s, 10m), a fraction may be a percentage, and - is standard input or output."
)


def roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in escaped.split("\n"))


def item(term: object, text: str) -> list[str]:
    return [".TP", rf"\fB{roff(str(term))}\fR", roff(text)]


def section(command: Row) -> list[str]:
    lines = [f'.SS "{roff(command["usage"])}"', roff(command["summary"])]
    for flag in command["flags"]:
        default = f" Default: {flag['default']}." if flag["default"] not in ("", "false") else ""
        lines += item(flag["term"], meaning(flag) + default)
    return [*lines, ".PP", "Example:", ".IP", roff(command["example"])]


def document(declared: Row) -> str:
    lines = [
        f'.\\" {NOTICE}',
        f'.TH WEIR 1 "" "weir {declared["version"]}" "User Commands"',
        ".nh",
        ".ad l",
        ".SH NAME",
        r"weir \- balance Kafka clusters and copy Kafka topics",
        ".SH SYNOPSIS",
        r"\fBweir\fR \fICOMMAND\fR [\fIARGUMENTS\fR] [\fIFLAGS\fR]",
        ".SH DESCRIPTION",
        roff(DESCRIPTION),
        ".SH COMMANDS",
        *(line for command in declared["commands"] for line in section(command)),
        ".SH EXIT STATUS",
        *(line for entry in EXIT_STATUSES.items() for line in item(*entry)),
        ".SH ENVIRONMENT",
        *(line for entry in ENVIRONMENT.items() for line in item(*entry)),
        ".SH SEE ALSO",
        "The manual, in share/doc/weir under the installation's prefix.",
    ]
    return "\n".join(lines) + "\n"
