"""How each method looks: its marks, and one colour and marker throughout a report."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from survite_bench.render.palette import COLOURS, GREY, MARKERS
from survite_bench.render.table import Column, Table
from survite_bench.render.text import quoted, shortened
from survite_bench.report.scores import BASELINES, ScoreArray
from survite_bench.studies.record import REFERENCES, MethodRecord

_MARKS = {
    "†": "was given prior knowledge",
    "‡": "predictions clipped to the prior's rules (impose_prior)",
    "§": "this benchmark's own method",
}


class Legend:
    """The study's methods, as shown.

    Attributes
    ----------
    names, maths, highlight
        What `dress` set. `maths` is the fragments of the names that are mathematics.
    parent : dict
        For each clipped row, the row whose own control it is, or else the same fit unclipped.
    colour_groups : list of list of str
        The methods in the study's order, each with its control. Each list shares a colour.
    """

    def __init__(self, scores: ScoreArray) -> None:
        self.scores = scores
        self.records = {label: scores.records[label] for label in scores.kept}
        self.parent = {
            clipped: label
            for clipped, label in [*scores.unclipped.items(), *((v, k) for k, v in scores.controls.items())]
            if clipped in self.records and label in self.records
        }
        self.colour_groups = [
            [label, *(control for control, parent in self.parent.items() if parent == label)]
            for label in self.records
            if label not in self.parent
        ]
        self._colour = {
            label: position for position, group in enumerate(self.colour_groups) for label in group
        }
        self._tag = {label: position for position, label in enumerate(self.records)}
        self.dress({}, False, None)

    def dress(self, names: Mapping[str, str], maths: bool, highlight: str | None) -> None:
        """Set the display names, whether their ``$...$`` is mathematics, and the method that stands out."""
        self.names, self.highlight = dict(names), highlight if highlight in self.records else None
        self.maths = [part for name in names.values() if maths for part in re.findall(r"\$[^$]+\$", name)]
        self._marks = {label: _marks(each) for label, each in self.records.items() if label not in names}

    def stands_out(self, label: str) -> bool:
        """Whether it is the highlighted method or, without one, in the focus."""
        return label == self.highlight if self.highlight else label in self.scores.manifest.focus

    def focus_first(self, labels: Iterable[str]) -> list[str]:
        """The same rows, led by those in the focus."""
        return sorted(labels, key=lambda label: label not in self.scores.manifest.focus)

    def tags(self, labels: Iterable[str]) -> list[int]:
        """These methods' entries in the page's filter."""
        return [self._tag[label] for label in labels if label in self._tag]

    def named_in(self, sentences: Iterable[str]) -> list[list[int]]:
        """The `tags` of the methods that each sentence names, but for twins, which start hidden."""
        labels = [label for label in self.records if label not in self.scores.twins]
        return [self.tags(label for label in labels if quoted(label) in each) for each in sentences]

    def name(self, key: str, default: str | None = None) -> str:
        """The display name of a method, scenario, metric or dial."""
        return self.names.get(key, key if default is None else default)

    def shown(self, label: str) -> str:
        """A method's display name, or else its label with its marks."""
        return self.name(label) + self._marks.get(label, "")

    def fitted(self, key: str, limit: int = 36) -> str:
        """A name for a figure: a display name as it is, and any other shortened to `limit` characters."""
        default = BASELINES[key] if key == self.scores.baseline else shortened(self.shown(key), limit)
        return self.name(key, default)

    def key(self, labels: Iterable[str]) -> str:
        """The meaning of the marks that these rows carry."""
        used = "".join(self._marks.get(label, "") for label in labels)
        return " ".join(f"{mark} {meaning}." for mark, meaning in _MARKS.items() if mark in used)

    def colour(self, label: str) -> str:
        """The method's colour. References are grey."""
        return GREY if label in REFERENCES else COLOURS[self._colour[label] % len(COLOURS)]

    def look(self, label: str, **changes: Any) -> dict[str, Any]:
        """Arguments for matplotlib's ``plot``. A clipped row is hollow, and an own control dashed."""
        if label in REFERENCES:
            return {"color": GREY, "marker": "", "linestyle": ":", **changes}
        control = self.records[label].impose_prior
        return {
            "color": self.colour(label),
            "marker": MARKERS[self._colour[label] % len(MARKERS)],
            "linestyle": "--" if label in self.scores.controls.values() else "-." if control else "-",
            "markerfacecolor": "white" if control else self.colour(label),
            "alpha": 1.0 if self.highlight in (None, label) else 0.4,
            **({"linewidth": 2.4, "zorder": 3} if label == self.highlight else {}),
            **changes,
        }

    def column(self, key: str = "method", title: str = "") -> Column:
        """A table's column of methods."""
        return Column(key, title or self.scores.kind.capitalize(), self.shown, numeric=False)

    def table(
        self,
        name: str,
        caption: str,
        frame: pd.DataFrame,
        columns: list[Column],
        note: str = "",
        **settings: Any,
    ) -> Table:
        """A table of this study. Rows of methods that were left out go, and the note explains any marks."""
        keys = [column.key for column in columns if column.format == self.shown]
        if keys and len(self.records) < len(self.scores.methods):
            frame = frame[frame[keys].isin([*self.records, *REFERENCES]).all(axis=1)]
        rows = list(zip(*(frame[key].tolist() for key in keys), strict=True))
        return Table(
            name,
            caption,
            frame,
            columns,
            f"{note} {self.key({label for row in rows for label in row})}".strip(),
            muted=[row[0] in REFERENCES for row in rows],
            highlighted=[self.stands_out(row[0]) for row in rows],
            tags=[self.tags(row) for row in rows],
            maths=self.maths,
            source=self.scores.manifest.title,
            **settings,
        )


def _marks(method: MethodRecord) -> str:
    flags = (method.uses_prior and not method.impose_prior, method.impose_prior, method.own)
    return "".join(mark for mark, flag in zip(_MARKS, flags, strict=True) if flag)
