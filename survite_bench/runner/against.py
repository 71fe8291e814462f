"""Rank against an earlier run: decide which of its rows still hold, and borrow their scores."""

import shutil
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from survite_bench.core.errors import InputError, option
from survite_bench.plugins.fingerprint import LIBRARY, OURS, current_code, differences
from survite_bench.runner import matching
from survite_bench.runner.options import Options
from survite_bench.runner.packed import unpack
from survite_bench.runner.score import stored_draws
from survite_bench.runner.store import PlannedDraw, Store, digest_parts
from survite_bench.runner.tables import locate, read_record
from survite_bench.studies.record import TIMINGS, Manifest, MethodRecord
from survite_bench.studies.study import Study


class Earlier:
    """The run that `against` names.

    Libraries' versions are never compared: a published score must serve on any machine.
    """

    def __init__(self, study: Study, project: Path, options: Options) -> None:
        assert options.against is not None
        self.folder = locate(options.against, study.extends or study.name)
        self._store, self._current = Store(self.folder), current_code(project)
        # Metrics that published scores lack are computed later, from this run's own draws.
        self._record = read_record(self.folder, study.metrics if self._store.cells.is_dir() else (), project)
        self.manifest = self._record.manifest
        self._rows = {row.label: row for row in self.manifest.methods}
        self._candidates = {row.label: row for row in self.manifest.candidates}

    def __contains__(self, label: str) -> bool:
        return label in self._rows

    def has(self, row: MethodRecord) -> bool:
        """Say whether the earlier run has this label, with the same settings."""
        return row.label in self and row.is_same_row(self._rows[row.label])

    def why_outdated(self, row: MethodRecord) -> str:
        """Say why the earlier scores of a row that has been described do not hold, or give ""."""
        theirs = self._rows[row.label]
        if not row.is_same_row(theirs):
            return "the earlier run had other settings"
        if _has_other_version(row, theirs):
            return "the earlier run had another version"
        if not (theirs.code or self.manifest.published or theirs.borrowed):
            return "the earlier run did not record its code"
        now = self._current(theirs.code)
        edited = [name for name in now if now[name] != theirs.code[name] and not name.startswith(LIBRARY)]
        return f"{matching.shown(edited)} changed" if edited else ""

    def require_same_methods(self, listed: list[MethodRecord], fitted: Collection[str]) -> None:
        """Raise if a label of the study would show the scores of other parameters or of an edited plugin."""
        for row in [row for row in listed if row.label in self and row.label not in fitted]:
            if problem := self._difference(row, self._rows[row.label]):
                raise InputError(
                    f"The earlier run scored {row.label!r} with {problem}. Fit it again with "
                    f"{option('methods', [row.label])}, or give it another label in the study."
                )

    def require_same_pools(self, pooled: list[MethodRecord], refit: Collection[str]) -> None:
        """Raise if our selectors would choose among other fits than the borrowed ones did."""
        for row in [row for row in pooled if row.label in self._candidates]:
            theirs = self._candidates[row.label]
            is_other = row.tuning_trials != theirs.tuning_trials or _has_other_version(row, theirs)
            if is_other or self._difference(row, theirs) or row.label in refit:
                raise InputError(
                    f"The earlier run's selectors had another fit of {row.label!r}, so they cannot be "
                    f"compared with these. Run the study without {option('against')}."
                )

    def _difference(self, row: MethodRecord, theirs: MethodRecord) -> str:
        if not row.is_same_method(theirs):
            return "other settings than this study gives it"
        changed = differences(theirs.code, self._current(theirs.code))
        edited = [name for name in changed if not name.startswith((LIBRARY, OURS))]
        return f"another version of {matching.shown(edited)}" if edited else ""

    def require_same_scenarios(self, manifest: Manifest, may_add: bool = False) -> list[str]:
        """Raise unless the earlier run has our replicates and scenarios. With `may_add`, list new ones."""
        matching.require_same_seed(manifest, self.manifest)
        scenarios, added = {scenario.name: scenario for scenario in self.manifest.scenarios}, []
        for scenario in manifest.scenarios:
            if scenario.name in scenarios:
                matching.require_same_scenario(scenario, scenarios[scenario.name])
                scenario.resemblance = scenarios[scenario.name].resemblance  # which is slow to work out
            elif may_add:
                added.append(scenario.name)
            else:
                raise InputError(
                    f"The earlier run, {self.manifest.title}, has no scenario {scenario.name!r}."
                )
        if manifest.replicates > self.manifest.replicates:
            advice = option("replicates", self.manifest.replicates)
            raise InputError(f"The earlier run has fewer replicates. Pass {advice}.")
        return added

    def add_scores(
        self, manifest: Manifest, plan: list[PlannedDraw], only: Collection[str] | None = None
    ) -> None:
        """Add the rows that we lack to the manifest, and their scores to the plan, if the draws agree.

        With `only`, those rows are added and no other. They may be ours too, on scenarios that are new.
        """
        record, ours = self._record, {method.label for method in manifest.methods}
        labels = [label for label in self._rows if (label not in ours if only is None else label in only)]
        new = [self._rows[label] for label in labels if label not in ours]
        manifest.methods += [row.model_copy(update={"borrowed": True}) for row in new]
        scores = record.scores[record.scores["method"].isin(labels)]
        if not matching.is_same_machine(manifest, self.manifest):
            scores = scores.drop(columns=TIMINGS)
        rows: defaultdict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
        measured_by = {each.name: each.fingerprint for each in self.manifest.metrics if each.fingerprint}
        for row in scores.to_dict("records"):
            row |= {"measured_by": measured_by} if measured_by else {}
            rows[row.pop("scenario"), row.pop("replicate")][row.pop("method")] = row
        for trial in record.tuning[record.tuning["method"].isin(labels)].to_dict("records"):
            row = rows[trial.pop("scenario"), trial.pop("replicate")][trial.pop("method")]
            row.setdefault("trials", []).append(trial)
        draws = {(row["scenario"], row["replicate"]): row for row in record.draws.to_dict("records")}
        scenarios = {scenario.name for scenario in self.manifest.scenarios}
        for planned in [each for each in plan if each.scenario in scenarios and not each.skipped]:
            place = (planned.scenario, planned.replicate)
            if len(rows[place]) < len(labels) or place not in draws:
                raise InputError(f"The earlier run is unfinished: it lacks cells of {planned.scenario!r}.")
            matching.require_same_draw(planned.profile, draws[place], *place)
            planned.borrowed = rows[place]

    def kept_candidates(self, pooled: list[MethodRecord]) -> dict[str, MethodRecord]:
        """Give the earlier run's records of these candidates, by label, if it kept their predictions."""
        if not (self._store.cells.is_dir() or self._store.packed.exists()):
            return {}
        kept = [self._candidates[row.label] for row in pooled if row.label in self._candidates]
        return {row.label: row.model_copy(update={"borrowed": True}) for row in kept}

    def copy_predictions(self, manifest: Manifest, plan: list[PlannedDraw], store: Store) -> None:
        """Bring along the published predictions, and store the borrowed candidates' as cells of the plan."""
        theirs, has_cells = self._store, self._store.cells.is_dir()
        if not has_cells and theirs.packed.exists():
            shutil.copyfile(theirs.packed, store.packed)
        if not (labels := {row.label for row in manifest.candidates if row.borrowed}):
            return
        if has_cells:
            stored = stored_draws(theirs.read_plan(self.manifest), theirs)
            draws = {(scenario, replicate): cells for scenario, replicate, _, cells in stored}
        else:
            draws = unpack(theirs)
        for planned in plan:
            for label, cell in draws.get((planned.scenario, planned.replicate), {}).items():
                if label in labels:
                    planned.cells[label] = key = digest_parts("borrowed", label, *cell.arrays.values())
                    store.write(key, cell)


def _has_other_version(row: MethodRecord, theirs: MethodRecord) -> bool:
    """A row's version is known only if its plugin has been imported."""
    is_loaded = bool(row.is_selector or row.code)
    return is_loaded and (row.version, row.tuning_version) != (theirs.version, theirs.tuning_version)
