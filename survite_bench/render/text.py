"""Numbers as text, and users' text made inert in each format."""

import math
import re
from collections.abc import Callable, Sequence

_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    # After a row's closing \\, a bare [ or * would be read as that command's argument.
    | {character: "{" + character + "}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "†": r"$\dagger$",
        "‡": r"$\ddagger$",
        "§": r"$\mathsection$",
        "¶": r"$\mathparagraph$",
        "△": r"$\bigtriangleup$",
        "▽": r"$\bigtriangledown$",
        "★": r"$\star$",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "…": r"\ldots{}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{MINUS SIGN}": "$-$",
        "\N{EN DASH}": "--",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
        "“": "``",
        "”": "''",
    }
)
# Outside ASCII, pdfLaTeX with no packages can print little more than the letters of western Europe.
_BEYOND_PDFLATEX = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|$~&#@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//)|(?<=www)\.")


def one_line(text: str) -> str:
    """The text with line breaks and control characters turned into spaces."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def shortened(text: str, limit: int = 40) -> str:
    """A label that leaves room for the plot. It keeps both ends, where names tend to differ."""
    text = one_line(text)
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


def escape_latex(text: str, maths: Sequence[str] = ()) -> str:
    r"""Write LaTeX that prints the text, but for the fragments in `maths`, which pass unchanged.

    A character that pdfLaTeX lacks prints there as its code point, and as itself in XeLaTeX and LuaLaTeX.

    Examples
    --------
    >>> print(escape_latex(r"5% of $\tau$", maths=[r"$\tau$"]))
    5\% of $\tau$
    """

    def escape(part: str) -> str:
        part = one_line(part).translate(_LATEX)
        return _BEYOND_PDFLATEX.sub(
            lambda found: rf"\ifdefined\Umathcode {found[0]}\else{{U+{ord(found[0]):04X}}}\fi{{}}", part
        )

    return _outside(text, maths, escape)


def escape_markdown(text: str, maths: Sequence[str] = ()) -> str:
    """Write GitHub's Markdown that prints the text in a paragraph or cell, but for the `maths` fragments."""
    escaped = _outside(one_line(text).strip(), maths, lambda part: _MARKDOWN.sub(r"\\\g<0>", part))
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)


def _outside(text: str, fragments: Sequence[str], escape: Callable[[str], str]) -> str:
    parts = re.split(f"({'|'.join(map(re.escape, fragments))})", text) if fragments else [text]
    return "".join(part if position % 2 else escape(part) for position, part in enumerate(parts))


def slug(text: str) -> str:
    """A short name that is safe in a path, an address and a LaTeX label."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:60]


def significant(value: float, digits: int = 3) -> str:
    """The value to `digits` significant digits. Digits before the point are never dropped."""
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def fixed(decimals: int) -> Callable[[float], str]:
    """A format with that many decimals."""
    return lambda value: f"{value:z,.{decimals}f}" if abs(value) < 1e9 else significant(value)


whole = fixed(0)


def percent(share: float) -> str:
    """A share as a percentage, with a decimal below 10% and just below 100%. Only 0 is 0, and 1 all."""
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:z.1%}" if 0 < abs(share) < 0.0995 or 0.99 < share < 1 else f"{share:z,.0%}"


def p_value(value: float) -> str:
    """Three decimals, or a bound."""
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    """``1 method``, ``2 methods``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(name: str) -> str:
    """A name within a sentence, where one such as ``none`` or ``prior`` would pass for an ordinary word."""
    return f"“{name}”"


def capitalised(text: str) -> str:
    """The text with a capital first letter, and the rest unchanged."""
    return text[:1].upper() + text[1:]


def joined(words: Sequence[str]) -> str:
    """``a``, ``a and b``, ``a, b and c``."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
