"""The manual's links lead somewhere, and its commands use flags that exist."""

import re

import pytest
from support import ROOT

from reference import declared

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAGS = {command["name"]: declared.flag_names(command) for command in declared.read()["commands"]}
FENCED = re.compile(r"^ *```.*?^ *```", re.S | re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", FENCED.sub("", page.read_text()))):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not link.startswith("http") and not (
            target.exists() and (not anchor or anchor in anchors(target))
        ):
            broken.append(link)
    assert broken == []


@each_page
def test_commands_use_declared_flags(page):
    text = page.read_text().replace("\\\n", " ")
    unknown = []
    for name, flags in FLAGS.items():
        for words in re.findall(rf"\bweir {name}((?: [^\n`|#;)]*)?)", text):
            unknown += [
                f"{name} {flag}" for flag in re.findall(r"(?<= )--[a-z-]+", words) if flag not in flags
            ]
    assert unknown == []
