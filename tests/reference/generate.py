"""Writes the generated files: `python3 -m reference.generate`."""

from collections.abc import Callable

from support.program import ROOT

from reference import completion, declared, man_page, markdown, openapi

FILES: dict[str, Callable[[declared.Row], str]] = {
    "docs/reference/commands.md": markdown.commands,
    "docs/reference/settings.md": markdown.settings,
    "docs/reference/metrics.md": markdown.metrics,
    "docs/reference/routes.md": markdown.routes,
    "docs/reference/openapi.json": openapi.document,
    "packaging/weir.1": man_page.document,
    "packaging/weir.bash": completion.document,
}

if __name__ == "__main__":
    declarations = declared.read()
    for name, render in FILES.items():
        (ROOT / name).write_text(render(declarations))
