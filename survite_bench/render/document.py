"""A page of sections, rendered as one self-contained HTML file and as Markdown.

All text is plain, and is escaped by the renderers.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from survite_bench.io import write_csv
from survite_bench.render.dots import Dots
from survite_bench.render.table import Table
from survite_bench.render.text import escape_markdown, one_line, slug


@dataclass(frozen=True)
class Banner:
    """A warning that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A plain list. `tags` are as a table's."""

    items: Sequence[str]
    tags: Sequence[Sequence[int]] = ()


class Findings(Bullets):
    """The answer, set large: a leading sentence, then a list."""


@dataclass(frozen=True)
class Code:
    """Preformatted text, such as a command or a traceback."""

    text: str


@dataclass(frozen=True)
class Picture:
    """A rendered figure, from `style.picture`. `name` is the stem of its files, and `width` is in inches."""

    name: str
    title: str
    caption: str
    width: float
    svg: bytes
    pdf: bytes

    @property
    def address(self) -> str:
        """The SVG as a data address. As an image, it can run no script and shares no ids with the page."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass(frozen=True)
class Details:
    """Blocks that are folded away under a summary."""

    summary: str
    blocks: Sequence[Block]


def folded(table: Table) -> Details:
    """A table, folded away under its caption."""
    return Details(table.caption, [table])


@dataclass(frozen=True)
class PageOnly:
    """Blocks that the HTML page shows, and that Markdown leaves out."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Fixed:
    """Blocks that cannot follow the page's `Controls`, and are hidden once those are changed."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Switch:
    """Blocks for some views of the page's `Controls`. The first view is written to Markdown and files."""

    views: Mapping[str, Sequence[Block]]

    @property
    def blocks(self) -> Sequence[Block]:
        """The first view."""
        return next(iter(self.views.values()))


@dataclass(frozen=True)
class Files:
    """Links to files beside the page, each with a line on what it holds. Markdown leaves them out."""

    paths: Mapping[str, str]


@dataclass(frozen=True)
class Comparison:
    """The page's view of any two methods. `survite_bench.report.comparison` makes its data."""

    data: Mapping[str, Any]


_Container: TypeAlias = Details | PageOnly | Switch | Fixed
Block: TypeAlias = str | Banner | Bullets | Code | Table | Picture | Dots | Files | Comparison | _Container


@dataclass(frozen=True)
class Controls:
    """A switch among `views`, given by key and title, and a filter of `methods`, which `Table.tags` index.

    `methods` gives each label's shown name. The `twins` among them start hidden.
    """

    views: Mapping[str, str]
    methods: Mapping[str, str]
    twins: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A string is a paragraph. A section with no blocks is left out."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """A titled page."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    controls: Controls | None = None

    def html(self, *, downloads: bool = False) -> str:
        """The page, which loads nothing else. `downloads` links to the files of `write_assets`."""
        sections = [each for each in self.sections if each.blocks]
        return _page().render(document=self, sections=sections, downloads=downloads)

    def markdown(self) -> str:
        """The page for a code host. It shows the figures of `write_markdown`."""
        parts = [f"# {escape_markdown(self.title)}", escape_markdown(self.subtitle)]
        for section in self.sections:
            if body := _joined(section.blocks):
                parts += [f"## {escape_markdown(section.title)}", body]
        return "\n\n".join(filter(None, parts)) + "\n"

    def write_markdown(self, path: Path) -> None:
        """Write the Markdown, and beside it only the figures that it shows."""
        path.write_bytes(self.markdown().encode())
        for block in _flatten(self.sections, skip=(PageOnly,)):
            if isinstance(block, Dots):
                from survite_bench.render.style import picture

                block = picture(block.figure(), block.name, block.title)
            if isinstance(block, Picture):
                _write_figure(path.parent, f"{block.name}.svg", block.svg)

    def write_assets(self, folder: Path) -> None:
        """Write each table into ``tables/`` as CSV and LaTeX, and each figure into ``figures/``."""
        for block in _flatten(self.sections):
            if isinstance(block, Table):
                (folder / "tables").mkdir(exist_ok=True)
                write_csv(block.frame, folder / "tables" / f"{block.name}.csv")
                (folder / "tables" / f"{block.name}.tex").write_bytes(block.latex().encode())
            elif isinstance(block, Picture):
                _write_figure(folder, f"{block.name}.svg", block.svg)
                if block.pdf:
                    _write_figure(folder, f"{block.name}.pdf", block.pdf)


@cache
def _page() -> Template:
    environment = Environment(
        loader=PackageLoader("survite_bench.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(slug=slug, deflated=_deflated, kind=lambda block: type(block).__name__)
    return environment.get_template("page.html.j2")


def _deflated(data: Any) -> str:
    """What the page needs only after a click, as templates/controls.js inflates it."""
    return base64.b64encode(zlib.compress(json.dumps(data, allow_nan=False).encode(), 4)).decode()


def _write_figure(folder: Path, name: str, content: bytes) -> None:
    (folder / "figures").mkdir(exist_ok=True)
    (folder / "figures" / name).write_bytes(content)


def _flatten(blocks: Sequence[Block | Section], skip: tuple[type, ...] = ()) -> Iterator[Block]:
    for block in blocks:
        if not isinstance(block, Section | _Container):
            yield block
        elif not isinstance(block, skip):
            yield from _flatten(block.blocks, skip)


def _joined(blocks: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(_markdown, blocks)))


def _markdown(block: Block) -> str:
    match block:
        case str():
            return escape_markdown(block)
        case Banner(text):
            return f"> [!WARNING]\n> {escape_markdown(text)}"
        case Findings(sentences):
            return f"**{escape_markdown(sentences[0])}**\n\n{_markdown(Bullets(sentences[1:]))}".strip()
        case Bullets(items):
            return "\n".join(f"- {escape_markdown(item)}" for item in items)
        case Code(text):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return f"{fence}text\n{text.rstrip()}\n{fence}"
        case Table():
            return block.markdown()
        case Picture(name, title, caption) | Dots(name, title, caption):
            title = escape_markdown(title)
            return f"![{title}](figures/{name}.svg)\n\n**{title}.** {escape_markdown(caption)}".strip()
        case Details(summary, blocks):
            opening = f"<details><summary>{escape(one_line(summary))}</summary>"
            return f"{opening}\n\n{body}\n\n</details>" if (body := _joined(blocks)) else ""
        case Switch() | Fixed():
            return _joined(block.blocks)
        case PageOnly() | Files() | Comparison():
            return ""
