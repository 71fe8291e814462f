"""Decide a run's rows: which are fitted, which are borrowed, and which are added to serve the others."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from survite_bench.core.errors import InputError, listing, unknown
from survite_bench.plugins.registry import discover
from survite_bench.runner.against import Earlier
from survite_bench.runner.plan import PlannedMethod, describe_methods, describe_selector
from survite_bench.runner.workers.backends import Backend
from survite_bench.runner.workers.job import Settings
from survite_bench.studies.record import Manifest, MethodRecord
from survite_bench.studies.study import Study


@dataclass
class Rows:
    """Fills in a manifest's `methods`, `candidates` and `focus`, and lists the `fits` that they need.

    `study` is the whole study, and `before` the manifest of the folder's last run.
    """

    study: Study
    manifest: Manifest
    settings: Settings
    backend: Backend
    before: Manifest | None
    earlier: Earlier | None
    refit: Collection[str]
    fits: dict[str, PlannedMethod] = field(default_factory=dict)
    # If the study adds scenarios to the earlier run's: the rows that are fitted on those, and else borrowed.
    partly_borrowed: list[str] | None = None

    def add_named(self, rows: list[MethodRecord]) -> None:
        """Fit these rows, whatever the earlier run has."""
        if self.earlier:
            self.manifest.focus = [row.label for row in rows]
            self.earlier.require_same_methods(self.study.rows(), fitted=self.manifest.focus)
            self.earlier.require_same_scenarios(self.manifest)
        self._add(self._described(rows))

    def add_unscored(self, earlier: Earlier, say: Callable[[str], None]) -> None:
        """Fit the rows that the earlier run lacks or has outdated scores of, and all on any new scenarios."""
        new_scenarios = earlier.require_same_scenarios(self.manifest, may_add=bool(self.study.extends))
        rows, project = self.study.rows(), self.settings.project
        self.manifest.focus = [row.label for row in rows if not earlier.has(row)]
        if not new_scenarios:
            # A rival that is not installed has no code here that could differ.
            installed = {each.name for each in discover("method", project) + discover("selector", project)}
            rows = [row for row in rows if row.name in installed or not earlier.has(row)]
        rows = self._described(rows)
        changed = {*self.manifest.focus, *self.refit}
        reasons: dict[str, list[str]] = {}
        for row in sorted(rows, key=lambda row: row.is_selector):
            reason = "a candidate changed" if changed.intersection(row.candidates) else ""
            if row.label in earlier and (reason := earlier.why_outdated(row) or reason):
                changed.add(row.label)
                reasons.setdefault(reason, []).append(row.label)
        for reason, labels in reasons.items():
            say(f"Fitting {listing(labels)} again: {reason}.")
        held = [row.label for row in rows if row.label not in changed]
        for label in self.fits.keys() & held:
            self.fits[label] = replace(self.fits[label], scenarios=new_scenarios)
        self.partly_borrowed = held if new_scenarios else None
        self._add([row for row in rows if new_scenarios or row.label in changed])

    def _described(self, rows: list[MethodRecord]) -> list[MethodRecord]:
        """Complete each row with what its plugin declares, and plan each method's fits on all scenarios."""
        methods = [row for row in rows if not row.is_selector]
        self.fits |= describe_methods(methods, self.settings, self.backend, self.before)
        return [
            describe_selector(row, self.settings.project) if row.is_selector else self.fits[row.label].record
            for row in rows
        ]

    def _add(self, rows: list[MethodRecord]) -> None:
        self.manifest.methods = list(rows)
        if any(dial.startswith("prior_") for scenario in self.manifest.scenarios for dial in scenario.sweep):
            for row in rows:
                if row.uses_prior and not self.manifest.control_of(row):
                    self._add_control(row)
        self._add_candidates()
        if self.study.pools or any(row.is_selector for row in rows):
            self._add_pools()

    def _add_control(self, row: MethodRecord) -> None:
        """Fit the row's own control. An earlier run's would not do, since it may have run other code."""
        control = row.control()
        if control.label in [each.label for each in self.manifest.methods]:
            raise InputError(f"{control.label!r} is the label of {row.label}'s control. Choose another.")
        self.manifest.methods.append(control)
        self.fits[control.label] = replace(self.fits[row.label], record=control, scenarios=None)

    def _add_candidates(self) -> None:
        """Fit the rows that the ensembles mix on every scenario, even those whose scores are borrowed."""
        listed = {row.label: row for row in self.study.rows() if not (row.is_selector or row.impose_prior)}
        named = dict.fromkeys(label for row in self.manifest.methods for label in row.candidates)
        for label in named.keys() - listed.keys():
            raise unknown("candidate, which may be neither a selector nor clipped:", label, listed)
        ours = {row.label for row in self.manifest.methods}
        self.manifest.candidates = self._described([listed[label] for label in named if label not in ours])
        for row in self.manifest.methods:
            row.uses_prior |= any(self.fits[label].record.uses_prior for label in row.candidates)
        for label in ours.intersection(named):
            self.fits[label] = replace(self.fits[label], scenarios=None)

    def _add_pools(self) -> None:
        """Borrow the pools' candidates and the reference method, or fit each where its pools are."""
        pooled, earlier = self.study.pooled(), self.earlier
        kept = earlier.kept_candidates(pooled) if earlier and self.partly_borrowed is None else {}
        fitted = self._described([row for row in pooled if row.label not in kept])
        if earlier:
            earlier.require_same_pools(pooled + fitted, self.refit)
        self.manifest.candidates += [*fitted, *kept.values()]
        for label in {row.label for name in self.study.pools for row in self.study.pool(name)} - kept.keys():
            scenarios = {each.name for each in self.manifest.scenarios if label in each.pool}
            self.fits[label] = replace(self.fits[label], scenarios=scenarios)
