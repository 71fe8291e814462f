"""Make and check every draw of a study before the first fit, and have each at hand for its fits."""

import itertools
import uuid
from collections.abc import Iterator
from pathlib import Path

from survite_bench.core.errors import InputError, Unavailable
from survite_bench.plugins import builtin
from survite_bench.plugins.fingerprint import current_code, digest_of, shared_code
from survite_bench.plugins.registry import blaming
from survite_bench.plugins.usage import recording
from survite_bench.runner import console
from survite_bench.runner.draws import Replicate
from survite_bench.runner.plan import PlannedScenario
from survite_bench.runner.store import PlannedDraw, Store
from survite_bench.studies.record import Manifest

# Draws are kept between the survey and their fits until their covariates hold this many values.
KEPT_VALUES = 12_000_000


class Draws:
    """The draws of a manifest's scenarios, or one shard's."""

    def __init__(
        self,
        scenarios: list[PlannedScenario],
        manifest: Manifest,
        project: Path,
        shard: tuple[int, int] = (1, 1),
    ) -> None:
        self._scenarios = {scenario.record.name: scenario for scenario in scenarios}
        self._manifest, self._project, self._shard = manifest, project, shard
        self._kept: dict[tuple[str, int], Replicate] = {}
        self._room = KEPT_VALUES

    def survey(self, store: Store, progress: bool, keep_truth: bool = True) -> list[PlannedDraw]:
        """Give the plan, with no cell yet. The store's own serves if nothing has changed that makes draws."""
        records = [scenario.model_dump_json() for scenario in self._manifest.scenarios]
        asked = [records, self._manifest.seed, self._manifest.replicates, self._shard]
        settings = {"settings": digest_of(asked)}
        if not (plan := self._stored(store, settings)):
            for planned, draw in self.checked(progress):
                plan.append(planned)
                if draw and keep_truth and store.read(planned.truth, with_arrays=False) is None:
                    store.write(planned.truth, draw.stored_truth())
                # A plugin's draws are made twice, which shows whether it takes its randomness from the seed.
                if draw and draw.scenario.dataset in builtin.DATASETS and self._room > 0:
                    self._kept[planned.scenario, planned.replicate] = draw
                    self._room -= draw.draw.data.X.size
            self._manifest.drawn_with = shared_code() | settings
        return plan

    def _stored(self, store: Store, settings: dict[str, str]) -> list[PlannedDraw]:
        before = store.manifest()
        if before is None or any(each.dataset not in builtin.DATASETS for each in before.scenarios):
            return []
        if current_code(self._project)(before.drawn_with) | settings != before.drawn_with:
            return []
        try:
            plan = store.read_plan(before)
        except InputError:
            return []
        if not all(each.skipped or store.read(each.truth, with_arrays=False) for each in plan):
            return []
        self._manifest.scenarios, self._manifest.drawn_with = before.scenarios, before.drawn_with
        return [each.model_copy(update={"cells": {}, "borrowed": {}, "outdated": {}}) for each in plan]

    def checked(self, progress: bool) -> Iterator[tuple[PlannedDraw, Replicate | None]]:
        """Make each draw in turn. A thin one is None, and a scenario that has no other kind is refused.

        A shard takes all levels of a sweep for a replicate, since they may share fits. Every shard makes each
        scenario's first draw, by which shards are compared.
        """
        names = dict.fromkeys(scenario.record.group for scenario in self._scenarios.values())
        groups, (part, parts) = {group: index for index, group in enumerate(names)}, self._shard
        replicates, usable, reasons = self._manifest.replicates, set(), dict[str, str]()
        places = list(itertools.product(range(replicates), self._scenarios.values()))
        for replicate, scenario in console.slow("Checked draws:", places, progress):
            name, group = scenario.record.name, scenario.record.group
            is_ours = (groups[group] * replicates + replicate) % parts == part - 1
            if replicate and not is_ours:
                continue
            try:
                draw = self._make(name, replicate) if replicate else self._first(scenario)
                planned = draw.planned
                usable.add(group)
            except Unavailable as error:
                draw, planned = None, PlannedDraw(scenario=name, replicate=replicate, skipped=str(error))
                reasons.setdefault(group, str(error))
            if is_ours:
                yield planned, draw
        # A shard cannot tell, since another may have the scenario's usable draws.
        for group in reasons.keys() - usable if parts == 1 else ():
            raise InputError(reasons[group])

    def _first(self, scenario: PlannedScenario) -> Replicate:
        """Make a scenario's first draw, and complete its record with its summary and the user's files."""
        record = scenario.record
        with recording(uuid.uuid4().hex, scenario.plugin, self._project, {}) as code:
            with blaming(f"Data set {record.dataset}"):
                scenario.plugin.load()
                record.summary = scenario.dataset.summary
                record.resemblance = record.resemblance or scenario.dataset.resemblance()
            draw = self._make(record.name, 0)
        record.code |= code
        record.first_draw = draw.planned.profile
        return draw

    def _make(self, name: str, replicate: int) -> Replicate:
        scenario = self._scenarios[name]
        return Replicate(scenario.record, scenario.dataset, replicate, self._manifest.seed)

    def again(self, planned: PlannedDraw) -> Replicate:
        """Give a draw that the survey has seen."""
        place = planned.scenario, planned.replicate
        draw = self._kept.get(place) or self._make(*place)
        if (draw.planned.inputs, draw.planned.rules) != (planned.inputs, planned.rules):
            raise InputError(
                f"Scenario {planned.scenario!r} gave different data twice for one seed. "
                "A generator must take all its randomness from the seed."
            )
        return draw
