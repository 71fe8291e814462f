"""Decide a run's rows: which are fitted, which are borrowed, and which are added to serve the others."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

from survite_bench.core.errors import InputError, listing, unknown
from survite_bench.plugins.registry import discover
from survite_bench.runner.against import Earlier
from survite_bench.runner.plan import PlannedMethod, describe_methods, own_controls, plan_methods
from survite_bench.runner.select import describe_selector
from survite_bench.runner.workers.backends import Backend
from survite_bench.runner.workers.job import Settings
from survite_bench.studies.record import Manifest, MethodRecord
from survite_bench.studies.study import REFERENCE_METHOD, Study


@dataclass
class Rows:
    """Fills in a manifest's `methods`, `candidates` and `focus`, and lists what to fit for them.

    `study` is the whole study, and `before` the manifest of the folder's last run.
    """

    study: Study
    manifest: Manifest
    settings: Settings
    backend: Backend
    before: Manifest | None
    earlier: Earlier | None
    fits: list[PlannedMethod] = field(default_factory=list)
    # The rows to borrow. By default, all of the earlier run's that are not fitted here.
    borrowed: list[str] | None = None

    def add_named(self, rows: list[MethodRecord]) -> None:
        """Fit these rows, whatever the earlier run has."""
        if self.earlier:
            self.earlier.require_same_methods(self.study.rows(), fitted=[row.label for row in rows])
            self.earlier.require_same_scenarios(self.manifest)
            self.manifest.focus = [row.label for row in rows]
        self._add(self._described(rows))

    def add_unscored(self, refit: Collection[str], say: Callable[[str], None]) -> None:
        """Fit the study's rows that the earlier run lacks, or scored with other settings or code.

        If the study extends another with new scenarios, all its rows are fitted on those.
        """
        earlier, project = self.earlier, self.settings.project
        assert earlier is not None
        new_scenarios = earlier.require_same_scenarios(self.manifest, may_add=bool(self.study.extends))
        installed = {each.name for each in discover("method", project) + discover("selector", project)}
        # A rival that is not installed has no code here that could differ.
        rows = [
            row for row in self.study.rows() if row.name in installed or new_scenarios or not earlier.has(row)
        ]
        rows = self._described(rows)
        reasons = {row.label: earlier.why_outdated(row) for row in rows if row.label in earlier}
        for method in self.fits:
            if method.unloadable and earlier.has(method.record):
                reasons[method.record.label] = ""
        for row in rows:
            if not reasons.get(row.label, True) and any(reasons.get(label, True) for label in row.candidates):
                reasons[row.label] = "a candidate changed"
        for reason in dict.fromkeys(filter(None, reasons.values())):
            say(f"Fitting {listing(label for label in reasons if reasons[label] == reason)} again: {reason}.")
        held = [label for label, reason in reasons.items() if not reason and label not in refit]
        self.manifest.focus = [row.label for row in rows if not earlier.has(row)]
        self.fits = [
            replace(each, scenarios=new_scenarios) if each.record.label in held else each
            for each in self.fits
        ]
        self.borrowed = held if new_scenarios else None
        self._add([row for row in rows if new_scenarios or row.label not in held])

    def _described(self, rows: list[MethodRecord]) -> list[MethodRecord]:
        planned = plan_methods([row for row in rows if not row.is_selector], self.settings)
        self.fits += (methods := describe_methods(planned, self.backend, self.before))
        records = {method.record.label: method.record for method in methods}
        return [records.get(row.label) or describe_selector(row, self.settings.project) for row in rows]

    def _add(self, rows: list[MethodRecord]) -> None:
        manifest, labels = self.manifest, {row.label for row in rows}
        self.fits = [method for method in self.fits if method.record.label in labels]
        manifest.methods = rows
        if any(dial.startswith("prior_") for scenario in manifest.scenarios for dial in scenario.sweep):
            theirs = self.earlier.manifest.methods if self.earlier and self.borrowed is None else []
            # A row that is fitted again may have changed, and then its earlier control has too.
            stale = [row.control() for row in rows if self.earlier and row.label in self.earlier]
            controls = own_controls(
                self.fits, [row for row in theirs if not any(map(row.is_same_row, stale))]
            )
            self.fits += controls
            manifest.methods += [control.record for control in controls]
        self._add_candidates([row for row in rows if row.is_selector])

    def _add_candidates(self, selectors: list[MethodRecord]) -> None:
        """Fit what the selectors choose among, unless it is a row of this run or the earlier run kept it."""
        listed = {row.label: row for row in self.study.rows() if not row.is_selector}
        for label in {label for row in selectors for label in row.candidates} - listed.keys():
            raise unknown("candidate", label, listed)
        named = dict.fromkeys(label for row in selectors for label in row.candidates)
        if clipped := [label for label in named if listed[label].impose_prior]:
            raise InputError(
                f"A clipped row cannot be a candidate: {listing(clipped)}. Clip the selector's row."
            )
        # A row that is borrowed on some scenarios must be fitted on them all to serve as a candidate.
        self.fits = [
            replace(each, scenarios=None) if each.record.label in named else each for each in self.fits
        ]
        fitted = {method.record.label for method in self.fits}
        pooled = self.study.pooled() if selectors or self.study.pools else []
        candidates = [listed[label] for label in named if label not in fitted] + pooled
        kept = [
            row
            for row in candidates
            if self.earlier and self.borrowed is None and self.earlier.has_candidate(row)
        ]
        if self.earlier:
            self.earlier.require_same_methods(kept, fitted=())
        first = len(self.fits)
        self.manifest.candidates = self._described([row for row in candidates if row not in kept])
        self.manifest.candidates += [row.model_copy(update={"borrowed": True}) for row in kept]
        for index, method in enumerate(self.fits[first:], first):
            if method.record.withhold_validation and (label := method.record.label) != REFERENCE_METHOD:
                scenarios = {each.name for each in self.manifest.scenarios if label in each.pool}
                self.fits[index] = replace(method, scenarios=scenarios)
