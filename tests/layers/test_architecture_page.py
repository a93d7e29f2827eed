"""docs/architecture.md names each source file under its folder, and none that is gone."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRODUCT = ("cli", "config", "connectors", "diag", "examples", "framework", "serde")
# A header and its .cpp count once, and the page gives neither suffix. The console's files keep theirs.
CPP, CONSOLE = (".h", ".cpp"), (".js", ".css", ".html")

# A folder's item, and the items nested in it.
FOLDER = re.compile(r"^- \*\*`(\S+/)`\*\*.*\n((?:  .*\n)*)", re.MULTILINE)
NOTE = re.compile(r"\([^()]*\)")


def product_files() -> set[str]:
    paths = (path.relative_to(ROOT) for top in PRODUCT for path in (ROOT / top).rglob("*"))
    sources = (path for path in paths if path.suffix in CPP + CONSOLE)
    return {str(path.with_suffix("") if path.suffix in CPP else path) for path in sources}


def named_files(page: str) -> set[str]:
    return {
        folder + name
        for folder, items in FOLDER.findall(page)
        for name in re.findall(r"`([^`]+)`", NOTE.sub("", items))
    }


class ArchitecturePage(unittest.TestCase):
    def test_the_page_names_the_files_that_exist(self) -> None:
        named, files = named_files((ROOT / "docs/architecture.md").read_text()), product_files()
        found = [f"{path}: add it under its folder" for path in sorted(files - named)]
        found += [f"{path}: there is no such file" for path in sorted(named - files)]
        if found:
            self.fail("in docs/architecture.md:\n" + "\n".join(found))

    def test_a_name_counts_only_in_its_folders_list(self) -> None:
        page = (
            "- **`a/`**: the `job`.\n  - `one` (a `note`\n    that goes on), `two.js`\n"
            "- **`a/b/`**: another.\n  - `three`\n\nSome `prose`.\n"
        )
        self.assertEqual(named_files(page), {"a/one", "a/two.js", "a/b/three"})


if __name__ == "__main__":
    unittest.main()
