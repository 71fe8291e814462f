"""Sphinx's settings, for ``make docs``.

The source folder is the repository's root, so that links to the README and the published reports work on the
site as they do on a code host. The pages hold no Sphinx markup: it is added here as they are read.
"""

import posixpath
import re
from pathlib import Path
from typing import Any

from survite_bench import __version__
from survite_bench.plugins.builtin import DATASETS, METHODS

project = "survite-bench"
copyright = "The survite-bench contributors"
release = __version__

root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "reports/*.md", "reports/*/*.md"]
exclude_patterns = [".*", "build", "runs"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]

html_theme = "furo"
html_title = f"{project} {release}"
myst_heading_anchors = 3
smartquotes = False  # It would turn a flag's two hyphens into a dash.
default_role = "literal"
toc_object_entries_show_parents = "hide"

autodoc_typehints = "signature"
autodoc_member_order = "bysource"
autodoc_default_options = {"exclude-members": "model_config, model_post_init, set_fit_request"}
numpydoc_show_class_members = False
suppress_warnings = ["ref.citation"]  # A docstring may list a reference that its text does not point to.

_NAME = r"^- \[`([\w.]+)`\]"
_PLUGINS = {"Built-in methods": METHODS, "Built-in data sets": DATASETS}


def _menu(title: str, text: str) -> str:
    """List, in the site's menu, the pages that a section of the index begins its bullets with."""
    pages = re.findall(r"^- \[(.+?)\]\((.+?)\.md\)", text, re.M)
    entries = [f"{label} </{posixpath.normpath(f'docs/{page}')}>" for label, page in pages]
    return "\n".join(["```{toctree}", ":hidden:", f":caption: {title}", "", *entries, "```"])


def _docstrings(title: str, text: str) -> str:
    """Show the docstrings of the names that a section of the API page lists."""
    lines = []
    for name in re.findall(_NAME, text, re.M):
        if name.rpartition(".")[2][0].isupper():
            lines += [f".. autoclass:: survite_bench.{name}", "   :members:", ""]
        else:
            lines += [f".. autofunction:: survite_bench.{name}", ""]
    for name, (path, _) in _PLUGINS.get(title, {}).items():
        lines += [f".. rubric:: {name}", "", f".. autoclass:: survite_bench.{path.replace(':', '.')}", ""]
    return "\n".join(["```{eval-rst}", *lines, "```"])


def _add_markup(app: object, page: str, source: list[str]) -> None:
    if markup := {"docs/index": _menu, "docs/api": _docstrings}.get(page):
        source[0] = re.sub(
            r"^## (.+)\n((?:(?!## ).*\n)*)",
            lambda section: f"{section[0]}\n{markup(section[1], section[2])}\n\n",
            source[0],
            flags=re.M,
        )
    if page == "docs/api":
        # On the site, a name leads to its entry and not to its source file.
        source[0] = re.sub(rf"{_NAME}\(.+?\)", r"- {py:obj}`\1 <survite_bench.\1>`", source[0], flags=re.M)
    if page == "reports/README":
        source[0] += "\n```{toctree}\n:hidden:\n:glob:\n\n*/*\n```\n"


def _write_front_page(app: Any, error: object) -> None:
    Path(app.outdir, "index.html").write_text(
        '<meta http-equiv="refresh" content="0; url=docs/index.html">\n'
    )


def setup(app) -> None:
    app.connect("build-finished", _write_front_page)
    app.connect("source-read", _add_markup)
